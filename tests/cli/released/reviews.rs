//! The reviews that 8c1a7e4 wrote: untouched, failed half way, and killed half way.

use super::use_engine_of_the_plans;
use serde_json::Value;
use support::{
    Outcome,
    fixture::{Binary, CliContext, Module, Output, Stack, WithSettings},
    released,
};

with_both_engines!(
    a_fresh_review_applies,
    a_failed_apply_goes_on_where_it_stopped,
    a_root_that_was_killed_before_its_state_moved_is_applied
);

/// Declares the targets as they were when the review was planned.
fn build_stack(context: &CliContext) {
    use_engine_of_the_plans(context);
    let binary = || Binary::new(":module");
    let roots = [
        ("unchanged", binary()),
        ("first", binary()),
        ("second", binary().after("//first:run")),
        ("third", binary().after("//second:run").input_from("unchanged", "//unchanged:id")),
        ("waiting", binary().input_from("second", "//second:id")),
    ];
    let mut labels = Vec::new();
    for (name, binary) in roots {
        released::copy(context, &format!("8c1a7e4/roots/{name}"), &context.path(name));
        context.declare(&format!("//{name}:module"), Module::new());
        context.declare(&format!("//{name}:run"), binary);
        context.declare(&format!("//{name}:id"), Output::new(":run"));
        labels.push(format!("//{name}:run"));
    }
    context.declare("//:all", Stack::new(labels));
    context.build("//:all");
}

fn restore(context: &CliContext, steps: &[&str]) {
    build_stack(context);
    for step in steps {
        lay_over(context, step);
    }
}

/// Copies the files that one step of the release wrote or changed into the workspace.
fn lay_over(context: &CliContext, step: &str) {
    let dir = format!("8c1a7e4/reviews/{}/{step}", context.engine);
    released::copy(context, &dir, &context.workspace);
}

fn stack(context: &CliContext, line: &str) -> Outcome {
    context.run("//:all", line)
}

fn state(context: &CliContext, root: &str) -> String {
    context.read(&format!("{root}/terraform.tfstate"))
}

/// The id of a root's resource. It changes if the resource is made anew.
fn id_of(context: &CliContext, root: &str, resource: &str) -> String {
    let state: Value = serde_json::from_str(&state(context, root)).unwrap();
    let found = state["resources"].as_array().unwrap().iter().find(|it| it["name"] == resource);
    let found = found.unwrap_or_else(|| panic!("{root} has no resource {resource}: {state}"));
    found["instances"][0]["attributes"]["id"].as_str().unwrap().to_owned()
}

/// Those of all resources that were whole when `second` stopped half way.
fn ids_of_whole_resources(context: &CliContext) -> [String; 4] {
    [("unchanged", "a"), ("first", "a"), ("second", "old"), ("second", "quick")]
        .map(|(root, resource)| id_of(context, root, resource))
}

fn assert_everything_is_applied(context: &CliContext) {
    assert!(state(context, "third").contains("third after unchanged"));
    assert!(state(context, "waiting").contains("waited for second"));
    stack(context, "plan -detailed-exitcode").exits(0);
}

fn a_fresh_review_applies(context: &CliContext) {
    restore(context, &["planned"]);
    let old_ids = || [id_of(context, "unchanged", "a"), id_of(context, "second", "old")];
    let before = old_ids();

    // Only a saved plan is applied with no approval.
    stack(context, "apply review")
        .exits(2)
        .says("//first:run applied 1 0 0")
        .says("//second:run applied 2 0 0")
        .says("//third:run applied 1 0 0")
        .says("//waiting:run needs approval");
    stack(context, "apply review -auto-approve").passes().says("//waiting:run applied 1 0 0");
    assert_eq!(old_ids(), before);
    assert_everything_is_applied(context);
}

fn a_failed_apply_goes_on_where_it_stopped(context: &CliContext) {
    restore(context, &["planned", "failed"]);
    let before = ids_of_whole_resources(context);

    stack(context, "apply review")
        .exits(2)
        .says("//first:run applied before")
        .says("//second:run needs approval");
    // The resource whose provisioner failed is tainted, and so is replaced.
    stack(context, "apply review -auto-approve")
        .passes()
        .says("//first:run applied before")
        .says("//second:run applied 1 0 1")
        .says("//third:run applied 1 0 0")
        .says("//waiting:run applied 1 0 0");
    assert_eq!(ids_of_whole_resources(context), before);
    assert_everything_is_applied(context);
}

fn a_root_that_was_killed_before_its_state_moved_is_applied(context: &CliContext) {
    restore(context, &["planned"]);
    let unmoved = state(context, "second");
    lay_over(context, "killed");
    context.write("second/terraform.tfstate", &unmoved);
    let old_ids = || [id_of(context, "first", "a"), id_of(context, "second", "old")];
    let before = old_ids();

    stack(context, "apply review -auto-approve")
        .passes()
        .says("//first:run applied before")
        .says("//second:run applied 2 0 0")
        .says("//third:run applied 1 0 0")
        .says("//waiting:run applied 1 0 0");
    assert_eq!(old_ids(), before);
    assert_everything_is_applied(context);
}

/// Of the two engines, only Terraform had written its state by the time of the kill.
#[test]
fn a_root_that_was_killed_after_its_state_moved_is_left_as_it_is() {
    let context = &CliContext::new("terraform");
    restore(context, &["planned", "killed"]);
    let states = || ["first", "second"].map(|root| state(context, root));
    let before = states();

    stack(context, "apply review -auto-approve").exits(1).says("//second:run stale plan");
    assert_eq!(states(), before);
    assert!(!context.path("third/terraform.tfstate").exists());
}
