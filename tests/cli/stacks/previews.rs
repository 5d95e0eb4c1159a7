//! Previews of waiting roots. The oracle is the native plan of one configuration that calls all roots as modules.

use super::{
    STACK, assert_settled, backend, build_stack, inferred_order::reading, plain_root, read_json,
    stack, summary,
};
use serde_json::Value;
use support::{files_below, fixture::*, remote_modules};

with_both_engines!(a_chain_is_previewed_as_one_configuration_plans_it_and_one_approval_covers_it);

const NET: &str = r#"
resource "terraform_data" "vpc" { triggers_replace = "VERSION" }
resource "terraform_data" "subnet" {
  for_each         = toset(["a", "b"])
  triggers_replace = each.key == "a" ? terraform_data.vpc.id : ""
}
output "name" { value = "net-VERSION $${not} a template" }
output "zones" { value = toset(["y", "x"]) }
output "vpc" { value = { id = terraform_data.vpc.id, tags = tomap({ "a team" = "net" }), none = tolist([]) } }
output "subnets" { value = { for name, subnet in terraform_data.subnet : name => subnet.id } }
"#;

/// `NET` stands for the outputs of that root.
const DB: &str = r#"
resource "terraform_data" "db" { triggers_replace = NET.vpc.id }
resource "terraform_data" "tagged" { triggers_replace = NET.vpc.tags }
resource "terraform_data" "named" {
  input = <<-E
    data.terraform_remote_state.net is ${NET.name}
  E
}
resource "terraform_data" "zone" { for_each = NET.zones }
resource "terraform_data" "route" {
  for_each = NET.subnets
  input    = each.value
}
output "db" { value = { id = terraform_data.db.id, port = "5432", routes = values(terraform_data.route)[*].input } }
"#;

const APP: &str = r#"
variable "db" {
  type = object({ id = string, port = number, routes = list(string), user = optional(string, "app") })
  validation {
    condition     = var.db.port > 0
    error_message = "It needs a port."
  }
}
resource "terraform_data" "app" { input = var.db.id }
resource "terraform_data" "login" { triggers_replace = [var.db.port + 1, var.db.user] }
resource "terraform_data" "route" {
  count            = length(var.db.routes)
  triggers_replace = var.db.routes[count.index]
}
"#;

fn write_chain(context: &CliContext, version: &str) {
    let net = NET.replace("VERSION", version);
    plain_root(context, "net", &net);
    plain_root(
        context,
        "db",
        &(reading("net") + &DB.replace("NET", "data.terraform_remote_state.net.outputs")),
    );
    plain_root(context, "app", APP);
    context.declare("//db:db", Output::new(":run"));
    context.declare("//app:run", Binary::new(":module").input_from("db", "//db:db"));
    build_stack(context, &["app", "db", "net"]);

    context.write("one/net/main.tf", &net);
    context.write(
        "one/db/main.tf",
        &format!("variable \"net\" {{}}\n{}", DB.replace("NET", "var.net")),
    );
    context.write("one/app/main.tf", APP);
    let calls = [("net", ""), ("db", "net = module.net"), ("app", "db = module.db.db")];
    let calls = calls.map(|(name, given)| remote_modules::call(name, &format!("./{name}"), given));
    context.write("one/main.tf", &calls.concat());
}

/// Each resource's change in the review, as `<root>.<address> <action>`.
fn reviewed_changes(context: &CliContext) -> Vec<String> {
    let mut lines = Vec::new();
    for root in read_json(context, "review/summary.json")["roots"].as_array().unwrap() {
        let shown = if root["preview"].is_null() { root } else { &root["preview"] };
        let name = root["label"].as_str().unwrap().trim_start_matches('/').replace(":run", "");
        for change in
            shown["changes"].as_array().unwrap().iter().filter(|it| it["action"] != "output")
        {
            lines.push(format!(
                "{name}.{} {}",
                change["address"].as_str().unwrap(),
                change["action"].as_str().unwrap()
            ));
        }
    }
    lines.sort();
    lines
}

