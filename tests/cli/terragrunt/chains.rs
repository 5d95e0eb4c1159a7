//! Dependencies that have nothing to give, and units that need nothing of them.

use super::*;

const MID: &str = "//live/mid:terragrunt";

fn dependency(name: &str, settings: &str) -> String {
    format!("dependency \"other\" {{\n  config_path = \"../{name}\"\n  {settings}\n}}\n")
}

const TAKES: &str = "inputs = { text = dependency.other.outputs.text }\n";
const MOCKS: &str = "mock_outputs = { text = \"mock\" }";

fn start() -> CliContext {
    let context = CliContext::new("terraform");
    write_shared(&context);
    context
}

#[test]
fn the_users_command_decides_on_the_mocks_of_a_whole_chain() {
    let context = &start();
    // With no `remote_state`, all of a dependency has to be evaluated.
    context.write("root.hcl", "");
    let allowed = |list: &str| format!("{MOCKS}\nmock_outputs_allowed_terraform_commands = {list}");
    let (for_plan, for_both) = (allowed("[\"plan\"]"), allowed("[\"plan\", \"validate\"]"));
    write_unit(context, "net", "", "", &[]);
    write_unit(context, "low", "", &(dependency("net", &for_plan) + TAKES), &[NET]);
    let low = "//live/low:terragrunt";
    write_unit(context, "mid", "", &(dependency("low", &for_both) + TAKES), &[low]);
    write_unit(context, "app", "", &(dependency("mid", &for_both) + TAKES), &[MID]);
    let ours = context.build_and_run(APP, "plan -no-color");
    context.run(APP, "validate").fails();
    assert_eq!(changes(&ours), changes(&context.native_terragrunt("live/app", "plan -no-color")));
    context.native_terragrunt("live/app", "validate").fails();
}

#[test]
fn only_a_mock_that_is_used_is_refused_and_no_apply_is_advised_in_vain() {
    let context = &start();
    context.write("modules/echo/main.tf", &ECHO.replace("output \"text\"", "locals"));
    write_unit(context, "net", "", "", &[]);
    context.build_and_run(NET, "apply -auto-approve").passes();
    for unused in [MOCKS, "mock_outputs = {}", &format!("{MOCKS}\nskip_outputs = true")] {
        write_unit(context, "app", "", &dependency("net", unused), &[NET]);
        context.build_and_run(APP, "apply -auto-approve").passes();
    }
    write_unit(context, "app", "", &(dependency("net", MOCKS) + TAKES), &[NET]);
    let refused = context.build_and_run(APP, "apply -auto-approve");
    refused.fails().says("mocks never reach").says("Add that output").never_says("-- apply");
}

#[test]
fn a_stack_reads_no_dependency_of_a_unit_that_it_leaves_out() {
    let context = &start();
    write_unit(context, "net", "", "", &[]);
    context.build_and_run(NET, "apply -auto-approve").passes();
    let write_app = |condition: &str| {
        let exclude = format!("exclude {{\n  if = {condition}\n  actions = [\"all\"]\n}}\n");
        write_unit(context, "app", "", &(dependency("net", MOCKS) + TAKES + &exclude), &[NET]);
    };
    context.declare(STACK, Stack::new([APP]));
    write_app("dependency.other.outputs.text == \"mock\"");
    context.build_and_run(STACK, "plan").passes().never_says("excluded");

    write_app("get_env(\"SKIP\", \"\") != \"\"");
    context.write("state/live/net.tfstate", "{");
    context.build_and_run(STACK, "SKIP=1 apply -auto-approve").passes().says("excluded");
    context.run(STACK, "plan").fails().says("cannot be read");
}

#[test]
fn a_units_source_may_be_the_directory_of_its_dependency() {
    let context = &CliContext::new("terraform");
    context.write("live/net/terragrunt.hcl", "inputs = { text = \"net\" }");
    context.root("live/net", ECHO, Module::new());
    context.declare("//live/net:unit", Module::new().unit("", &[]));
    context.declare(NET, Binary::new(":unit"));
    let source = "terraform {\n  source = \"../net\"\n}\n";
    let takes = "inputs = { text = \"${dependency.other.outputs.text}+\" }";
    context.write("live/app/terragrunt.hcl", &format!("{source}{}{takes}", dependency("net", "")));
    let unit = Module::new().unit("../net", &["live/net"]).dep("//live/net:module");
    context.declare("//live/app:unit", unit);
    context.declare(APP, Binary::new(":unit").dependency(NET));
    context.build_and_run(NET, "apply -auto-approve").passes();
    context.build_and_run(APP, "apply -auto-approve").passes().says("1 added").says("net+");
    context.run(APP, "destroy -auto-approve").passes().says("1 destroyed");
    assert_eq!(context.run(NET, "output -raw text").stdout, "net");
}
