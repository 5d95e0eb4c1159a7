//! Files that a run writes, and how they reach the checkout.

use super::{APP, BACKEND, left_behind, provisioner};
use std::os::unix::fs::PermissionsExt;
use support::{describe_tree, fixture::*, send, start_in_own_group, wait_until};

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
    context.build_and_run(APP, "plan -out=saved").passes();
    snapshot!(context, context.run(APP, "apply saved").passes().stderr, @r"
    rules_terraform: //app:run apply: backend http address=[URL]/state/app, workspace default
    rules_terraform: this run has written ansible/hosts.ini, app/keys/id
    ");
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

/// The content of the one file that runs have kept under this name.
fn kept(context: &CliContext, name: &str) -> Option<String> {
    let file = left_behind(context)
        .into_iter()
        .find(|file| file.contains("/kept/") && file.ends_with(name))?;
    Some(fs_err::read_to_string(context.home.path().join(".local").join(file)).unwrap())
}

#[test]
fn links_and_directories_end_up_as_they_do_natively() {
    let command = "echo mine > t; mv t config.yaml; rm current; mkdir current; echo new > current/key; \
                   echo through > linked.txt; echo made > out/key; mkdir -m 700 secrets; echo s > secrets/key; \
                   mv log t; mkdir log; mv t log/1; rm -r old; echo file > old";
    let trees = [true, false].map(|is_native| {
        let context = CliContext::new("terraform");
        context.root("top/app", &format!("{BACKEND}{}", provisioner(command)), Module::new());
        for file in [
            "common/default.yaml",
            "common/real.txt",
            "artifacts/README",
            "app/v1/key",
            "app/log",
            "app/old/x",
        ] {
            context.write(&format!("top/{file}"), "before");
        }
        context.link("top/app/config.yaml", "../common/default.yaml");
        context.link("top/app/linked.txt", "../common/real.txt");
        context.link("top/app/out", "../artifacts");
        context.link("top/app/current", "v1");
        if is_native {
            context.native("top/app", "init").passes();
            context.native("top/app", "apply -auto-approve").passes();
            context.remove("top/app/.terraform");
        } else {
            context.build_and_run("//top/app:run", "apply -auto-approve").passes();
        }
        context.remove("top/app/main.tf");

        let mut tree = describe_tree(&context.path("top"));
        for description in tree.values_mut() {
            description.truncate(description.find("SystemTime").unwrap_or(description.len()));
        }
        tree
    });
    assert_eq!(trees[0], trees[1]);
}

#[test]
fn an_edit_of_the_checkout_during_the_run_is_kept_aside() {
    let context = CliContext::new("terraform");
    let command =
        format!("echo theirs >> {}; echo ours >> hosts", context.path("app/hosts").display());
    context.root("app", &format!("{BACKEND}{}", provisioner(&command)), Module::new());
    context.write("app/hosts", "first\n");
    snapshot!(context, context.build_and_run(APP, "apply -auto-approve").passes().stderr, @r"
    rules_terraform: //app:run apply: backend http address=[URL]/state/app, workspace default
    rules_terraform: this run has written app/hosts
    rules_terraform: this run has replaced or removed a version of app/hosts that it had no copy of. That version is kept in [HOME]/.local/state/rules_terraform/kept/checkout-[ID]/app/run/[RUN ID]/files/replaced/app/hosts
    ");
    assert_eq!(context.read("app/hosts"), "first\nours\n");
    assert_eq!(kept(&context, "replaced/app/hosts").unwrap(), "first\ntheirs\n");
}

#[test]
fn a_file_beside_the_checkout_is_written_there() {
    let context = CliContext::new("terraform");
    let beside = context.workspace.with_extension("keys");
    let name = beside.file_name().unwrap().display();
    let main = format!(
        "resource \"local_sensitive_file\" \"a\" {{\nfilename = \"../../{name}/id\"\ncontent = \"key\"\n}}\n"
    );
    context.app(&format!("{BACKEND}{main}"), &["local"], Module::new());
    context.build_and_run(APP, "apply -auto-approve").passes();
    context.run(APP, "plan -detailed-exitcode").exits(0);
    assert_eq!(fs_err::read_to_string(beside.join("id")).unwrap(), "key");
    fs_err::remove_dir_all(beside).unwrap();
}

#[test]
fn what_a_killed_run_wrote_is_kept_by_the_next() {
    let context = CliContext::new("terraform");
    let marker = context.home.path().join("running");
    let command = format!(
        "echo only > issued; touch -t 200101010000 issued; mv issued key; echo above > ../../killed-run-key; touch {0}; while [ -e {0} ]; do sleep 0.1; done",
        marker.display()
    );
    context.root("app", &provisioner(&command), Module::new());
    context.build(APP);
    let mut child = start_in_own_group(context.binary(APP, "apply -auto-approve"));
    wait_until("the provisioner", || marker.exists());
    send(&child, libc::SIGKILL, true);
    fs_err::remove_file(marker).unwrap();
    child.wait().unwrap();

    context.run(APP, "plan").passes().says("such as app/key, did not reach the checkout");
    assert_eq!(kept(&context, "files/app/key").unwrap(), "only\n");
    assert_eq!(kept(&context, "outside-workspace/killed-run-key").unwrap(), "above\n");
    assert_eq!(kept(&context, "main.tf"), None);
}

#[test]
fn a_file_that_the_run_has_not_seen_is_kept_before_it_is_replaced() {
    let context = CliContext::new("terraform");
    let beside = context.workspace.with_extension("key");
    let name = beside.file_name().unwrap().display();
    let command = format!(
        "mv ../../{name} ../../{name}.old; echo new > ../../{name}; mkdir secrets; echo new > secrets/key; \
         rm -r current; mkdir current; echo new > current/b.js"
    );
    let module = Module::new().exclude("secrets").data("current/b.js");
    context.root("app", &format!("{BACKEND}{}", provisioner(&command)), module);
    for file in ["app/secrets/key", "common/b.js", "common/notes.txt", beside.to_str().unwrap()] {
        context.write(file, "precious");
    }
    context.link("app/current", "../common");
    context.build_and_run(APP, "apply -auto-approve").passes().says("that it had no copy of");
    let outside = format!("outside-workspace/{name}");
    for file in ["app/secrets/key", &outside] {
        assert_eq!(
            kept(&context, &format!("replaced/{file}")).as_deref(),
            Some("precious"),
            "{file}"
        );
    }
    assert_eq!(
        ["common/b.js", "app/current/b.js"].map(|name| context.read(name)),
        ["precious", "new\n"]
    );
}

#[test]
fn a_file_that_is_written_among_the_engines_own_lasts() {
    let context = CliContext::new("terraform");
    let main = "resource \"local_sensitive_file\" \"a\" {\nfilename = \".terraform/keys/id\"\ncontent = \"key\"\n}\n";
    context.app(&format!("{BACKEND}{main}"), &["local"], Module::new());
    let file = context.build_and_run(APP, "apply -auto-approve").passes().after("has written ");
    assert_eq!(fs_err::read_to_string(&file).unwrap(), "key");
    context.run(APP, "plan -detailed-exitcode").exits(0);
    context.run(APP, "destroy -auto-approve").passes();
    assert!(!std::path::Path::new(&file).exists());
}

#[test]
fn a_binary_with_no_checkout_keeps_its_files_aside() {
    let context = CliContext::new("terraform");
    context.root("app", &format!("{BACKEND}{}", provisioner("echo only > key")), Module::new());
    context.build(APP);
    fs_err::remove_file(context.output_base().join("DO_NOT_BUILD_HERE")).unwrap();
    let mut apply = context.binary(APP, "apply -auto-approve");
    let applied = support::Outcome::of(apply.env_remove("BUILD_WORKSPACE_DIRECTORY"));
    let file = applied.passes().after("and is kept in ");
    assert_eq!(fs_err::read_to_string(file).unwrap(), "only\n");
}

#[test]
fn what_runs_have_written_makes_no_review_stale() {
    let context = CliContext::new("terraform");
    let main = "variable \"env\" {}\nterraform {\nbackend \"http\" {}\n}\n\
                data \"local_command\" \"a\" {\ncommand = \"sh\"\narguments = [\"-c\", \"echo ${var.env} > built\"]\n}\n\
                resource \"local_file\" \"a\" {\nfilename = \"${var.env}.txt\"\ncontent = \"\"\n}\n";
    context.app(main, &["local"], Module::new());
    for name in ["dev", "prod"] {
        let binary = Binary::new(":module").input("env", name);
        context.declare(
            &format!("//app:{name}"),
            binary.backend_config("address", &format!("$URL/state/{name}")),
        );
    }
    context.declare("//:all", Stack::new(["//app:dev", "//app:prod"]));
    context.build_and_run("//:all", "plan -out=review").passes().says("has written app/built");
    context.run("//:all", "apply review -jobs=1 -auto-approve").passes().never_says("differ");
    assert!(context.path("app/dev.txt").exists() && context.path("app/prod.txt").exists());
}

#[test]
fn an_edit_after_a_saved_plan_has_written_the_file_is_kept_aside() {
    let context = CliContext::new("terraform");
    let main = "data \"local_command\" \"a\" {\ncommand = \"sh\"\narguments = [\"-c\", \"echo planned > notes\"]\n}\n";
    context.app(&format!("{BACKEND}{main}{}", provisioner("true")), &["local"], Module::new());
    context.build_and_run(APP, "plan -out=saved").passes();
    context.write("app/notes", "my own words");
    context.run(APP, "apply saved").passes().says("that it had no copy of");
    assert_eq!(kept(&context, "replaced/app/notes").unwrap(), "my own words");
}
