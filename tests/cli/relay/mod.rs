//! Runs through the relay give what native runs give. The provider is the one in `tests/provider`.
//!
//! A case has the same root twice: we run `app`, and the native CLI runs `native`. Each has its own state.

mod aws;
mod comparison;
mod configurations;
mod failures;
mod kept_types;
mod logins;
mod plain_runs;
mod processes;
mod targets;

use crate::stacks::{APP, STACK, backend};
use comparison::{assert_same_output, assert_same_state, json_of_plan};
use processes::Processes;
use std::{
    ops::Deref,
    process::{Child, Command},
};
use support::{Outcome, TOOLBOX, fixture::*, requiring};
use testkit::ProviderRelease;

/// Three configurations, each with a resource and a data source that tell which one has served them.
const REGIONS: &str = r#"
provider "sample" {
  region = "north"
  key    = "the key of the north"
}
provider "sample" {
  alias  = "south"
  region = "south"
  key    = "the key of the south"
}
provider "sample" {
  alias  = "west"
  region = "west"
  key    = "the key of the west"
}
resource "sample_server" "north" {}
resource "sample_server" "south" { provider = sample.south }
resource "sample_disk" "west" {
  provider = sample.west
  name     = sample_server.south.id
}
data "sample_account" "north" {}
data "sample_account" "south" { provider = sample.south }
data "sample_account" "west" { provider = sample.west }
output "regions" {
  value = join(" ", [data.sample_account.north.region, data.sample_account.south.region, data.sample_account.west.region])
}
"#;

const SERVER: &str = "resource \"sample_server\" \"a\" {}\n";

/// Writes both roots with the sample provider of this protocol, and builds ours.
fn prepare(context: &CliContext, protocol: u8, main: &str) {
    prepare_with(context, &[&TOOLBOX.sample_provider(protocol).unwrap()], main);
}

fn prepare_with(context: &CliContext, providers: &[&ProviderRelease], main: &str) {
    context.app("", &[], Module::new());
    for dir in ["app", "native"] {
        context.write(&format!("{dir}/backend.tf"), &backend(dir));
    }
    let mut required = Vec::new();
    for release in providers {
        context.remote.publish_provider(release).unwrap();
        required.push((&*release.source, &*release.version));
    }
    write_both(context, "versions.tf", &requiring(&required));
    context.lock("native", providers.iter().copied());
    native(context, "init").passes();
    // The native CLI applies a plan only if it was made with the same lock.
    context.write("app/.terraform.lock.hcl", &context.read("native/.terraform.lock.hcl"));
    change(context, main);
}

fn write_both(context: &CliContext, name: &str, text: &str) {
    for dir in ["app", "native"] {
        context.write(&format!("{dir}/{name}"), text);
    }
}

/// Replaces `main.tf` in both roots.
fn change(context: &CliContext, main: &str) {
    write_both(context, "main.tf", main);
    context.build(APP);
}

/// One of our commands, and the providers that it has started.
struct Run {
    outcome: Outcome,
    processes: Processes,
}

impl Deref for Run {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.outcome
    }
}

impl Run {
    #[track_caller]
    fn relayed(&self) -> &Self {
        self.processes.assert_relayed();
        self
    }

    #[track_caller]
    fn plain(&self) -> &Self {
        self.processes.assert_plain();
        self
    }
}

/// Runs one of our targets. In `line`, `PLAN` stands for the file of our saved plan.
fn ours(context: &CliContext, label: &str, line: &str) -> Run {
    let line = line.replace("PLAN", &plan_file(context, "app"));
    let outcome = context.run(label, &format!("{} {line}", processes::start_log(context)));
    let processes = Processes::read(context);
    processes.assert_sound();
    Run { outcome, processes }
}

/// In `line`, `PLAN` stands for the file of the native saved plan.
fn native(context: &CliContext, line: &str) -> Outcome {
    context.native("native", &line.replace("PLAN", &plan_file(context, "native")))
}

/// The same, for a case that starts the command itself.
fn native_command(context: &CliContext, line: &str) -> Command {
    let mut command = context.command(&context.releases().next().unwrap().program, line);
    command.current_dir(context.path("native"));
    command
}

fn outcome_of(child: Child) -> Outcome {
    Outcome::from_output("apply", &child.wait_with_output().unwrap())
}

fn plan_file(context: &CliContext, owner: &str) -> String {
    format!("{}/{owner}.tfplan", context.home.path().display())
}

/// Runs a command both ways. The output, the exit code and the state must be the same.
#[track_caller]
fn compare(context: &CliContext, line: &str) -> Run {
    let run = ours(context, APP, line);
    assert_same_output(&run, &native(context, line));
    assert_same_state(context);
    run
}

/// Saves a plan both ways, and compares its text and its JSON. `variables` are `NAME=value` words.
#[track_caller]
fn compare_plan(context: &CliContext, variables: &str, flags: &str) -> Run {
    let planned = compare(context, &format!("{variables} plan -out=PLAN {flags}"));
    planned.relayed().passes();
    let show = format!("{variables} show -json PLAN");
    let shown = ours(context, APP, &show);
    assert_eq!(json_of_plan(&shown.passes().stdout), json_of_plan(&native(context, &show).stdout));
    shown.processes.assert_none();
    planned
}
