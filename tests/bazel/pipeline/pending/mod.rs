//! The record of what has been applied, in a bare repository that stands for the team's remote.

mod deleted_roots;
mod overlapping_runs;

use super::{commit_all, git};
use crate::context::BazelContext;
use serde_json::Value;
use std::{os::unix::fs::PermissionsExt, path::PathBuf};
use support::{Outcome, released};
use testkit::Response;

const STACK: &str = "external/rules_terraform+/terraform/stack";
const APPLY: &str = "apply -pending -auto-approve";

/// Its value is replaced when it changes, and creating it runs that as a command.
fn main_of(name: &str) -> String {
    format!(
        "terraform {{\n backend \"http\" {{ address = \"$URL/state/{name}\" }}\n}}\n\
         resource \"terraform_data\" \"{name}\" {{\ntriggers_replace = \"true\"\n\
         provisioner \"local-exec\" {{ command = self.triggers_replace }}\n}}\n"
    )
}

fn set_command(context: &BazelContext, name: &str, command: &str) {
    context.write(&format!("{name}/main.tf"), &main_of(name).replace("true", command));
}

fn stack(context: &BazelContext, line: &str) -> Outcome {
    Outcome::of(&mut context.binary(STACK, line))
}

fn origin(context: &BazelContext) -> PathBuf {
    context.home.path().join("origin.git")
}

fn merge(context: &BazelContext) -> String {
    commit_all(context);
    git(context, "push --quiet origin HEAD:main");
    git(context, "rev-parse HEAD").trim().to_owned()
}

/// Each root comes with the attributes of its binary.
fn start(context: &BazelContext, roots: &[(&str, &str)]) -> String {
    for (name, attributes) in roots {
        context.root(name, &main_of(name), "");
        let binary = format!("name = 'run', {attributes}");
        context.edit(&format!("{name}/BUILD.bazel"), "name = 'run',", &binary);
    }
    context.write(".gitignore", "/review\n/summary.*\n/bazel-*\n/MODULE.bazel.lock\n");
    git(context, &format!("init --quiet --bare {}", origin(context).display()));
    git(context, "init --quiet --initial-branch=main");
    git(context, &format!("remote add origin {}", origin(context).display()));
    context.bazel("build @rules_terraform//terraform:stack").passes();
    merge(context)
}

fn record(context: &BazelContext) -> Value {
    let line = format!("-C {} show terraform-applied:applied.json", origin(context).display());
    serde_json::from_str::<Value>(&git(context, &line)).unwrap()["roots"].take()
}

/// The packages of the pending roots.
fn pending(context: &BazelContext) -> String {
    let graph = stack(context, "graph -pending -json");
    let graph: Value = serde_json::from_str(&graph.passes().stdout).unwrap();
    let roots = graph["roots"].as_array().unwrap().iter().filter(|it| it["is_selected"] == true);
    let labels = Vec::from_iter(roots.map(|root| root["label"].as_str().unwrap()));
    labels.join(" ").replace("//", "").replace(":run", "")
}

