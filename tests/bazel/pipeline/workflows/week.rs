//! What happens to a repository in a week. Each day starts with every root applied, and ends so.

use super::{
    api::{ACTIONS_USER, Comment},
    apply_by_hand, assert_has,
    github::GitHub,
};
use serde_json::{Value, json};
use support::{Outcome, TOOLBOX};

const SECRET: &str = "correct-horse-battery-staple";
const NOBODY_IS_ASKED: &str = "find, dev/apply, prod/apply";
const DEV_ASKS: &str = "find, dev/apply, dev/review, prod/apply";
const PROD_ASKS: &str = "find, dev/apply, prod/apply, prod/review";
const BOTH_ASK: &str = "find, dev/apply, dev/review, prod/apply, prod/review";

#[test]
#[ignore = "slow"]
fn a_week_of_changes_failures_and_cancels() {
    let github = &mut GitHub::new();
    the_first_apply_asks_in_each_wave(github);
    two_pull_requests_are_open_at_once(github);
    the_second_of_two_roots_fails_and_is_reverted(github);
    a_failure_in_dev_keeps_prod_waiting(github);
    a_job_is_cancelled(github);
    the_backend_refuses_the_state(github);
    a_root_in_a_hidden_directory_comes_and_goes(github);
    drift_is_found(github);
    no_artifact_or_comment_shows_a_secret(github);
}

fn append(github: &GitHub, file: &str, text: &str) {
    github.person.write(file, &format!("{}\n{text}\n", github.person.read(file)));
}

fn resource_that_runs(name: &str, command: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\nprovisioner \"local-exec\" {{ command = \"{command}\" }}\n}}"
    )
}

/// Opens a pull request with the person's edits, and has it planned.
fn propose(github: &GitHub, branch: &str) -> usize {
    let pull = github.open_pull_request(branch);
    github.plan(pull).has_jobs("check, plan");
    pull
}

fn propose_revert(github: &GitHub, branch: &str) -> usize {
    github.git("revert --no-commit main");
    github.git("revert --quit");
    propose(github, branch)
}

fn last_comment(github: &GitHub, pull: usize) -> String {
    github.comments(pull).pop().unwrap()
}

fn the_first_apply_asks_in_each_wave(github: &GitHub) {
    let password = format!(
        "variable \"password\" {{\nsensitive = true\ndefault = \"{SECRET}\"\n}}\n\
         resource \"terraform_data\" \"login\" {{ input = var.password }}"
    );
    append(github, "dev/network/main.tf", &password);
    github.commit_to_main();
    // A workflow file changes on main before the run gets its turn.
    append(github, ".github/workflows/drift.yaml", "# A comment.");
    github.commit_to_main();

    github
        .apply("main~")
        .has_jobs(BOTH_ASK)
        .says("because this commit has merged no pull request")
        .says("These changes wait for approval in `prod-review`");
    assert_has(&github.state("dev/network"), SECRET);
    assert_has(&github.state("dev/app"), "10.0.1.10");
    assert_has(&github.state("prod/app"), "10.1.1.10");
    github.apply("main").has_jobs(NOBODY_IS_ASKED).never_says("Plan:");
}

fn two_pull_requests_are_open_at_once(github: &GitHub) {
    github.person.edit("dev/network/main.tf", "10.0.1.0", "10.0.2.0");
    let subnet = github.open_pull_request("subnet");
    let foreign = [
        ("somebody", "Looks good."),
        (ACTIONS_USER, "Another workflow's report."),
        ("somebody", "<!-- rules_terraform: plan -->\nA copy of the marker."),
    ];
    let add_foreign_comments = || {
        for (author, body) in foreign {
            let comment = Comment { pull: subnet, author: author.into(), body: body.into() };
            github.api().comments.push(comment);
        }
    };
    add_foreign_comments();
    github.plan(subnet).passes();
    add_foreign_comments();
    github.plan(subnet).passes();
    let mut comments = github.comments(subnet);
    let ours = comments.remove(foreign.len());
    assert_has(&ours, "1 with changes, 1 previewed");
    assert_has(&ours, &format!("/actions/runs/{})", github.api().runs.len()));
    assert_eq!(comments, foreign.map(|(_, body)| body).repeat(2));

    github.person.edit("modules/app/main.tf", ", 10)", ", 20)");
    let host = propose(github, "host");
    assert_has(&last_comment(github, host), "10.0.1.20");

    github.merge(subnet).has_jobs(NOBODY_IS_ASKED);
    assert_has(&github.state("dev/app"), "10.0.2.10");

    // In dev, the second now gives an address that nobody has seen. In prod it does as it showed.
    github.merge(host).has_jobs(DEV_ASKS).says("These changes wait for approval in `dev-review`");
    assert_has(&github.state("dev/app"), "10.0.2.20");
    assert_has(&github.state("prod/app"), "10.1.1.20");
    assert_has(&last_comment(github, host), "The result in `prod`");
}

