//! One unit plans what Terragrunt itself would plan.

use super::*;
use support::{describe_tree, provider};

with_both_engines!(
    the_plan_is_terragrunts_own,
    a_unit_with_no_source_and_no_backend_keeps_its_state
);

fn the_plan_is_terragrunts_own(context: &CliContext) {
    write_shared(context);
    support::Outcome::of(&mut context.command("git", "init --quiet")).passes();
    context.root("modules/child", "output \"path\" { value = path.module }\n", Module::new());
    let more = r#"
        module "child" { source = "../child" }
        variable "all" { type = any }
        variable "extra" {}
        variable "given" { default = "unset" }
        resource "null_resource" "a" {}
        output "all" { value = [var.all, var.extra, var.given, module.child.path, local.generated, local.own, file("hooked.txt")] }
    "#;
    context.root(
        "modules/echo",
        &format!("{ECHO}{more}"),
        Module::new().dep("//modules/child:module"),
    );
    context.write("live/env.hcl", "locals {\r\n  name = \"prod\"\r\n}\r\n");
    context.write("live/extra.tfvars", "extra = \"from a file\"\n");
    context.write("live/app/own.tf", "locals {\n  own = \"beside the unit\"\n}\n");
    context.write_script("tools/name.sh", "echo from a command");
    let extra = "extra_arguments \"a\" {\n  commands = [\"plan\"]\n  optional_var_files = [\"${get_terragrunt_dir()}/../extra.tfvars\"]\n}\n";
    let rest = r#"
        generate "more" {
          path      = "more.tf"
          if_exists = "overwrite"
          contents  = "locals { generated = \"${path_relative_to_include()}\" }"
        }
        inputs = {
          given = "from Terragrunt"
          all   = [read_terragrunt_config("../env.hcl").locals.name, run_cmd("--terragrunt-quiet", "${get_repo_root()}/tools/name.sh")]
        }
    "#;
    let hooks = hook("before", "plan", "echo said by a hook; echo hooked > hooked.txt") + extra;
    let binary = write_unit(context, "app", &hooks, rest, &[]);
    context.hub("deps", Hub::new().lock("//live/app:.terraform.lock.hcl"));
    context.lock("live/app", [provider("null")]);
    context.declare(
        "//live/app:unit",
        Module::new().unit(SOURCE, &[]).dep("//modules/echo:module").dep("@deps"),
    );

    context.build(APP);
    let before = describe_tree(&context.path("live"));
    context.requests();
    let ours = context.run(APP, "plan -no-color");
    assert_eq!(describe_tree(&context.path("live")), before);
    assert_eq!(context.requests(), [""; 0]);
    assert!(
        ours.stderr.contains("said by a hook") && !ours.stdout.contains("said by a hook"),
        "{ours}"
    );
    assert_eq!(changes(&ours), changes(&context.native_terragrunt("live/app", "plan -no-color")));

    context.declare(APP, binary.input("given", "from the target"));
    context.build_and_run(APP, "plan -detailed-exitcode").exits(2).says("from the target");
    let events = context.run(APP, "plan -json").stdout;
    assert!(events.lines().all(|line| line.starts_with('{')), "{events}");
}

fn a_unit_with_no_source_and_no_backend_keeps_its_state(context: &CliContext) {
    context.write("live/app/terragrunt.hcl", "inputs = { text = \"mine\" }\n");
    context.write("live/app/main.tf", ECHO);
    context.declare("//live/app:unit", Module::new().unit("", &[]));
    context.declare(APP, Binary::new(":unit"));
    context.build_and_run(APP, "apply -auto-approve").passes();
    assert!(context.read("live/app/terraform.tfstate").contains("mine"));
    assert_eq!(context.run(APP, "output -raw text").passes().stdout, "mine");
    context.run(APP, "state list").passes().says("terraform_data.a");
    context.run(APP, "init").passes();
    context.declare(STACK, Stack::new([APP]));
    context.build_and_run(STACK, "TF_VAR_text=new apply -auto-approve").passes().says("1 changed");
}

