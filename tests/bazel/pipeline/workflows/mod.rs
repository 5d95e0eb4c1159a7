//! The workflows of `examples/pipeline`, run step by step from their own files, with S3 on moto.

mod actions;
mod api;
mod bots;
mod expressions;
mod github;
mod jobs;
mod network;
mod steps;
mod week;

use github::GitHub;

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "there is no {part:?} in:\n{text}");
}

/// Applies and records every root, without the time that the workflows would take.
fn apply_by_hand(github: &GitHub) {
    let machine = &github.machine;
    super::git(machine, &format!("clone --quiet {} .", github.origin.display()));
    let line = "IS_PERSON=1 run @rules_terraform//terraform:stack -- apply -pending -auto-approve";
    let mut command = machine.command(machine.server().program(), line);
    command.envs(github.moto.environment()).env("AWS_ENDPOINT_URL", &github.network.url);
    support::Outcome::of(&mut command).passes();
}

#[test]
fn the_approval_of_a_pull_request_carries_to_its_merge() {
    let github = &GitHub::new();
    apply_by_hand(github);

    github.person.edit("dev/network/main.tf", "10.0.1.0", "10.0.2.0");
    let pull = github.open_pull_request("subnet");
    github.plan(pull).has_jobs("check, plan").never_says("//prod/app:terraform changes");
    assert_has(&github.comments(pull)[0], "1 with changes, 1 previewed");

    github.merge(pull).has_jobs("find, dev/apply, prod/apply");
    assert_has(&github.state("dev/app"), "10.0.2.10");
    let [_plan, result] = &github.comments(pull)[..] else {
        panic!("{:#?}", github.comments(pull))
    };
    assert_has(result, "The result in `dev`");
    assert_has(result, "2 applied");
}
