//! What Bazel prints, and what it tries again, when something cannot be fetched.

use super::write_app;
use crate::context::BazelContext;
use support::{
    remote_modules::{call, call_and_show, publish, serve_zip, text_output},
    requiring,
};
use testkit::{ProviderRelease, Response};

#[test]
fn each_cause_is_printed_once_and_stops_only_what_needs_the_thing() {
    let context = &BazelContext::new("terraform");
    for name in ["private", "pinned", "open"] {
        publish(context, &format!("acme/{name}/null"), "1.0.0", &format!("# {name}"));
    }
    let provider = context.publish("acme/forged", "1.0.0");
    context.tags("$E.discover(name = 'tf')\nuse_repo($E, 'tf')");
    let root = |dir: &str, main: &str| context.root(dir, main, &format!("deps = ['@tf//{dir}']"));
    root("pinned", &call("m", "acme/pinned/null", ""));
    context.bazel("query @tf//pinned:all").passes();
    // As in another clone, where the pinned archive is in no cache.
    support::remove_tree(&context.server().home.join("repository_cache/content_addressable"));
    root("private", &call("m", "acme/private/null", ""));
    root("open", &call("m", "acme/open/null", ""));
    root("forged", &requiring(&[("acme/forged", "1.0.0")]));
    context.lock("forged", [&provider]);

    context
        .remote
        .publish_provider(&ProviderRelease::inert("acme/forged", "1.0.0", "other").unwrap())
        .unwrap();
    context.remote.intercept(|request| {
        (request.path.contains("/private/") || request.path.contains("/pinned/"))
            .then(|| Response::status(401))
    });
    let validate_all = || context.test("--keep_going --test_lang_filters=terraform_validate //...");
    let outcome = validate_all();
    outcome.fails().says("//open:validate PASSED").never_says("Traceback").never_says("Cache miss");
    for cause in [
        "private/null/versions failed: 401",
        "pinned/null/1.0.0/download failed: 401",
        "does not match the lock",
    ] {
        assert_eq!(outcome.stderr.matches(cause).count(), 1, "{cause}: {outcome}");
    }
    for place in ["private/main.tf:2", "pinned/main.tf:2", "forged/.terraform.lock.hcl:1"] {
        outcome.says(&format!("error: {place}: "));
    }
    context.bazel("run //private:providers_lock.update").fails().says("401");
    context.test("//open:validate").passes().says("(cached)").never_says("modified externally");

    context.remote.intercept(|_| None);
    context.remote.publish_provider(&provider).unwrap();
    context
        .bazel("build //pinned:run //private:run //forged:run")
        .passes()
        .never_says("modified externally");
    context.requests();
    context.build("//pinned:run //private:run //forged:run");
    assert_eq!(context.requests(), [""; 0]);
}

#[test]
fn an_engine_that_cannot_be_had_stops_only_the_targets_that_run_it() {
    let context = &BazelContext::new("tofu");
    // No cache knows this version.
    let release = context.releases().next().unwrap();
    context.edit("MODULE.bazel", &format!("'{}'", release.version), "'1.99.0'");
    write_app(context, "");
    context.build("//app:module");
    let fails_with = |message: &str| {
        let outcome = context.bazel("build //app:run");
        outcome.fails().never_says("Traceback");
        assert_eq!(outcome.stderr.matches(message).count(), 1, "{outcome}");
    };
    fails_with("error: cannot get the checksums of tofu 1.99.0");

    let zip = testkit::archive::zip(&[("tofu", b"#!/bin/sh")]).unwrap();
    let name = format!("tofu_1.99.0_{}.zip", testkit::host_platform());
    let site = "/github.com/opentofu/opentofu/releases/download/v1.99.0";
    let sums = format!("{}  {name}\n", testkit::archive::sha256(&zip));
    context.remote.serve(&format!("{site}/tofu_1.99.0_SHA256SUMS"), Response::bytes(sums));
    fails_with("error: cannot download tofu 1.99.0");
    context.remote.serve(&format!("{site}/{name}"), Response::bytes(zip));
    context.build("//app:run");
}

#[test]
fn a_login_in_a_source_reaches_the_server_and_not_bazels_warning() {
    let context = &BazelContext::new("terraform");
    serve_zip(context, "login.zip", &[("main.tf", &text_output("logged in"))]);
    let url = context.remote.url("/archives/login.zip").replace("://", "://me:planted%2F@");
    write_app(context, &call_and_show("m", &url, ""));
    context
        .remote
        .intercept(|request| request.path.ends_with("login.zip").then(|| Response::status(403)));
    context.bazel("build //app:run").fails().says("403").never_says("planted");

    context.remote.intercept(|request| {
        let login = request.headers.get("authorization").map(String::as_str);
        (request.path.ends_with("login.zip") && login != Some("Basic bWU6cGxhbnRlZC8="))
            .then(|| Response::status(403))
    });
    context.bazel("run //app:run -- plan").passes().says("m = \"logged in\"");
}

#[test]
fn a_netrc_gives_bazel_its_logins_and_a_broken_one_stops_nothing() {
    let context = &BazelContext::new("terraform");
    let build = |name: &str, netrc: &str| {
        let url =
            serve_zip(context, name, &[("main.tf", &format!("# {}", context.remote.url(name)))]);
        context.tags("");
        write_app(context, &call("m", &url, ""));
        context.write("netrc", netrc);
        context.bazel(&format!("NETRC={} build //app:run", context.path("netrc").display()))
    };
    build("open.zip", "machine other.test protocol https").passes().says("is not a netrc file");
    context.remote.intercept(|request| {
        let login = request.headers.get("authorization").map(String::as_str);
        (request.path.ends_with("closed.zip") && login != Some("Basic bWU6cGFzcw=="))
            .then(|| Response::status(403))
    });
    build("closed.zip", "machine 127.0.0.1 login me password pass\n").passes();
}
