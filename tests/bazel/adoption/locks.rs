//! One command for every lock.

use super::{BACKEND, DISCOVER, call, generate, lock};
use crate::context::{BazelContext, TESTS_FAILED};
use support::requiring;
use testkit::{Response, archive};

#[test]
#[ignore = "slow"]
fn every_lock_is_updated_and_a_bad_one_fails_alone() {
    let context = &BazelContext::new("tofu");
    let release = |version: &str| {
        context.publish("acme/all", version);
        context.remote.serve(
            &format!("/cdn.test/all-{version}.zip"),
            Response::bytes(
                archive::zip(&[("main.tf", format!("# {version}").as_bytes())]).unwrap(),
            ),
        );
        context.remote.publish_module(
            "acme/all/null",
            version,
            &format!("https://cdn.test/all-{version}.zip"),
        );
    };
    release("1.0.0");
    context.publish("acme/other", "1.0.0");
    context.tags(&DISCOVER.replace("['.']", "['envs']"));
    context.write(
        "envs/a/main.tf",
        &format!("{BACKEND}{}{}", requiring(&[("acme/all", ">= 1.0")]), call("m", "acme/all/null")),
    );
    context.write("envs/team/.terraform.lock.hcl", "");
    context
        .write("envs/team/b/main.tf", &format!("{BACKEND}{}", requiring(&[("acme/all", "< 2.0")])));
    context.write(
        "envs/team/c/main.tf",
        &format!("{BACKEND}{}", requiring(&[("acme/all", ">= 1.0"), ("acme/other", "1.0.0")])),
    );
    generate(context, "").passes();
    context
        .test("//envs/a:providers_lock")
        .exits(TESTS_FAILED)
        .says(&context.expand("fix: bazel run @rules_terraform//$E:lock"));

    context.write(".gitignore", "# Locks\n/envs/a/*.hcl\n");
    context.requests();
    lock(context, "")
        .fails()
        .says(".gitignore:2: git ignores envs/a/.terraform.lock.hcl, so CI would never see it")
        .says("locks checked: 2, written: 1");
    assert_eq!(
        context.requests().iter().filter(|path| path.contains("all_1.0.0_linux_amd64.zip")).count(),
        1
    );
    context.remove(".gitignore");
    let before = context.read("MODULE.bazel.lock");
    lock(context, "-check").fails().says("envs/a/.terraform.lock.hcl does not list it");
    assert!(!context.path("envs/a/.terraform.lock.hcl").exists());
    assert_eq!(context.read("MODULE.bazel.lock"), before);
    lock(context, "").passes();
    lock(context, "-check").passes();

    release("1.5.0");
    release("2.0.0");
    context
        .bazel("run //envs/team/b:providers_lock.update -- -prune")
        .fails()
        .says("other modules may need entries of envs/team/.terraform.lock.hcl");
    lock(context, "-prune -upgrade acme/all //envs/team/c/...")
        .passes()
        .says("acme/all 1.0.0 -> 1.5.0, in 1 of the locks")
        .never_says("2.0.0");
    lock(context, "-upgrade")
        .passes()
        .says("acme/all 1.0.0 -> 2.0.0")
        .says("acme/all/null: 1.0.0 -> 2.0.0");
    context.test("--test_lang_filters=$E_providers_lock //...").passes().says("3 tests pass");

    context.write("envs/team/c/main.tf", "locals {");
    lock(context, "").fails().says("envs/team/c/main.tf:1: syntax error").says("locks checked: 2");
    lock(context, "-prune").fails().says("-prune needs to know what every module requires");
    assert!(context.read("envs/team/.terraform.lock.hcl").contains("acme/other"));
}

#[test]
fn a_library_is_checked_with_its_callers_lock() {
    let context = &BazelContext::new("terraform");
    let older = context.publish("acme/shared", "3.1.0");
    context.publish("acme/shared", "3.3.0");
    context.publish("acme/tested", "1.0.0");
    context.tags(DISCOVER);
    let calls = call("lib", "../lib") + &call("tested", "../tested");
    context.write(
        "app/main.tf",
        &format!("{BACKEND}{}{calls}", requiring(&[("acme/shared", "< 3.2")])),
    );
    context.lock("app", [&older]);
    context.write(
        "lib/main.tf",
        &(requiring(&[("acme/shared", ">= 3.0")]) + &call("inner", "./inner")),
    );
    context.write("lib/inner/main.tf", &requiring(&[("acme/shared", ">= 2.0")]));
    context.write("tested/main.tf", "");
    context.write(
        "tested/a.tftest.hcl",
        "run \"a\" {\n  module {\n    source = \"./helper\"\n  }\n}\n",
    );
    context.write("tested/helper/main.tf", &requiring(&[("acme/tested", "1.0.0")]));
    generate(context, "").passes();
    lock(context, "").passes();
    let mut locks = support::files_below(&context.workspace);
    locks.retain(|name| name.ends_with(".terraform.lock.hcl"));
    assert_eq!(locks, ["app/.terraform.lock.hcl", "tested/.terraform.lock.hcl"]);
    context.test("--test_lang_filters=terraform_providers_lock //...").passes();
    context.build("//lib:validate //lib/inner:validate");
    assert!(context.read("bazel-bin/lib/inner/inner.manifest.json").contains("3.1.0"));

    // The library's own constraint would allow the newer version.
    let before = context.read("app/.terraform.lock.hcl");
    context.bazel("run //lib:providers_lock.update -- -upgrade").passes();
    assert_eq!(context.read("app/.terraform.lock.hcl"), before);
}

