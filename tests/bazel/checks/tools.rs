//! Lint, docs and checks of the user's own, with the tools and plugins that Bazel fetches.

use crate::context::{BazelContext, TESTS_FAILED};
use support::{
    Outcome, TOOLBOX,
    adoption::{BACKEND, DISCOVER, assert_buildifier_is_content},
    checkout::snippet,
};
use testkit::{Response, archive};

/// Publishes tflint's own ruleset as a plugin, and gives the block that names it.
fn publish_plugin(context: &BazelContext, version: &str) -> String {
    let script = format!(
        "#!/bin/sh\nexec '{}' --act-as-bundled-plugin\n",
        TOOLBOX.tool("tflint").unwrap().display()
    );
    let zip = archive::zip(&[("tflint-ruleset-terraform", script.as_bytes())]).unwrap();
    let base = format!("/github.com/acme/tflint-ruleset-terraform/releases/download/v{version}");
    let name = format!("tflint-ruleset-terraform_{}.zip", testkit::host_platform());
    let sums = format!("{}  {name}\n", archive::sha256(&zip));
    context.remote.serve(&format!("{base}/checksums.txt"), Response::bytes(sums));
    context.remote.serve(&format!("{base}/{name}"), Response::bytes(zip));
    format!(
        "plugin \"terraform\" {{\n  enabled = true\n  source  = \"github.com/acme/tflint-ruleset-terraform\"\n  version = \"{version}\"\n  preset  = \"recommended\"\n}}\n"
    )
}

#[test]
#[ignore = "slow"]
fn a_repository_with_their_configuration_gets_lint_and_docs() {
    let context = &BazelContext::new("terraform");
    for tool in ["tflint", "terraform-docs"] {
        context.remote.publish_tool(&TOOLBOX, tool).unwrap();
    }
    context.tags(DISCOVER);
    let only_unused = "config {\n  disabled_by_default = true\n}\nrule \"terraform_unused_declarations\" {\n  enabled = true\n}\n";
    context.write(
        ".tflint.hcl",
        &(publish_plugin(context, "0.1.0").replace("preset", "# preset") + only_unused),
    );
    context.write("strict/.tflint.hcl", &publish_plugin(context, "0.2.0"));
    context.write(
        ".config/.terraform-docs.yml",
        "formatter: markdown table\ncontent: |-\n  Größe {{ .Inputs }}\n  {{ include \"examples/one/main.tf\" }}\noutput:\n  file: README.md\n",
    );
    let main = "variable \"size\" {}\n\noutput \"size\" {\n  value = var.size\n}\n";
    context.write("app/main.tf", &format!("{BACKEND}\n{main}"));
    context.write("app/docs/more.md", "A directory with the name of the test.");
    context.write("strict/.terraform-docs.yml", "");
    context.write("app/examples/BUILD.bazel", "# gazelle:tf_skip_checks docs lint\n");
    context.write("app/examples/one/main.tf", "# An example.\n");
    context.write("strict/lib/main.tf", main);
    context.bazel("run @rules_terraform//terraform:generate").passes();
    assert_buildifier_is_content(context);

    context.test("//app:lint").passes();
    let requests = context.remote.take_requests();
    let archives: Vec<_> = requests
        .iter()
        .filter(|request| !request.path.ends_with("sum") && !request.path.ends_with(".txt"))
        .collect();
    assert!(
        !archives
            .iter()
            .any(|request| request.path.contains("v0.2.0")
                || request.path.contains("terraform-docs"))
    );
    context
        .test("//strict/lib:lint")
        .exits(TESTS_FAILED)
        .says("strict/lib/main.tf:1: warning: `size` variable has no type");

    context.test("//app:docs").exits(TESTS_FAILED).says("fix: bazel run //app:docs.update");
    context.bazel("run //app:docs.update").passes().says("wrote app/README.md");
    context.test("//app:docs").passes();
    let ours = context.read("app/README.md");
    assert!(ours.contains("Größe") && ours.contains("# An example."), "{ours}");
    Outcome::of(
        &mut context.command(TOOLBOX.tool("terraform-docs").unwrap(), "--output-check app"),
    )
    .passes();
    context.bazel("query //app/examples/one:all").passes().never_says("docs").never_says("lint");

    context.bazel("run @rules_terraform//terraform:lock").passes();
    let pins = context.read("terraform_pins.json");
    for pin in [
        "checksums tflint 0",
        "checksums terraform-docs 0",
        "tflint-ruleset-terraform terraform 0.1.0",
    ] {
        assert!(pins.contains(pin), "{pins}");
    }
    context.bazel("run @rules_terraform//terraform:lock -- -check").passes();
}

