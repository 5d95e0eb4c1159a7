//! Local state is not committed by accident.

use super::APP;
use support::{Outcome, fixture::*};

const RESOURCE: &str = "resource \"terraform_data\" \"a\" {}\n";

fn git(context: &CliContext, line: &str) -> String {
    let line = format!("-c user.name=test -c user.email=test@example.com {line}");
    Outcome::of(&mut context.command("git", &line)).passes().stdout.clone()
}

fn commit(context: &CliContext) {
    git(context, "add --all .");
    git(context, "commit --message all");
}

/// Makes a state, both kinds of backup, and another workspace.
fn write_states(context: &CliContext, label: &str) {
    for line in [
        "apply -auto-approve",
        "apply -auto-approve -replace=terraform_data.a",
        "state rm terraform_data.a",
        "TF_WORKSPACE=prod apply -auto-approve",
        "TF_WORKSPACE=prod apply -auto-approve -replace=terraform_data.a",
    ] {
        context.run(label, line).passes().never_says("warning");
    }
}

#[test]
fn git_ignores_state_under_any_name_below_its_top() {
    let context = &CliContext::new("terraform");
    let backend = "terraform {\n backend \"local\" { path = \"../s [1]/a*.json\" }\n}\n";
    context.root("app", RESOURCE, Module::new());
    context.root("odd", &format!("{backend}{RESOURCE}"), Module::new());
    context.build(APP);
    context.build("//odd:run");
    git(context, "init ..");
    context.write("../.git/info/exclude", "# with no line end");
    commit(context);

    write_states(context, APP);
    write_states(context, "//odd:run");
    context.write("app/.terraform.tfstate.lock.info", "of a run that was killed");
    assert_eq!(git(context, "status --porcelain ."), "");
    let exclude = context.read("../.git/info/exclude");
    context.run(APP, "apply -auto-approve").passes();
    assert_eq!(context.read("../.git/info/exclude"), exclude);

    context.write("s [1]/another.json", "");
    assert!(git(context, "status --porcelain -uall .").contains("another.json"));
}

#[test]
fn git_ignores_state_in_a_linked_worktree() {
    let context = &CliContext::new("terraform");
    context.root("app", RESOURCE, Module::new());
    context.build(APP);
    git(context, "init ../main");
    git(context, "-C ../main commit --allow-empty --message first");
    git(context, "-C ../main worktree add ../linked");
    fs_err::rename(context.path("../linked/.git"), context.path(".git")).unwrap();
    git(context, "worktree repair");
    commit(context);

    write_states(context, APP);
    assert_eq!(git(context, "status --porcelain"), "");
}

#[test]
fn state_that_is_tracked_stays_so_and_a_gitignore_is_enough() {
    let context = &CliContext::new("terraform");
    context.root("app", RESOURCE, Module::new());
    context.root("net", RESOURCE, Module::new());
    context.write("net/.gitignore", "*.tfstate*\n");
    context.native("app", "apply -auto-approve").passes();
    context.build(APP);
    context.build("//net:run");
    git(context, "init");
    commit(context);

    write_states(context, APP);
    write_states(context, "//net:run");
    assert_eq!(git(context, "status --porcelain"), " M app/terraform.tfstate\n");
    assert!(!context.read(".git/info/exclude").contains("/net/"));
}
