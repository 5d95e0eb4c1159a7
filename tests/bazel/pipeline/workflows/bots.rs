//! The pull request of Renovate or Dependabot. `tests/cli/project/bots.rs` has what they are told to edit.

use super::{
    api::REPOSITORY,
    assert_has,
    github::GitHub,
    jobs::{Event, Run},
};
use crate::pipeline::{commit_all, git};
use serde_json::{Value, json};
use support::{
    TOOLBOX,
    checkout::source,
    remote_modules::{publish, text_output},
};

const BRANCH: &str = "renovate/all";

const ROOT: &str = r#"terraform {
  backend "local" {}
  required_providers {
    thing = {
      source  = "bots/thing"
      version = "1.0.0"
    }
  }
}

module "vpc" {
  source  = "bots/vpc/null"
  version = "1.0.0"
}
"#;

fn with_app() -> GitHub {
    let mut github = GitHub::new();
    let settings = json!({"vars": {"APP_CLIENT_ID": "id"}, "secrets": {"APP_KEY": "key"}});
    github.environments.insert("bots".to_owned(), settings);
    github
}

/// Runs `bot_refresh.yaml` for a push of `sender`, and gives what GitHub then tells of that run too.
fn refresh(github: &GitHub, number: usize, sender: &str) -> (Run, Value) {
    let pull = github.api().pulls[number - 1].clone();
    let (head, reference) = (&pull["head"], format!("refs/pull/{number}/merge"));
    let payload = json!({"pull_request": pull, "sender": {"login": sender}});
    let event =
        Event { name: "pull_request", reference, commit: github.git("rev-parse main"), payload };
    let run = Run::of(github, "bot_refresh.yaml", &event);
    let mut ended = github.api().runs.last().unwrap().clone();
    (ended["actor"], ended["head_branch"]) = (json!({"login": sender}), head["ref"].clone());
    (run, ended)
}

fn commit(github: &GitHub, ended: &Value) -> Run {
    let (reference, commit) = ("refs/heads/main".to_owned(), github.git("rev-parse main"));
    let payload = json!({"workflow_run": ended});
    Run::of(github, "bot_commit.yaml", &Event { name: "workflow_run", reference, commit, payload })
}

/// Gives the branch's commit on GitHub.
fn fetch(github: &GitHub) -> String {
    github.git(&format!("fetch --quiet --force origin {BRANCH}:{BRANCH}"));
    github.git(&format!("rev-parse {BRANCH}"))
}

/// Runs only the job `check`, as for a merge queue.
fn check(github: &GitHub) -> Run {
    github.start("pull_request.yaml", "merge_group", "queue", BRANCH)
}

/// Adds a generated root with a provider, a remote module, a version file and a document to main.
fn adopt_a_root(github: &GitHub) {
    let (machine, person) = (&github.machine, &github.person);
    machine.remote.publish_tool(&TOOLBOX, "terraform-docs").unwrap();
    for version in ["1.0.0", "2.0.0"] {
        machine.publish("bots/thing", version);
        publish(machine, "bots/vpc/null", version, &text_output(version));
    }
    git(machine, &format!("clone --quiet {} .", github.origin.display()));
    let discover =
        "terraform.discover(name = \"tf\", dirs = [\"edge\"])\nuse_repo(terraform, \"tf\")\n";
    machine.write("MODULE.bazel", &(machine.read("MODULE.bazel") + discover));
    // The provider is no real one, so nothing can be validated with it.
    machine.write("edge/BUILD.bazel", "# gazelle:tf_skip_checks validate\n");
    machine.write("edge/main.tf", ROOT);
    machine.write("edge/.terraform-version", "1.9.8\n");
    machine.write("edge/.terraform-docs.yml", "");
    for target in [
        "@rules_terraform//terraform:generate",
        "@rules_terraform//terraform:lock",
        "//edge:docs.update",
    ] {
        machine.bazel(&format!("run {target}")).passes();
    }
    commit_all(machine);
    git(person, &format!("pull --quiet {} main", machine.workspace.display()));
    github.push("main");
}

