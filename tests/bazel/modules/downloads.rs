//! The packages of remote modules, through Bazel's downloader and in its repositories.

use super::{facts, write_app};
use crate::context::BazelContext;
use serde_json::{Value, json};
use support::{
    GitRepository,
    remote_modules::{call, call_and_show, publish, serve_zip, text_output},
};
use testkit::Response;

#[test]
fn a_private_package_is_downloaded_once_for_all_hubs_and_without_the_token() {
    let context = &BazelContext::new("terraform");
    let url = serve_zip(context, "private.zip", &[("main.tf", &text_output("private"))]);
    let signed = format!("{url}?signature=planted-signature");
    context.remote.publish_module("acme/private/null", "1.0.0", &signed);
    let calls = [
        call_and_show("a", "acme/private/null", "version = \"< 2\""),
        call_and_show("b", "acme/private/null", "version = \"< 3\""),
    ];
    write_app(context, &calls.concat());
    context.hub("second", "root = '//app:main.tf'");

    context
        .bazel("TF_TOKEN_registry_terraform_io=planted-token build //app:run @second")
        .passes()
        .never_says("planted");
    assert!(!context.read("MODULE.bazel.lock").contains("planted"));
    let requests = context.remote.take_requests();
    let authorizations = |part: &str| -> Vec<_> {
        let matching = requests.iter().filter(|request| request.path.contains(part));
        matching.map(|request| request.headers.get("authorization").map(String::as_str)).collect()
    };
    assert_eq!(authorizations("/versions"), [Some("Bearer planted-token")]);
    assert_eq!(authorizations("/archives/"), [None]);

    let packages = context.bazel("query 'filter(package.zip, deps(@deps + @second))'");
    assert_eq!(packages.passes().stdout.lines().count(), 1, "{packages}");
}

#[test]
fn the_build_after_a_resolution_asks_no_server_where_a_package_is() {
    let context = &BazelContext::new("terraform");
    let host = context.remote.secure_host();
    let serve =
        |name: &str| serve_zip(context, &format!("{name}.zip"), &[("main.tf", &text_output(name))]);
    // Bazel downloads the first, and we do the second.
    context.remote.publish_module("cached/plain/null", "1.0.0", &serve("plain"));
    let signed = serve("signed") + "?sig=planted";
    context.remote.publish_module("cached/signed/null", "1.0.0", &signed);
    let moved = Response::status(204).header("X-Terraform-Get", &serve("moved"));
    context.remote.serve("/moved", moved);
    let repository = GitRepository::new(context, "acme/cached");
    repository.serve_archives(&[&repository.commit(&[("main.tf", &text_output("git"))])]);
    context.remote.publish_module("cached/git/null", "1.0.0", "github.com/acme/cached");
    let sources = [
        ("plain", format!("{host}/cached/plain/null")),
        ("signed", format!("{host}/cached/signed/null")),
        ("moved", format!("https://{host}/moved")),
        // Behind a `host` block, not even a location on GitHub is recorded.
        ("git", "cached/git/null".to_owned()),
    ];
    let calls = sources.iter().map(|(name, source)| call_and_show(name, source, ""));
    write_app(context, &calls.collect::<String>());
    context.bazel("query @deps//:all").passes().never_says("planted");
    assert_ne!(context.requests(), [""; 0]);

    let plan = context.bazel("run //app:run -- plan -no-color");
    plan.passes().never_says("planted");
    for (name, _) in sources {
        plan.says(&format!("= \"{name}\""));
    }
    assert_eq!(context.requests(), [""; 0]);
}

