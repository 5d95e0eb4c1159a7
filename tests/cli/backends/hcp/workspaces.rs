//! Workspaces that a block chooses by `tags` or by `prefix`.

use super::{CLOUD, REMOTE, block, named, natively, start};
use crate::backends::{APP, RESOURCE};
use support::{Outcome, fixture::*};
use testkit::HcpWorkspace;

with_both_engines!(
    #[ignore = "slow"]
    workspaces_are_listed_made_and_deleted,
    a_named_workspace_is_shown_by_its_name
);

fn listed(outcome: &Outcome) -> String {
    outcome
        .passes()
        .stdout
        .trim_start()
        .split("\n\n")
        .next()
        .unwrap()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

fn workspaces_are_listed_made_and_deleted(context: &CliContext) {
    for (kind, choice, prefix) in
        [(CLOUD, "tags = [\"app\"]", ""), (REMOTE, "prefix = \"app-\"", "app-")]
    {
        let hcp = start(context);
        hcp.add("unrelated", HcpWorkspace::default());
        context.root("app", &(block(kind, choice) + RESOURCE), Module::new());
        context.build(APP);
        context.run(APP, "workspace list").passes().never_says("unrelated");
        context.run(APP, "TF_WORKSPACE=prod workspace new prod").passes();
        assert_eq!(listed(&natively(context, "app", "workspace list")), "* prod");
        // The only workspace is chosen without being asked for, as it is natively.
        context.run(APP, "apply -auto-approve").passes().says(", workspace prod");

        context.run(APP, "workspace new dev").passes();
        context.run(APP, "TF_INPUT=0 workspace new test").passes();
        assert_eq!(listed(&context.run(APP, "workspace list")), "dev prod test");
        assert_eq!(
            listed(&context.run(APP, "TF_WORKSPACE=prod workspace list")),
            "dev * prod test"
        );
        context
            .run(APP, "plan")
            .exits(1)
            .says("fix: choose a workspace with the target's workspace attribute");
        context.run(APP, "TF_WORKSPACE=prod plan -detailed-exitcode").exits(0);
        context.run(APP, "TF_WORKSPACE=test plan -out=p").passes();
        context.run(APP, "TF_WORKSPACE=test apply p").passes().says("1 added");

        context.run(APP, "workspace delete dev").passes();
        let left = [format!("{prefix}prod"), format!("{prefix}test"), "unrelated".to_owned()];
        assert_eq!(Vec::from_iter(hcp.workspaces().into_keys()), left);
    }
}

fn a_named_workspace_is_shown_by_its_name(context: &CliContext) {
    start(context);
    context.root("app", &named(CLOUD, "app"), Module::new());
    context.build(APP);
    for line in ["workspace show", "workspace list"] {
        let native = natively(context, "app", line);
        assert_eq!(listed(&context.run(APP, line)), listed(&native));
    }
    // With no `workspaces` block, the variable names the workspace.
    context.edit("app/main.tf", "workspaces { name = \"app\" }", "");
    context.build_and_run(APP, "TF_WORKSPACE=app workspace list").passes().says("* app");
}