/// The script decides whether the remote takes a push.
fn guard_origin(context: &BazelContext, script: &str) {
    let hook = origin(context).join("hooks/pre-receive");
    fs_err::create_dir_all(origin(context).join("hooks")).unwrap();
    fs_err::write(&hook, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs_err::set_permissions(hook, PermissionsExt::from_mode(0o755)).unwrap();
}

fn live(context: &BazelContext, name: &str) -> String {
    context.remote.state(name).unwrap_or_default()
}

/// Gives `name` an output, and has `reader` read it.
fn connect(context: &BazelContext, name: &str, reader: &str) {
    let append = |root: &str, text: String| {
        let file = format!("{root}/main.tf");
        context.write(&file, &(context.read(&file) + &text));
    };
    append(name, format!("output \"id\" {{ value = terraform_data.{name}.id }}\n"));
    append(
        reader,
        format!(
            "data \"terraform_remote_state\" \"up\" {{\nbackend = \"http\"\nconfig = {{ address = \"$URL/state/{name}\" }}\n}}\n\
             output \"read\" {{ value = data.terraform_remote_state.up.outputs.id }}\n"
        ),
    );
}

#[test]
fn a_revert_after_a_partial_apply_is_planned() {
    let context = &BazelContext::new("terraform");
    let first = start(context, &[("a", ""), ("b", ""), ("c", "after = ['//b:run'],"), ("d", "")]);
    guard_origin(context, "exit 1");
    stack(context, APPLY).exits(1).says("the record of what is applied cannot be written");
    assert_eq!(live(context, "a"), "");
    guard_origin(context, "exit 0");
    stack(context, APPLY).passes();
    assert_eq!(record(context)["//a:run"], serde_json::json!({"applied": first}));

    set_command(context, "a", "echo bad");
    set_command(context, "b", "false");
    let second = merge(context);
    stack(context, APPLY).exits(1).says("//a:run applied").never_says("//d:run");
    assert_eq!(record(context)["//d:run"]["applied"], second);
    assert_eq!(pending(context), "b c");

    git(context, "revert --no-edit HEAD");
    assert_eq!(pending(context), "a b c");
    stack(context, "plan -pending -out=review").passes().says("has not finished");
    assert!(context.read("review/summary.md").contains("If that has left rescued state"));
    stack(context, "apply review").passes();
    assert!(!live(context, "a").contains("echo bad") && !live(context, "b").contains("tainted"));
    assert_eq!(pending(context), "");

    git(context, &format!("switch --quiet --detach {second}"));
    stack(context, APPLY).exits(1).says("this is the older").says("git revert");
    assert!(!live(context, "a").contains("echo bad"));
}

#[test]
#[ignore = "slow"]
fn the_tag_is_a_start_and_what_no_commit_has_stays_pending() {
    let context = &BazelContext::new("tofu");
    start(context, &[("a", ""), ("b", ""), ("gone", ""), ("m", "tags = ['manual'],")]);
    stack(context, "apply -auto-approve").passes();
    git(context, "tag --annotate --message=applied applied");
    git(context, "push --quiet origin applied");
    git(context, "tag --delete applied");
    git(context, "rm --quiet -r gone");
    set_command(context, "a", "echo new");
    merge(context);
    assert_eq!(pending(context), "a");
    stack(context, "TF_WORKSPACE=other graph -pending").passes().says("//b:run");

    // With nobody to ask, a root with changes is left.
    stack(context, "apply -pending -input=false").exits(2).says("tagged manual: //m:run");
    set_command(context, "b", "echo edited");
    stack(context, APPLY).passes().says("//b:run stays pending");
    git(context, "restore b");
    assert_eq!(pending(context), "b");

    // The deleted root is not forgotten, however many applies have passed it.
    stack(context, APPLY).passes().says("//gone:run is removed");
    stack(context, "plan -pending -destroy-removed -out=review").passes();
    stack(context, "apply review").passes().says("//gone:run destroyed");
    assert!(record(context).get("//gone:run").is_none());
    stack(context, "plan -pending -detailed-exitcode").passes().never_says("//gone:run");

    // A root that is added, fails half way and is reverted has left something too.
    context.root("new", &main_of("new").replace("true", "false"), "");
    merge(context);
    stack(context, APPLY).exits(1);
    git(context, "revert --no-edit HEAD");
    stack(context, "plan -pending -detailed-exitcode").exits(2).says("still has resources");
    stack(context, &format!("{APPLY} -destroy-removed")).passes().says("//new:run destroyed");
}

#[test]
#[ignore = "slow"]
fn a_wave_waits_for_the_record_and_a_dependent_for_its_own_apply() {
    let context = &BazelContext::new("terraform");
    let roots = [("dev", ""), ("old", "wave = 1,"), ("prod", "wave = 1, after = ['//dev:run'],")];
    start(context, &roots);
    stack(context, &format!("{APPLY} -wave=1")).exits(1).says("has to wait for //dev:run");
    stack(context, "plan -pending -wave=1 -out=review").passes();
    stack(context, "apply review").exits(1).says("has to wait for //dev:run");
    stack(context, &format!("{APPLY} -wave=0")).passes();
    stack(context, "apply review").passes();
    assert_eq!(pending(context), "");

    // The files are as they were, but the upstream has been replaced twice.
    set_command(context, "dev", "echo new");
    merge(context);
    stack(context, &format!("{APPLY} -wave=0")).passes();
    git(context, "revert --no-edit HEAD");
    stack(context, &format!("{APPLY} -wave=0")).passes();
    assert_eq!(pending(context), "prod");

    git(context, "rm --quiet -r old");
    set_command(context, "dev", "false");
    merge(context);
    stack(context, &format!("{APPLY} -destroy-removed")).exits(1);
    assert!(live(context, "old").contains("terraform_data"));
}

#[test]
#[ignore = "slow"]
fn a_commit_that_the_clone_lacks_is_fetched_or_counts_as_different() {
    let context = &BazelContext::new("terraform");
    start(context, &[("a", ""), ("b", "")]);
    stack(context, APPLY).passes();
    set_command(context, "a", "echo new");
    merge(context);
    let clone_afresh = || {
        context.remove(".git");
        git(context, "init --quiet --initial-branch=main");
        git(context, &format!("remote add origin file://{}", origin(context).display()));
        git(context, "fetch --quiet --depth=1 origin main");
        git(context, "reset --quiet FETCH_HEAD");
    };
    clone_afresh();
    assert_eq!(pending(context), "a");

    git(context, "checkout --quiet --orphan rewritten");
    commit_all(context);
    git(context, "push --quiet --force origin HEAD:main");
    git(context, &format!("-C {} gc --quiet --prune=now", origin(context).display()));
    clone_afresh();
    stack(context, APPLY).passes().says("cannot be fetched").says("//b:run no changes");
    assert_eq!(pending(context), "");
}

#[test]
#[ignore = "slow"]
fn a_commit_that_has_failed_in_dev_never_reaches_prod() {
    let context = &BazelContext::new("tofu");
    start(context, &[("dev", ""), ("prod", "wave = 1,")]);
    set_command(context, "dev", "false");
    set_command(context, "prod", "echo bad");
    let bad = merge(context);
    stack(context, "plan -pending -out=review").passes();
    stack(context, "apply review -wave=0").exits(1);

    // Its state may be lost, so the same plan is not applied again unseen.
    stack(context, "apply -pending -approved=review").exits(2).says("has begun since the review");

    git(context, "revert --no-edit HEAD");
    stack(context, &format!("{APPLY} -wave=0")).passes();
    git(context, &format!("switch --quiet --detach {bad}"));
    stack(context, "apply review -wave=1").exits(1).says("this is the older");
    assert_eq!(live(context, "prod"), "");
}

#[test]
#[ignore = "slow"]
fn stacks_with_names_share_the_record_and_a_broken_commit_blocks_nothing() {
    let context = &BazelContext::new("terraform");
    start(context, &[("a", ""), ("b", ""), ("c", "")]);
    context.add_targets("a", "$E_stack(name = 'all', binaries = [':run'])");
    context.write("junk/BUILD.bazel", "broken(");
    merge(context);
    stack(context, &format!("{APPLY} //b/... //c/...")).passes();

    git(context, "rm --quiet -r junk");
    merge(context);
    context.bazel(&format!("run //a:all -- {APPLY}")).passes().never_says("is removed");
    git(context, "rm --quiet -r b");
    merge(context);
    stack(context, APPLY).passes().says("//b:run is removed");
    assert_eq!(pending(context), "");
}

#[test]
#[ignore = "slow"]
fn a_review_is_not_applied_twice_when_its_state_was_lost_with_the_machine() {
    let context = &BazelContext::new("tofu");
    start(context, &[("a", "")]);
    stack(context, "plan -pending -out=review").passes();
    context.remote.intercept(|request| (request.method == "POST").then(|| Response::status(403)));
    stack(context, "RULES_TERRAFORM_STATE_DIR=review/lost apply review")
        .exits(1)
        .says("errored.tfstate");
    context.remove("review/lost");
    context.remove("review/progress.json");
    context.remote.intercept(|_| None);
    stack(context, "apply review").exits(1).says("has left no new state");
    assert_eq!(live(context, "a"), "");
}

/// Its run had applied `a` at the second commit, and failed in `b`, which `c` comes after.
#[test]
fn the_released_record_tells_what_is_left() {
    let context = &BazelContext::new("terraform");
    let first = start(context, &[("a", ""), ("b", ""), ("c", "after = ['//b:run'],")]);
    set_command(context, "a", "echo changed");
    set_command(context, "b", "false");
    let second = merge(context);

    let stored = released::read(context, "e7dbb39/applied.json");
    let stored = stored.replace("FIRST_COMMIT", &first).replace("SECOND_COMMIT", &second);
    git(context, "switch --quiet --orphan terraform-applied");
    context.write("applied.json", &stored);
    git(context, "add applied.json");
    git(context, "commit --quiet --message record");
    git(context, "push --quiet origin terraform-applied");
    git(context, "switch --quiet main");
    assert_eq!(pending(context), "b c");
}
