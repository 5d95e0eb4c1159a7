//! Where a registry says that a package is: what we keep and print of that, and when we ask again.

use super::{plan, resolve, resolve_request, write_app};
use serde_json::{Value, json};
use support::{
    GitRepository,
    fixture::{CliContext, Module},
    remote_modules::{call, call_and_show, publish, serve_zip, text_output},
    requiring,
};
use testkit::{Response, archive, host_platform};

const DISCOVERY: &str = "/.well-known/terraform.json";
const DOWNLOAD: &str = "/v1/modules/acme/m/null/1.0.0/download";

/// Calls a module of a registry that has no `host` block, so that its location could be recorded.
fn write_call(context: &CliContext, location: &str) {
    context.remote.publish_module("acme/m/null", "1.0.0", location);
    let source = format!("{}/acme/m/null", context.remote.secure_host());
    write_app(context, &call_and_show("m", &source, ""));
}

fn recorded_url(context: &CliContext) -> Value {
    let key = format!("{}/acme/m/null 1.0.0", context.remote.secure_host());
    context.facts()["packages"][key]["url"].clone()
}

#[test]
fn a_location_that_may_be_signed_is_asked_for_again_and_never_kept() {
    let context = &CliContext::new("terraform");
    let sign = |signature: &str| {
        serve_zip(context, &format!("{signature}/m.zip"), &[("main.tf", &text_output("signed"))])
    };
    write_call(context, &sign("planted-9F3K27Q8ZX41"));
    resolve(context, &resolve_request(context));
    context.remote.serve("/archives/planted-9F3K27Q8ZX41/m.zip", Response::status(403));
    context.failed_build("//app:run").never_says("planted");

    write_call(context, &sign("planted-7B1M44R2YW90"));
    plan(context).passes().says("m = \"signed\"").never_says("planted");
    let said = context.facts().to_string() + &context.take_fetch_messages();
    assert!(!said.contains("planted"), "{said}");
}

#[test]
fn a_clone_with_pins_and_no_cache_discovers_the_registry_once_for_all_packages() {
    let context = &CliContext::new("terraform");
    let (mut calls, mut wanted) = (String::new(), vec![DISCOVERY.to_owned()]);
    for name in ["a", "b", "c"] {
        let module = format!("acme/{name}/null");
        publish(context, &module, "1.0.0", &text_output(name));
        calls += &call(name, &format!("{}/{module}", context.remote.secure_host()), "");
        wanted.push(format!("/v1/modules/{module}/1.0.0/download"));
        wanted.push(format!("/archives/{module}-1.0.0.zip"));
    }
    write_app(context, &calls);
    resolve(context, &resolve_request(context));
    support::remove_tree(&context.scratch.path().join("notes"));
    context.requests();

    context.build("//app:run");
    let mut requests = context.requests();
    requests.sort();
    wanted.sort();
    assert_eq!(requests, wanted);
}

#[test]
fn a_registry_that_has_only_just_moved_is_found() {
    let context = &CliContext::new("terraform");
    let url = serve_zip(context, "m.zip", &[("main.tf", &text_output("moved"))]);
    write_call(context, &url);
    resolve(context, &resolve_request(context));

    context.remote.serve(DISCOVERY, Response::json(&json!({"modules.v1": "/v2/"})));
    context.remote.serve(DOWNLOAD, Response::status(404));
    let answer = Response::status(204).header("X-Terraform-Get", &url);
    context.remote.serve("/v2/acme/m/null/1.0.0/download", answer);
    plan(context).passes().says("m = \"moved\"");
}

#[test]
fn no_failure_prints_a_location() {
    let context = &mut CliContext::new("terraform");
    context.export("TF_REGISTRY_DISCOVERY_RETRY", "0");
    context.remote.serve("/planted-9F3K27Q8ZX41/page.zip", Response::bytes("<html>"));
    context.remote.serve("/planted-9F3K27Q8ZX41/page", Response::bytes("<html>"));
    context.remote.serve("/planted-9F3K27Q8ZX41/busy", Response::status(503));
    context.remote.serve(
        "/planted-9F3K27Q8ZX41/on",
        Response::status(204)
            .header("X-Terraform-Get", "https://planted.test/9F3K27Q8ZX41HH07/m.zip"),
    );
    let mut said = String::new();
    for location in [
        "https://planted.test/9F3K27Q8ZX41HH07/m.zip",
        "https://planted.test/m",
        "https://planted:planted/m.zip",
        "$URL/planted-9F3K27Q8ZX41/absent.zip",
        "$URL/planted-9F3K27Q8ZX41/page.zip",
        "$URL/planted-9F3K27Q8ZX41/page.zip?checksum=file:$URL/planted-9F3K27Q8ZX41/page",
        "$URL/planted-9F3K27Q8ZX41/page",
        "$URL/planted-9F3K27Q8ZX41/busy",
        "$URL/planted-9F3K27Q8ZX41/on",
        "planted",
    ] {
        write_call(context, &context.expand(location));
        said += &context.failed_build("//app:run").stderr;
    }
    write_app(context, &call("m", "https://user:ab/planted@h.test/r.zip", ""));
    said += &context.failed_build("//app:run").stderr;
    said += &context.take_fetch_messages();
    assert!(!said.contains("planted"), "{said}");
}

