//! The example of each rule and tag in the reference. Together they are one workspace that Bazel accepts.

use crate::context::BazelContext;

const MODULE: &str = r#"terraform.toolchain(version = "1.15.5")

terraform.release(version = "1.9.8")

terraform.tool(name = "tflint", version = "0.62.1")

terraform.discover(name = "tf", dirs = ["app", "live"])

terraform.deps(name = "tf_app", lock = "//app:.terraform.lock.hcl", roots = ["//app:main.tf"])"#;

const APP: &str = r#"terraform_module(name = "app", srcs = glob(["*.tf"]), data = glob(["tests/**"]), deps = ["@tf//app"])

terraform_binary(name = "prod", root = ":app", workspace = "prod", inputs = {"size": 3})

terraform_check_test(name = "scan", target = ":app", tool = "scan.sh", args = ["."])

terraform_docs(name = "docs.update", target = ":app")

terraform_docs_test(name = "docs", target = ":app")

terraform_external_module(name = "vpc", srcs = glob(["vpc/**"]), source = "s3::https://example.com/vpc.zip")

terraform_fmt_test(name = "fmt", target = ":app")

terraform_lint_test(name = "lint", target = ":app", args = ["--minimum-failure-severity=error"])

terraform_output(name = "address", binary = ":prod")

terraform_plan_test(name = "plan", root = ":app", workspace = "prod", expect_no_changes = True)

terraform_policy(name = "policy", srcs = ["keep_data.rego"])

terraform_provider(name = "own", files = ["terraform-provider-own"], source = "acme/own", version = "1.0.0")

terraform_providers_lock(name = "providers_lock.update", target = ":app")

terraform_providers_lock_test(name = "providers_lock", target = ":app", lock = ".terraform.lock.hcl")

terraform_stack(name = "infra", binaries = ["//app:prod", "//live:terragrunt"])

terraform_stack_test(name = "infra_test", stack = ":infra")

terraform_test(name = "test", root = ":app")

terraform_validate_test(name = "validate_old", target = ":app", engine_version = "1.9.8")

terraform_checks(name = "checks", target = ":app", skip = ["fmt"])"#;

const UNIT: &str = r#"terragrunt_binary(name = "terragrunt", source = "../app", deps = ["//app", "@tf//live"])

terragrunt_checks(name = "checks", binary = ":terragrunt", hub = "@tf//live")"#;

/// The call of this rule, macro or tag, as a line of Markdown.
#[track_caller]
pub fn example(symbol: &str) -> String {
    let mut calls = [MODULE, APP, UNIT].into_iter().flat_map(|file| file.split("\n\n"));
    let call = calls.find(|call| call.starts_with(&format!("{symbol}(")));
    format!("Example: `{}`.\n", call.unwrap_or_else(|| panic!("{symbol} has no example")))
}

#[test]
fn bazel_accepts_the_examples_of_the_reference() {
    let context = BazelContext::new("terraform");
    let head = "bazel_dep(name = 'rules_terraform')\nterraform = use_extension('@rules_terraform//terraform:extensions.bzl', 'terraform')";
    context.write("MODULE.bazel", &format!("{head}\n{MODULE}\nuse_repo(terraform, 'tf')\n"));
    for name in [
        "app/main.tf",
        "app/.terraform.lock.hcl",
        "app/.terraform-docs.yml",
        "app/.tflint.hcl",
        "app/keep_data.rego",
        "app/scan.sh",
        "app/terraform-provider-own",
        "app/tests/app.tftest.hcl",
        "app/vpc/main.tf",
    ] {
        context.write(name, "");
    }
    context.write("live/terragrunt.hcl", "terraform {\n  source = \"../app\"\n}\n");
    let load = "load('@rules_terraform//terraform:defs.bzl', 'terraform_checks')\n";
    context.package("app", APP);
    context.write("app/BUILD.bazel", &format!("{load}{}", context.read("app/BUILD.bazel")));
    let load =
        "load('@rules_terraform//terragrunt:defs.bzl', 'terragrunt_binary', 'terragrunt_checks')";
    let public = "package(default_visibility = ['//visibility:public'])";
    context.write("live/BUILD.bazel", &format!("{load}\n{public}\n{UNIT}\n"));
    context.bazel("build --nobuild //...").passes().says("Analyzed");
}
