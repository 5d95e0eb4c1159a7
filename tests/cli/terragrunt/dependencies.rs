//! Units in a stack, beside ordinary roots.

use super::*;

with_both_engines!(outputs_flow_both_ways_and_mocks_reach_no_apply);

fn takes_text_of(dir: &str, more: &str) -> String {
    format!(
        "dependency \"other\" {{\n  config_path = \"{dir}\"\n{more}\n}}\ninputs = {{ text = \"${{dependency.other.outputs.text}}+\" }}"
    )
}

const MOCKS: &str = "mock_outputs = { text = \"mock\" }";

/// A root, two units and another root, each of which takes the text of the one before.
fn outputs_flow_both_ways_and_mocks_reach_no_apply(context: &CliContext) {
    write_shared(context);
    let root = format!("terraform {{\n  backend \"local\" {{}}\n}}\n{ECHO}");
    context.root("first", &root, Module::new());
    context.root("last", &root, Module::new());
    write_unit(context, "net", "", &takes_text_of("../../first", ""), &["//first:run"]);
    write_unit(context, "app", "", &takes_text_of("../net", MOCKS), &[NET]);
    context.declare("//live/app:text", Output::new(":terragrunt"));
    context.declare("//last:run", Binary::new(":module").input_from("text", "//live/app:text"));
    context.declare(STACK, Stack::new(["//last:run", APP, NET, "//first:run"]));
    [STACK, APP].iter().for_each(|label| context.build(label));

    context.run(APP, "plan").passes().says("\"mock+\"");
    snapshot!(context, context.run(APP, "plan -out=saved"), @"
    exit code: 1
    --- stderr
    error: //live/app:terragrunt would use the mock outputs of live/net, and mocks never reach a saved plan or an apply
      fix: bazel run //live/net:terragrunt -- apply
           If that is done, take out of mock_outputs what it does not give
    ");
    context.run(APP, "apply -auto-approve").fails().says("mocks never reach");
    context.test("//live/app:validate", "").passes();
    let planned = context.run(STACK, "plan -out=review");
    planned.passes().says("//live/app:terragrunt waiting on").never_says("mock+");

    context.run(STACK, "apply review -auto-approve").passes().never_says("mock+");
    assert_eq!(context.build_and_run("//last:run", "output -raw text").stdout, "unset++");
    assert!(context.read("state/live/app.tfstate").contains("unset++"));
    context.run(STACK, "destroy -auto-approve").passes();
    context.run(STACK, "destroy -auto-approve").passes();
}

#[test]
fn a_mock_that_fills_a_gap_in_real_outputs_is_a_mock_too() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "net", "", "", &[]);
    context.build_and_run(NET, "apply -auto-approve").passes();
    let merged = "mock_outputs = { text = \"mock\", gap = 1 }\nmock_outputs_merge_strategy_with_state = \"shallow\"";
    let takes_gap = takes_text_of("../net", merged).replace("outputs.text", "outputs.gap");
    write_unit(context, "app", "", &takes_gap, &[NET]);
    context.build_and_run(APP, "apply -auto-approve").fails().says("mocks never reach");

    let only_for_plan =
        format!("{merged}\nmock_outputs_allowed_terraform_commands = [\"validate\"]");
    write_unit(context, "app", "", &takes_text_of("../net", &only_for_plan), &[NET]);
    let ours = context.build_and_run(APP, "plan -no-color -out=saved");
    assert_eq!(changes(&ours), changes(&context.native_terragrunt("live/app", "plan -no-color")));
    context.test("//live/app:validate", "").passes();
}

#[test]
fn a_stack_respects_exclude_and_prevent_destroy_and_sees_a_shared_state() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "net", "", "prevent_destroy = true", &[]);
    write_unit(context, "app", "", "exclude {\n  if = true\n  actions = [\"all\"]\n}", &[]);
    context.declare(STACK, Stack::new([APP, NET]));
    context
        .build_and_run(STACK, "apply -auto-approve")
        .passes()
        .says("exclude block leaves it out");
    assert!(!context.path("state/live/app.tfstate").exists());
    context.run(STACK, "destroy -auto-approve").fails().says("protected by prevent_destroy");

    context.edit("root.hcl", "${path_relative_to_include()}", "one");
    context
        .build_and_run(STACK, "plan")
        .fails()
        .says("in the same place (local path=state/one.tfstate");
}

