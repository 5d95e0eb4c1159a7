//! What `generate` writes for units does not depend on who runs it.

use super::{generating::generate, *};
use crate::adoption::write_discover_tag;

fn start() -> CliContext {
    let context = CliContext::new("terraform");
    write_discover_tag(&context);
    context.write("root.hcl", ROOT_FILE);
    context.write("modules/echo/main.tf", ECHO);
    context
}

fn write(context: &CliContext, name: &str, rest: &str) {
    let stage = "locals {\n  stage = get_env(\"STAGE\", \"local\")\n}\n";
    let text = format!("{INCLUDE}terraform {{\n  source = \"{SOURCE}\"\n}}\n{stage}{rest}");
    context.write(&format!("live/{name}/terragrunt.hcl"), &text);
}

fn dependency(name: &str, path: &str, enabled: &str) -> String {
    format!(
        "dependency \"{name}\" {{\n  config_path = {path}\n  enabled = {enabled}\n  mock_outputs = {{ text = \"mock\" }}\n}}\n"
    )
}

/// The units in `live` that a unit's BUILD file names.
fn declared(context: &CliContext, name: &str) -> String {
    let text = context.read(&format!("live/{name}/BUILD.bazel"));
    let labels = text
        .split("\"//live/")
        .filter_map(|rest| rest.split('"').next()?.strip_suffix(":terragrunt"));
    Vec::from_iter(labels).join(" ")
}

#[test]
fn every_dependency_that_some_environment_enables_is_declared() {
    let context = &start();
    ["a", "b", "db-local", "db-prod", "net", "read"]
        .iter()
        .for_each(|name| write(context, name, ""));
    context.write("live/common/other.hcl", &dependency("read", "\"../read\"", "true"));
    let blocks = [
        dependency("net", "\"../net\"", "local.stage != \"local\""),
        dependency("gone", "\"../gone\"", "local.stage == \"old\""),
        dependency("never", "\"../other\"", "false"),
        dependency("either", "local.stage == \"prod\" ? \"../a\" : \"../b\"", "true"),
        dependency("db", "\"../db-${local.stage}\"", "true"),
        "inputs = { text = read_terragrunt_config(\"../common/other.hcl\").dependency.read.outputs.text }".to_owned(),
    ];
    write(context, "app", &blocks.concat());
    write(context, "other", &dependency("app", "\"../app\"", "true"));
    generate(context, "").passes().never_says("warning");
    assert_eq!(declared(context, "app"), "a b db-local db-prod net read");
    generate(context, "STAGE=prod -check").passes();
}

#[test]
fn dependencies_that_exclude_each_other_make_no_cycle() {
    let context = &start();
    write(context, "a", &dependency("b", "\"../b\"", "local.stage == \"prod\""));
    write(context, "b", &dependency("a", "\"../a\"", "local.stage != \"prod\""));
    generate(context, "")
        .passes()
        .says("//live/a cannot run where its dependency on //live/b is enabled");
    assert_eq!([declared(context, "a"), declared(context, "b")], ["", "a"]);
    generate(context, "STAGE=prod -check").passes();
}

#[test]
fn a_module_that_needs_generated_files_is_validated_through_its_unit() {
    let context = &start();
    let generates = "generate \"a\" {\n  path = \"a.tf\"\n  if_exists = \"overwrite\"\n  contents = \"variable \\\"region\\\" {}\"\n}\n";
    let skips = |dir: &str| context.read(&format!("{dir}/BUILD.bazel")).contains("\"validate\"");
    write(context, "app", generates);
    context.write("modules/echo/more.tf", "output \"typo\" { value = var.regoin } # var.region");
    generate(context, "").passes();
    assert!(!skips("modules/echo"));

    context.write("modules/echo/more.tf", "output \"region\" { value = \"in ${var.region}\" }");
    generate(context, "").passes().never_says("warning");
    assert!(skips("modules/echo") && !skips("live/app"));
    assert!(context.read("modules/echo/BUILD.bazel").contains("tags = [\"no_validate\"]"));
    context.native("modules/echo", "validate").fails();
    context.native_terragrunt("live/app", "validate").passes();

    write(context, "app", &format!("{generates}inputs = {{ region = get_env(\"NEEDED\") }}"));
    generate(context, "NEEDED=1").passes().says("no test validates").says("//modules/echo");
    generate(context, "-check").passes().says("no test validates");
}
