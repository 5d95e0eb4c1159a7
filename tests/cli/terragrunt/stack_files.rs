//! Runs of the units that stack files generate, beside `terragrunt stack run`.

use super::*;
use support::files_below;

with_both_engines!(generated_units_have_their_native_state);

const NET: &str = "//live:net";
const WEB: &str = "//live:eu.web";

const NET_DIR: &str = ".terragrunt-stack/net";
const REGION_DIR: &str = ".terragrunt-stack/eu";
const WEB_DIR: &str = ".terragrunt-stack/eu/.terragrunt-stack/web";

pub const LIVE_STACK: &str = r#"
locals {
  catalog = "${get_parent_terragrunt_dir()}/../catalog"
}

unit "net" {
  source = "../catalog/units/net"
  path   = "net"
  values = { text = "net $${not} %%{code} \"é\"" }
}

stack "region" {
  source = "../catalog/stacks/region"
  path   = "eu"
  values = { catalog = local.catalog, size = 2 }
}
"#;

/// A unit with a source, and a nested one that has its own module and takes the first one's output.
pub fn write_catalog(context: &support::TestContext) {
    context.write("root.hcl", ROOT_FILE);
    context.write("modules/echo/main.tf", ECHO);
    context.write("live/terragrunt.stack.hcl", LIVE_STACK);
    let source = "terraform {\n  source = \"${dirname(find_in_parent_folders(\"root.hcl\"))}/modules//echo\"\n}";
    context.write(
        "catalog/units/net/terragrunt.hcl",
        &format!("{INCLUDE}\n{source}\n\ninputs = values\n"),
    );
    context.write("catalog/stacks/region/region.hcl", "locals {\n  name = \"eu\"\n}\n");
    context.write(
        "catalog/stacks/region/terragrunt.stack.hcl",
        r#"unit "web" {
  source = "${values.catalog}/units/web"
  path   = "web"
  values = { net = "../../../net", size = values.size }
}
"#,
    );
    let web = r#"
dependency "net" {
  config_path  = values.net
  mock_outputs = { text = "mock" }
}

locals {
  region = read_terragrunt_config(find_in_parent_folders("region.hcl")).locals.name
}

inputs = { text = "${dependency.net.outputs.text} ${values.size} ${local.region} ${file("note.txt")}" }
"#;
    context.write("catalog/units/web/terragrunt.hcl", &format!("{INCLUDE}{web}"));
    context.write("catalog/units/web/note.txt", "noted");
    context.write(
        "catalog/units/web/main.tf",
        &format!("module \"own\" {{\n  source = \"./own\"\n}}\n{ECHO}"),
    );
    context.write("catalog/units/web/own/main.tf", "output \"path\" {\n  value = path.module\n}\n");
}

fn declare_units(context: &CliContext) {
    write_catalog(context);
    context.declare("//modules/echo:module", Module::new());
    context.declare("//catalog/units/web:module", Module::new().data("own/main.tf"));
    let net = Module::new()
        .unit("../../../modules//echo", &[])
        .generated_at(NET_DIR, &[(NET_DIR, "../catalog/units/net")])
        .data("//catalog/units/net:terragrunt.hcl")
        .dep("//modules/echo:module");
    let copies = [(REGION_DIR, "../catalog/stacks/region"), (WEB_DIR, "../catalog/units/web")];
    let web = Module::new()
        .unit("", &["live/.terragrunt-stack/net"])
        .generated_at(WEB_DIR, &copies)
        .unit_directory(NET, "live/.terragrunt-stack/net")
        .data("//catalog/stacks/region:terragrunt.stack.hcl")
        .data("//catalog/stacks/region:region.hcl")
        .data("//catalog/units/web:terragrunt.hcl")
        .data("//catalog/units/web:note.txt")
        .dep("//catalog/units/web:module");
    context.declare("//live:net.unit", net.data("//:root.hcl"));
    context.declare("//live:eu.web.unit", web.data("//:root.hcl"));
    context.declare(NET, Binary::new(":net.unit"));
    context.declare(WEB, Binary::new(":eu.web.unit").dependency(NET));
    context.declare("//live:eu.web.validate", ValidateTest::new(":eu.web.unit"));
    context.declare(STACK, Stack::new([NET, WEB]));
    [STACK, NET, WEB].iter().for_each(|label| context.build(label));
}

fn generated_units_have_their_native_state(context: &CliContext) {
    declare_units(context);
    context.test("//live:eu.web.validate", "").passes();
    context.run(STACK, "plan -out=review").passes().never_says("mock ");
    context.run(STACK, "apply review -auto-approve").passes();
    let ours = context.run(WEB, "output -raw text").passes().stdout.clone();
    assert_eq!(ours, "net ${not} %{code} \"é\" 2 eu noted");
    assert_eq!(files_below(&context.path("live")), ["terragrunt.stack.hcl"]);
    assert_eq!(context.read("live/terragrunt.stack.hcl"), LIVE_STACK);

    let native = "stack run --non-interactive -- plan -detailed-exitcode";
    context.native_terragrunt("live", native).exits(0).says("No changes");

    // What Terragrunt itself has generated is out of date now, and is neither used nor changed.
    context.write(&format!("live/{WEB_DIR}/removed.tf"), "resource \"terraform_data\" \"old\" {}");
    context.edit("live/terragrunt.stack.hcl", "size = 2", "size = 3");
    let files = files_below(&context.path("live"));
    context.run(STACK, "plan -out=review").passes();
    context.run(STACK, "apply review").passes().says("0 added, 1 changed").never_says("warning");
    assert_eq!(files_below(&context.path("live")), files);
    assert!(context.read(&format!("live/{WEB_DIR}/terragrunt.values.hcl")).contains("size = 2"));
}

