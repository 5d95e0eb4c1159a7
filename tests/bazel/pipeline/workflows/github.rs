//! A repository on GitHub, set up as `docs/ci.md` says, and what people do to it.

use super::{
    api::{Api, REPOSITORY},
    jobs::{Event, Run},
    network::Network,
};
use crate::{
    context::BazelContext,
    pipeline::{commit_all, git},
};
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
};
use support::{Outcome, TOOLBOX, TestContext, remove_tree};
use testkit::Moto;

/// A job's token needs `contents: write`, and may push no workflow file that main does not have.
const PRE_RECEIVE_HOOK: &str = r#"#!/bin/sh
[ -n "$IS_PERSON" ] && exit 0
[ -e job_may_push ] || { echo "Permission denied to github-actions[bot]"; exit 1; }
while read -r old new ref; do
  if [ -n "$(git diff --name-only --diff-filter=AM main "$new" -- .github/workflows)" ]; then
    echo "refusing to allow a GitHub App to create or update a workflow in $ref"; exit 1
  fi
done
"#;

pub struct GitHub {
    /// Every job has this one, emptied, so that Bazel's server stays warm.
    pub machine: BazelContext,
    /// Has a clone, in which all changes are made.
    pub person: TestContext,
    /// The bare repository.
    pub origin: PathBuf,
    pub moto: Moto,
    pub network: Network,
    pub variables: Value,
    /// The `vars` and `secrets` of each, and whether it `has_reviewers`.
    pub environments: BTreeMap<String, Value>,
    /// Whether reviewers approve what they are asked.
    pub approves: bool,
    /// Once this file exists, somebody cancels the run.
    pub cancel_file: PathBuf,
    /// Opens what the workflows seal.
    pub key_file: PathBuf,
    api: Arc<Mutex<Api>>,
}

impl GitHub {
    /// Its main has `examples/pipeline`, and nothing has run yet.
    pub fn new() -> Self {
        let (machine, person) = (BazelContext::new("terraform"), TestContext::new("terraform"));
        machine.remote.publish_tool(&TOOLBOX, "conftest").unwrap();
        let api = Arc::<Mutex<Api>>::default();
        let served = Arc::clone(&api);
        machine.remote.intercept(move |request| served.lock().unwrap().answer(request));

        let moto = Moto::start(&TOOLBOX).unwrap();
        moto.s3("PUT", "/acme-state", "").unwrap();
        let aws = BTreeMap::from_iter(moto.environment());
        let network = Network::to(aws[std::ffi::OsStr::new("AWS_ENDPOINT_URL")].to_str().unwrap());

        let key_file = person.home.path().join("key.txt");
        let keygen = TOOLBOX.extra("AGE").unwrap().join("bin/age-keygen");
        let recipient =
            Outcome::of(person.command(keygen, "-o").arg(&key_file)).after("Public key: ");
        let key = fs_err::read_to_string(&key_file).unwrap().lines().last().unwrap().to_owned();
        let environment = |name: &str| {
            let settings = json!({
                "vars": {"APPLY_ROLE": "apply"},
                "secrets": {"SEAL_KEY": key},
                "has_reviewers": name.ends_with("-review"),
            });
            (name.to_owned(), settings)
        };

        Self {
            origin: publish_example(&person, &machine),
            variables: json!({"AWS_REGION": "us-east-1", "PLAN_ROLE": "plan", "SEAL_TO": recipient}),
            environments: ["dev", "dev-review", "prod", "prod-review"].map(environment).into(),
            approves: true,
            cancel_file: person.home.path().join("cancel"),
            key_file,
            machine,
            person,
            moto,
            network,
            api,
        }
    }