fn the_second_of_two_roots_fails_and_is_reverted(github: &GitHub) {
    github.person.edit("dev/network/main.tf", "10.0.2.0", "10.0.66.0");
    append(github, "dev/app/main.tf", &resource_that_runs("broken", "exit 1"));
    let pull = propose(github, "broken");
    github.merge(pull).has_jobs("find, dev/apply: failure").fails();
    assert_has(&github.state("dev/network"), "10.0.66.0");
    assert_has(&last_comment(github, pull), "1 failed");

    github.merge(propose_revert(github, "revert-broken")).has_jobs(NOBODY_IS_ASKED);
    assert_has(&github.state("dev/network"), "10.0.2.0");
    assert_has(&github.state("dev/app"), "10.0.2.20");
    assert!(!github.state("dev/app").contains("broken"));
}

fn a_failure_in_dev_keeps_prod_waiting(github: &GitHub) {
    let mended = github.person.home.path().join("mended");
    let command = format!("test -e {}", mended.display());
    append(github, "modules/app/main.tf", &resource_that_runs("migration", &command));
    let pull = propose(github, "migration");
    github.merge(pull).has_jobs("find, dev/apply: failure").fails();
    assert!(!github.state("prod/app").contains("migration"));

    fs_err::write(mended, "").unwrap();
    // The approval is used up only where an apply has begun.
    github.apply("main").has_jobs(DEV_ASKS);
    assert_has(&github.state("prod/app"), "migration");
}

fn a_job_is_cancelled(github: &GitHub) {
    let started = github.person.home.path().join("started");
    let (started, cancel) = (started.display(), github.cancel_file.display());
    let command = format!("test -e {started} || {{ touch {started} {cancel}; exec sleep 60; }}");
    append(github, "dev/network/main.tf", &resource_that_runs("slow", &command));
    let pull = propose(github, "slow");
    github
        .merge(pull)
        .has_jobs("find, dev/apply: cancelled")
        .says("The step has ended with signal: 9")
        .says("waiting for the applies");
    assert_has(&github.state("dev/network"), "tainted");
    assert!(!github.is_locked());
    assert_has(&last_comment(github, pull), "The result in `dev`");

    github
        .start("apply.yaml", "workflow_dispatch", "main", "main")
        .has_jobs(DEV_ASKS)
        .says("//dev/network:terraform is pending, because an apply");
    assert!(!github.state("dev/network").contains("tainted"));
}

fn the_backend_refuses_the_state(github: &mut GitHub) {
    append(github, "dev/network/main.tf", "resource \"terraform_data\" \"rescued\" {}");
    let pull = propose(github, "rescued");
    let refuse =
        |path: Option<&str>| github.network.faults.lock().unwrap().refused = path.map(Into::into);
    refuse(Some("/acme-state/dev/network.tfstate"));
    github.merge(pull).has_jobs("find, dev/apply: failure").never_says(SECRET);
    refuse(None);

    // The same plan again would make the object a second time.
    github.approves = false;
    github.apply("main").has_jobs("find, dev/apply, dev/review: failure");
    github.approves = true;
    assert!(!github.state("dev/network").contains("rescued"));

    let sealed = github.person.home.path().join("errored.tfstate.age");
    {
        let api = github.api();
        let artifact = api.artifacts.iter().rfind(|it| it.name == "rescued-state-dev-1").unwrap();
        let mut files = artifact.files.iter();
        let (_, bytes) = files.find(|(name, _)| name.ends_with("/errored.tfstate.age")).unwrap();
        fs_err::write(&sealed, bytes).unwrap();
    }
    let mut open = github.person.command(TOOLBOX.extra("AGE").unwrap().join("bin/age"), "-d -i");
    let state = Outcome::of(open.arg(&github.key_file).arg(sealed));
    state.passes().says("rescued").says(SECRET);
    github.moto.s3("PUT", "/acme-state/dev/network.tfstate", &state.stdout).unwrap();
    github.apply("main").has_jobs(NOBODY_IS_ASKED);
}

fn a_root_in_a_hidden_directory_comes_and_goes(github: &GitHub) {
    let person = &github.person;
    person.write(".infra/app/BUILD.bazel", &person.read("dev/network/BUILD.bazel"));
    person.edit(".infra/app/BUILD.bazel", "root = ", "wave = 1,\nroot = ");
    let backend = person.read("prod/app/main.tf").split_once("module").unwrap().0.to_owned();
    let main = backend.replace("prod/app", "hidden") + "resource \"terraform_data\" \"cache\" {}\n";
    person.write(".infra/app/main.tf", &main);
    github.merge(propose(github, "hidden")).has_jobs(NOBODY_IS_ASKED);
    assert_has(&github.state("hidden"), "cache");

    // This review expires before the merge, so the destruction goes through the gate of the root's wave.
    person.remove(".infra");
    let pull = propose(github, "deleted");
    assert_has(
        &last_comment(github, pull),
        "`//.infra/app:terraform` destroys `terraform_data.cache`",
    );
    github.api().pass_days(90);
    github.merge(pull).has_jobs(PROD_ASKS).says("the review has expired");
    assert!(!github.state("hidden").contains("cache"));
    github.apply("main").has_jobs(NOBODY_IS_ASKED).never_says("//.infra/app");
}

