//! The state that runs of the release left in the user's home.

use super::copy_root;
use serde_json::Value;
use std::{
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};
use support::{
    files_below,
    fixture::{Binary, CliContext, Module},
    released,
};

/// Gives the directory that holds `kept` and `stages`.
fn restore(context: &CliContext) -> PathBuf {
    let dir = context.home.path().join(".local/state/rules_terraform");
    released::copy(context, "state", &dir);
    // Git does not keep this mode, and stages are made only in a private directory.
    fs_err::set_permissions(dir.join("stages"), Permissions::from_mode(0o700)).unwrap();
    dir
}

/// Our messages, without the parts of a path that differ from run to run.
fn masked(context: &CliContext, messages: &str) -> String {
    let run_id = regex_lite::Regex::new(r"\d{8}T\d{6}Z-[0-9a-f]{8}").unwrap();
    run_id.replace_all(messages, "[RUN]").replace(&released::checkout_digest(context), "[DIGEST]")
}

fn record_beside(state: &Path) -> Value {
    serde_json::from_slice(&fs_err::read(state.with_file_name("run.json")).unwrap()).unwrap()
}

#[test]
fn state_that_a_backend_refused_is_reported_until_it_is_pushed() {
    let context = &CliContext::new("terraform");
    restore(context);
    copy_root(context, "refused", Module::new(), Binary::new(":module"));
    let planned = context.build_and_run("//refused:run", "plan");
    snapshot!(context, masked(context, &planned.passes().stderr), @"
    rules_terraform: the backend still lacks the state of an earlier run
      push it: bazel run //refused:run -- state push [HOME]/.local/state/rules_terraform/kept/checkout-[DIGEST]/refused/run/[RUN]/errored.tfstate
      or, if it is no longer needed: rm [HOME]/.local/state/rules_terraform/kept/checkout-[DIGEST]/refused/run/[RUN]/errored.tfstate
    rules_terraform: //refused:run plan: backend http address=[URL]/state/app, workspace default
    ");

    let state = PathBuf::from(planned.after("no longer needed: rm "));
    let mut record = record_beside(&state);
    context.follow_advice(&planned.after("push it: ")).passes();
    context.run("//refused:run", "plan -detailed-exitcode").exits(0).never_says("still lacks");
    record["pushed"] = true.into();
    assert_eq!(record_beside(&state), record);
}

#[test]
fn the_stage_of_a_killed_run_is_rescued_and_removed() {
    let context = &CliContext::new("terraform");
    let dir = restore(context);
    let stages = dir.join("stages");
    let mut states = files_below(&stages);
    states.retain(|name| name.ends_with("/prod/terraform.tfstate"));
    let state = fs_err::read(stages.join(&states[0])).unwrap();

    copy_root(
        context,
        "killed",
        Module::new().data("sample.tfstate").disposable_state(),
        Binary::new(":module"),
    );
    let planned = context.build_and_run("//killed:run", "plan");
    snapshot!(context, masked(context, &planned.passes().stderr), @"
    rules_terraform: the next run starts without this run's state, which is kept in [HOME]/.local/state/rules_terraform/kept/checkout-[DIGEST]/killed/run/[RUN]/terraform.tfstate.d/prod/terraform.tfstate
      to go on with it: TF_WORKSPACE=prod bazel run //killed:run -- plan -state=[HOME]/.local/state/rules_terraform/kept/checkout-[DIGEST]/killed/run/[RUN]/terraform.tfstate.d/prod/terraform.tfstate
    rules_terraform: that state is from an earlier run, which was killed or could not save it
    rules_terraform: //killed:run plan: backend none (disposable local state), workspace default
    ");
    assert_eq!(fs_err::read(planned.after("which is kept in ")).unwrap(), state);
    assert_eq!(files_below(&stages), [""; 0]);
    // The stage's record says that this file is one of the sources.
    assert!(!files_below(&dir).iter().any(|name| name.ends_with("sample.tfstate")));
    context.follow_advice(&planned.after("to go on with it: ")).passes().says("No changes");
}
