//! The `s3` backend and the AWS provider, against moto.

use super::{APP, RESOURCE, STACK};
use serde_json::json;
use support::{TOOLBOX, fixture::*};
use testkit::Moto;

with_both_engines!(
    state_is_applied_locked_shared_and_handed_over,
    #[ignore = "slow"]
    real_resources_are_applied_and_their_drift_is_seen
);

const LOCK_ID: &str = "0f0f0f0f-1111-2222-3333-444444444444";

/// Another checkout on the same engine, whose commands reach `moto`.
fn checkout(context: &CliContext, moto: &Moto) -> CliContext {
    let mut checkout = CliContext::new(context.engine);
    checkout.add_environment(moto.environment());
    checkout
}

fn backend(key: &str, lock: &str) -> String {
    format!(
        "terraform {{\nbackend \"s3\" {{\nbucket = \"state\"\nkey = \"{key}\"\nuse_path_style = true\n{lock}\n}}\n}}\n"
    )
}

/// `app` reads the state of `net`. Each has one of the two kinds of lock.
fn write_roots(context: &CliContext) {
    let net = backend("net", "use_lockfile = true")
        + RESOURCE
        + "output \"id\" { value = \"from net\" }\n";
    let app = backend("app", "dynamodb_table = \"locks\"")
        + r#"
        data "terraform_remote_state" "net" {
          backend = "s3"
          config  = { bucket = "state", key = "net", use_path_style = true }
        }
        resource "terraform_data" "a" { input = data.terraform_remote_state.net.outputs.id }
    "#;
    context.root("net", &net, Module::new());
    context.root("app", &app, Module::new());

    context.declare(STACK, Stack::new(["//net:run", APP]));
    [STACK, APP, "//net:run"].iter().for_each(|label| context.build(label));
}

/// One case, because moto takes seconds to start.
fn state_is_applied_locked_shared_and_handed_over(context: &CliContext) {
    let moto = Moto::start(&TOOLBOX).unwrap();
    let (first, second) = (checkout(context, &moto), checkout(context, &moto));
    write_roots(&first);
    first
        .run(STACK, "apply -auto-approve")
        .passes()
        .says("backend s3 endpoints.s3=http://127.0.0.1");
    assert!(moto.s3("GET", "/state/app", "").unwrap().contains("from net"));
    first.native("app", "init").passes();
    first.native("app", "plan -detailed-exitcode").exits(0);

    // OpenTofu removes a lock only if it is spelled exactly as the engine would write it.
    let holder = format!(
        r#"{{"ID":"{LOCK_ID}","Operation":"OperationTypeApply","Info":"","Who":"ci","Version":"","Created":"2024-01-01T00:00:00Z","Path":""}}"#
    );
    moto.s3("PUT", "/state/net.tflock", &holder).unwrap();
    let item = json!({"LockID": {"S": "state/app"}, "Info": {"S": holder}});
    moto.dynamodb("PutItem", &json!({"TableName": "locks", "Item": item})).unwrap();
    first.native("app", "plan").exits(1).says(LOCK_ID);
    for root in ["//net:run", APP] {
        first.run(root, "plan").exits(1).says("Error acquiring the state lock").says(LOCK_ID);
        first.run(root, &format!("force-unlock -force {LOCK_ID}")).passes();
    }

    first.run(APP, "plan -destroy -out=p").passes();
    write_roots(&second);
    fs_err::copy(first.path("p"), second.path("p")).unwrap();
    second.run(APP, "apply p").passes().says("1 destroyed").never_says("rules_terraform: warning");
    assert!(!moto.s3("GET", "/state/app", "").unwrap().contains("terraform_data"));
    second.run("//net:run", "apply -auto-approve").passes().says("0 added");
    assert!(moto.s3("GET", "/state/net.tflock", "").is_err());
}

fn real_resources_are_applied_and_their_drift_is_seen(context: &CliContext) {
    let moto = Moto::start(&TOOLBOX).unwrap();
    let context = checkout(context, &moto);
    let aws = TOOLBOX.extra_provider("AWS_PROVIDER", "aws").unwrap();
    context.remote.publish_provider(&aws).unwrap();
    let main = backend("app", "use_lockfile = true")
        + r#"
        provider "aws" {
          skip_metadata_api_check = true
          s3_use_path_style       = true
        }
        resource "aws_s3_bucket" "assets" {
          bucket = "assets"
          tags   = { owner = "platform" }
        }
        resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
    "#;
    context.app(&main, &[], Module::new());
    context.lock("app", [&aws]);
    context.build_and_run(APP, "apply -auto-approve").passes().says("2 added");
    context.run(APP, "plan -detailed-exitcode").exits(0);

    let tags =
        "<Tagging><TagSet><Tag><Key>owner</Key><Value>somebody</Value></Tag></TagSet></Tagging>";
    moto.s3("PUT", "/assets?tagging", tags).unwrap();
    context.run(APP, "init").passes();
    let change = "\"owner\" = \"somebody\" -> \"platform\"";
    context.native("app", "plan -detailed-exitcode").exits(2).says(change);
    context.run(APP, "plan -detailed-exitcode").exits(2).says(change);
}