/// The same from the one configuration, which is then applied.
fn changes_of_one(context: &CliContext) -> Vec<String> {
    context.native("one", "plan -out=plan").passes();
    let plan: Value =
        serde_json::from_str(&context.native("one", "show -json plan").stdout).unwrap();
    context.native("one", "apply plan").passes();
    let mut lines = Vec::new();
    for change in plan["resource_changes"].as_array().unwrap() {
        let action = match &change["change"]["actions"].as_array().unwrap()[..] {
            [only] if only == "no-op" => continue,
            [only] => only.as_str().unwrap(),
            _ => "replace",
        };
        lines.push(format!("{} {action}", &change["address"].as_str().unwrap()["module.".len()..]));
    }
    lines.sort();
    lines
}

fn a_chain_is_previewed_as_one_configuration_plans_it_and_one_approval_covers_it(
    context: &CliContext,
) {
    write_chain(context, "1");
    context.native("one", "init").passes();
    stack(context, "plan -out=review -detailed-exitcode").exits(2).never_says("no preview");
    assert_eq!(reviewed_changes(context), changes_of_one(context));
    stack(context, "apply review").passes().says("this plan is within the review");

    write_chain(context, "2");
    context.requests();
    let state = context.remote.state("db");
    let planned = stack(context, "plan -out=review");
    snapshot!(context, summary(planned.passes()), @r"
    ROOT       RESULT                ADDED  CHANGED  DESTROYED  TIME  ALSO
    //net:run  changes                   2        0          2  [TIME]  2 replacements, 3 outputs to change
    //db:run   waiting on //net:run      1        2          1  [TIME]  preview, 1 replacement, 1 output to change
    //app:run  waiting on //db:run       1        1          1  [TIME]  preview, 1 replacement
    ");
    planned.says("is net-2 ${not} a template").never_says("previewed_");
    assert_eq!(context.remote.state("db"), state);
    let locks =
        context.remote.take_requests().into_iter().filter(|request| request.method == "LOCK");
    assert_eq!(Vec::from_iter(locks.map(|request| request.path)), ["/state/net"]);
    assert_eq!(reviewed_changes(context), changes_of_one(context));
    let files = [
        "app/run.preview",
        "db/run.preview",
        "net/run.tfplan",
        "review.json",
        "summary.json",
        "summary.md",
    ];
    assert_eq!(files_below(&context.path("review")), files);
    snapshot!(context, context.read("review/summary.md").split("\n|").next().unwrap(), @r#"
    ## Plan

    **4 to add, 3 to change and 4 to destroy (4 replacements, 4 outputs to change).** Roots: 1 with changes, 2 previewed.

    ### Destroyed or replaced

    - `//net:run` replaces `terraform_data.subnet["a"]`, because of `triggers_replace`
    - `//net:run` replaces `terraform_data.vpc`, because of `triggers_replace`
    - `//db:run` replaces `terraform_data.db`, because of `triggers_replace` (preview)
    - `//app:run` replaces `terraform_data.route[0]`, because of `triggers_replace` (preview)
    "#);

    stack(context, "apply review -summary=applied.md").passes();
    snapshot!(context, context.read("applied.md").lines().nth(2).unwrap(), @r"**4 added, 3 changed and 4 destroyed.** Roots: 3 applied.");
    assert_settled(context, &["db"]);
}

/// With no state yet, a read that is missed fails. `other` is in no stack, and so is really read.
#[test]
fn a_read_is_previewed_wherever_it_stands_and_however_its_file_is_saved() {
    let context = &CliContext::new("tofu");
    plain_root(context, "other", "output \"id\" { value = \"of other\" }");
    context.build_and_run("//other:run", "apply -auto-approve").passes();
    plain_root(
        context,
        "net",
        "resource \"terraform_data\" \"a\" {}\noutput \"id\" { value = terraform_data.a.id }",
    );

    let using = |name: &str, value: &str| {
        format!("resource \"terraform_data\" \"{name}\" {{\ninput = {value}\n}}\n")
    };
    let by_name = "variable \"name\" {}\n".to_owned()
        + &reading("net").replace("state/net", "state/${var.name}")
        + &using("a", "data.terraform_remote_state.net.outputs.id");
    remote_modules::publish(context, "acme/reader/null", "1.0.0", &by_name);
    let source = format!("{}/acme/reader/null", context.registry_host());
    let each = "for_each = toset([\"net\", \"other\"])\nname = each.key";
    context.root("app/child", &by_name, Module::new());
    let calls =
        remote_modules::call("far", &source, each) + &remote_modules::call("near", "./child", each);
    let overridden = reading("moved").replace("backend =", "count = 1\nbackend =")
        + &using("overridden", "data.terraform_remote_state.moved[0].outputs.id");
    context.root(
        "app",
        &format!("{}{calls}{overridden}", backend("app")),
        Module::new()
            .dep("//app/child:module")
            .src("main.tf")
            .src("more.tf.json")
            .src("override.tf")
            .src("saved.tf")
            .dep("@deps"),
    );
    context.hub("deps", Hub::new().root("//app:main.tf"));
    context.write("app/override.tf", &reading("moved").replace("state/moved", "state/net"));
    context.write(
        "app/more.tf.json",
        r#"{"data": {"terraform_remote_state": {"json": {"backend": "http", "config": {"address": "$URL/state/net"},
             "defaults": {"extra": "a default"}}}},
            "resource": {"terraform_data": {"json": {"depends_on": ["data.terraform_remote_state.json"],
             "input": ["${data.terraform_remote_state.json.outputs[\"id\"]}", "${data.terraform_remote_state.json.outputs.extra}"]}}}}"#,
    );
    let saved = using("saved", "<<E\n${data.terraform_remote_state.json.outputs.extra}\nE");
    context
        .write("app/saved.tf", &format!("\u{feff}{}", saved.replacen('\n', "\r\n", 3) + "\n\n\n"));
    build_stack(context, &["app", "net"]);
    let before = context.read("app/main.tf");

    let planned = stack(context, "plan -out=review");
    planned.passes().never_says("no preview").says("7 to add");
    assert_eq!(planned.stdout.matches("= \"of other\"").count(), 2, "{planned}");
    assert_eq!(context.read("app/main.tf"), before);
    context.run(STACK, "apply review").passes().says("//app:run applied");
}

