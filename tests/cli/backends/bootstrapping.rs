//! The manual's recipes for giving a root a backend, renaming it and retiring it. Each case runs the
//! commands that the page shows.

use super::{PARTIAL_BACKEND, RESOURCE, STACK};
use support::{Outcome, Terminal, checkout::snippet, fixture::*};

with_both_engines!(
    state_from_before_the_backend_is_migrated,
    a_renamed_root_is_flagged_and_its_state_can_follow,
    a_root_is_retired_with_or_without_its_resources
);

/// Runs a recipe's commands. `> name` saves stdout.
fn follow_recipe(context: &CliContext, text: &str) -> Outcome {
    let recipe = snippet("docs/state.md", "sh", text);
    let mut last = None;
    for line in recipe.lines().filter(|line| line.starts_with("bazel run")) {
        let line = line.split(" #").next().unwrap().trim();
        let (command, output) = line.split_once(" > ").unwrap_or((line, ""));
        let answers = if command.ends_with("apply") || command.ends_with("destroy") {
            " -auto-approve"
        } else if command.ends_with("-migrate-state") {
            " -force-copy"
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

fn state_from_before_the_backend_is_migrated(context: &CliContext) {
    const ROOT: &str = "//bootstrap:terraform";
    write_root(context, "bootstrap", "");
    follow_recipe(context, "bootstrap:terraform -- apply").says("Apply complete");

    write_root(context, "bootstrap", PARTIAL_BACKEND);
    context.build_and_run(ROOT, "apply -auto-approve").fails().says("bootstrap/terraform.tfstate");
    follow_recipe(context, "bootstrap:terraform -- init").says("No changes").never_says("warning");
    context.native("bootstrap", "plan -detailed-exitcode").exits(0);
}

fn a_renamed_root_is_flagged_and_its_state_can_follow(context: &CliContext) {
    write_root(context, "old", PARTIAL_BACKEND);
    context.build_and_run("//old:terraform", "apply -auto-approve").passes();
    follow_recipe(context, "//old:terraform -- state pull").says("terraform_data");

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

    follow_recipe(context, "//new:terraform -- state push").says("No changes");
    context.write("new/more.tf", "resource \"terraform_data\" \"b\" {}\n");
    context.build_and_run(STACK, "plan").passes().says("1 to add").never_says("empty state");
}

fn a_root_is_retired_with_or_without_its_resources(context: &CliContext) {
    write_root(context, "legacy", PARTIAL_BACKEND);
    context.build_and_run("//legacy:terraform", "apply -auto-approve").passes();
    assert_eq!(follow_recipe(context, "legacy:terraform -- destroy").stdout, "");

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
