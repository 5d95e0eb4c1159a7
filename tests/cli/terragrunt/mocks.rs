//! Mock outputs, in each place where a `dependency` block can stand.

use super::*;

const MERGED: &str = r#"
dependency "net" {
  config_path  = "../net"
  mock_outputs = { text = "mock", gap = "mock" } # One of them is real.
  mock_outputs_merge_strategy_with_state = "shallow"
}
"#;

const READS: &str = "locals {\n  other = read_terragrunt_config(\"../common/other.hcl\")\n}\n";

fn with_applied_net() -> CliContext {
    let context = CliContext::new("terraform");
    write_shared(&context);
    write_unit(&context, "net", "", "", &[]);
    context.build_and_run(NET, "apply -auto-approve").passes();
    context
}

fn include(settings: &str) -> String {
    format!("include \"other\" {{\n  path = \"../common/other.hcl\"\n  {settings}\n}}\n")
}

fn takes(expression: &str) -> String {
    format!("inputs = {{ text = {expression} }}")
}

/// Terragrunt itself plans with the mock, and we do not save that plan.
fn assert_is_refused(context: &CliContext, rest: &str) {
    write_unit(context, "app", "", rest, &[NET]);
    context.native_terragrunt("live/app", "plan -no-color").passes().says("\"mock\"");
    context.build_and_run(APP, "plan -out=saved").fails().says("mocks never reach");
}

#[test]
fn a_mock_that_a_read_file_merges_is_refused_only_if_it_is_used() {
    let context = &with_applied_net();
    context.write("live/common/other.hcl", MERGED);
    let outputs = "local.other.dependency.net.outputs";
    write_unit(context, "app", "", &format!("{READS}{}", takes(&format!("{outputs}.gap"))), &[NET]);
    context.build_and_run(APP, "apply -auto-approve").fails().says("live/common/other.hcl:2");

    let real = format!("inputs = {{ text = {outputs}.text, changing = uuid() }}");
    write_unit(context, "app", "", &format!("{READS}{real}"), &[NET]);
    context.build_and_run(APP, "apply -auto-approve").passes().says("text = \"unset\"");
    assert_eq!(context.read("live/common/other.hcl"), MERGED);
}

#[test]
#[ignore = "slow"]
fn no_way_of_merging_lets_a_mock_through() {
    let context = &with_applied_net();
    let only_for_plan = MERGED.replace(
        "\"shallow\"",
        "\"shallow\"\nmock_outputs_allowed_terraform_commands = [\"plan\"]",
    );
    context.write("live/common/other.hcl", &only_for_plan);
    let hidden = "try(local.other.dependency.net.outputs.gap, \"default\")";
    assert_is_refused(context, &format!("{READS}{}", takes(hidden)));
    context.run(APP, "apply -auto-approve").passes().says("\"default\"");

    let by_command =
        READS.replace("\"../common/other.hcl\"", "run_cmd(\"echo\", \"../common/other.hcl\")");
    assert_is_refused(context, &format!("{by_command}{}", takes(hidden)));

    context.write(
        "live/common/other.hcl",
        &format!("{}{}", MERGED.replace('\n', "\r\n"), takes("dependency.net.outputs.gap")),
    );
    assert_is_refused(context, &(include("expose = true") + &takes("include.other.inputs.text")));

    let json = r#"{"dependency": {"net": {"config_path": "../net", "enabled": "${1 == 1}", "mock_outputs": {"gap": "mock"},
        "mock_outputs_merge_strategy_with_state": "deep_map_only"}}}"#;
    context.write("live/common/other.hcl.json", json);
    assert_is_refused(context, &format!("{}{}", READS.replace(".hcl", ".hcl.json"), takes(hidden)));
}

#[test]
#[ignore = "slow"]
fn a_deep_merge_decides_whether_a_dependency_is_enabled() {
    let context = &with_applied_net();
    let child = |is_enabled: bool| {
        let block = format!(
            "dependency \"net\" {{\n  config_path = \"../net\"\n  enabled = {is_enabled}\n}}\n"
        );
        include("merge_strategy = \"deep\"") + &block + &takes("dependency.net.outputs.gap")
    };
    context.write(
        "live/common/other.hcl",
        &MERGED.replace("  config_path", "  enabled = false\n  config_path"),
    );
    assert_is_refused(context, &child(true));

    context.write("live/common/other.hcl", MERGED);
    write_unit(context, "app", "", &child(false), &[NET]);
    let ours = context.build_and_run(APP, "plan -no-color -out=saved");
    ours.says("the dependency \"net\" is disabled, so its outputs are mocks");
    assert_eq!(changes(&ours), changes(&context.native_terragrunt("live/app", "plan -no-color")));
}

#[test]
fn a_disabled_dependency_gives_its_mocks_and_holds_nothing_back() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "net", "", "", &[]);
    let enabled = "  enabled = get_env(\"STAGE\", \"local\") != \"local\"\n  config_path";
    context.write("live/common/other.hcl", &MERGED.replace("  config_path", enabled));
    write_unit(
        context,
        "app",
        "",
        &format!("{READS}{}", takes("local.other.dependency.net.outputs.text")),
        &[NET],
    );
    context.declare(STACK, Stack::new([APP, NET]));
    context.build_and_run(STACK, "plan -out=review").passes().never_says("waiting");
    let sentence = "takes mocks for the outputs of its dependency `net`, which is disabled";
    assert!(context.read("review/summary.md").contains(sentence));
    let summary: serde_json::Value =
        serde_json::from_str(&context.read("review/summary.json")).unwrap();
    let app =
        summary["roots"].as_array().unwrap().iter().find(|root| root["label"] == APP).unwrap();
    assert_eq!(app["mocked_dependencies"], serde_json::json!(["net"]));
    context.run(STACK, "STAGE=prod plan").passes().says("waiting on //live/net");

    // Its state cannot be read.
    context.write("state/live/net.tfstate", "{");
    context
        .build_and_run(APP, "apply -auto-approve")
        .passes()
        .says("text = \"mock\"")
        .says("its outputs are mocks");
}

#[test]
fn a_unit_can_read_the_file_of_its_dependency() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "net", "", "locals {\n  name = \"read\"\n}", &[]);
    context.build_and_run(NET, "apply -auto-approve").passes();
    let both = "\"${read_terragrunt_config(\"../net/terragrunt.hcl\").locals.name}-${dependency.net.outputs.text}\"";
    write_unit(context, "app", "", &format!("{MERGED}{}", takes(both)), &[NET]);
    let ours = context.build_and_run(APP, "plan -no-color");
    ours.says("read-unset");
    assert_eq!(changes(&ours), changes(&context.native_terragrunt("live/app", "plan -no-color")));
}

#[test]
fn a_broken_file_with_mocks_holds_nothing_back_unless_the_unit_reads_it() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    context.write("live/common/other.hcl", "");
    context.write("live/common/template.hcl", &format!("{{{{ if .Mocks }}}}{MERGED}"));
    // Since a command gives the path, any file may be the one that is read.
    let path = "run_cmd(\"echo\", \"../common/other.hcl\")";
    write_unit(context, "app", "", &READS.replace("\"../common/other.hcl\"", path), &[]);
    context.build_and_run(APP, "apply -auto-approve").passes().says("1 added");
    context.edit("live/app/terragrunt.hcl", "other.hcl", "template.hcl");
    context.run(APP, "apply -auto-approve").fails().says("template.hcl");
}