#[test]
fn what_the_final_plan_will_not_know_is_unknown_in_the_preview_too() {
    let context = &CliContext::new("terraform");
    let net = |members: &str| {
        format!(
            "resource \"terraform_data\" \"a\" {{ triggers_replace = {members:?} }}\noutput \"set\" {{ value = toset([{members}]) }}\noutput \"name\" {{ value = \"net\" }}"
        )
    };
    plain_root(context, "net", &net("\"k\""));
    let first = "resource \"terraform_data\" \"db\" { triggers_replace = tolist(data.terraform_remote_state.net.outputs.set)[0] }\n";
    plain_root(context, "app", &(reading("net") + first));
    build_stack(context, &["app", "net"]);
    stack(context, "apply -auto-approve").passes();

    plain_root(context, "net", &net("\"k\", terraform_data.a.id"));
    let put_off = reading("late")
        .replace("state/late", "state/net")
        .replace("backend =", "depends_on = [terraform_data.db]\nbackend =")
        + "resource \"terraform_data\" \"late\" { input = data.terraform_remote_state.late.outputs.name }";
    plain_root(context, "app", &(reading("net") + first + &put_off));
    context.build(STACK);
    stack(context, "plan -out=review")
        .passes()
        .says("terraform_data.db must be replaced")
        .never_says("= \"net\"");
    stack(context, "apply review").passes();
}
