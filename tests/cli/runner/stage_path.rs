//! A run that cannot have the target's usual stage, whose path state may hold.

use super::{APP, BACKEND};
use support::{Terminal, fixture::*, wait_until};

with_both_engines!(a_plan_made_at_another_path_is_never_applied_into_a_replacement);

fn a_plan_made_at_another_path_is_never_applied_into_a_replacement(context: &CliContext) {
    let main =
        "resource \"terraform_data\" \"a\" { triggers_replace = md5(abspath(path.module)) }\n";
    // An open console would hold the lock, so this backend has none.
    let backend = "terraform {\nbackend \"http\" { address = \"$URL/state/app\" }\n}\n";
    context.root("app", &format!("{backend}{main}"), Module::new());
    context.declare("//:all", Stack::new([APP]));
    context.build("//:all");
    context.build(APP);
    context.run(APP, "apply -auto-approve").passes();
    let state = context.remote.state("app");
    context.run(APP, "plan -out=usual").passes().says("No changes");

    let mut console = Terminal::start(context.binary(APP, "console"));
    wait_until("the console", || console.shows("> "));
    let planned = context.run(APP, "plan -out=unusual");
    snapshot!(context, planned.passes().says("must be replaced").stderr, @r"
    rules_terraform: warning: the target's usual stage is not free, so this run uses [HOME]/.local/state/rules_terraform/stages/run-[ID].1/workspace, and a value made from path.cwd or abspath() shows as changed
    rules_terraform: //app:run plan: backend http address=[URL]/state/app, workspace default
    ");
    context.run(APP, "apply -auto-approve").exits(1).says("could replace resources for no reason");
    context.run("//:all", "apply -auto-approve").exits(1).says("not the target's usual stage");
    console.answer("> ", "exit\r");
    assert!(console.child.wait().unwrap().success());

    snapshot!(context, context.run(APP, "apply unusual"), @r"
    exit code: 1
    --- stderr
    error: the plan was made in [HOME]/.local/state/rules_terraform/stages/run-[ID].1/workspace, which is not the target's usual stage, and its change to terraform_data.a may come from that path
      fix: end the other run of this target, or free some space in the stages' directory. Then plan again
    ");
    assert_eq!(context.remote.state("app"), state);
    context.run(APP, "apply usual").passes();
}

#[test]
fn a_plan_that_does_not_depend_on_its_path_is_applied_anywhere() {
    let context = CliContext::new("terraform");
    context.root("app", &format!("{BACKEND}resource \"terraform_data\" \"a\" {{}}"), Module::new());
    let elsewhere = context.home.path().join("elsewhere");
    let line = format!("XDG_STATE_HOME={} plan -out=saved", elsewhere.display());
    context.build_and_run(APP, &line).passes();
    context.run(APP, "apply saved").passes().says("1 added");
}
