//! The manual's recipes for giving a root a backend, renaming it and retiring it. Each case runs the
//! commands that the page shows.

use super::{PARTIAL_BACKEND, RESOURCE, STACK};
use support::{Outcome, Terminal, checkout::snippet, fixture::*};

with_both_engines!(
    state_from_before_the_backend_is_offered_until_it_is_pushed,
    lasting_state_is_offered_by_init,
    a_renamed_root_is_flagged_and_its_state_can_follow,
    a_root_is_retired_with_or_without_its_resources
);

/// Runs a recipe's commands. `<file>` stands for `file`, and `> name` saves stdout.
fn follow_recipe(context: &CliContext, text: &str, file: &str) -> Outcome {
    let recipe = snippet("docs/state.md", "sh", text).replace("<file>", file);
    let mut last = None;
    for line in recipe.lines().filter(|line| line.starts_with("bazel run")) {
        let line = line.split(" #").next().unwrap().trim();
        let (command, output) = line.split_once(" > ").unwrap_or((line, ""));
        let answers = if command.ends_with("apply") || command.ends_with("destroy") {
            " -auto-approve"
        } else {
            ""
        };
        let outcome = context.follow_advice(&format!("{command}{answers}"));
        outcome.passes();
        if !output.is_empty() {
            context.write(output, &outcome.stdout);
        }
        last = Some(outcome);
    }
    last.unwrap()
}

/// Writes `//<dir>:terraform`. With a backend, its state is named after its package.
fn write_root(context: &CliContext, dir: &str, backend: &str) {
    context.root(dir, &format!("{backend}{RESOURCE}"), Module::new());
    let mut binary = Binary::new(":module");
    if !backend.is_empty() {
        binary = binary.backend_config("address", &format!("$URL/state/{dir}"));
    }
    context.declare(&format!("//{dir}:terraform"), binary);
}

fn state_from_before_the_backend_is_offered_until_it_is_pushed(context: &CliContext) {
    const ROOT: &str = "//bootstrap:terraform";
    write_root(context, "bootstrap", "");
    follow_recipe(context, "bootstrap:terraform -- apply", "").says("Apply complete");
    let newest = context.run(ROOT, "apply -auto-approve").after("which is kept in ");
    context.run(ROOT, "plan").passes().never_says("push it");

    write_root(context, "bootstrap", PARTIAL_BACKEND);
    let planned = context.build_and_run(ROOT, "plan");
    // The target has this name on both engines.
    let warning = planned.passes().stderr.replace("bootstrap:terraform", "bootstrap:[ENGINE]");
    snapshot!(context, warning.replace("bootstrap/terraform", "bootstrap/[ENGINE]"), @r"
    rules_terraform: warning: this run does not use the state of an earlier one that had no backend, so it may create everything again
      push it: bazel run //bootstrap:[ENGINE] -- state push [HOME]/.local/state/rules_terraform/kept/checkout-[ID]/bootstrap/[ENGINE]/[RUN ID]/terraform.tfstate
      or, if it is no longer needed: rm [HOME]/.local/state/rules_terraform/kept/checkout-[ID]/bootstrap/[ENGINE]/[RUN ID]/terraform.tfstate
      that is the newest; [HOME]/.local/state/rules_terraform/kept/checkout-[ID]/bootstrap/[ENGINE] holds 1 more
    ");
    assert!(planned.after("push it: ").ends_with(&newest));
    context.run(ROOT, "init -migrate-state").passes().says(&format!("state push {newest}"));
    context.run(ROOT, "TF_WORKSPACE=other plan").never_says("push it");

    follow_recipe(context, "state push <file>", &newest).says("No changes").never_says("push it");
}

fn lasting_state_is_offered_by_init(context: &CliContext) {
    context.root("app", RESOURCE, Module::new().lasting_state());
    context.build_and_run("//app:run", "apply -auto-approve").passes();
    write_root(context, "app", PARTIAL_BACKEND);
    let advice = context
        .build_and_run("//app:terraform", "init -migrate-state")
        .passes()
        .after("to go on with it, run ");
    context.follow_advice(advice.trim_end_matches(", and then remove it")).passes();
    context.native("app", "plan -detailed-exitcode").exits(0);
}

fn a_renamed_root_is_flagged_and_its_state_can_follow(context: &CliContext) {
    write_root(context, "old", PARTIAL_BACKEND);
    context.build_and_run("//old:terraform", "apply -auto-approve").passes();
    follow_recipe(context, "//old:terraform -- state pull", "").says("terraform_data");

    context.remove("old");
    write_root(context, "new", PARTIAL_BACKEND);
    context.declare(STACK, Stack::new(["//new:terraform"]));
    context
        .build_and_run(STACK, "plan")
        .passes()
        .says("s empty state")
        .says("its state address has changed");
    let mut terminal = Terminal::start(context.binary(STACK, "apply"));
    terminal.answer("Only 'yes' approves", "no\n");
    assert_eq!(terminal.child.wait().unwrap().code(), Some(1));
    assert!(terminal.shows("This state is empty."));

    follow_recipe(context, "//new:terraform -- state push", "").says("No changes");
    context.write("new/more.tf", "resource \"terraform_data\" \"b\" {}\n");
    context.build_and_run(STACK, "plan").passes().says("1 to add").never_says("empty state");
}

fn a_root_is_retired_with_or_without_its_resources(context: &CliContext) {
    write_root(context, "legacy", PARTIAL_BACKEND);
    context.build_and_run("//legacy:terraform", "apply -auto-approve").passes();
    assert_eq!(follow_recipe(context, "legacy:terraform -- destroy", "").stdout, "");

    context.run("//legacy:terraform", "apply -auto-approve").passes();
    context.write(
        "legacy/main.tf",
        &(PARTIAL_BACKEND.to_owned()
            + &snippet("docs/state.md", "hcl", "removed")
                .replace("aws_s3_bucket.logs", "terraform_data.a")),
    );
    context.build_and_run("//legacy:terraform", "apply -auto-approve").passes().says("0 destroyed");
    assert_eq!(context.run("//legacy:terraform", "state list").passes().stdout, "");
}