#[test]
fn a_directive_names_a_configuration_that_is_above_no_module() {
    let context = &BazelContext::new("terraform");
    for tool in ["tflint", "terraform-docs"] {
        context.remote.publish_tool(&TOOLBOX, tool).unwrap();
    }
    context.tags(DISCOVER);
    let lint = "# gazelle:tf_lint_config .github/linters/.tflint.hcl\n";
    context.write(".github/linters/.tflint.hcl", &publish_plugin(context, "0.5.0"));
    context.write("ci/it's $(docs).yml", "content: From the named file\n");
    context.write("app/BUILD.bazel", lint);
    context.write(
        "lib/BUILD.bazel",
        &format!("{lint}# gazelle:tf_docs_config \"ci/it's $(docs).yml\"\n"),
    );
    for dir in ["app", "lib/deep"] {
        context.write(&format!("{dir}/main.tf"), "variable \"size\" {}\n");
    }
    context.bazel("run @rules_terraform//terraform:generate").passes();
    context.bazel("run @rules_terraform//terraform:lock").passes();
    assert!(
        context.read("terraform_pins.json").contains("tflint-ruleset-terraform terraform 0.5.0")
    );
    context.bazel("run //lib/deep:docs.update").passes();
    assert!(context.read("lib/deep/README.md").contains("From the named file"));

    let without_types = "rule \"terraform_typed_variables\" {\n  enabled = false\n}\n";
    context
        .write(".github/linters/.tflint.hcl", &(publish_plugin(context, "0.5.0") + without_types));
    context
        .test("//app:lint //lib/deep:lint")
        .exits(TESTS_FAILED)
        .says("app/main.tf:1: warning: variable \"size\" is declared but not used")
        .says("lib/deep/main.tf:1: warning")
        .never_says("has no type");
    let is_plugin = |path: &str| path.contains("v0.5.0") && path.ends_with(".zip");
    assert!(context.remote.take_requests().iter().any(|request| is_plugin(&request.path)));

    context.remove(".github/linters/.tflint.hcl");
    context.test("//app:lint").fails().says(".github/linters/.tflint.hcl is not a readable file");
    context.build("//app");
}

#[test]
fn a_configuration_that_no_target_uses_costs_no_request() {
    let context = &BazelContext::new("tofu");
    context.write(".tflint.hcl", &publish_plugin(context, "0.3.0"));
    context.app("", &[], "");
    context.test("//app:validate").passes();
    assert!(!context.remote.take_requests().iter().any(|request| request.path.contains("tflint")));

    context.remote.publish_tool(&TOOLBOX, "tflint").unwrap();
    context.write("ci/lint.hcl", &publish_plugin(context, "0.4.0"));
    context.package("ci", "exports_files(['lint.hcl'])");
    context.add_targets(
        "app",
        "tofu_lint_test(name = 'lint', target = ':module')
         tofu_lint_test(name = 'other', target = ':module', config = '//ci:lint.hcl')",
    );
    context.write("app/main.tf", "terraform {\n  required_version = \">= 1.0\"\n}\n");
    context.test("//app:lint").passes();
    assert!(context.read("MODULE.bazel.lock").contains("terraform 0.3.0"));
    context
        .test("//app:other")
        .exits(TESTS_FAILED)
        .says("ci/lint.hcl:1: nothing supplies the plugin")
        .says("configs = [");
    context.write(
        "MODULE.bazel",
        &(context.read("MODULE.bazel")
            + "tofu.tool(name = 'tflint', configs = ['//ci:lint.hcl'])\n"),
    );
    context.test("//app:other").passes();
}

