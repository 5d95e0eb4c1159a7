//! `plan -out` in one run, and `apply` in another.

use super::{APP, BACKEND, RESOURCE, build_app};
use std::io::{Cursor, Write};
use support::fixture::*;
use support::provider;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

with_both_engines!(
    a_plan_applies_in_another_checkout_with_the_files_it_wrote,
    a_plan_for_anything_else_is_refused,
    a_provisioner_can_run_the_engine_while_a_plan_is_applied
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

fn a_plan_applies_in_another_checkout_with_the_files_it_wrote(context: &CliContext) {
    let second = &CliContext::new(context.engine);
    for checkout in [context, second] {
        checkout.hub("deps", Hub::new().lock("//:.terraform.lock.hcl"));
        checkout.lock(".", ["local", "null", "random"].map(provider));
    }
    // Both checkouts use the first one's server.
    let remote = context.expand(BACKEND);
    let roots = [
        ("remote", remote.as_str(), Module::new()),
        ("bare", "", Module::new().disposable_state()),
        ("lasting", "", Module::new()),
        ("local", "terraform {\n backend \"local\" {}\n}\n", Module::new()),
    ];
    for (name, backend, module) in roots {
        for checkout in [context, second] {
            checkout.root(
                name,
                &format!("{backend}{WRITES_WHILE_PLANNING}"),
                module.clone().dep("@deps"),
            );
        }
        let (binary, plan) = (format!("//{name}:run"), format!("{name}.plan"));
        context.build_and_run(&binary, &format!("plan -detailed-exitcode -out={plan}")).exits(2);
        fs_err::copy(context.path(&plan), second.path(&plan)).unwrap();
        second
            .build_and_run(&binary, &format!("apply {plan}"))
            .passes()
            .says("built while planning")
            .says(&format!("//{name}:run apply: backend"));
    }
    assert!(context.remote.state("app").unwrap().contains("null_resource"));
    for state in ["local/terraform.tfstate", "lasting/terraform.tfstate"] {
        assert!(second.path(state).exists() && !context.path(state).exists(), "{state}");
    }
    second.run("//remote:run", "apply remote.plan").exits(1).says("Saved plan is stale");
}

fn a_plan_for_anything_else_is_refused(context: &CliContext) {
    build_app(context, RESOURCE, Module::new());
    context.declare("//app:other", Binary::new(":module"));
    context.build("//app:other");
    context.run(APP, "TF_WORKSPACE=prod plan -out=p").passes();
    snapshot!(context, context.run(APP, "apply p"), @r#"
    exit code: 1
    --- stderr
    error: [WORKSPACE]/p was made for the workspace "prod", but this run uses "default"
      fix: set TF_WORKSPACE=prod
    "#);
    snapshot!(context, context.run("//app:other", "TF_WORKSPACE=prod apply p"), @r"
    exit code: 1
    --- stderr
    error: [WORKSPACE]/p was made for //app:run, not for //app:other
      fix: apply it with bazel run //app:run -- apply <file>
    ");
    context.native("app", "init").passes();
    context.native("app", "plan -out=../native").passes();
    snapshot!(context, context.run(APP, "apply native"), @r"
    exit code: 1
    --- stderr
    error: [WORKSPACE]/native does not say which target it was made for, so the native CLI has made it, or planning has failed
      fix: make it again with bazel run //app:run -- plan -out=<file>
    ");
    context.write("notes.txt", "Some text.\n");
    snapshot!(context, context.run(APP, "apply notes.txt"), @r"
    exit code: 1
    --- stderr
    error: [WORKSPACE]/notes.txt is not a plan, or is an encrypted one without its side file [WORKSPACE]/notes.txt.rules_terraform
      fix: bring that file, or make it again with bazel run //app:run -- plan -out=<file>
    ");
    snapshot!(context, context.run(APP, "apply nothing"), @r"
    exit code: 1
    --- stderr
    error: cannot read the plan: failed to open file `[WORKSPACE]/nothing`: No such file or directory (os error 2)
      fix: check the path, or make it again with bazel run //app:run -- plan -out=<file>
    ");
    context.run(APP, "TF_WORKSPACE=prod apply p").passes().says("1 added");
}

/// Copies the plan `p` to `edited`, with `content` as its entry `name`.
fn write_edited_plan(context: &CliContext, name: &str, content: &str) {
    let mut plan = ZipArchive::new(Cursor::new(fs_err::read(context.path("p")).unwrap())).unwrap();
    let mut edited = ZipWriter::new(fs_err::File::create(context.path("edited")).unwrap());
    for index in 0..plan.len() {
        let entry = plan.by_index(index).unwrap();
        if entry.name().unwrap() != name {
            edited.raw_copy_file(entry).unwrap();
        }
    }
    edited.start_file(name, SimpleFileOptions::default()).unwrap();
    edited.write_all(content.as_bytes()).unwrap();
    edited.finish().unwrap();
}

#[test]
fn a_plan_of_a_newer_format_or_with_a_file_outside_the_stage_is_refused() {
    let context = &CliContext::new("terraform");
    build_app(context, RESOURCE, Module::new());
    context.run(APP, "plan -out=p").passes();

    write_edited_plan(context, "rules_terraform/plan.json", r#"{"format": 99}"#);
    context.run(APP, "apply edited").fails().says("was written by a newer rules_terraform");
    write_edited_plan(context, "rules_terraform/files/../x", "");
    context.run(APP, "apply edited").fails().says("\"../x\" leads out of the stage");
    write_edited_plan(context, "rules_terraform/files/x", "");
    context.run(APP, "apply edited").passes().says("1 added");
}

#[test]
fn an_encrypted_plan_has_a_side_file() {
    let context = CliContext::new("tofu");
    let encryption = r#"terraform {
      encryption {
        key_provider "pbkdf2" "k" { passphrase = "a passphrase for the test" }
        method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
        plan { method = method.aes_gcm.m }
      }
    }
    "#;
    build_app(&context, &format!("{encryption}{RESOURCE}"), Module::new());
    snapshot!(context, context.run(APP, "plan -out=one").passes().stderr, @r"
    rules_terraform: //app:run plan: backend local path=[WORKSPACE]/app/terraform.tfstate, workspace default
    rules_terraform: the plan is encrypted, so keep [WORKSPACE]/one.rules_terraform beside it
    ");
    context.run(APP, "plan -out=two").passes();
    fs_err::rename(context.path("one.rules_terraform"), context.path("aside")).unwrap();
    snapshot!(context, context.run(APP, "apply one"), @r"
    exit code: 1
    --- stderr
    error: [WORKSPACE]/one is not a plan, or is an encrypted one without its side file [WORKSPACE]/one.rules_terraform
      fix: bring that file, or make it again with bazel run //app:run -- plan -out=<file>
    ");
    context.run(APP, "apply two").passes().says("1 added");
    fs_err::rename(context.path("aside"), context.path("two.rules_terraform")).unwrap();
    snapshot!(context, context.run(APP, "apply two"), @r"
    exit code: 1
    --- stderr
    error: the side file of [WORKSPACE]/two belongs to another plan
      fix: make it again with bazel run //app:run -- plan -out=<file>
    ");
}

fn a_provisioner_can_run_the_engine_while_a_plan_is_applied(context: &CliContext) {
    let command = format!("{} state list", context.releases().next().unwrap().program.display());
    let scripted = format!(
        "resource \"terraform_data\" \"b\" {{\nprovisioner \"local-exec\" {{ command = {command:?} }}\n}}\n"
    );
    build_app(context, &format!("{BACKEND}{RESOURCE}"), Module::new());
    context.run(APP, "apply -auto-approve").passes();
    build_app(context, &format!("{BACKEND}{RESOURCE}{scripted}"), Module::new());
    context.run(APP, "plan -out=p").passes();
    context.run(APP, "apply p").passes().says("(local-exec): null_resource.");
}

#[test]
fn an_interrupt_of_the_init_for_a_provisioner_applies_nothing() {
    let context = &CliContext::new("terraform");
    let (armed, ran) = (context.scratch.path().join("armed"), context.scratch.path().join("ran"));
    context.wrap_engine(&format!(
        "if [ \"$1\" = init ] && [ -e {} ]; then kill -INT $PPID; sleep 1; exit 1; fi\nengine \"$@\"",
        armed.display()
    ));
    let scripted = format!(
        "resource \"terraform_data\" \"b\" {{\nprovisioner \"local-exec\" {{ command = \"touch {}\" }}\n}}\n",
        ran.display()
    );
    build_app(context, &format!("{BACKEND}{RESOURCE}{scripted}"), Module::new());
    context.run(APP, "plan -out=p").passes();

    context.write(&armed.display().to_string(), "");
    context.run(APP, "apply p").fails().says("interrupted");
    assert!(!ran.exists());

    fs_err::remove_file(armed).unwrap();
    context.run(APP, "apply p").passes();
    assert!(ran.exists());
}
