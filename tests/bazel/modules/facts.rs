//! When Bazel evaluates the extension again, and what `MODULE.bazel.lock` holds afterwards.

use super::{facts, write_app};
use crate::context::BazelContext;
use serde_json::json;
use support::{
    GitRepository,
    remote_modules::{call, call_and_show, publish, serve_zip, text_output},
};
use testkit::Response;

#[test]
fn pins_hold_until_an_upgrade_is_asked_for() {
    let context = &BazelContext::new("terraform");
    let repository = GitRepository::new(context, "acme/moving");
    let release = |version: &str| {
        publish(context, "held/vpc/null", version, &text_output(version));
        repository.commit(&[("main.tf", &text_output(version))]);
        repository.git("tag --force v1");
        repository.serve_archives(&["v1"]);
    };
    release("1.0.0");
    let on_disk = format!("git::file://{}", repository.dir.display());
    let calls = [
        call_and_show("a", "held/vpc/null", "version = \"~> 1.0\""),
        call_and_show("b", "github.com/acme/moving?ref=v1", ""),
        call_and_show("c", &on_disk, ""),
    ];
    write_app(context, &(calls.concat() + &call("fixed", "held/vpc/null", "version = \"1.0.0\"")));
    let plan_shows = |flags: &str, version: &str| {
        let outcome = context.bazel(&format!("run {flags} //app:run -- plan"));
        ["a", "b", "c"]
            .iter()
            .for_each(|name| _ = outcome.passes().says(&format!("{name} = \"{version}\"")));
    };
    plan_shows("", "1.0.0");
    let first = context.read("MODULE.bazel.lock");

    release("1.1.0");
    context.write("app/edited.tf", "# Makes the extension run again.\n");
    context.requests();
    plan_shows("--lockfile_mode=error", "1.0.0");
    assert_eq!((context.requests(), context.read("MODULE.bazel.lock")), (vec![], first.clone()));

    let integrity = |context| {
        facts(context)["packages"][context.expand("$HOST/held/vpc/null 1.0.0")]["integrity"]
            .to_string()
    };
    let before = integrity(context);
    serve_zip(context, "held/vpc/null-1.0.0.zip", &[("main.tf", "# Replaced behind our back.")]);
    let upgrade = || context.bazel("RULES_TERRAFORM_UPGRADE=1 fetch //...");
    upgrade()
        .passes()
        .says("held/vpc/null ~> 1.0: 1.0.0 -> 1.1.0")
        .says("upgraded git::https://github.com/acme/moving.git?ref=v1: ");
    assert_eq!(integrity(context), before);
    upgrade().passes();
    release("1.2.0");
    upgrade().passes().says("1.1.0 -> 1.2.0");
    plan_shows("", "1.2.0");

    // As `git pull` or `git checkout` would.
    context.write("MODULE.bazel.lock", &first);
    plan_shows("", "1.0.0");
    plan_shows("--lockfile_mode=off", "1.2.0");
    plan_shows("", "1.0.0");
    context
        .bazel("fetch --repo_env=RULES_TERRAFORM_UPGRADE=0 //...")
        .passes()
        .says("1.0.0 -> 1.2.0");
}

#[test]
fn an_edit_resolves_by_itself_and_an_outage_is_not_remembered() {
    let context = &BazelContext::new("tofu");
    for version in ["1.0.0", "2.0.0", "3.0.0"] {
        publish(context, "edit/m/null", version, &text_output(version));
    }
    let variable = "variable \"pin\" { default = \"1.0.0\" }\n";
    write_app(context, &(variable.to_owned() + &call_and_show("a", "./child", "pin = var.pin")));
    let child = call_and_show("text", "edit/m/null", "version = var.pin");
    context.write("app/child/main.tf", &(variable.to_owned() + &child));
    context.build("//app:run");
    let lock = context.read("MODULE.bazel.lock");

    context.write("app/new.auto.tfvars", "pin = \"2.0.0\"\n");
    context.remote.intercept(|_| Some(Response::status(503)));
    context
        .bazel("TF_REGISTRY_DISCOVERY_RETRY=0 build //app:run")
        .fails()
        .says("503")
        .says("nothing was recorded");
    assert_eq!(context.read("MODULE.bazel.lock"), lock);
    context.remote.intercept(|_| None);
    context.bazel("run //app:run -- plan").passes().says("a = \"2.0.0\"");

    context.edit("app/child/main.tf", "var.pin", "\"3.0.0\"");
    context.build("//app:run");
    assert_eq!(
        facts(context)["versions"],
        json!({"registry.opentofu.org/edit/m/null 3.0.0": "3.0.0"})
    );
}

/// Bazel checks these inputs again for each new file, and stops at the first that differs.
#[test]
fn the_extension_watches_nothing_large_before_its_listings() {
    let context = &BazelContext::new("tofu");
    write_app(context, "");
    context.bazel("query @deps").passes();
    let base = context.server().home.join("output_base");
    let lock = context.read(base.join("MODULE.bazel.lock").to_str().unwrap());
    let start = lock.find("//tofu:extensions.bzl%tofu").unwrap();
    let before = &lock[start..start + lock[start..].find("//token ").unwrap()];
    let files = before.split("\"FILE:").skip(1).filter_map(|input| input.split_once(' '));
    let names = Vec::from_iter(files.filter_map(|(file, _)| file.rsplit('/').next()));
    assert_eq!(names, ["root.txt", "tf-fetch.stamp"]);
}
