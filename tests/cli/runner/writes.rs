//! Files that an apply writes, and the attribute that keeps them.

use super::{APP, BACKEND};
use std::os::unix::fs::PermissionsExt;
use support::fixture::*;

with_both_engines!(written_files_follow_an_apply_and_a_destroy);

const FILES: &str = r#"
resource "local_sensitive_file" "key" {
  filename        = "${path.module}/keys/id"
  content         = "private"
  file_permission = "0600"
}
resource "local_file" "inventory" {
  filename = "${path.module}/../ansible/hosts.ini"
  content  = "web"
}
"#;

fn written_files_follow_an_apply_and_a_destroy(context: &CliContext) {
    context.app(&format!("{BACKEND}{FILES}"), &["local"], Module::new());
    context.write("ansible/site.yml", "");
    let lost = context.build_and_run(APP, "apply -auto-approve");
    snapshot!(context, lost.passes().stderr, @r#"
    rules_terraform: //app:run apply: backend http address=[URL]/state/app, workspace default
    rules_terraform: the apply wrote ansible/hosts.ini and 1 more in the stage, and the stage is not kept
      fix: to keep them, list them in the writes of //app:run, as in writes = ["../ansible/hosts.ini"]
    "#);
    assert!(!context.path("app/keys").exists() && !context.path("ansible/hosts.ini").exists());
    context.run(APP, "plan").passes().says("2 to add");

    context.declare(APP, Binary::new(":module").writes("keys").writes("../ansible/*.ini"));
    context.build_and_run(APP, "plan -out=saved").passes();
    context.run(APP, "apply saved").passes().never_says("not kept");
    assert_eq!(context.read("ansible/hosts.ini"), "web");
    assert_eq!(context.path("app/keys/id").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    context.run(APP, "plan -detailed-exitcode").exits(0);
    context.native("app", "init").passes();
    context.native("app", "plan -detailed-exitcode").exits(0);

    context.write("app/keys/mine", "");
    context.run(APP, "destroy -auto-approve").passes();
    assert!(!context.path("app/keys/id").exists() && !context.path("ansible/hosts.ini").exists());
    assert!(context.path("app/keys/mine").exists() && context.path("ansible/site.yml").exists());
}

#[test]
fn files_are_kept_after_a_failed_apply_and_in_a_stack() {
    let context = CliContext::new("terraform");
    let failing = "resource \"terraform_data\" \"a\" {\ndepends_on = [local_file.inventory, local_sensitive_file.key]\n\
                   provisioner \"local-exec\" { command = \"exit 1\" }\n}\n";
    context.app(&format!("{BACKEND}{FILES}{failing}"), &["local"], Module::new());
    context.declare(APP, Binary::new(":module").writes("keys/*").writes("../ansible/hosts.ini"));
    context.declare("//:all", Stack::new([APP]));
    for target in [APP, "//:all"] {
        context.build_and_run(target, "apply -auto-approve").exits(1);
        assert_eq!(
            [context.read("app/keys/id"), context.read("ansible/hosts.ini")],
            ["private", "web"]
        );
        context.run(target, "destroy -auto-approve").passes();
        assert!(!context.path("app/keys/id").exists());
    }
}

#[test]
fn a_pattern_that_cannot_work_is_refused_before_the_engine_starts() {
    let context = CliContext::new("terraform");
    context.root("app", "", Module::new());
    let mut refusals = String::new();
    for pattern in ["../../outside", "/etc/hosts", "keys/[a"] {
        context.declare(APP, Binary::new(":module").writes(pattern));
        refusals += &context.build_and_run(APP, "apply -auto-approve").exits(1).stderr;
    }
    snapshot!(context, refusals, @r#"
    error: "../../outside" in the writes of //app:run lies outside the workspace
      fix: remove it, and have the configuration write that file by its absolute path
    error: "/etc/hosts" in the writes of //app:run lies outside the workspace
      fix: remove it, and have the configuration write that file by its absolute path
    error: the writes of //app:run have a bad pattern: error parsing glob '[a': unclosed character class; missing ']'
      fix: correct it
    "#);
}
