//! What modules could move to, and moving one of them. `tests/bazel/modules` has the commands themselves.

use super::{lock_with, locking::ask, plan, resolve_request, upgrade, write_app};
use serde_json::json;
use support::{
    GitRepository,
    fixture::CliContext,
    remote_modules::{call, call_and_show, publish, serve_zip, text_output},
};
use testkit::Response;

fn release(context: &CliContext, name: &str, version: &str) {
    publish(context, &format!("acme/{name}/null"), version, &text_output(version));
}

#[test]
fn only_the_named_modules_move() {
    let context = &CliContext::new("terraform");
    let repositories =
        ["named", "other"].map(|name| GitRepository::new(context, &format!("acme/{name}")));
    let change_all = |version: &str| {
        ["vpc", "dns"].iter().for_each(|name| release(context, name, version));
        for repository in &repositories {
            repository.commit(&[("main.tf", &text_output(version))]);
        }
        serve_zip(context, "m.zip", &[("main.tf", &text_output(version))])
    };
    let url = change_all("1.0.0");
    let calls = [
        call_and_show("a", "acme/vpc/null", "version = \"~> 1.0\""),
        call_and_show("b", "acme/dns/null", "version = \"~> 1.0\""),
        call_and_show("c", "git::https://github.com/acme/named.git?ref=main", ""),
        call_and_show("d", "github.com/acme/other", ""),
        call_and_show("e", &url, ""),
    ];
    write_app(context, &calls.concat());
    lock_with(context, "write", resolve_request(context));

    change_all("1.1.0");
    upgrade(context, &["acme/vpc/null", "github.com/acme/named", &url]);
    let outcome = plan(context);
    for (name, version) in [("a", 1), ("b", 0), ("c", 1), ("d", 0), ("e", 1)] {
        outcome.passes().says(&format!("{name} = \"1.{version}.0\""));
    }
    context.take_fetch_messages();
    upgrade(context, &["registry.terraform.io/acme/vpc/null"]);
    assert!(context.take_fetch_messages().contains("acme/vpc/null is up to date"));
}

#[test]
fn each_kind_of_source_is_listed_and_a_host_that_is_down_is_named() {
    let context = &CliContext::new("terraform");
    let repository = GitRepository::new(context, "acme/all");
    let tag = |name: &str| {
        let commit = repository.commit(&[("main.tf", &text_output(name))]);
        repository.git(&format!("tag --annotate --message release {name}"));
        commit[..7].to_owned()
    };
    let first = tag("vpc-v1.9.0");
    release(context, "inner", "1.0.0");
    release(context, "down", "1.0.0");
    publish(context, "acme/vpc/null", "1.0.0", &call("inner", "acme/inner/null", ""));
    let calls = [
        call("a", "acme/vpc/null", "version = \"~> 1.0\""),
        call("b", "acme/down/null", ""),
        call("c", "github.com/acme/all?ref=vpc-v1.9.0", ""),
        call("d", "github.com/acme/all?ref=main", ""),
    ];
    write_app(context, &calls.concat());
    lock_with(context, "write", resolve_request(context));
    let pins = context.read("$E_pins.json");

    for version in ["1.2.0", "2.0.0", "3.0.0-rc1"] {
        release(context, "vpc", version);
    }
    let [second, _, last] = ["vpc-v1.10.0", "vpc-v2.0.0-rc1", "dns-v5.0.0"].map(tag);
    context.remote.serve("/v1/modules/acme/down/null/versions", Response::status(400));
    let report = ask(context, "outdated", resolve_request(context), json!({}), &[]);
    let mut lines = String::new();
    for row in report.outdated.modules {
        let versions = [row.pinned, row.fitting, row.newest, row.error];
        let versions = versions.map(|version| version.unwrap_or("-".to_owned())).join(" ");
        lines += &format!("{} {versions} {:?}\n", row.name, row.used_by);
    }
    let lines = lines.replace(&first, "first").replace(&second, "second").replace(&last, "last");
    snapshot!(context, lines, @r#"
    [HOST]/acme/down/null 1.0.0 - - GET [URL]/v1/modules/acme/down/null/versions failed: 400 Bad Request {"//app"}
    [HOST]/acme/inner/null 1.0.0 1.0.0 1.0.0 - {"//app"}
    [HOST]/acme/vpc/null 1.0.0 1.2.0 2.0.0 - {"//app"}
    git::https://github.com/acme/all.git main@first main@last - - {"//app"}
    git::https://github.com/acme/all.git vpc-v1.9.0@first vpc-v1.9.0@first vpc-v1.10.0@second - {"//app"}
    "#);
    assert_eq!(context.read("$E_pins.json"), pins);
}