#[test]
#[ignore = "slow"]
fn an_excluded_unit_is_not_called_unchanged_and_still_gives_its_outputs() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let write_net = |text: &str, actions: &str| {
        let exclude = format!("exclude {{\n  if = true\n  actions = [\"{actions}\"]\n}}");
        write_unit(
            context,
            "net",
            "",
            &format!("inputs = {{ text = \"{text}\" }}\n{exclude}"),
            &[],
        );
    };
    write_net("old", "destroy");
    context.build_and_run(NET, "apply -auto-approve").passes();
    context.root(
        "last",
        &format!("terraform {{\n  backend \"local\" {{}}\n}}\n{ECHO}"),
        Module::new(),
    );
    context.declare("//live/net:text", Output::new(":terragrunt"));
    context.declare("//last:run", Binary::new(":module").input_from("text", "//live/net:text"));
    context.declare(STACK, Stack::new(["//last:run", NET]));
    let is_old = || context.read("state/live/net.tfstate").contains("\"old\"");

    write_net("new", "all");
    let excluded = format!("{NET} excluded");
    context.build_and_run(STACK, "plan -out=review").passes().says(&excluded);
    assert!(context.read("review/summary.md").contains("Roots: 1 with changes, 1 excluded."));
    assert!(context.read("review/summary.json").contains("\"status\": \"excluded\""));
    context.run(STACK, "apply review").passes().says(&excluded);
    assert_eq!(context.build_and_run("//last:run", "output -raw text").stdout, "old");

    // The review shows a change, which the unit then keeps out.
    write_net("new", "apply");
    context.build_and_run(STACK, "plan -out=review").passes().says(&format!("{NET} changes"));
    context.run(STACK, "apply review").passes().says(&excluded);
    assert!(is_old());

    // Nobody has seen this one's plan.
    write_net("new", "plan");
    context.build_and_run(STACK, "plan -out=review").passes().says(&excluded);
    context.run(STACK, "apply review").exits(2).says(&format!("{NET} needs approval"));
    assert!(is_old());
}

#[test]
fn mocks_that_only_the_run_itself_shows_are_refused() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "net", "", "", &[]);
    context.write("live/app/other.hcl", &takes_text_of("../net", MOCKS));
    write_unit(context, "app", "", "inputs = read_terragrunt_config(\"other.hcl\").inputs", &[NET]);
    context.build_and_run(APP, "plan").passes().says("mock+");
    context.run(APP, "TG_LOG_LEVEL=error apply -auto-approve").fails().says("mocks never reach");
    context.build_and_run(NET, "apply -auto-approve").passes();
    context.run(APP, "apply -auto-approve").passes().says("unset+");

    let skipped = format!("{MOCKS}\nskip_outputs = get_terraform_command() == \"apply\"");
    write_unit(context, "app", "", &takes_text_of("../net", &skipped), &[NET]);
    context.build_and_run(APP, "apply -auto-approve").fails().says("mocks never reach");

    // A dependency that is switched off has no other outputs than these.
    write_unit(
        context,
        "app",
        "",
        &takes_text_of("../net", &format!("{MOCKS}\nenabled = false")),
        &[],
    );
    context.build_and_run(APP, "apply -auto-approve").passes().says("mock+");
}

#[test]
fn a_unit_can_exclude_its_dependencies_too() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "net", "", "", &[]);
    let exclude =
        "\nexclude {\n  if = true\n  actions = [\"destroy\"]\n  exclude_dependencies = true\n}";
    write_unit(context, "app", "", &(takes_text_of("../net", MOCKS) + exclude), &[NET]);
    context.declare(STACK, Stack::new([APP, NET]));
    context.build_and_run(STACK, "apply -auto-approve").passes();
    let is_there = || context.read("state/live/net.tfstate").contains("unset");
    context.run(STACK, "destroy -auto-approve").passes().says("excludes its dependencies");
    assert!(is_there());
    context.native_terragrunt("live", "run --all --non-interactive -- destroy").passes();
    assert!(is_there());
}

#[test]
fn nothing_is_destroyed_under_a_unit_that_cannot_be_read() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    context.root("net", ECHO, Module::new());
    let read = "data \"terraform_remote_state\" \"a\" {\nbackend = \"local\"\nconfig = { path = var.text }\n}\n";
    context.write("modules/echo/main.tf", &format!("{ECHO}{read}"));
    let inputs = format!("inputs = {{ text = {:?} }}", context.path("net/terraform.tfstate"));
    write_unit(context, "app", "", &inputs, &[]);
    context.declare(STACK, Stack::new([APP, "//net:run"]));
    context.build_and_run(STACK, "apply -auto-approve").passes();

    write_unit(context, "app", "", &format!("{inputs}\nx = {{"), &[]);
    context
        .build_and_run(STACK, "destroy -auto-approve")
        .fails()
        .says("//net:run skipped because of //live/app:terragrunt");
}
