//! `plan -out` in one run, and `apply` in another.

use super::{BACKEND, RESOURCE, build_app};
use crate::context::BazelContext;
use support::{Outcome, provider};

with_both_engines!(
    a_plan_applies_in_another_checkout_with_the_files_it_wrote,
    a_plan_for_anything_else_is_refused
);

/// Writes a file while planning, as `archive_file` does, and needs it while applying.
const WRITES_WHILE_PLANNING: &str = r#"
data "local_command" "build" {
  command   = "sh"
  arguments = ["-c", "mkdir -p out; printf '#!/bin/sh\necho built while planning' > out/tool; chmod +x out/tool"]
}
resource "null_resource" "a" {
  provisioner "local-exec" { command = "out/tool" }
}
"#;

fn a_plan_applies_in_another_checkout_with_the_files_it_wrote(context: &BazelContext) {
    context.hub("deps", "lock = '//:.terraform.lock.hcl'");
    context.lock(".", ["local", "null", "random"].map(provider));
    let local = "terraform {\n backend \"local\" {}\n}\n";
    let roots = [
        ("remote", BACKEND, ""),
        ("bare", "", ""),
        ("lasting", "", "disposable_state = False"),
        ("local", local, ""),
    ];
    for (name, backend, attributes) in roots {
        context.root(
            name,
            &format!("{backend}{WRITES_WHILE_PLANNING}"),
            &format!("deps = ['@deps'], {attributes}"),
        );
        context
            .bazel(&format!("run //{name}:run -- plan -detailed-exitcode -out={name}.plan"))
            .exits(2);
    }

    let second = context.second_checkout();
    for (name, ..) in roots {
        second
            .bazel(&format!("run //{name}:run -- apply {name}.plan"))
            .passes()
            .says("built while planning")
            .says(&format!("//{name}:run apply: backend"));
    }
    assert!(context.remote.state("app").unwrap().contains("null_resource"));
    for state in
        ["local/terraform.tfstate", "bazel-out/rules_terraform/lasting/module/terraform.tfstate"]
    {
        assert!(second.path(state).exists() && !context.path(state).exists(), "{state}");
    }
    second.bazel("run //remote:run -- apply remote.plan").exits(1).says("Saved plan is stale");
}

fn a_plan_for_anything_else_is_refused(context: &BazelContext) {
    context.app(RESOURCE, &["null"], "");
    context.add_targets("app", "$E_binary(name = 'other', root = ':module')");
    context.build("//app:run //app:other");
    context.run("TF_WORKSPACE=prod plan -out=p").passes();
    context.run("apply p").exits(1).says("was made for the workspace \"prod\", but this run uses \"default\" fix: set TF_WORKSPACE=prod");
    Outcome::of(&mut context.binary("app/other", "TF_WORKSPACE=prod apply p"))
        .exits(1)
        .says("was made for //app:run, not for //app:other");
    context.native("app", "init").passes();
    context.native("app", "plan -out=../native").passes();
    context.run("apply native").exits(1).says("does not say which target it was made for");
    context.run("apply MODULE.bazel").exits(1).says("is not a plan");
    context.run("apply nothing").exits(1).says("cannot read the plan");
    context.run("TF_WORKSPACE=prod apply p").passes().says("1 added");
}

#[test]
fn an_encrypted_plan_has_a_side_file() {
    let context = BazelContext::new("tofu");
    let encryption = r#"terraform {
      encryption {
        key_provider "pbkdf2" "k" { passphrase = "a passphrase for the test" }
        method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
        plan { method = method.aes_gcm.m }
      }
    }
    "#;
    build_app(&context, &format!("{encryption}{RESOURCE}"), "");
    context.run("plan -out=one").passes().says("one.rules_terraform beside it");
    context.run("plan -out=two").passes();
    fs_err::rename(context.path("one.rules_terraform"), context.path("aside")).unwrap();
    context.run("apply one").exits(1).says("without its side file");
    context.run("apply two").passes().says("1 added");
    fs_err::rename(context.path("aside"), context.path("two.rules_terraform")).unwrap();
    context.run("apply two").exits(1).says("belongs to another plan");
}