#[test]
fn a_target_that_the_stack_file_has_left_behind_does_not_run() {
    let context = &CliContext::new("terraform");
    declare_units(context);
    let plan_with = |old: &str, new: &str| {
        context.write("live/terragrunt.stack.hcl", &LIVE_STACK.replace(old, new));
        context.run(NET, "plan").fails().stderr.clone()
    };
    let said = [
        plan_with("path   = \"net\"", "path   = \"other\""),
        plan_with("catalog/units/net", "catalog/units/web"),
        plan_with("catalog/units/net", "catalog/units/gone"),
        plan_with("path   = \"eu\"", "path   = \"../eu\""),
        plan_with("path   = \"eu\"", "path   = \"net\""),
        plan_with("\"../catalog/units/net\"", "local.missing"),
    ];
    snapshot!(context, said.concat(), @r#"
    error: live/terragrunt.stack.hcl does not generate live/.terragrunt-stack/net in this run, but //live:net declares it
      fix: bazel run @rules_terraform//[ENGINE]:generate
           If a variable decides this, set it in the target's env
    error: live/terragrunt.stack.hcl:6: the source is "../catalog/units/web" in this run, but //live:net declares "../catalog/units/net"
      fix: bazel run @rules_terraform//[ENGINE]:generate
           If a variable decides this, set it in the target's env
    error: live/terragrunt.stack.hcl:6: its source is catalog/units/gone, which is no directory
      fix: correct the source, or run generate if it is right
    error: live/terragrunt.stack.hcl:12: the path "../eu" does not lie in the stack's directory
      fix: correct it
    error: live/terragrunt.stack.hcl:12: this would be copied over the other files in live/.terragrunt-stack/net
      fix: give it a path of its own
    error: live/terragrunt.stack.hcl:1: Terragrunt cannot evaluate this stack file
        live/terragrunt.stack.hcl:7,17-25: Unsupported attribute; This object does not have an attribute named "missing"., and 1 other diagnostic(s).
      fix: mend it, or supply the variable, file or credentials that it names
    "#);
}

#[test]
fn a_hermetic_unit_misses_nothing_that_its_stack_file_or_its_template_reads() {
    let context = &CliContext::new("terraform");
    Outcome::of(&mut context.command("git", "init --quiet")).passes();
    write_catalog(context);
    context.edit(
        "live/terragrunt.stack.hcl",
        "text = \"net",
        "on = fileexists(\"on\"), text = \"net",
    );
    let read = "merge(values, { other = try(file(\"other.txt\"), \"\") })";
    context.edit("catalog/units/net/terragrunt.hcl", "values", read);
    context.declare("//modules/echo:module", Module::new());
    let net = Module::new()
        .unit("../../../modules//echo", &[])
        .generated_at(NET_DIR, &[(NET_DIR, "../catalog/units/net")])
        .data("//catalog/units/net:terragrunt.hcl")
        .dep("//modules/echo:module");
    context.declare("//live:net.unit", net.data("//:root.hcl").hermetic());
    context.declare(NET, Binary::new(":net.unit"));
    context.native_terragrunt("live", "stack generate").passes();
    context.build_and_run(NET, "plan").passes();

    context.write("live/on", "");
    context.write("catalog/units/net/other.txt", "");
    context
        .run(NET, "plan")
        .fails()
        .says("this reads live/on, but //live:net.unit is hermetic")
        .says("this reads catalog/units/net/other.txt, but");
}

#[test]
fn a_unit_outside_the_stack_directory_keeps_state_and_written_files_where_it_does_natively() {
    let context = &CliContext::new("terraform");
    let block = "unit \"app\" {\r\n  source = \"../app\"\r\n  path = \"apps/a\"\r\n  no_dot_terragrunt_stack = true\r\n}\r\n";
    context.write("live/terragrunt.stack.hcl", &format!("\u{feff}{block}"));
    let written = hook("after", "apply", "echo done >>${get_terragrunt_dir()}/log");
    let unit = format!("terraform {{\n  source = \"./module\"\n{written}}}\n");
    context.write("app/terragrunt.hcl", &unit);
    context.root("app/module", ECHO, Module::new());
    let unit = Module::new().unit("./module", &[]).generated_at("apps/a", &[("apps/a", "../app")]);
    context.declare("//live:a.unit", unit.data("//app:terragrunt.hcl").dep("//app/module:module"));
    context.declare("//live:a", Binary::new(":a.unit"));

    context.build_and_run("//live:a", "apply -auto-approve").passes().says("1 added");
    context.run("//live:a", "apply -auto-approve").passes().says("0 added");
    assert_eq!(context.read("live/apps/a/log"), "done\ndone\n");
    assert!(!context.path("live/apps/a/terragrunt.hcl").exists());
    context.native_terragrunt("live", "stack generate").passes();
    context.native_terragrunt("live/apps/a", "plan -detailed-exitcode").exits(0);
}
