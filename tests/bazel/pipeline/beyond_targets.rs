//! What `affected` cannot learn from a root's own targets: toolchains, and what is not checked out.

use super::{commit_all, git};
use crate::context::BazelContext;
use serde_json::Value;
use support::{Outcome, snapshot};

fn affected(context: &BazelContext, patterns: &str) -> Outcome {
    let flags = format!("-base=main -json {patterns}");
    Outcome::of(&mut context.binary("external/rules_terraform+/terraform/affected", &flags))
}

fn report(outcome: &Outcome) -> String {
    let answer: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let entries = ["affected", "orphaned"].iter().flat_map(|list| answer[list].as_array().unwrap());
    format!(
        "complete: {}\n{}",
        answer["is_complete"],
        String::from_iter(entries.map(|is| format!("{is}\n")))
    )
}

#[test]
fn a_users_toolchain_affects_the_roots_that_run_on_it() {
    let context = BazelContext::new("terraform");
    let download = "use_repo_rule('@bazel_tools//tools/build_defs/repo:http.bzl', 'http_file')(name = 'other', url = '$URL/other-engine')";
    context.tags(&format!("{download}\nregister_toolchains('//engine:all')"));
    context.write_script("engine/terraform", "echo one");
    let kind = "toolchain_type = '@rules_terraform//terraform:toolchain_type'";
    context.write("engine/BUILD.bazel", &format!("load('@rules_terraform//terraform/private:toolchains.bzl', 'terraform_toolchain')
terraform_toolchain(name = 'own', terraform = 'terraform', version = '1.0.0')
toolchain(name = 'here', toolchain = ':own', {kind})
terraform_toolchain(name = 'other', terraform = '@other//file', version = '1.0.0')
toolchain(name = 'elsewhere', toolchain = ':other', exec_compatible_with = ['@platforms//os:openbsd'], {kind})\n"));
    context.root("app", "", "");
    context.root(
        "pinned",
        "",
        &format!("engine_version = '{}'", context.releases().next().unwrap().version),
    );
    context.root(
        "sealed",
        "data \"external\" \"a\" {}\n",
        "hermetic = True, engine_version = '1.0.0', data = ['a.txt']",
    );
    context.write("sealed/a.txt", "");
    context.write("sealed/b.txt", "");
    git(&context, "init --quiet --initial-branch=main");
    commit_all(&context);
    context.build("@rules_terraform//terraform:affected");

    context.write_script("engine/terraform", "echo two");
    context.write("sealed/b.txt", "An edit.");
    snapshot!(context, report(affected(&context, "").passes()), @r#"
    complete: true
    {"label":"//app:run","reasons":["in the toolchain //engine:here, engine/[ENGINE] has changed"]}
    "#);
    let rule = "def _impl(ctx):\n    ctx.file('BUILD', 'exports_files([\"run\"])')\n    ctx.file('run', 'one')\nmade = repository_rule(_impl)\n";
    context.write("engine/made.bzl", rule);
    context.edit(
        "MODULE.bazel",
        "register_toolchains",
        "use_repo_rule('//engine:made.bzl', 'made')(name = 'made')\nregister_toolchains",
    );
    context.edit("engine/BUILD.bazel", "terraform = 'terraform'", "terraform = '@made//:run'");
    commit_all(&context);

    context.write("sealed/a.txt", "An edit.");
    context.edit("engine/made.bzl", "'one'", "'two'");
    context.edit("engine/BUILD.bazel", ":run', version = '1.0.0'", ":run', version = '1.0.1'");
    context.edit("MODULE.bazel", "//engine:all", "//engine:here");
    snapshot!(context, report(affected(&context, "").passes()), @r#"
    complete: true
    {"label":"//app:run","reasons":["the toolchains that are registered for [ENGINE] have changed","in the toolchain //engine:here, //engine:own has changed (version)","in the toolchain //engine:here, @@+made+made//:run has changed"]}
    {"label":"//sealed:run","reasons":["sealed/a.txt has changed"]}
    "#);
    assert!(context.requests().iter().all(|path| !path.contains("other-engine")));
}

#[test]
#[ignore = "slow"]
fn a_sparse_checkout_names_the_roots_that_it_may_hide() {
    let context = BazelContext::new("terraform");
    context.write("lib/main.tf", "");
    context.package("lib", "$E_module(name = 'module', srcs = ['main.tf'])");
    for dir in ["here", "there"] {
        context.root(dir, "module \"lib\" { source = \"../lib\" }\n", "deps = ['//lib:module']");
    }
    context.root("apart", "", "");
    context.write("docs/BUILD.bazel", "filegroup(name = 'docs')\n");
    git(&context, "init --quiet --initial-branch=main");
    commit_all(&context);
    context.build("@rules_terraform//terraform:affected");
    context.write("lib/main.tf", "# An edit.\n");

    git(&context, "sparse-checkout set --sparse-index lib here there apart");
    assert!(!context.path("docs").exists());
    assert!(report(affected(&context, "").passes()).starts_with("complete: true"));

    git(&context, "sparse-checkout set lib here");
    assert!(report(affected(&context, "//here/...").passes()).starts_with("complete: true"));
    context.add_targets("lib", "# So that the base is loaded too.");
    snapshot!(context, report(affected(&context, "").fails().says("leaves out there, apart")), @r#"
    complete: false
    {"label":"//here:run","reasons":["lib/main.tf has changed"]}
    "#);
}