#[test]
#[ignore = "slow"]
fn a_bots_pull_request_gets_the_commit_that_makes_its_checks_pass() {
    let github = &with_app();
    adopt_a_root(github);
    github.person.write("edge/main.tf", &ROOT.replace("1.0.0", "2.0.0"));
    github.person.write("edge/.terraform-version", "1.15.5\n");
    let tag = "terraform.tool(name = \"tflint\")\n";
    github.person.write("MODULE.bazel", &(github.person.read("MODULE.bazel") + tag));
    github.machine.remote.publish_tool(&TOOLBOX, "tflint").unwrap();
    let pull = github.open_pull_request(BRANCH);
    let edited = fetch(github);
    check(github).has_jobs("check: failure").says("edge/BUILD.bazel");

    let (run, ended) = refresh(github, pull, "renovate[bot]");
    run.has_jobs("refresh");
    commit(github, &ended).has_jobs("commit");
    let refreshed = fetch(github);
    assert_eq!(github.git(&format!("rev-parse {refreshed}^")), edited);
    let changed = github.git(&format!("diff --name-only {edited} {refreshed}"));
    for file in
        ["edge/.terraform.lock.hcl", "edge/BUILD.bazel", "edge/README.md", "terraform_pins.json"]
    {
        assert_has(&changed, file);
    }
    assert_has(&github.git(&format!("show {refreshed}:terraform_pins.json")), "checksums tflint");
    check(github).has_jobs("check");

    // Both bots go on looking after their branch.
    let renovate: Value =
        serde_json::from_str(&source("examples/pipeline/.github/renovate.json")).unwrap();
    assert_eq!(
        renovate["gitIgnoredAuthors"][0],
        github.git(&format!("log -1 --format=%ae {refreshed}"))
    );
    assert_has(&github.git(&format!("log -1 --format=%B {refreshed}")), "[dependabot skip]");

    // With nothing stale, there is no commit.
    github.api().pulls[pull - 1]["head"]["sha"] = refreshed.clone().into();
    let (_, ended) = refresh(github, pull, "dependabot[bot]");
    commit(github, &ended).has_jobs("commit").says("Nothing was stale");
    assert_eq!(fetch(github), refreshed);
}

#[test]
#[ignore = "slow"]
fn only_generated_files_are_pushed_and_only_onto_the_bots_own_commit() {
    let github = &with_app();
    github.person.write(".github/scripts/refresh.sh", "echo '# More.' >> BUILD.bazel\n");
    github.person.write(".github/scripts/push_refresh.sh", "echo 'the script of the branch'\n");
    let pull = github.open_pull_request(BRANCH);
    refresh(github, pull, "somebody").0.has_jobs("");

    let (_, ended) = refresh(github, pull, "dependabot[bot]");
    for (key, value) in [
        ("actor", json!({"login": "somebody"})),
        ("conclusion", json!("failure")),
        ("head_repository", json!({"full_name": format!("{REPOSITORY}-fork")})),
    ] {
        let mut other = ended.clone();
        other[key] = value;
        commit(github, &other).has_jobs("");
    }

    // The bot has closed its pull request meanwhile.
    let in_origin = |line: &str| github.git(&format!("-C {} {line}", github.origin.display()));
    in_origin(&format!("branch --delete --force {BRANCH}"));
    commit(github, &ended)
        .has_jobs("commit: failure")
        .says("stale info")
        .never_says("of the branch");
    assert_eq!(in_origin(&format!("branch --list {BRANCH}")), "");

    github.git(&format!("branch --delete --force {BRANCH}"));
    github.person.write(".github/scripts/refresh.sh", "echo '# More.' >> dev/app/main.tf\n");
    let pull = github.open_pull_request(BRANCH);
    let edited = fetch(github);
    let (_, ended) = refresh(github, pull, "dependabot[bot]");
    commit(github, &ended).has_jobs("commit: failure").says("the patch changes dev/app/main.tf");
    assert_eq!(fetch(github), edited);
}
