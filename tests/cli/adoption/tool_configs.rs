//! The directives that name the configuration of tflint or terraform-docs.

use super::{generate, write_discover_tag};
use support::fixture::CliContext;

const FILE: &str = ".github/linters/.tflint.hcl";

#[test]
fn a_named_configuration_gives_the_modules_below_the_directive_their_checks() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    for file in [FILE, "ci/my docs.yml", "envs/app/main.tf", "lib/main.tf"] {
        context.write(file, "");
    }
    let checks = |dir: &str| {
        let build = context.read(&format!("{dir}/BUILD.bazel"));
        ["lint = True", "docs = True"].map(|check| build.contains(check))
    };
    generate(context, "").passes().says(&format!("# gazelle:tf_lint_config {FILE}"));
    assert_eq!(checks("envs/app"), [false, false]);

    context
        .write("BUILD.bazel", &format!("\u{feff}# gazelle:tf_lint_config {FILE}  # Shared.\r\n"));
    context.write("envs/BUILD.bazel", "# gazelle:tf_docs_config \"//ci/my docs.yml\"\r\n");
    generate(context, "").passes().never_says("warning");
    assert_eq!([checks("envs/app"), checks("lib")], [[true, true], [true, false]]);
}

#[test]
fn a_directive_that_names_no_file_is_an_error_and_no_check_is_lost() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    context.write(FILE, "");
    context.write("app/main.tf", "");
    let generate_with = |directive: &str| {
        context.write("BUILD.bazel", &format!("# gazelle:{directive}\n"));
        generate(context, "")
    };
    generate_with(&format!("tf_lint_config {FILE}")).passes();
    for path in [".github/linters", "lint.hcl"] {
        generate_with(&format!("tf_lint_config {path}"))
            .fails()
            .says(&format!("BUILD.bazel:1: {path} is not a file"))
            .says("counts from the top");
    }
    for path in ["", "../a.hcl", "/a.hcl", "//ci:a.hcl", "a.hcl b.hcl", "ci\\a.hcl", "\"a.hcl"] {
        generate_with(&format!("tf_docs_config {path}"))
            .fails()
            .says("BUILD.bazel:1: gazelle:tf_docs_config cannot be");
    }
    generate_with(&format!("tflint_config {FILE}")).fails().says("write tf_lint_config");
    assert!(context.read("app/BUILD.bazel").contains("lint = True"));
}
