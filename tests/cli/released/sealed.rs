//! The sealed reviews and plans that e7dbb39 wrote. The reviews have a preview.

use super::use_engine_of_the_plans;
use support::{
    Outcome,
    fixture::{Binary, CliContext, Module, Stack},
    released,
};

with_both_engines!(a_review_applies_with_its_preview, a_failed_apply_is_not_repeated);

fn declare(context: &CliContext, name: &str) -> String {
    released::copy(context, &format!("e7dbb39/roots/{name}"), &context.path(name));
    context.declare(&format!("//{name}:module"), Module::new());
    context.declare(&format!("//{name}:run"), Binary::new(":module"));
    format!("//{name}:run")
}

/// Declares the targets as they were when the review was planned, and copies what these steps wrote.
fn restore(context: &CliContext, steps: &[&str]) {
    use_engine_of_the_plans(context);
    let labels = ["upstream", "previewed"].map(|name| declare(context, name));
    context.declare("//:all", Stack::new(labels));
    context.build("//:all");
    for step in steps {
        let dir = format!("e7dbb39/reviews/{}/{step}", context.engine);
        released::copy(context, &dir, &context.workspace);
    }
}

fn apply_review(context: &CliContext, flags: &str) -> Outcome {
    let key = released::read(context, "e7dbb39/reviews/key.txt");
    let mut command = context.binary("//:all", &format!("apply review {flags}"));
    Outcome::of(command.env("RULES_TERRAFORM_SEAL_KEY", key))
}

fn a_review_applies_with_its_preview(context: &CliContext) {
    restore(context, &["planned"]);
    apply_review(context, "").passes().says("this plan is within the review");
    assert!(context.read("previewed/terraform.tfstate").contains("reviewed and previewed"));
}

fn a_failed_apply_is_not_repeated(context: &CliContext) {
    restore(context, &["planned", "failed"]);
    let before = context.read("upstream/terraform.tfstate");
    // The resource whose provisioner failed is tainted, and so is replaced.
    apply_review(context, "-auto-approve")
        .passes()
        .says("//upstream:run applied before")
        .says("//previewed:run applied 1 0 1");
    assert_eq!(context.read("upstream/terraform.tfstate"), before);
}

#[test]
fn an_encrypted_plan_brings_its_sealed_files() {
    let context = &CliContext::new("tofu");
    use_engine_of_the_plans(context);
    let target = declare(context, "sealed_files");
    released::copy(context, "e7dbb39/plans", &context.workspace);
    let applied = context.build_and_run(&target, "apply encrypted.tfplan");
    applied.passes().says("(local-exec): written while planning");
}
