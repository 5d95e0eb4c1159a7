//! A root whose state has stayed at an earlier address is not created again unasked.

use super::{commit_all, git};
use crate::context::BazelContext;
use support::{Outcome, snapshot};

const STACK: &str = "external/rules_terraform+/terraform/stack";
const APPLY: &str = "apply -affected=main -auto-approve";

fn main_of(state: &str, resource: &str) -> String {
    format!(
        "terraform {{\n backend \"http\" {{ address = \"$URL/state/{state}\" }}\n}}\n\
         resource \"terraform_data\" \"{resource}\" {{}}\n"
    )
}

fn stack(context: &BazelContext, line: &str) -> Outcome {
    Outcome::of(&mut context.binary(STACK, line))
}

/// Commits all to main, and applies it.
fn start(context: &BazelContext) {
    context.write(".gitignore", "/review\n/bazel-*\n*.tfstate*\n");
    git(context, "init --quiet --initial-branch=main");
    commit_all(context);
    context.bazel("run @rules_terraform//terraform:stack -- apply -auto-approve").passes();
}

fn has_resources(context: &BazelContext, state: &str) -> bool {
    context.remote.state(state).is_some_and(|state| state.contains("terraform_data"))
}

#[test]
#[ignore = "slow"]
fn a_changed_address_needs_more_than_auto_approve_or_a_review() {
    let context = &BazelContext::new("terraform");
    context.root("net", &main_of("net", "a"), "");
    context.root("app", &main_of("app", "a"), "");
    context.edit("app/BUILD.bazel", "name = 'run',", "name = 'run', after = ['//net:run'],");
    start(context);

    context.edit("net/main.tf", "state/net", "state/nett");
    let refused = stack(context, APPLY);
    refused.fails().says("//net:run state left behind").says("skipped because of //net:run");
    let lines = refused.stderr.lines().skip_while(|line| !line.contains("error: "));
    snapshot!(context, Vec::from_iter(lines.take(5)).join("\n"), @r"
    //net:run | error: nothing is applied, because its state is empty, and //net:run has left its state at http address=[URL]/state/net. So this plan may create everything again
    //net:run |   fix: if the address is a mistake, correct it
    //net:run |        to move the state, run this before the change: bazel run //net:run -- state pull > moving.tfstate
    //net:run |        and this after it: bazel run //net:run -- state push moving.tfstate
    //net:run |        to start from an empty state, set RULES_TERRAFORM_NEW_STATE=//net:run
    ");
    stack(context, "apply -affected=main").fails().says("Take care: its state is empty");
    stack(context, &format!("RULES_TERRAFORM_NEW_STATE=//app:run,//... {APPLY}")).fails();

    stack(context, "plan -affected=main -out=review").passes();
    assert!(context.read("review/summary.md").contains("only if somebody confirms it"));
    // The checkout that applies a review need not know the base.
    commit_all(context);
    for line in ["apply review", "apply review -auto-approve"] {
        stack(context, line).fails().says("has left its state at");
    }
    assert!(!has_resources(context, "nett"));

    context.write("moving.tfstate", &context.remote.state("net").unwrap());
    context.bazel("run //net:run -- state push moving.tfstate").passes();
    stack(context, "apply review").passes().says("//net:run no changes");
    stack(context, "apply -affected=HEAD~1 -auto-approve").passes().says("//net:run no changes");

    context.edit("net/main.tf", "state/nett", "state/meant");
    stack(context, &format!("RULES_TERRAFORM_NEW_STATE=//other,//net:run {APPLY}")).passes();
    assert!(has_resources(context, "meant"));

    context.bazel("run //net:run -- destroy -auto-approve").passes();
    commit_all(context);
    context.edit("net/main.tf", "state/meant", "state/after-destroy");
    stack(context, APPLY).passes();
    assert!(has_resources(context, "after-destroy"));
}

/// All in few commands, since each starts a second server.
#[test]
fn a_moved_root_is_told_from_a_new_one() {
    let context = &BazelContext::new("terraform");
    let local = "terraform {\n backend \"local\" { path = \"../states/$NAME.tfstate\" }\n}\n";
    let local =
        |name: &str| local.replace("$NAME", name) + "resource \"terraform_data\" \"disk\" {}\n";
    context.root("old/db", &main_of("old-db", "db"), "");
    context.root("old/dns", &main_of("old-dns", "dns"), "");
    context.root("old/retired", &main_of("retired", "retired"), "");
    context.root("disk", &local("old"), "");
    start(context);

    git(context, "rm --quiet -r old disk");
    context.root("new/db", &main_of("new-db", "db"), "");
    let moved = "moved {\nfrom = terraform_data.dns\nto = terraform_data.zone\n}\n";
    context.root("new/dns", &(main_of("new-dns", "zone") + moved), "");
    context.root("new/fresh", &main_of("fresh", "fresh"), "");
    context.root("new/disk", &local("new"), "");
    let outcome = stack(context, &format!("{APPLY} //new/..."));
    outcome.fails().says("//old/db:run has left its state at").says("//new/fresh:run applied");
    for name in ["db", "dns", "disk"] {
        outcome.says(&format!("//new/{name}:run state left behind"));
    }
    assert!(!has_resources(context, "new-db") && has_resources(context, "fresh"));
}
