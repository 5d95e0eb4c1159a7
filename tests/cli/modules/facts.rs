//! Pins: chosen once, kept, and moved only on request.

use super::{plan, resolve, resolve_request, write_app};
use serde_json::json;
use support::{
    GitRepository,
    fixture::CliContext,
    remote_modules::{call, call_and_show, publish, serve_zip, text_output},
};
use testkit::Response;

fn upgrade(context: &CliContext) {
    let mut request = resolve_request(context);
    request["upgrade"] = true.into();
    resolve(context, &request);
}

#[test]
fn an_upgrade_moves_versions_and_refs_but_pins_no_version_twice() {
    let context = &CliContext::new("terraform");
    let repository = GitRepository::new(context, "acme/moving");
    let release = |version: &str| {
        publish(context, "held/vpc/null", version, &text_output(version));
        repository.commit(&[("main.tf", &text_output(version))]);
        repository.git("tag --force v1");
        repository.serve_archives(&["v1"]);
    };
    release("1.0.0");
    let calls = [
        call_and_show("a", "held/vpc/null", "version = \"~> 1.0\""),
        call_and_show("b", "github.com/acme/moving?ref=v1", ""),
        call("fixed", "held/vpc/null", "version = \"1.0.0\""),
    ];
    write_app(context, &calls.concat());
    context.build("//app:run");
    let first = context.facts();

    release("1.1.0");
    context.requests();
    plan(context).passes().says("a = \"1.0.0\" + b = \"1.0.0\"");
    assert_eq!((context.requests(), context.facts()), (vec![], first.clone()));

    serve_zip(context, "held/vpc/null-1.0.0.zip", &[("main.tf", "# Replaced behind our back.")]);
    upgrade(context);
    let fixed = "registry.terraform.io/held/vpc/null 1.0.0";
    assert_eq!(context.facts()["packages"][fixed], first["packages"][fixed]);
    plan(context).passes().says("a = \"1.1.0\" + b = \"1.1.0\"");
}

#[test]
fn warm_facts_need_no_request() {
    let context = &CliContext::new("tofu");
    let variable = "variable \"pin\" {}\n";
    publish(context, "warm/leaf/null", "1.0.0", &text_output("leaf"));
    publish(
        context,
        "warm/varying/null",
        "1.0.0",
        &(variable.to_owned() + &call_and_show("text", "warm/leaf/null", "version = var.pin")),
    );
    publish(
        context,
        "warm/top/null",
        "1.0.0",
        &(format!("{variable}variable \"password\" {{}}\n")
            + &call_and_show("text", "warm/varying/null", "pin = var.pin")),
    );
    let repository = GitRepository::new(context, "acme/warm");
    repository.commit(&[("main.tf", &text_output("git"))]);
    repository.serve_archives(&["HEAD"]);
    write_app(
        context,
        &(call_and_show("a", "warm/top/null", "pin = \"1.0.0\"\npassword = \"one\"")
            + &call_and_show("b", "github.com/acme/warm", "")),
    );
    resolve(context, &resolve_request(context));
    let facts = context.facts();

    context.edit("app/main.tf", "\"one\"", "\"an argument that no source depends on\"");
    context.remote.take_requests();
    resolve(context, &resolve_request(context));
    assert_eq!(context.remote.take_requests().len(), 0);
    plan(context).passes().says("a = \"leaf\"").says("b = \"git\"");
    assert_eq!(context.facts(), facts);

    // Another argument has to travel through a package whose calls are otherwise known from facts.
    publish(context, "warm/leaf/null", "2.0.0", &text_output("newer leaf"));
    context.edit("app/main.tf", "1.0.0", "2.0.0");
    plan(context).passes().says("a = \"newer leaf\"");
}

