//! `plan -out` in one run, and `apply` in another.

use super::{BACKEND, RESOURCE, build_app};
use crate::bed::{Bed, Outcome, provider};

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

fn a_plan_applies_in_another_checkout_with_the_files_it_wrote(bed: &Bed) {
    bed.hub("deps", "lock = '//:.terraform.lock.hcl'");
    bed.lock(".", ["local", "null", "random"].map(provider));
    let local = "terraform {\n backend \"local\" {}\n}\n";
    let roots = [
        ("remote", BACKEND, ""),
        ("bare", "", ""),
        ("lasting", "", "disposable_state = False"),
        ("local", local, ""),
    ];
    for (name, backend, attributes) in roots {
        bed.root(
            name,
            &format!("{backend}{WRITES_WHILE_PLANNING}"),
            &format!("deps = ['@deps'], {attributes}"),
        );
        bed.bazel(&format!("run //{name}:run -- plan -detailed-exitcode -out={name}.plan"))
            .exits(2);
    }

    let second = bed.second_checkout();
    for (name, ..) in roots {
        second
            .bazel(&format!("run //{name}:run -- apply {name}.plan"))
            .passes()
            .says("built while planning")
            .says(&format!("//{name}:run apply: backend"));
    }
    assert!(bed.remote.state("app").unwrap().contains("null_resource"));
    for state in
        ["local/terraform.tfstate", "bazel-out/rules_terraform/lasting/module/terraform.tfstate"]
    {
        assert!(second.path(state).exists() && !bed.path(state).exists(), "{state}");
    }
    second.bazel("run //remote:run -- apply remote.plan").exits(1).says("Saved plan is stale");
}

fn a_plan_for_anything_else_is_refused(bed: &Bed) {
    bed.app(RESOURCE, &["null"], "");
    bed.add_targets("app", "$E_binary(name = 'other', root = ':module')");
    bed.build("//app:run //app:other");
    bed.run("TF_WORKSPACE=prod plan -out=p").passes();
    bed.run("apply p").exits(1).says("was made for the workspace \"prod\", but this run uses \"default\" fix: set TF_WORKSPACE=prod");
    Outcome::of(&mut bed.binary("app/other", "TF_WORKSPACE=prod apply p"))
        .exits(1)
        .says("was made for //app:run, not for //app:other");
    bed.native("app", "init").passes();
    bed.native("app", "plan -out=../native").passes();
    bed.run("apply native").exits(1).says("does not say which target it was made for");
    bed.run("apply MODULE.bazel").exits(1).says("is not a plan");
    bed.run("apply nothing").exits(1).says("cannot read the plan");
    bed.run("TF_WORKSPACE=prod apply p").passes().says("1 added");
}

#[test]
fn an_encrypted_plan_has_a_side_file() {
    let bed = Bed::new("tofu");
    let encryption = r#"terraform {
      encryption {
        key_provider "pbkdf2" "k" { passphrase = "a passphrase for the test" }
        method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
        plan { method = method.aes_gcm.m }
      }
    }
    "#;
    build_app(&bed, &format!("{encryption}{RESOURCE}"), "");
    bed.run("plan -out=one").passes().says("one.rules_terraform beside it");
    bed.run("plan -out=two").passes();
    fs_err::rename(bed.path("one.rules_terraform"), bed.path("aside")).unwrap();
    bed.run("apply one").exits(1).says("without its side file");
    bed.run("apply two").passes().says("1 added");
    fs_err::rename(bed.path("aside"), bed.path("two.rules_terraform")).unwrap();
    bed.run("apply two").exits(1).says("belongs to another plan");
}