    pub fn api(&self) -> MutexGuard<'_, Api> {
        self.api.lock().unwrap()
    }

    pub fn git(&self, line: &str) -> String {
        git(&self.person, line).trim_end().to_owned()
    }

    /// Commits the person's edits to a new branch from main, and gives the pull request's number.
    pub fn open_pull_request(&self, branch: &str) -> usize {
        self.git(&format!("switch --quiet --create {branch}"));
        commit_all(&self.person);
        self.git("switch --quiet main");
        self.push(branch);
        let sha = self.git(&format!("rev-parse {branch}"));
        let head = json!({"ref": branch, "sha": sha, "repo": {"full_name": REPOSITORY}});
        let number = self.api().pulls.len() + 1;
        self.api().pulls.push(json!({"number": number, "head": head, "base": {"ref": "main"}}));
        number
    }

    /// Runs `pull_request.yaml` on the merge with main as it is now.
    pub fn plan(&self, number: usize) -> Run {
        let pull = self.api().pulls[number - 1].clone();
        self.git("switch --quiet --detach main");
        self.git(&format!("merge --quiet --no-ff --no-edit {}", pull["head"]["sha"]));
        let reference = format!("refs/pull/{number}/merge");
        self.push(&format!("--force HEAD:{reference}"));
        let commit = self.git("rev-parse HEAD");
        self.git("switch --quiet main");
        let payload = json!({"pull_request": pull});
        Run::of(
            self,
            "pull_request.yaml",
            &Event { name: "pull_request", reference, commit, payload },
        )
    }

    /// Squashes it into main, and starts nothing.
    pub fn merge_only(&self, number: usize) {
        let head = self.api().pulls[number - 1]["head"]["sha"].clone();
        self.git(&format!("merge --quiet --squash {head}"));
        self.commit_to_main();
        let (commit, now) = (self.git("rev-parse main"), self.api().now());
        let pull = &mut self.api().pulls[number - 1];
        (pull["merge_commit_sha"], pull["merged_at"]) = (commit.into(), now.into());
    }

    pub fn merge(&self, number: usize) -> Run {
        self.merge_only(number);
        self.apply("main")
    }

    /// Pushes the person's edits with no pull request, and starts nothing.
    pub fn commit_to_main(&self) {
        commit_all(&self.person);
        self.push("main");
    }

    /// Runs `apply.yaml` for the push of this commit to main.
    pub fn apply(&self, revision: &str) -> Run {
        self.start("apply.yaml", "push", "main", revision)
    }

    pub fn start(&self, workflow: &str, event: &'static str, branch: &str, revision: &str) -> Run {
        let (reference, commit) =
            (format!("refs/heads/{branch}"), self.git(&format!("rev-parse {revision}")));
        Run::of(self, workflow, &Event { name: event, reference, commit, payload: json!({}) })
    }

    pub fn push(&self, what: &str) {
        let line = format!("IS_PERSON=1 push --quiet origin {what}");
        Outcome::of(&mut self.person.command("git", &line)).passes();
    }

    /// The bodies of a pull request's comments, oldest first.
    pub fn comments(&self, number: usize) -> Vec<String> {
        let api = self.api();
        api.comments.iter().filter(|it| it.pull == number).map(|it| it.body.clone()).collect()
    }

    /// The state of the root in `dir`, or an empty text.
    pub fn state(&self, dir: &str) -> String {
        self.moto.s3("GET", &format!("/acme-state/{dir}.tfstate"), "").unwrap_or_default()
    }

    pub fn is_locked(&self) -> bool {
        self.moto.s3("GET", "/acme-state", "").unwrap().contains(".tflock")
    }
}

/// Gives the bare repository that the person has pushed it to.
fn publish_example(person: &TestContext, machine: &BazelContext) -> PathBuf {
    let origin = person.home.path().join("origin.git");
    testkit::copy_example("pipeline", &person.path("")).unwrap();
    person.write("terraform_pins.json", &pins_of_example(machine));
    git(person, "init --quiet --initial-branch=main");
    commit_all(person);
    git(person, &format!("clone --quiet --bare . {}", origin.display()));
    git(person, &format!("remote add origin {}", origin.display()));
    git(person, &format!("-C {} config uploadpack.allowAnySHA1InWant true", origin.display()));
    let hook = origin.join("hooks/pre-receive");
    fs_err::create_dir_all(origin.join("hooks")).unwrap();
    fs_err::write(&hook, PRE_RECEIVE_HOOK).unwrap();
    fs_err::set_permissions(hook, std::fs::Permissions::from_mode(0o755)).unwrap();
    origin
}

/// The example has no pins, because the tools here are rebuilds with other checksums than the public ones.
fn pins_of_example(machine: &BazelContext) -> String {
    testkit::copy_example("pipeline", &machine.workspace).unwrap();
    machine.bazel("run @rules_terraform//terraform:lock").passes();
    let pins = machine.read("terraform_pins.json");
    for entry in fs_err::read_dir(&machine.workspace).unwrap() {
        remove_tree(&entry.unwrap().path());
    }
    pins
}
