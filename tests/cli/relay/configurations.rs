//! Each configuration of a provider has a process of its own, and every kind of call reaches the right one.

use super::*;
use support::{Terminal, provider, wait_until};

with_both_engines!(
    aliases_keep_their_regions_and_keys,
    modules_with_their_own_configurations_are_applied_in_one_step,
    every_kind_of_call_is_passed_on,
    the_schema_is_that_of_the_runs_own_environment,
    a_provider_that_must_be_asked_for_its_schema_is_asked,
    an_older_engine_gets_its_native_plan
);

fn aliases_keep_their_regions_and_keys(context: &CliContext) {
    prepare(context, 5, REGIONS);
    let planned = compare_plan(context, "", "");
    planned.says("north south west");
    assert_eq!(
        (planned.processes.0.len(), planned.processes.count("PrepareProviderConfig")),
        (3, 3)
    );
    compare(context, "show PLAN").processes.assert_none();
    compare(context, "apply PLAN").relayed().says("3 added");
    assert!(context.remote.state("app").unwrap().contains("the key of the west"));

    change(context, &REGIONS.replace("sample_server.south.id", "\"renamed\""));
    compare(context, "plan -out=PLAN -detailed-exitcode").relayed().exits(2);
    // Our plan names our state, wherever it is applied.
    let by_native_cli = native(context, &format!("apply {}", plan_file(context, "app")));
    assert_same_output(by_native_cli.passes(), &native(context, "apply PLAN"));
    assert_same_state(context);

    compare(context, "destroy -auto-approve").relayed().says("3 destroyed");
}

/// One engine run plans and applies, and the relay has to tell which processes are still in use.
fn modules_with_their_own_configurations_are_applied_in_one_step(context: &CliContext) {
    let child = r#"
    variable "region" {}
    provider "sample" { region = var.region }
    resource "sample_topic" "a" {}
    output "id" { value = sample_topic.a.id }
    "#;
    let main = r#"
    module "north" {
      source = "../child"
      region = "north"
    }
    module "south" {
      source = "../child"
      region = "south"
    }
    resource "sample_server" "a" { name = "${module.north.id}, ${module.south.id}" }
    "#;
    prepare(context, 6, "");
    context.root("child", child, Module::new());
    context.declare("//app:module", Module::new().dep("@deps").dep("//child:module"));
    change(context, main);
    native(context, "get").passes();
    for (command, phases) in [("apply -auto-approve", 2), ("destroy -auto-approve", 3)] {
        let run = compare(context, command);
        run.relayed().passes();
        assert_eq!(run.processes.count("Configure"), 3 * phases, "{:?}", run.processes);
        // For a moment, a fourth may validate for the next phase.
        assert!(run.processes.most_at_once() <= 4, "{:?}", run.processes);
    }
}

const EVERY_CALL: &str = r#"
provider "sample" { region = "old" }
ephemeral "sample_token" "a" {}
provider "sample" {
  alias  = "by_token"
  region = provider::sample::shout(ephemeral.sample_token.a.region)
}
provider "sample" {
  alias  = "late"
  region = sample_server.a.id
}
resource "sample_server" "a" { provider = sample.by_token }
data "sample_zone" "late" {
  provider = sample.late
  name     = sample_server.a.id
}
# A provider with a small schema, which reads from its working directory.
data "local_file" "a" { filename = "versions.tf" }
output "file" { value = data.local_file.a.content_sha1 }
import {
  to = sample_queue.a
  id = "found"
}
resource "sample_queue" "a" { name = "found" }
data "sample_variable" "a" {
  for_each = toset(["TF_REATTACH_PROVIDERS", "OF_THE_USER"])
  name     = each.key
}
output "variables" { value = join("|", [for variable in data.sample_variable.a : variable.id]) }
output "late" { value = data.sample_zone.late.region }
# gRPC's usual limit for a message is 4 MB.
output "large" { value = sha1(provider::sample::shout(join(format("%05000s", "a"), range(1000)))) }
"#;

