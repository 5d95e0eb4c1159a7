//! The state of a unit with no backend, as the user goes back and forth between us and Terragrunt.

use super::{APP, ECHO, SOURCE};
use support::{Outcome, files_below, fixture::*};

with_both_engines!(going_back_and_forth_loses_nothing);

const OWN: &str = "live/app/terraform.tfstate";

/// With an empty `source`, the unit has the configuration itself.
fn write_unit(context: &CliContext, source: &str) {
    let mut module = Module::new().unit(source, &[]);
    if source.is_empty() {
        context.write("live/app/terragrunt.hcl", "");
        context.write("live/app/main.tf", ECHO);
    } else {
        context.root("modules/echo", ECHO, Module::new());
        context
            .write("live/app/terragrunt.hcl", &format!("terraform {{ source = \"{source}\" }}\n"));
        module = module.dep("//modules/echo:module");
    }
    context.declare("//live/app:unit", module);
    context.declare(APP, Binary::new(":unit"));
    context.build(APP);
}

fn native(context: &CliContext, line: &str) -> Outcome {
    context.native_terragrunt("live/app", line)
}

fn state_in_cache(context: &CliContext) -> String {
    let files = files_below(&context.path("live/app/.terragrunt-cache"));
    let state = files.iter().find(|name| name.ends_with("/terraform.tfstate")).unwrap();
    format!("live/app/.terragrunt-cache/{state}")
}

fn going_back_and_forth_loses_nothing(context: &CliContext) {
    for source in ["", SOURCE] {
        write_unit(context, source);
        native(context, "apply -auto-approve -var=text=1").passes().says("1 added");
        // A state in the unit's directory would change what Terragrunt does.
        context.run(APP, "plan -detailed-exitcode -var=text=1").exits(0).never_says("warning");
        assert!(!context.path(OWN).exists());

        context.run(APP, "apply -auto-approve -var=text=2").passes().says("0 added, 1 changed");
        context.run(APP, "apply -auto-approve -var=text=3").passes().never_says("warning");
        native(context, "plan -detailed-exitcode -var=text=3").exits(0);
        native(context, "apply -auto-approve -var=text=4").passes().says("0 added, 1 changed");
        assert_eq!(context.run(APP, "output -raw text").passes().stdout, "4");
        native(context, "plan -detailed-exitcode -var=text=4").exits(0);
        native(context, "destroy -auto-approve").passes().says("1 destroyed");
        context.run(APP, "apply -auto-approve").passes().says("1 added");

        context.remove("live/app/.terragrunt-cache");
        context.run(APP, "plan -detailed-exitcode").exits(0);
        context.remove("live");
    }
}

#[test]
fn states_that_have_diverged_stop_the_run() {
    let context = &CliContext::new("terraform");
    write_unit(context, SOURCE);
    context.run(APP, "apply -auto-approve").passes();
    native(context, "apply -auto-approve -var=text=native").passes();
    // As a pull of state that git tracks would, this goes past the copy.
    for text in ["pulled", "pulled-again"] {
        context.run(APP, &format!("apply -auto-approve -state={OWN} -var=text={text}")).passes();
    }
    let stopped = context.run(APP, "plan");
    stopped.fails().says("has two states").says(OWN).says(&state_in_cache(context));
    let advice = stopped.after("to go on with the second: mv ");
    Outcome::of(&mut context.command("mv", &advice)).passes();
    assert_eq!(context.run(APP, "output -raw text").passes().stdout, "native");
}

#[test]
fn an_apply_that_is_turned_down_leaves_nothing_for_terragrunt_to_copy() {
    let context = &CliContext::new("terraform");
    write_unit(context, SOURCE);
    context.run(APP, "apply -input=false").fails();
    assert!(!context.path(OWN).exists());
}

#[test]
fn state_in_the_cache_stops_an_apply_with_a_new_backend() {
    let context = &CliContext::new("terraform");
    write_unit(context, "");
    native(context, "apply -auto-approve").passes();
    context.write(
        "live/app/backend.tf",
        "terraform {\n backend \"http\" { address = \"$URL/state/a\" }\n}\n",
    );
    let stopped = context.build_and_run(APP, "apply -auto-approve");
    stopped.fails().says("would start from an empty state").says(&state_in_cache(context));
    context.follow_advice(&stopped.after("to go on with it: ")).passes();
    context.run(APP, "apply -auto-approve").passes().says("0 added");
}

#[test]
fn the_state_of_a_directory_within_the_unit_is_not_its_own() {
    let context = &CliContext::new("terraform");
    write_unit(context, "");
    context.write("live/app/boot/main.tf", "resource \"terraform_data\" \"bucket\" {}\n");
    context.native("live/app/boot", "apply -auto-approve").passes();
    // This copies that state into the cache.
    native(context, "plan").passes().says("1 to add, 0 to change, 0 to destroy");
    context.run(APP, "plan").passes().says("1 to add, 0 to change, 0 to destroy");
    native(context, "apply -auto-approve").passes();
    context.run(APP, "apply -auto-approve").passes().says("0 added, 0 changed, 0 destroyed");
}