#[test]
fn only_a_clean_scan_drops_a_pin() {
    let context = &mut CliContext::new("terraform");
    for (name, version) in [("kept", "1.0.0"), ("kept", "2.0.0"), ("below", "1.0.0")] {
        publish(context, &format!("edit/{name}/null"), version, &text_output(version));
    }
    let good =
        call_and_show("a", "edit/kept/null", "version = \"~> 1.0\"") + &call("c", "./child", "");
    write_app(context, &good);
    context.write("app/child/main.tf", &call("b", "edit/below/null", ""));
    context.build("//app:run");
    let before = context.facts();

    for (old, typo) in [
        ("edit/kept", "edit/kpet"),
        ("./child", "./chlid"),
        ("~> 1.0", "~> 10"),
        ("module \"a\"", "modul \"a\""),
        ("module \"a\" {", "module \"a\""),
    ] {
        context.write("app/main.tf", &good.replace(old, typo));
        // The engine finds some of these, and the build the others.
        let outcome = match context.try_build("//app:validate") {
            Ok(()) => context.test("//app:validate", ""),
            Err(outcome) => outcome,
        };
        outcome.fails().says("app/main.tf");
        assert_eq!(context.facts(), before, "{typo}");
    }

    context.write("app/main.tf", &call_and_show("a", "edit/kept/null", "version = \"~> 2.0\""));
    context.remote.intercept(|_| Some(Response::status(503)));
    context.export("TF_REGISTRY_DISCOVERY_RETRY", "0");
    snapshot!(context, context.failed_build("//app:run"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:2: cannot fetch "edit/kept/null": GET [URL]/v1/modules/edit/kept/null/versions failed: 503 Service Unavailable (attempt 1)
      fix: run the command again once the host can be reached; nothing was recorded.
           If an external module supplies it, list its source in the hub's external
    "#);
    context.remote.intercept(|_| None);
    plan(context).passes().says("a = \"2.0.0\"");
    assert_eq!(
        context.facts()["versions"],
        json!({"registry.terraform.io/edit/kept/null ~> 2.0": "2.0.0"})
    );
}

#[test]
fn an_archive_that_has_changed_is_refused_until_it_is_pinned_afresh() {
    let context = &CliContext::new("terraform");
    let url = serve_zip(context, "latest.zip", &[("main.tf", &text_output("pinned before"))]);
    write_app(context, &call_and_show("m", &url, ""));
    resolve(context, &resolve_request(context));
    let pinned = context.facts()["packages"][&url]["integrity"].as_str().unwrap().to_owned();

    serve_zip(context, "latest.zip", &[("main.tf", &text_output("changed"))]);
    let refusal = context.failed_build("//app:run");
    refusal.says(&format!("pinned: {pinned}"));
    let integrity = regex_lite::Regex::new(r"sha256-\S+").unwrap();
    snapshot!(context, integrity.replace_all(&refusal.to_string(), "[INTEGRITY]"), @r"
    exit code: 1
    --- stderr
    error: app/main.tf:2: cannot fetch the module https://127.0.0.1:[PORT]/archives/latest.zip: its archive has changed since it was pinned
        got:    [INTEGRITY]
        pinned: [INTEGRITY]
      fix: find out why before you trust it. Then delete the package's entry from [ENGINE]_pins.json to pin it afresh, or if that lacks it, from the facts in MODULE.bazel.lock
    ");

    let mut facts = context.facts();
    facts["packages"].as_object_mut().unwrap().remove(&url).unwrap();
    context.set_facts(facts);
    plan(context).passes().says("m = \"changed\"");
}

#[test]
fn an_upgrade_follows_the_arguments_that_a_moved_package_passes_on() {
    let context = &CliContext::new("tofu");
    publish(
        context,
        "passed/middle/null",
        "1.0.0",
        &("variable \"pin\" {}\n".to_owned()
            + &call_and_show("text", "passed/leaf/null", "version = var.pin")),
    );
    write_app(context, &call_and_show("m", "passed/top/null", ""));
    for version in ["1.0.0", "2.0.0"] {
        publish(context, "passed/leaf/null", version, &text_output(version));
        publish(
            context,
            "passed/top/null",
            version,
            &call_and_show("text", "passed/middle/null", &format!("pin = \"{version}\"")),
        );
        if version == "2.0.0" {
            upgrade(context);
        }
        plan(context).passes().says(&format!("m = \"{version}\""));
    }
}

#[test]
fn a_language_block_is_no_typo_that_keeps_unused_pins() {
    let context = &CliContext::new("tofu");
    publish(context, "acme/dropped/null", "1.0.0", "");
    write_app(context, &call("m", "acme/dropped/null", ""));
    resolve(context, &resolve_request(context));
    assert!(context.facts()["versions"].is_object());
    write_app(context, "language {\n  edition = tofu2024\n}\n");
    resolve(context, &resolve_request(context));
    assert!(context.facts().is_null());
}
