//! The facts that the release left in `MODULE.bazel.lock`.

use crate::modules::{plan, resolve, resolve_request, write_app};
use serde_json::Value;
use support::{GitRepository, files_below, fixture::CliContext, released};
use testkit::Response;

with_both_engines!(
    they_resolve_unchanged_and_with_no_request,
    the_packages_that_they_pin_are_accepted
);

/// Writes the root, and gives its facts.
fn restore(context: &CliContext) -> Value {
    let engine = context.engine;
    write_app(context, &released::read(context, &format!("facts/{engine}.tf")));
    let by_extension: Value =
        serde_json::from_str(&released::read(context, &format!("facts/{engine}.json"))).unwrap();
    let facts = &by_extension[context.expand("@@rules_terraform+//$E:extensions.bzl%$E")]["pins"];
    context.set_facts(facts.clone());
    facts.clone()
}

fn they_resolve_unchanged_and_with_no_request(context: &CliContext) {
    let facts = restore(context);
    // The rules have no checksums of their own for this version, so the facts supply them.
    let version = facts["engines"].as_object().unwrap().keys().next().unwrap();
    let mut request = resolve_request(context);
    request["version"] = version.as_str().into();
    request["checksums"] = serde_json::json!({});

    resolve(context, &request);
    assert_eq!(context.facts(), facts);
    let requests = context.remote.take_requests();
    assert!(requests.is_empty(), "{requests:?}");
}

fn the_packages_that_they_pin_are_accepted(context: &CliContext) {
    let facts = restore(context);
    serve_packages(context);
    assert_plans_with_every_module(context);
    assert_eq!(context.facts()["packages"], facts["packages"]);
}

pub(super) fn serve_packages(context: &CliContext) {
    let served = released::path("facts/served");
    for name in files_below(&served) {
        context.remote.serve(&format!("/{name}"), Response::file(served.join(&name)));
    }
    for (name, version) in [("leaf", "1.0.0"), ("literal", "1.2.0"), ("varying", "1.0.0")] {
        let url = format!("https://cdn.test/{name}.zip");
        context.remote.publish_module(&format!("acme/{name}/null"), version, &url);
    }
    // Only git can get this one.
    let bundle = released::path("facts/hidden.bundle");
    GitRepository::new(context, "acme/hidden").git(&format!("pull '{}' main", bundle.display()));
}

pub(super) fn assert_plans_with_every_module(context: &CliContext) {
    let outcome = plan(context);
    for name in ["archive", "git", "github", "private", "query"] {
        outcome.passes().says(&format!("{name} = \"{name}\""));
    }
    outcome.says("registry = \"leaf\"");
}
