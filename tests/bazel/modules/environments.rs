//! Binaries of one root whose variables choose different modules, under `discover`.

use crate::{
    context::BazelContext,
    pipeline::{commit_all, git},
};
use support::{
    Outcome,
    remote_modules::{call_and_show, publish, text_output},
};

const MACRO: &str = r#"
load("@rules_terraform//tofu:defs.bzl", "tofu_binary")

def environments():
    tofu_binary(name = "input", root = "//app", inputs = {"pin": "3.0.0"})
    tofu_binary(name = "env", root = "//app", env = {"TF_VAR_pin": "4.0.0"})
    native.filegroup(name = "files", srcs = ["far.tfvars"])
    tofu_binary(name = "file", root = "//app", var_files = [":files"])
"#;

fn tool(context: &BazelContext, line: &str) -> Outcome {
    context.bazel(&format!("run @rules_terraform//tofu:{line}"))
}

/// A root with two generated binaries, and three more that a macro declares in another package.
fn write_workspace(context: &BazelContext) {
    for major in 1..=5 {
        let version = format!("{major}.0.0");
        publish(context, "each/vpc/null", &version, &text_output(&version));
    }
    context.tags("$E.discover(name = 'tf')\nuse_repo($E, 'tf')");
    let call = call_and_show("m", "each/vpc/null", "version = var.pin");
    let backend = "terraform {\n  backend \"local\" {}\n}\n";
    context.write("app/main.tf", &format!("{backend}variable \"pin\" {{}}\n{call}"));
    context.write("app/envs/dev.tfvars", "pin = \"2.0.0\"\n");
    context.write("app/envs/prod.tfvars", "pin = \"~> 1.0\"\n");
    context.write(
        "app/BUILD.bazel",
        "# gazelle:tf_environments auto\n# gazelle:tf_environment var_file=envs/{env}.tfvars workspace={env}\n",
    );
    tool(context, "generate").passes().never_says("warning");

    context.edit(
        "app/BUILD.bazel",
        "name = \"app\",",
        "name = 'app', visibility = ['//live:__pkg__'],",
    );
    context.write("live/far.tfvars", "pin = \"5.0.0\"\n");
    context.write("live/macro.bzl", MACRO);
    context.write("live/BUILD.bazel", "load(':macro.bzl', 'environments')\nenvironments()\n");
}

#[test]
#[ignore = "slow"]
fn generated_binaries_need_nothing_more_and_lock_finds_those_of_a_macro() {
    let context = &BazelContext::new("tofu");
    let plan = |label: &str| context.bazel(&format!("run {label} -- plan"));
    write_workspace(context);
    plan("//app:dev").passes().says("m = \"2.0.0\"");
    plan("//live:input").fails().says("bazel run @rules_terraform//tofu:lock");
    tool(context, "lock").passes();
    tool(context, "lock -- -check").passes();
    for (label, major) in [("app:prod", 1), ("live:input", 3), ("live:env", 4), ("live:file", 5)] {
        let planned = plan(&format!("--lockfile_mode=error //{label}"));
        planned.passes().says(&format!("m = \"{major}.0.0\""));
    }
}

#[test]
#[ignore = "slow"]
fn a_new_version_affects_only_its_own_binary_and_a_moved_pin_is_not_missed() {
    let context = &BazelContext::new("tofu");
    write_workspace(context);
    tool(context, "lock").passes();
    context.write(".gitignore", "/bazel-*\n");
    git(context, "init");
    commit_all(context);
    let affected = || tool(context, "affected -- -base=HEAD").passes().stdout.clone();
    publish(context, "each/vpc/null", "2.1.0", &text_output("2.1.0"));
    context.write("live/far.tfvars", "pin = \"2.1.0\"\n");
    tool(context, "lock").passes();
    assert_eq!(affected(), "//live:file\n");
    publish(context, "each/vpc/null", "1.1.0", &text_output("1.1.0"));
    tool(context, "lock -- -upgrade").passes();
    assert!(affected().contains("//app:prod\n"));
}
