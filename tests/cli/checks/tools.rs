//! Lint, docs and other programs on a staged module, beside the tools themselves.

use support::{
    Outcome, TOOLBOX,
    fixture::{CliContext, Hub, Module, ToolCheck},
    remote_modules::{call, publish},
};

fn native(context: &CliContext, tool: &str, line: &str) -> Outcome {
    Outcome::of(
        context.command(TOOLBOX.tool(tool).unwrap(), line).env("TFLINT_DISABLE_VERSION_CHECK", "1"),
    )
}

/// A root with a local and a remote child.
fn write_app(context: &CliContext, more: &str) {
    publish(context, "acme/remote/null", "1.0.0", "");
    context.hub("deps", Hub::new().root("//app:main.tf"));
    context.root("lib", "", Module::new());
    let calls = call("remote", "acme/remote/null", "version = \"1.0.0\"")
        + "module \"lib\" { source = \"../lib\" }\n";
    context.root(
        "app",
        &(calls + more),
        Module::new().dep("//lib:module").dep("@deps").data("README.md"),
    );
}

#[test]
fn lint_finds_what_tflint_finds() {
    let context = &CliContext::new("terraform");
    write_app(context, "variable \"size\" {}\n");
    let config =
        "config {\r\n  call_module_type = \"all\"\r\n  plugin_dir = \"~/elsewhere\"\r\n}\r\n";
    context.write(".tflint.hcl", config);
    context.native("app", "init").passes();
    let expected = native(
        context,
        "tflint",
        &format!("--chdir=app --format=compact --config={}", context.path(".tflint.hcl").display()),
    );
    expected.says("3 issue(s) found");

    context.write(".tflint.hcl", &format!("\u{feff}{config}"));
    context.declare("//app:lint", ToolCheck::lint(":module").config("//:.tflint.hcl"));
    let outcome = context.test("//app:lint", "");
    assert_eq!(outcome.code, expected.code);
    let headlines: Vec<_> = outcome.stdout.lines().filter(|line| !line.starts_with(' ')).collect();
    snapshot!(context, headlines.join("\n"), @r#"
    app/main.tf:1: warning: [ENGINE] "required_version" attribute is required (terraform_required_version)
    app/main.tf:6: warning: `size` variable has no type (terraform_typed_variables)
    app/main.tf:6: warning: variable "size" is declared but not used (terraform_unused_declarations)
    "#);
    let report = context.test_result("//app:lint", "test.xml");
    assert!(
        report.contains(r#"tests="3" skipped="0" failures="3""#)
            && report.contains(r#"classname="app/main.tf""#),
        "{report}"
    );
    context.test("//app:lint", "--minimum-failure-severity=error").passes();
}

#[test]
fn a_lint_that_cannot_run_fails() {
    let context = &CliContext::new("tofu");
    context.root("app", "", Module::new());
    let lint = ToolCheck::lint(":module").config("lint.hcl");
    context.declare("//app:lint", lint.clone());
    context.write("app/lint.hcl", "plugin \"aws\" {\n  enabled = true\n}\n");
    snapshot!(context, context.test("//app:lint", ""), @r#"
    exit code: 1
    --- stderr
    error: app/lint.hcl:1: nothing supplies the plugin "aws"
      fix: give it a source and a version, or list an executable called tflint-ruleset-aws in the target's plugins
    "#);
    context.write_script("app/tflint-ruleset-aws", "exit 1");
    context.declare("//app:lint", lint.plugin("tflint-ruleset-aws"));
    context.test("//app:lint", "").fails().says("Failed to initialize plugins");
    context.write("app/lint.hcl", "rule \"nonsense\" {\n  enabled = true\n}\n");
    context.test("//app:lint", "").fails().says("Rule not found: nonsense");
    assert!(context.test_result("//app:lint", "test.xml").contains("Rule not found"));
    context.write("app/lint.hcl", "config {");
    context.test("//app:lint", "").fails().says("app/lint.hcl:1: syntax error");

    context.write("app/lint.hcl", "");
    context.write("app/more.tofu", "");
    context.declare("//app:module", Module::new().src("main.tf").src("more.tofu"));
    context.test("//app:lint", "").says("warning: tflint does not read more.tofu");
    context.declare("//app:module", Module::new().src("more.tofu"));
    context.test("//app:lint", "").fails().says("error: tflint does not read more.tofu");
}

#[test]
fn docs_are_what_terraform_docs_writes() {
    let context = &CliContext::new("terraform");
    write_app(context, "variable \"size\" {\n  description = \"How <large> | wide\"\n}\n");
    context.write(
        "docs.yml",
        "\u{feff}header-from: ../header.md\r\nrecursive:\r\n  enabled: true\r\n",
    );
    context.write("header.md", "A header.\n");
    let by_hand = "# App\n\n<!-- BEGIN_TF_DOCS -->\n<!-- END_TF_DOCS -->\n\nMore.\n";
    context.write("app/README.md", by_hand);
    native(
        context,
        "terraform-docs",
        "markdown table --header-from ../header.md --output-file README.md app",
    )
    .passes();
    let expected = context.read("app/README.md");

    let as_saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    context.write("app/README.md", &as_saved(by_hand));
    context.declare(
        "//app:docs",
        ToolCheck::docs_test(":module").config("//:docs.yml").data("//:header.md"),
    );
    context.declare(
        "//app:docs.update",
        ToolCheck::docs(":module").config("//:docs.yml").data("//:header.md"),
    );
    context
        .test("//app:docs", "")
        .fails()
        .says("+A header.")
        .says("fix: bazel run //app:docs.update");
    context.build_and_run("//app:docs.update", "").passes();
    assert_eq!(context.read("app/README.md"), as_saved(&expected));
    context.test("//app:docs", "").passes();

    for (config, message) in [
        ("output:\n  file: ../../x.md\n", "lies outside the workspace"),
        ("a: [\n", "docs.yml:2: the configuration of terraform-docs cannot be read"),
        ("- a\n", "must be mappings"),
        ("formatter: json\n", "set output.file"),
        ("header-from: gone.md\n", "add it to the data of //app:docs.update"),
    ] {
        context.write("docs.yml", config);
        context.build_and_run("//app:docs.update", "").fails().says(message);
        assert_eq!(context.read("app/README.md"), as_saved(&expected));
    }
}

#[test]
fn a_readme_that_was_written_by_hand_stays() {
    let context = &CliContext::new("terraform");
    context.root("app", "variable \"size\" {}\n", Module::new());
    context.declare("//app:docs.update", ToolCheck::docs(":module").config("//:docs.yml"));
    context.write("app/README.md", "Mine.\n");
    context.write("app/USAGE.md", "<!-- BEGIN_TF_DOCS -->\n<!-- END_TF_DOCS -->\n");
    context.write("docs.yml", "");
    context.build_and_run("//app:docs.update", "").passes().says("wrote app/USAGE.md");
    context.write("docs.yml", "output:\n  file: README.md\n  mode: replace\n");
    context.build_and_run("//app:docs.update", "").fails().says("was written by hand");
    assert_eq!(context.read("app/README.md"), "Mine.\n");
}

#[test]
fn any_program_runs_among_all_modules_and_cannot_touch_the_checkout() {
    let context = &CliContext::new("tofu");
    write_app(context, "");
    context.write("rules.txt", "the rules\n");
    context.write_script("check.sh", "ls ../lib .terraform/modules\ncat \"$STAGE_WORKSPACE_DIRECTORY/rules.txt\"\nrm main.tf\nexit $1");
    context
        .declare("//app:check", ToolCheck::script(":module", "//:check.sh").data("//:rules.txt"));
    snapshot!(context, context.test("//app:check", "7"), @"
    exit code: 7
    --- stdout
    ../lib:
    main.tf

    .terraform/modules:
    modules.json
    remote
    the rules
    ");
    assert!(context.path("app/main.tf").exists());
}