fn drift_is_found(github: &GitHub) {
    let night = || github.start("drift.yaml", "schedule", "main", "main");
    night().has_jobs("drift").says("**No changes.** Roots: 3 unchanged.");

    // `terraform_data` has nothing outside that could change, but an output can differ from its state.
    let mut state: Value = serde_json::from_str(&github.state("dev/network")).unwrap();
    state["outputs"]["subnet"]["value"] = json!("10.0.99.0/24");
    github.moto.s3("PUT", "/acme-state/dev/network.tfstate", &state.to_string()).unwrap();
    night().has_jobs("drift: failure").says("exit status: 2").says("## Drift");
}

fn no_artifact_or_comment_shows_a_secret(github: &GitHub) {
    let key = fs_err::read_to_string(&github.key_file).unwrap();
    let api = github.api();
    let mut readable = Vec::from_iter(api.comments.iter().map(|comment| comment.body.clone()));
    for artifact in &api.artifacts {
        for (name, bytes) in &artifact.files {
            // A plan is compressed, so a search would not find what it holds.
            let is_description = name.starts_with("summary.") || name.ends_with("/run.json");
            if is_description || artifact.name.starts_with("evidence-") {
                readable.push(String::from_utf8(bytes.clone()).unwrap());
            } else {
                assert!(bytes.starts_with(b"age-encryption.org/"), "{name} in {}", artifact.name);
            }
        }
    }
    for approver in ["the reviewers of dev-review", "the reviewers of pull request 1"] {
        assert!(readable.iter().any(|text| text.contains(approver)), "no evidence has {approver}");
    }
    for text in readable {
        assert!(!text.contains(SECRET) && !text.contains(key.lines().last().unwrap()), "{text}");
    }
}

#[test]
#[ignore = "slow"]
fn one_failing_root_does_not_hold_up_the_approval_of_another() {
    let github = &GitHub::new();
    apply_by_hand(github);
    append(github, "dev/network/main.tf", "resource \"terraform_data\" \"wanted\" {}");
    append(github, "dev/app/main.tf", "locals { broken = file(\"missing\") }");
    github.commit_to_main();
    github.apply("main").has_jobs("find, dev/apply: failure, dev/review: failure").fails();
    assert_has(&github.state("dev/network"), "wanted");
}

#[test]
#[ignore = "slow"]
fn nothing_is_applied_that_lacks_a_setting_or_an_approval() {
    let github = &mut GitHub::new();
    apply_by_hand(github);
    github.person.edit("dev/network/main.tf", "10.0.1.0", "10.0.2.0");
    let pull = github.open_pull_request("subnet");

    github
        .start("apply.yaml", "workflow_dispatch", "subnet", "subnet")
        .has_jobs("find: failure")
        .says("Only main is applied");
    github.start("pull_request.yaml", "merge_group", "queue", "subnet").has_jobs("check");

    let recipient = github.variables["SEAL_TO"].take();
    github
        .plan(pull)
        .has_jobs("check, plan: failure")
        .says("RULES_TERRAFORM_SEAL_TO")
        .never_says("Plan:");
    github.apply("main").has_jobs("find, dev/apply: failure").says("RULES_TERRAFORM_SEAL_TO");
    github.start("drift.yaml", "schedule", "main", "main").fails().says("RULES_TERRAFORM_SEAL_TO");
    assert!(github.api().artifacts.is_empty());
    github.variables["SEAL_TO"] = recipient;

    github.approves = false;
    let is_rejected = "find, dev/apply, dev/review: failure";
    github
        .merge(pull)
        .has_jobs(is_rejected)
        .says("the last run for the pull request has not succeeded");
    github.plan(pull).passes();
    github.apply("main").has_jobs(is_rejected).says("was planned after the merge");

    // GitHub makes an environment that is missing, and it then has no reviewers.
    github.environments.remove("dev-review");
    github.apply("main").has_jobs(is_rejected).says("This job has no role");
    github.environments.get_mut("dev").unwrap()["secrets"] = json!({});
    github.apply("main").has_jobs("find, dev/apply: failure").says("has no secret SEAL_KEY");
    assert_has(&github.state("dev/network"), "10.0.1.0");
}

#[test]
#[ignore = "slow"]
fn a_fork_gets_only_the_checks_and_a_veto_is_shown() {
    let github = &mut GitHub::new();
    apply_by_hand(github);
    github.person.edit("modules/app/main.tf", "\"database\"", "\"renamed\"");
    let vetoed = github.open_pull_request("vetoed");
    github.plan(vetoed).has_jobs("check, plan: failure");
    assert_has(&last_comment(github, vetoed), "is vetoed by `//policy:policy`");

    github.person.edit("prod/app/main.tf", "10.1.1.0", "10.1.2.0");
    let fork = github.open_pull_request("fork");
    github.api().pulls[fork - 1]["head"]["repo"]["full_name"] = json!("somebody/infra");
    github.plan(fork).has_jobs("check");
    github.merge(fork).has_jobs(PROD_ASKS).says("came from a fork");
    assert_has(&github.state("prod/app"), "10.1.2.10");
}
