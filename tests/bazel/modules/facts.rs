//! Pins: chosen once, kept, and moved only on request.

use super::{call, pins, publish, repository::Repository, saying, scanned, serve_zip, shown};
use crate::context::BazelContext;
use support::remove_tree;
use testkit::Response;

#[test]
fn pins_hold_until_an_upgrade_is_asked_for() {
    let context = &BazelContext::new("terraform");
    let repository = Repository::new(context, "acme/moving");
    let release = |version: &str| {
        publish(context, "held/vpc/null", version, &saying(version));
        repository.commit(&[("main.tf", &saying(version))]);
        repository.git("tag --force v1");
        repository.serve_archives(&["v1"]);
    };
    release("1.0.0");
    let on_disk = format!("git::file://{}", repository.dir.display());
    let calls = [
        shown("a", "held/vpc/null", "version = \"~> 1.0\""),
        shown("b", "github.com/acme/moving?ref=v1", ""),
        shown("c", &on_disk, ""),
    ];
    scanned(context, &(calls.concat() + &call("fixed", "held/vpc/null", "version = \"1.0.0\"")));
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
        pins(context)["packages"][context.expand("$HOST/held/vpc/null 1.0.0")]["integrity"]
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
fn warm_facts_need_no_request_in_a_fresh_output_base() {
    let context = BazelContext::new("tofu");
    let variable = "variable \"pin\" {}\n";
    publish(&context, "warm/leaf/null", "1.0.0", &saying("leaf"));
    publish(
        &context,
        "warm/varying/null",
        "1.0.0",
        &(variable.to_owned() + &shown("text", "warm/leaf/null", "version = var.pin")),
    );
    publish(
        &context,
        "warm/top/null",
        "1.0.0",
        &(format!("{variable}variable \"password\" {{}}\n")
            + &shown("text", "warm/varying/null", "pin = var.pin")),
    );
    let repository = Repository::new(&context, "acme/warm");
    repository.commit(&[("main.tf", &saying("git"))]);
    repository.serve_archives(&["HEAD"]);
    scanned(
        &context,
        &(shown("a", "warm/top/null", "pin = \"1.0.0\"\npassword = \"one\"")
            + &shown("b", "github.com/acme/warm", "")),
    );
    context.build("//app:run");
    let lock = context.read("MODULE.bazel.lock");

    context.edit("app/main.tf", "\"one\"", "\"an argument that no source depends on\"");
    context.bazel("clean --expunge").passes();
    context.remote.take_requests();
    context.bazel("query --lockfile_mode=error @deps//:all").passes();
    assert_eq!(context.remote.take_requests().len(), 0);
    context
        .bazel("run --lockfile_mode=error //app:run -- plan")
        .passes()
        .says("a = \"leaf\"")
        .says("b = \"git\"");
    assert_eq!(context.read("MODULE.bazel.lock"), lock);

    // Another argument has to travel through a package whose calls are otherwise known from facts.
    publish(&context, "warm/leaf/null", "2.0.0", &saying("newer leaf"));
    context.edit("app/main.tf", "1.0.0", "2.0.0");
    context.bazel("run //app:run -- plan").passes().says("a = \"newer leaf\"");
}

#[test]
fn an_edit_resolves_by_itself_and_only_a_clean_scan_drops_a_pin() {
    let context = BazelContext::new("terraform");
    for (name, version) in [("kept", "1.0.0"), ("kept", "2.0.0"), ("below", "1.0.0")] {
        publish(&context, &format!("edit/{name}/null"), version, &saying(version));
    }
    let good = shown("a", "edit/kept/null", "version = \"~> 1.0\"") + &call("c", "./child", "");
    scanned(&context, &good);
    context.write("app/child/main.tf", &call("b", "edit/below/null", ""));
    context.build("//app:run");
    let (before, lock) = (pins(&context), context.read("MODULE.bazel.lock"));

    for (old, typo) in [
        ("edit/kept", "edit/kpet"),
        ("./child", "./chlid"),
        ("~> 1.0", "~> 10"),
        ("module \"a\"", "modul \"a\""),
        ("module \"a\" {", "module \"a\""),
    ] {
        context.write("app/main.tf", &good.replace(old, typo));
        context.test("//app:validate").fails().says("app/main.tf");
        assert_eq!(pins(&context), before, "{typo}");
    }

    context.write("app/main.tf", &shown("a", "edit/kept/null", "version = \"~> 2.0\""));
    context.remote.intercept(|_| Some(Response::status(503)));
    context
        .bazel("TF_REGISTRY_DISCOVERY_RETRY=0 build //app:run")
        .fails()
        .says("503")
        .says("nothing was recorded");
    assert_eq!(context.read("MODULE.bazel.lock"), lock);
    context.remote.intercept(|_| None);
    context.bazel("run //app:run -- plan").passes().says("a = \"2.0.0\"");
    assert_eq!(
        pins(&context)["versions"],
        serde_json::json!({"registry.terraform.io/edit/kept/null ~> 2.0": "2.0.0"})
    );
}

#[test]
fn an_archive_that_has_changed_is_refused_until_it_is_pinned_afresh() {
    let context = BazelContext::new("terraform");
    let url = serve_zip(&context, "latest.zip", &[("main.tf", &saying("pinned before"))]);
    scanned(&context, &shown("m", &url, ""));
    context.bazel("query @deps//:all").passes();
    let pinned = pins(&context)["packages"][&url]["integrity"].as_str().unwrap().to_owned();

    serve_zip(&context, "latest.zip", &[("main.tf", &saying("changed"))]);
    remove_tree(&context.server().home.join("repository_cache/content_addressable"));
    context
        .bazel("build //app:run")
        .fails()
        .says(&format!("{url} has changed since it was pinned"))
        .says(&format!("pinned: {pinned}"))
        .says("delete the package's entry");

    let mut lock: serde_json::Value =
        serde_json::from_str(&context.read("MODULE.bazel.lock")).unwrap();
    lock["facts"]["@@rules_terraform+//terraform:extensions.bzl%terraform"]["pins"]["packages"]
        .as_object_mut()
        .unwrap()
        .remove(&url)
        .unwrap();
    context.write("MODULE.bazel.lock", &lock.to_string());
    context.bazel("run //app:run -- plan").passes().says("m = \"changed\"");
}

#[test]
fn an_upgrade_follows_the_arguments_that_a_moved_package_passes_on() {
    let context = BazelContext::new("tofu");
    publish(
        &context,
        "passed/middle/null",
        "1.0.0",
        &("variable \"pin\" {}\n".to_owned()
            + &shown("text", "passed/leaf/null", "version = var.pin")),
    );
    scanned(&context, &shown("m", "passed/top/null", ""));
    for (version, environment) in [("1.0.0", ""), ("2.0.0", "RULES_TERRAFORM_UPGRADE=1")] {
        publish(&context, "passed/leaf/null", version, &saying(version));
        publish(
            &context,
            "passed/top/null",
            version,
            &shown("text", "passed/middle/null", &format!("pin = \"{version}\"")),
        );
        context.bazel(&format!("{environment} fetch //...")).passes();
        context.bazel("run //app:run -- plan").passes().says(&format!("m = \"{version}\""));
    }
}
