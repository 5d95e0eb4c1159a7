//! What leaves the machine for a remote run, beside what the native CLI sends.

use super::{CLOUD, last_run, named, natively, remote_workspace, start};
use std::collections::BTreeMap;
use support::{Outcome, fixture::*};
use testkit::{Hcp, HcpWorkspace};

with_both_engines!(
    every_top_gets_what_the_native_cli_sends,
    a_root_that_uses_an_absolute_path_is_sent_whole,
    a_root_at_the_top_sends_nothing_of_ours_from_above,
    an_ignored_file_is_not_sent_under_another_name
);

type Upload = BTreeMap<String, String>;

/// The native CLI's upload, and ours.
fn uploads(
    context: &CliContext,
    hcp: &Hcp,
    dir: &str,
    working_directory: &str,
) -> (Upload, Upload) {
    hcp.add(
        "app",
        HcpWorkspace { working_directory: working_directory.to_owned(), ..remote_workspace() },
    );
    // The native CLI would follow Bazel's links.
    ["bazel-bin", "bazel-out"].iter().for_each(|link| context.remove(link));
    natively(context, dir, "plan").passes();
    let native = last_run(hcp).uploaded().unwrap();
    context.build_and_run(&format!("//{dir}:run"), "plan").passes();
    (native, last_run(hcp).uploaded().unwrap())
}

/// The names of what we leave out. Anything that only we send fails the case.
#[track_caller]
fn left_out((native, ours): &(Upload, Upload)) -> Vec<&str> {
    for (name, content) in ours {
        assert_eq!(Some(content), native.get(name), "{name}");
    }
    native.keys().filter(|name| !ours.contains_key(*name)).map(String::as_str).collect()
}

fn every_top_gets_what_the_native_cli_sends(context: &CliContext) {
    let hcp = start(context);
    context.root("envs/app", &named(CLOUD, "app"), Module::new().exclude(".terraformignore"));
    context.write(
        ".terraformignore",
        "secrets/\r\n/services/*/private.key\r\n/README.md\r\n*.log\r\n!keep.log",
    );
    context.write("envs/.terraformignore", "/other/prod.tfvars\n");
    context.write("envs/app/.terraformignore", "/nested/token\nnotes.txt\n");
    for file in [
        "README.md",
        "secrets/key",
        "docs/README.md",
        "services/api/private.key",
        "services/api/main.go",
        "services/api/secrets/key",
        "services/api/debug.log",
        "services/api/keep.log",
        "services/cloned (old)/.git/config",
        "envs/other/prod.tfvars",
        "envs/other/.terraform/terraform.tfstate",
        "envs/app/notes.txt",
        "envs/app/nested/token",
        "envs/app/nested/.terraform.lock.hcl",
    ] {
        context.write(file, file);
    }
    context.link("services/api/relative", "../../secrets/key");
    context.link("services/api/loop", ".");
    context.link("services/absolute", context.path("secrets"));
    Outcome::of(&mut context.command("git", "init --quiet")).passes();
    Outcome::of(&mut context.command("mkfifo", "docs/pipe")).passes();

    let own = uploads(context, &hcp, "envs/app", "");
    assert_eq!(left_out(&own), [""; 0]);
    assert!(
        !own.1.contains_key("nested/token") && own.1.contains_key("nested/.terraform.lock.hcl")
    );
    assert_eq!(left_out(&uploads(context, &hcp, "envs/app", "app")), [""; 0]);

    let whole = uploads(context, &hcp, "envs/app", "envs/app");
    assert_eq!(left_out(&whole), [".terraformignore", "services/absolute"]);
    assert!(whole.1.contains_key("docs/README.md") && !whole.1.contains_key("secrets/key"));
}

/// The engine then knows the top of the stage by a link.
fn a_root_that_uses_an_absolute_path_is_sent_whole(context: &CliContext) {
    let hcp = start(context);
    let main = named(CLOUD, "app") + "locals { here = path.cwd }\n";
    context.write("config/deep/a.yaml", "");
    context.write("secrets/key", "");
    context.write(".terraformignore", "/secrets/\n");
    for dir in ["envs/app", ""] {
        context.root(dir, &main, Module::new());
        assert_eq!(left_out(&uploads(context, &hcp, dir, dir)), [""; 0]);
    }
}

fn a_root_at_the_top_sends_nothing_of_ours_from_above(context: &CliContext) {
    let hcp = start(context);
    context.root("", &named(CLOUD, "app"), Module::new());
    context.write("../.git/config", "");
    context.write("../.terraformignore", "/checkout/notes.txt\noutput_base/\n");
    context.write("notes.txt", "");
    let both = uploads(context, &hcp, "", "checkout");
    left_out(&both);
    assert_eq!(Vec::from_iter(both.1.keys()), ["checkout/main.tf"]);
}

fn an_ignored_file_is_not_sent_under_another_name(context: &CliContext) {
    let hcp = start(context);
    context.root("app", &named(CLOUD, "app"), Module::new().data("key.pem"));
    context.write(".terraformignore", "secrets/\n/shared/child/token\n");
    context.write("secrets/key", "hunter2");
    context.link("app/key.pem", "../secrets/key");
    left_out(&uploads(context, &hcp, "app", "app"));

    // The build puts this child where the call expects it.
    context.root("shared/child", "", Module::new());
    context.write("shared/child/token", "hunter2");
    let main = named(CLOUD, "app") + "module \"child\" { source = \"./child\" }\n";
    context.root("app", &main, Module::new().dep("//shared/child:module"));
    context.build_and_run("//app:run", "plan").passes();
    let sent = last_run(&hcp).uploaded().unwrap();
    assert!(sent.contains_key("app/child/main.tf"), "{sent:?}");
    assert!(sent.values().all(|content| !content.contains("hunter2")), "{sent:?}");
}
