//! `lock -- -outdated`, and `-upgrade` with a module's address.

use crate::context::BazelContext;
use serde_json::{Value, json};
use support::{
    remote_modules::{call, publish},
    requiring,
};
use testkit::Response;

#[test]
fn outdated_lists_everything_and_changes_nothing_and_upgrade_moves_one_module() {
    let context = &BazelContext::new("terraform");
    let lock =
        |flags: &str| context.bazel(&format!("run @rules_terraform//terraform:lock -- {flags}"));
    let release = |version: &str| {
        publish(context, "acme/vpc/aws", version, "");
        context.publish("acme/thing", version);
    };
    release("1.0.0");
    context.remote.publish_tool(&support::TOOLBOX, "tflint").unwrap();
    let main = requiring(&[("acme/thing", "~> 1.0")])
        + &call("m", "acme/vpc/aws", "version = \"~> 1.0\"")
        + "terraform { required_version = \"< 1.16\" }\n";
    context.hub("deps", "lock = '//app:.terraform.lock.hcl', root = '//app:main.tf'");
    context.root("app", &main, "deps = ['@deps']");
    context.add_targets("app", "$E_lint_test(name = 'lint', target = ':module')");
    lock("").passes();
    context.bazel("query @deps//:all").passes();
    let files = || {
        ["terraform_pins.json", "app/.terraform.lock.hcl", "MODULE.bazel.lock"]
            .map(|name| context.read(name))
    };
    let before = files();

    release("1.1.0");
    release("2.0.0");
    let index = json!({"versions": {"1.15.5": {}, "1.15.9": {}, "1.16.0": {}, "1.17.0-beta1": {}}});
    context.remote.serve("/releases.hashicorp.com/terraform/index.json", Response::json(&index));
    let latest = "/api.github.com/repos/terraform-linters/tflint/releases/latest";
    context.remote.serve(latest, Response::json(&json!({"tag_name": "v9.0.0"})));
    // OpenTofu's site has no list here, so it plays the host that is down.
    let outcome = lock("-outdated");
    outcome.fails().says("tofu: the download from https://get.opentofu.org/tofu/api.json failed");
    let table = [
        "KIND      NAME                                PINNED  FITS    NEWEST  USED BY",
        "engine    terraform                           1.15.5  1.15.9  1.16.0  //app",
        "engine    tofu                                1.11.5  ?       ?",
        "tool      tflint                              0.62.1  9.0.0   9.0.0   //app",
        "provider  registry.terraform.io/acme/thing    1.0.0   1.1.0   2.0.0   //app",
        "module    registry.terraform.io/acme/vpc/aws  1.0.0   1.1.0   2.0.0   //app",
    ];
    assert_eq!(Vec::from_iter(outcome.stdout.lines()), table);

    let index = json!({"versions": [{"id": "1.12.0"}]});
    context.remote.serve("/get.opentofu.org/tofu/api.json", Response::json(&index));
    let rows: Value = serde_json::from_str(&lock("-outdated -json").passes().stdout).unwrap();
    let module = json!({
        "kind": "module", "name": "registry.terraform.io/acme/vpc/aws", "used_by": ["//app"],
        "pinned": "1.0.0", "fitting": "1.1.0", "newest": "2.0.0", "error": null,
    });
    assert_eq!(rows[4], module);
    assert_eq!(files(), before);

    lock("-upgrade acme/vpc/aws acme/thin")
        .fails()
        .says("choose among acme/thing, registry.terraform.io/acme/vpc/aws");
    assert_eq!(context.read("terraform_pins.json"), before[0]);
    lock("-upgrade acme/vpc/aws").passes().says("1.0.0 -> 1.1.0");
    assert_eq!(context.read("app/.terraform.lock.hcl"), before[1]);

    // A constraint that cannot be read must not pass for none.
    context.edit("app/main.tf", "< 1.16", "below 1.16");
    lock("-outdated").fails().says("\"below 1.16\" is not a constraint");
}
