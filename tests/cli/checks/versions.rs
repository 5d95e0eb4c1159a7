//! Versions that do not fit fail with their place and a remedy.

use support::fixture::{CliContext, Module, NativeTest};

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