#[test]
fn a_signed_location_that_is_refused_is_never_printed() {
    let context = &BazelContext::new("terraform");
    let site = format!("https://{}", context.remote.secure_host());
    for path in ["/m.zip", "/planted-9F3K27Q8ZX41/m.zip", "/planted-9F3K27Q8ZX41/p.zip"] {
        context.remote.serve(path, Response::status(403));
    }
    let moved = Response::status(302).header("Location", "/planted-9F3K27Q8ZX41/m.zip?sig=planted");
    context.remote.serve("/moved.zip", moved.clone());
    context.remote.serve("/planted-9F3K27Q8ZX41/moved.zip", moved);
    let location = format!("{site}/planted-9F3K27Q8ZX41/moved.zip");
    context.remote.publish_module("acme/moved/null", "1.0.0", &location);
    context.remote.publish_module("acme/query/null", "1.0.0", &format!("{site}/m.zip?sig=planted"));
    context.remote.publish_module(
        "acme/path/null",
        "1.0.0",
        &format!("{site}/planted-9F3K27Q8ZX41/m.zip"),
    );
    let calls = [
        call("query", "acme/query/null", ""),
        call("path", "acme/path/null", ""),
        call("named_and_moved", "acme/moved/null", ""),
        call("written", &format!("{site}/m.zip?sig=planted"), ""),
        call("login", &format!("{}/m.zip", site.replace("//", "//user:planted@")), ""),
        call("moved", &format!("{site}/moved.zip"), ""),
    ];
    write_app(context, &calls.concat());
    context
        .bazel("build //app:run")
        .exits(1)
        .says("GET the location that the server named failed: 403 Forbidden")
        .says(&format!("GET {site}/m.zip failed: 403 Forbidden"))
        .says(&format!("GET {site}/moved.zip failed: 403 Forbidden"))
        .never_says("planted");

    let release = context.publish("acme/signed", "1.0.0");
    let platform = testkit::host_platform();
    let url = format!("{site}/planted-9F3K27Q8ZX41/p.zip?sig=planted");
    let answer = json!({"download_url": url, "shasum": release.archives[&platform].0});
    context.remote.serve(&release.lookup_path(&platform), Response::json(&answer));
    context.write("app/main.tf", &support::requiring(&[("acme/signed", "1.0.0")]));
    context.lock("app", [&release]);
    context.hub("locked", "lock = '//app:.terraform.lock.hcl'");
    context.edit("app/BUILD.bazel", "@deps", "@locked");
    context
        .bazel("build //app:run")
        .exits(1)
        .says("cannot download provider registry.terraform.io/acme/signed")
        .says("403 Forbidden")
        .never_says("WARNING: Download")
        .never_says("planted");
}

#[test]
fn an_archive_that_differs_from_its_pin_is_refused_until_it_is_pinned_afresh() {
    let context = &BazelContext::new("terraform");
    let url = serve_zip(context, "latest.zip", &[("main.tf", &text_output("served"))]);
    write_app(context, &call_and_show("m", &url, ""));
    context.bazel("query @deps//:all").passes();

    // As if a colleague had pinned other content, which no cache here can have.
    let other = "sha256-AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";
    let pinned = facts(context)["packages"][&url]["integrity"].as_str().unwrap().to_owned();
    context.edit("MODULE.bazel.lock", &pinned, other);
    context
        .bazel("build //app:run")
        .fails()
        .says(&format!("{url}: its archive has changed since it was pinned"))
        .says(&format!("pinned: {other}"))
        .says("delete the package's entry");

    let mut lock: Value = serde_json::from_str(&context.read("MODULE.bazel.lock")).unwrap();
    let pins = &mut lock["facts"]["@@rules_terraform+//terraform:extensions.bzl%terraform"]["pins"];
    pins["packages"].as_object_mut().unwrap().remove(&url).unwrap();
    context.write("MODULE.bazel.lock", &lock.to_string());
    context.bazel("run //app:run -- plan").passes().says("m = \"served\"");
}

#[test]
fn a_broken_root_or_a_vanished_package_fails_only_the_targets_that_need_it() {
    let context = &BazelContext::new("terraform");
    publish(context, "scoped/fine/null", "1.0.0", &text_output("fine"));
    // GitHub has no archive of it, so the download fails and git takes over.
    let rewritten = GitRepository::new(context, "acme/rewritten");
    rewritten.commit(&[("main.tf", &text_output("gone"))]);
    let roots = [
        ("fine", call("m", "scoped/fine/null", "")),
        ("syntax", "module {".to_owned()),
        ("absent", call("m", "scoped/absent/null", "")),
        ("gone", call("m", "github.com/acme/rewritten", "")),
    ];
    for (dir, main) in &roots {
        context.root(dir, main, "deps = ['@deps']");
    }
    context.hub("deps", &format!("roots = {:?}", roots.map(|(dir, _)| format!("//{dir}:main.tf"))));
    context.bazel("query @deps//:all").passes();
    for line in
        ["commit --amend --message other", "reflog expire --expire=now --all", "gc --prune=now"]
    {
        rewritten.git(line);
    }
    context
        .test("--keep_going --test_lang_filters=terraform_validate //...")
        .fails()
        .says("//fine:validate PASSED")
        .says("syntax/main.tf:1: syntax error")
        .says("scoped/absent/null is not in the registry")
        .says("error: gone/main.tf:2: cannot fetch the module git::https://github.com/acme/rewritten.git")
        .never_says("Traceback");
}