fn every_kind_of_call_is_passed_on(context: &CliContext) {
    prepare_with(context, &[&TOOLBOX.sample_provider(6).unwrap(), provider("local")], EVERY_CALL);
    let planned = compare_plan(context, "OF_THE_USER=seen", "");
    planned.says("\"seen|\"").says("This region will close").says("1 to import");
    let applied = compare(context, "OF_THE_USER=seen apply -auto-approve");
    applied.relayed().says("late = \"sample_server in OLD\"");
    assert_eq!(applied.processes.count("CloseEphemeralResource"), 2);
    compare(context, "show").passes();
}

fn the_schema_is_that_of_the_runs_own_environment(context: &CliContext) {
    prepare(context, 6, "resource \"sample_server\" \"a\" { name = \"plain to see\" }\n");
    let planned = compare(context, "plan");
    planned.relayed().says("plain to see");
    assert_eq!(planned.processes.0.len(), 1, "{:?}", planned.processes);

    write_both(context, "beta.tf", "resource \"sample_beta\" \"a\" {}\n");
    context.build(APP);
    compare_plan(context, "SAMPLE_BETA=1", "").says("2 to add").never_says("plain to see");
    compare(context, "SAMPLE_BETA=1 apply PLAN").relayed().says("2 added");
}

fn a_provider_that_must_be_asked_for_its_schema_is_asked(context: &CliContext) {
    prepare(context, 6, REGIONS);
    compare(context, "SAMPLE_NEEDS_SCHEMA=1 apply -auto-approve").relayed().says("3 added");
}

fn an_older_engine_gets_its_native_plan(context: &CliContext) {
    let older = context.releases().last().unwrap();
    context.use_engine(&older.program, &older.version);
    prepare(context, 6, REGIONS);
    let expected = Outcome::of(
        context.command(&older.program, "apply -auto-approve").current_dir(context.path("native")),
    );
    assert_same_output(ours(context, APP, "apply -auto-approve").relayed().passes(), &expected);
    assert_same_state(context);
}

#[test]
#[ignore = "slow"]
fn each_instance_of_a_provider_has_its_own_region() {
    let context = &CliContext::new("tofu");
    let main = r#"
    variable "regions" { default = ["north", "south", "west"] }
    provider "sample" {
      alias    = "each"
      for_each = toset(var.regions)
      region   = each.key
      key      = "the key of the ${each.key}"
    }
    resource "sample_server" "a" {
      for_each = toset(["north", "south", "west"])
      provider = sample.each[each.key]
    }
    "#;
    prepare(context, 6, main);
    compare_plan(context, "", "").says("\"west\"");
    compare(context, "apply PLAN").relayed().says("sample_server in south");
    compare(context, "destroy -auto-approve").plain().says("3 destroyed");
}

#[test]
fn an_action_reports_its_progress_while_it_runs() {
    let context = &CliContext::new("terraform");
    let go = context.home.path().join("go");
    let main = format!(
        r#"
        provider "sample" {{ region = "north" }}
        action "sample_announce" "a" {{
          config {{ wait_for = {go:?} }}
        }}
        resource "sample_server" "a" {{
          lifecycle {{
            action_trigger {{
              events  = [after_create]
              actions = [action.sample_announce.a]
            }}
          }}
        }}
        "#
    );
    prepare(context, 6, &main);
    compare_plan(context, "", "").says("1 to invoke");

    let log = processes::start_log(context);
    let mut apply = Terminal::start(context.binary(APP, &format!("{log} apply")));
    apply.answer("Enter a value:", "yes\n");
    wait_until("the action's progress", || apply.shows("announcing in north"));
    // By now the process that has planned is of no more use.
    wait_until("the first process's end", || Processes::read(context).0[0].has("exit"));
    fs_err::write(go, "").unwrap();
    assert!(apply.child.wait().unwrap().success());
    Processes::read(context).assert_relayed();
    native(context, "apply -auto-approve").passes();
    assert_same_state(context);
}