#[test]
fn the_manuals_check_runs_trivy_and_a_rule_reads_the_provider() {
    let context = &BazelContext::new("terraform");
    let trivy = TOOLBOX.extra("TRIVY").unwrap().join("bin/trivy");
    context.write_script(
        "tools/trivy",
        &format!("exec '{}' \"$@\" --skip-version-check --disable-telemetry", trivy.display()),
    );
    context.package("tools", "exports_files(['trivy'])");
    context.write(
        "bucket/main.tf",
        "resource \"aws_s3_bucket\" \"a\" {\n  acl = \"public-read\"\n}\n",
    );
    context.package("bucket", "terraform_module(name = 'module', srcs = ['main.tf'])");
    context.write("app/main.tf", "module \"bucket\" {\n  source = \"../bucket\"\n}\n");
    context.write(
        "app/list.bzl",
        "load('@rules_terraform//terraform:defs.bzl', 'TerraformModuleInfo')\n\
         def _impl(ctx):\n    info = ctx.attr.target[TerraformModuleInfo]\n    print(info.directory, [file.short_path for file in info.files.to_list()])\n\
         listing = rule(_impl, attrs = {'target': attr.label(providers = [TerraformModuleInfo])})\n",
    );
    let check = snippet("docs/testing.md", "starlark", "terraform_check_test(");
    context.package("app", &format!("load(':list.bzl', 'listing')\n{check}terraform_module(name = 'app', srcs = ['main.tf'], deps = ['//bucket:module'])"));
    context.test("//app:trivy").exits(TESTS_FAILED).says("public-read");
    context.add_targets("app", "listing(name = 'list', target = ':app')");
    context.bazel("build //app:list").passes().says("app [\"bucket/main.tf\", \"app/main.tf\"]");
}

#[test]
fn the_tools_that_macros_use_are_pinned_and_a_replaced_release_does_not_run() {
    let context = &BazelContext::new("terraform");
    let lock = |flags| context.bazel(&format!("run @rules_terraform//terraform:lock -- {flags}"));
    let [.., version] = ["conftest", "terraform-docs", "tflint", "terragrunt"]
        .map(|tool| context.remote.publish_tool(&TOOLBOX, tool).unwrap());
    let publish_terragrunt = |word: &str| {
        // With the path of this case's home in it, Bazel's cache cannot have it.
        let script = format!("#!/bin/sh\necho {word} {}\n", context.home.path().display());
        let base = format!("/github.com/gruntwork-io/terragrunt/releases/download/v{version}");
        let name = format!("terragrunt_{}", testkit::host_platform());
        let sums = format!("{}  {name}\n", archive::sha256(script.as_bytes()));
        context.remote.serve(&format!("{base}/SHA256SUMS"), Response::bytes(sums));
        context.remote.serve(&format!("{base}/{name}"), Response::bytes(script));
    };
    publish_terragrunt("original");
    context.tags(DISCOVER);
    context.write("app/main.tf", "");
    context.write("app/rules.rego", "package main\n");
    context
        .package("app", "# terraform_policy(\nterraform_module(name = 'app', srcs = ['main.tf'])");
    lock("").passes();
    assert!(!context.read("terraform_pins.json").contains("conftest"));

    context.write(
        "app/all.bzl",
        "load('@rules_terraform//terraform:defs.bzl', 'terraform_docs_test', 'terraform_lint_test', 'terraform_policy')\n\
         load('@rules_terraform//terragrunt:defs.bzl', 'terragrunt_binary')\n\
         def everything():\n    terraform_policy(name = 'policy', srcs = ['rules.rego'])\n    \
         terraform_lint_test(name = 'lint', target = ':app')\n    \
         terraform_docs_test(name = 'docs', target = ':app')\n    terragrunt_binary(name = 'unit')\n",
    );
    let targets = "load(':all.bzl', 'everything')\nterraform_module(name = 'app', srcs = ['main.tf'])\neverything()";
    context.package("app", targets);
    let unpinned = lock("-check");
    for tool in ["conftest", "terraform-docs", "terragrunt", "tflint"] {
        unpinned.fails().says(&format!("missing: checksums {tool} "));
    }
    lock("").passes();
    lock("-check").passes();
    let pins = context.read("terraform_pins.json");

    context.package("app", "broken(");
    lock("").fails();
    assert_eq!(context.read("terraform_pins.json"), pins);
    context.package("app", targets);

    let terragrunt = || context.bazel("run @rules_terraform//terraform:terragrunt");
    publish_terragrunt("replaced");
    terragrunt().fails().says("cannot download terragrunt");
    publish_terragrunt("original");
    terragrunt().passes().says("original");

    context.package("app", "");
    lock("-check").fails().says("unused:  checksums conftest");
}