#[test]
fn what_the_target_does_not_declare_is_refused() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "net", "", "", &[]);
    write_unit(context, "app", "", "dependency \"net\" {\n  config_path = \"../net\"\n}", &[]);
    snapshot!(context, context.build_and_run(APP, "plan"), @"
    exit code: 1
    --- stderr
    error: the unit depends on live/net, but //live/app:terragrunt does not declare that
      fix: run generate, or add the binary of //live/net to its dependencies
    ");
    context.edit("live/net/terragrunt.hcl", SOURCE, "git::https://secret@host.invalid/r.git");
    snapshot!(context, context.build_and_run(NET, "plan"), @r#"
    exit code: 1
    --- stderr
    error: the unit's source is "git::https://host.invalid/r.git" in this run, but //live/net:terragrunt declares "../../modules//echo"
      fix: bazel run @rules_terraform//[ENGINE]:generate
           If a variable chooses the source, set it in the target's env
    "#);
    write_unit(context, "net", "", "inputs = {", &[]);
    snapshot!(context, context.build_and_run(NET, "plan"), @"
    exit code: 1
    --- stderr
    error: Terragrunt cannot run //live/net:terragrunt

    terragrunt: error: Error: Missing expression
    terragrunt: error:   on live/net/terragrunt.hcl line 9:
    terragrunt: error: Expected the start of an expression, but found the end of the file.
    terragrunt: warn: Failed to parse HCL in file live/net/terragrunt.hcl: live/net/terragrunt.hcl:9,1-1: Missing expression; Expected the start of an expression, but found the end of the file.
    terragrunt: error: live/net/terragrunt.hcl:9,1-1: Missing expression; Expected the start of an expression, but found the end of the file.

      fix: see its message above
    ");
    context.run(NET, "TG_SOURCE=elsewhere plan").fails().says("TG_SOURCE would replace");
}

#[test]
fn hooks_and_retries_see_the_engine_and_its_errors() {
    let context = &CliContext::new("tofu");
    write_shared(context);
    let check = "output \"a\" {\n  value = file(\"made.txt\")\n}\n";
    context.root("modules/echo", check, Module::new());
    let mend = hook("error", "plan", "touch made.txt")
        .replace("}\n", "  on_errors = [\".*made.txt.*\"]\n}\n");
    let asks = hook("after", "plan", "$TG_CTX_TF_PATH version")
        .replace("}\n", "  run_on_error = true\n}\n");
    let retry = "errors {\n  retry \"a\" {\n    retryable_errors = [\"(?s).*Invalid function argument.*\"]\n    max_attempts = 2\n    sleep_interval_sec = 0\n  }\n}";
    write_unit(context, "app", &(mend + &asks), retry, &[]);
    let native = context.native_terragrunt("live/app", "plan -no-color");
    let ours = context.build_and_run(APP, "plan -no-color");
    assert_eq!(ours.code, native.code, "{ours}{native}");
    assert_eq!(ours.stderr.matches("Error: Invalid function argument").count(), 1, "{ours}");
    ours.says("OpenTofu v");

    context.root("modules/echo", ECHO, Module::new());
    write_unit(context, "app", &hook("before", "apply", "echo no; exit 3"), "", &[]);
    context.build_and_run(APP, "apply -auto-approve").exits(3).never_says("Apply complete");
    write_unit(context, "app", &hook("after", "plan", "exit 2"), "", &[]);
    context.build_and_run(APP, "plan -detailed-exitcode").exits(1);
}

#[test]
fn no_file_that_extra_arguments_names_vanishes_in_silence() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let blocks = extra_arguments("plan", r#"arguments = ["-out=for-hooks"]"#)
        + &hook("after", "plan", "test -f for-hooks")
        + &extra_arguments(
            "apply",
            r#"arguments = ["-state=${get_terragrunt_dir()}/mine.tfstate"]"#,
        );
    write_unit(context, "app", &blocks, "", &[]);
    context.build_and_run(APP, "plan").passes().says("only for the unit's hooks");
    snapshot!(context, context.run(APP, "apply -auto-approve"), @"
    exit code: 1
    --- stderr
    rules_terraform: //live/app:terragrunt apply: backend local path=[WORKSPACE]/state/live/app.tfstate, workspace default
    error: -state in extra_arguments would leave the state in a temporary copy
      fix: give that path to a local backend, in a remote_state block
    ");
}

#[test]
fn a_hermetic_unit_runs_on_its_declared_files() {
    let context = CliContext::new("terraform");
    write_shared(&context);
    Outcome::of(&mut context.command("git", "init --quiet")).passes();
    context.write("env.hcl", "locals { name = \"far\" }\n");
    let inputs = "inputs = { text = \"${read_terragrunt_config(find_in_parent_folders(\"env.hcl\")).locals.name} ${get_path_from_repo_root()}\" }";
    write_unit(&context, "app", "", inputs, &[]);
    let unit = Module::new().unit(SOURCE, &[]).dep("//modules/echo:module").hermetic();
    context.declare("//live/app:unit", unit.data("//:root.hcl").data("//:env.hcl"));
    context.build_and_run(APP, "apply -auto-approve").passes().says("far live/app");
    assert!(context.read("state/live/app.tfstate").contains("far live/app"));
    context.run(APP, "plan -detailed-exitcode").passes();

    context.write("live/env.hcl", "locals { name = \"near\" }\n");
    context
        .run(APP, "plan")
        .fails()
        .says("this reads live/env.hcl, but //live/app:unit is hermetic");
}

#[test]
fn a_hook_can_read_the_outputs_after_a_saved_plan() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "app", &hook("after", "apply", "$TG_CTX_TF_PATH output -json"), "", &[]);
    context.write("live/native/terragrunt.hcl", &context.read("live/app/terragrunt.hcl"));
    context.build(APP);
    let (file, phrase) = (context.path("saved"), "\"value\": \"unset\"");
    let [plan, apply] = ["plan -out=", "apply "].map(|start| format!("{start}{}", file.display()));
    context.native_terragrunt("live/native", &plan).passes();
    context.native_terragrunt("live/native", &apply).passes().says(phrase);
    context.run(APP, &plan).passes();
    context.run(APP, &apply).passes().says(phrase);
}