#[test]
fn a_repository_that_ignores_its_locks_is_told_once_and_can_share_one() {
    let context = &BazelContext::new("terraform");
    let release = context.publish("acme/ignored", "1.0.0");
    context.tags(DISCOVER);
    context.write(".gitignore", ".terraform.lock.hcl");
    for dir in ["a", "b", "c"] {
        context.write(
            &format!("{dir}/main.tf"),
            &format!("{BACKEND}{}", requiring(&[("acme/ignored", "1.0.0")])),
        );
    }
    context.lock("a", [&release]);
    generate(context, "").passes();
    let refused = lock(context, "");
    refused.fails().says(".gitignore:1: git ignores 3 locks");
    assert_eq!(refused.stderr.matches("git ignores").count(), 1);

    let is_command = |line: &&str| line.starts_with("touch ") || line.starts_with("printf ");
    for line in refused.stderr.lines().map(str::trim).filter(is_command) {
        support::Outcome::of(context.command("sh", "-c").arg(line)).passes();
    }
    lock(context, "").passes().says("locks checked: 1, written: 1");
    context.remove("a/.terraform.lock.hcl");
    context
        .test("--test_lang_filters=terraform_providers_lock //...")
        .passes()
        .says("3 tests pass");
}

#[test]
#[ignore = "slow"]
fn a_build_file_that_cannot_be_loaded_fails_the_command_and_loses_nothing() {
    let context = &BazelContext::new("terraform");
    context.tags(DISCOVER);
    lock(context, "").passes().says("no target updates a provider lock");
    for name in ["kept", "mine", "added"] {
        context.publish(&format!("acme/{name}"), "1.0.0");
    }
    context.write(".terraform.lock.hcl", "");
    context.write("a/main.tf", &format!("{BACKEND}{}", requiring(&[("acme/kept", "1.0.0")])));
    context.write("b/main.tf", &format!("{BACKEND}{}", requiring(&[("acme/mine", "1.0.0")])));
    generate(context, "").passes();
    lock(context, "").passes();
    lock(context, "//typo/...").fails().says("a pattern names no target");
    let before = context.read(".terraform.lock.hcl");

    context.write("a/BUILD.bazel", "broken(");
    lock(context, "-check").fails().says("not all targets can be loaded").says("a/BUILD.bazel");
    lock(context, "-prune").fails().says("-prune needs to know what every module requires");
    assert_eq!(context.read(".terraform.lock.hcl"), before);
    context.bazel("run @rules_terraform//terraform:format -- -check").fails();

    let both = requiring(&[("acme/mine", "1.0.0"), ("acme/added", "1.0.0")]);
    context.write("b/main.tf", &format!("{BACKEND}{both}"));
    lock(context, "").fails().says("written: 1");
    let after = context.read(".terraform.lock.hcl");
    assert!(after.contains("acme/kept") && after.contains("acme/added"), "{after}");
}

#[test]
#[ignore = "slow"]
fn a_policy_of_another_repository_is_pinned_and_a_sparse_checkout_loses_no_pin() {
    let context = &BazelContext::new("terraform");
    context.remote.publish_tool(&support::TOOLBOX, "conftest").unwrap();
    let shared = "use_repo_rule('@bazel_tools//tools/build_defs/repo:local.bzl', 'local_repository')(name = 'shared', path = 'shared')";
    context.tags(shared);
    context.write(".bazelignore", "shared\n");
    context.write(".gitignore", "/bazel-*\n");
    context.write("shared/REPO.bazel", "");
    context.write("shared/rules.rego", "package main\n");
    context.package("shared", "terraform_policy(name = 'policy', srcs = ['rules.rego'])");
    context.root("a", "", "");
    context.root("b", "", "");
    context.edit(
        "a/BUILD.bazel",
        "name = 'run',",
        "name = 'run', plan_checks = ['@shared//:policy'],",
    );
    lock(context, "").passes();
    let pins = context.read("terraform_pins.json");
    assert!(pins.contains("checksums conftest"), "{pins}");

    let commit = "-c user.name=test -c user.email=test@example.com commit --quiet --message all";
    for line in ["init --quiet", "add --all", commit, "sparse-checkout set b shared"] {
        support::Outcome::of(&mut context.command("git", line)).passes();
    }
    assert!(!context.path("a").exists());
    lock(context, "").passes();
    lock(context, "-prune").fails().says("a checkout that is not sparse");
    assert_eq!(context.read("terraform_pins.json"), pins);
}
