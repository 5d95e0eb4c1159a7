//! Versions that do not fit fail with their place and a remedy.

use support::{
    fixture::{Binary, CliContext, Hub, Module, NativeTest, WithSettings},
    remote_modules::publish,
};

with_both_engines!(
    a_required_version_is_judged_as_the_engine_judges_it,
    a_tests_module_needs_its_directory_named
);

fn a_required_version_is_judged_as_the_engine_judges_it(context: &CliContext) {
    let requiring =
        |constraint: &str| format!("terraform {{\n  required_version = \"{constraint}\"\n}}\n");
    context.root("lib", &requiring("~> 1.2.0"), Module::new());
    context.root(
        "app",
        "module \"lib\" { source = \"../lib\" }\n",
        Module::new().dep("//lib:module"),
    );
    context.native("app", "init").fails();
    snapshot!(context, context.build_and_run("//app:run", "plan"), @r#"
    exit code: 1
    --- stderr
    error: lib/main.tf:2: required_version is "~> 1.2.0", but //app:run uses [ENGINE] [ENGINE VERSION]
      fix: change the constraint, or add [ENGINE].release(version = "<one that fits>") to MODULE.bazel and give //app:module that engine_version.
           Under discover, write the version into [VERSION FILE] beside the module instead, and run generate
    "#);
    context.test("//app:validate", "").fails().says("lib/main.tf:2: required_version");
    context.run("//app:run", "version").passes();

    context.write("lib/override.tf", &requiring("~> 1"));
    context.native("app", "init").passes();
    context.build_and_run("//app:run", "plan").passes();
}

fn a_tests_module_needs_its_directory_named(context: &CliContext) {
    context.write(
        "app/unit/a.tftest.hcl",
        "run \"a\" {\n  module {\n    source = \"./unit/helper\"\n  }\n}\n",
    );
    context.write("app/unit/helper/main.tf", "");
    context.root("app", "", Module::new().data("unit"));
    context.declare("//app:test", NativeTest::new(":module"));
    context
        .test("//app:test", "-test-directory=unit")
        .fails()
        .says("add \"unit\" to the test_directories of //app:module");
    context.test("//app:test", "-test-directory=typo").fails().says("has no test files");
    context.declare("//app:module", Module::new().data("unit").test_directory("./unit/"));
    context.test("//app:test", "-test-directory=unit").passes().says("1 passed");
}

#[test]
fn variables_that_change_a_modules_version_name_the_tags_vars() {
    let context = &CliContext::new("tofu");
    for version in ["1.0.0", "2.0.0"] {
        publish(context, "acme/varying/null", version, "");
    }
    context.hub("deps", Hub::new().root("//app:main.tf"));
    let main = "variable \"pin\" { default = \"1.0.0\" }\nmodule \"m\" {\n  source  = \"acme/varying/null\"\n  version = var.pin\n}\n";
    context.root("app", main, Module::new().dep("@deps"));
    context.write("app/prod.tfvars", "pin = \"2.0.0\"\n");
    context.declare("//app:prod", Binary::new(":module").var_file("prod.tfvars"));
    snapshot!(context, context.build_and_run("//app:prod", "plan"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:3: with this run's variables, module "m" has version "2.0.0", but 1.0.0 was fetched
      fix: give the same values in the vars of the [ENGINE].deps or [ENGINE].discover tag. Binaries whose values differ need a tag and a module each
    "#);
    context.build_and_run("//app:run", "plan -var=pin=~>1.0").passes();
    context.hub("deps", Hub::new().root("//app:main.tf").var("pin", "2.0.0"));
    context.build_and_run("//app:prod", "plan").passes();
}