#[test]
fn a_providers_location_is_not_printed_either() {
    let context = &CliContext::new("terraform");
    let release = context.publish("acme/signed", "1.0.0");
    context.app(&requiring(&[("acme/signed", "1.0.0")]), &[], Module::new());
    context.lock("app", [&release]);
    let platform = host_platform();
    let (sha256, zip) = release.archives[&platform].clone();
    let answer = json!({"download_url": "https://planted.test/planted/p.zip", "shasum": sha256});
    context.remote.serve(&release.lookup_path(&platform), Response::json(&answer));
    snapshot!(context, context.failed_build("//app:run"), @"
    exit code: 1
    --- stderr
    error: app/.terraform.lock.hcl:1: cannot download provider [HOST]/acme/signed 1.0.0 for [PLATFORM]: the download from the location that the server named failed
      fix: Bazel's warning above gives the cause; mend that and run the command again.
           If it says PKIX, name your certificate authority's file in SSL_CERT_FILE
    ");

    let forged = archive::zip(&[("terraform-provider-signed", b"forged")]).unwrap();
    context.remote.serve("/planted.test/planted/p.zip", Response::bytes(forged));
    context
        .failed_build("//app:run")
        .says("from: the registry registry.terraform.io")
        .never_says("planted");

    context.remote.serve("/planted.test/planted/p.zip", zip);
    context.build("//app:run");
    for entry in walkdir::WalkDir::new(context.output_base()) {
        let content = fs_err::read_to_string(entry.unwrap().path()).unwrap_or_default();
        assert!(!content.contains("planted"), "{content}");
    }
}

#[test]
fn a_recorded_location_that_stops_working_is_asked_for_again() {
    let context = &CliContext::new("terraform");
    let old = GitRepository::new(context, "acme/old");
    old.commit(&[("main.tf", &text_output("moved"))]);
    write_call(context, "git::https://github.com/acme/old.git?ref=main");
    resolve(context, &resolve_request(context));
    assert_eq!(recorded_url(context), "git::https://github.com/acme/old.git");

    fs_err::rename(&old.dir, old.dir.with_file_name("new.git")).unwrap();
    write_call(context, "git::https://github.com/acme/new.git?ref=main");
    plan(context).passes().says("m = \"moved\"");
}

#[test]
fn a_signed_location_that_the_first_release_recorded_may_expire() {
    let context = &CliContext::new("terraform");
    write_call(context, &serve_zip(context, "m.zip", &[("main.tf", &text_output("fresh"))]));
    resolve(context, &resolve_request(context));
    let mut facts = context.facts();
    let record = facts["packages"].as_object_mut().unwrap().values_mut().next().unwrap();
    record["url"] = "https://cdn.test/expired/m.zip".into();
    context.set_facts(facts);
    plan(context).passes().says("m = \"fresh\"");
}

#[test]
fn the_token_goes_with_the_package_only_if_the_registry_says_so() {
    for wants_token in [true, false] {
        let context = &CliContext::new("tofu");
        write_call(context, "");
        serve_zip(context, "blob", &[("main.tf", &text_output("direct"))]);
        let answer = json!({"location": "/archives/blob", "use_registry_credentials": wants_token});
        context.remote.serve(DOWNLOAD, Response::json(&answer));
        let host = context.remote.secure_host();
        context
            .remote
            .configure_cli(&format!("credentials \"{host}\" {{ token = \"planted\" }}"))
            .unwrap();

        plan(context).passes().says("m = \"direct\"");
        let requests = context.remote.take_requests();
        let downloads = requests.iter().filter(|request| request.path == "/archives/blob");
        let tokens: Vec<_> =
            downloads.map(|request| request.headers.contains_key("authorization")).collect();
        assert_eq!(tokens, [wants_token; 2], "once to pin it, and once to fetch it");
        assert!(recorded_url(context).is_null());
    }
}
