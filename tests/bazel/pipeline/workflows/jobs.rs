//! One run of a workflow: its jobs in order, the workflows that they call, and the gates of their environments.

use super::{
    api::REPOSITORY,
    expressions::{Scope, as_text, entries, require_known_keys},
    github::GitHub,
    steps::Job,
};
use serde_json::{Value, json};
use std::ops::Deref;
use support::{Outcome, without_colour};

pub struct Event {
    pub name: &'static str,
    pub reference: String,
    pub commit: String,
    pub payload: Value,
}

/// As an [`Outcome`], it has the logs and summaries of all jobs, and the exit code 0 if it is green.
pub struct Run {
    /// Each job that was not skipped, as in `dev/apply: success`.
    jobs: Vec<String>,
    outcome: Outcome,
}

impl Deref for Run {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.outcome
    }
}

impl Run {
    pub fn of(github: &GitHub, file: &str, event: &Event) -> Self {
        let id = github.api().runs.len() + 1;
        let mut running = Running {
            github,
            event,
            id,
            log: String::new(),
            jobs: Vec::new(),
            is_cancelled: false,
        };
        let path = format!(".github/workflows/{file}");
        let workflow = running.read(&path);
        assert!(workflow["on"].get(event.name).is_some(), "{file} does not run on {}", event.name);
        let result = running.workflow(&workflow, &Call { has_secrets: true, ..Call::default() });

        let head = &event.payload["pull_request"]["head"];
        github.api().runs.push(json!({
            "id": id, "path": path, "event": event.name, "conclusion": result,
            "head_sha": head["sha"], "head_repository": head["repo"], "commit": event.commit,
        }));
        let mut outcome = Outcome::from_output(
            file,
            &std::process::Output {
                status: std::process::ExitStatus::default(),
                stdout: without_colour(&running.log).into(),
                stderr: Vec::new(),
            },
        );
        outcome.code = Some((result != "success").into());
        Self { jobs: running.jobs, outcome }
    }

    /// `expected` has commas between the jobs, and leaves out the result where it is `success`.
    #[track_caller]
    pub fn has_jobs(&self, expected: &str) -> &Self {
        let jobs = self.jobs.join(", ").replace(": success", "");
        assert!(jobs == expected, "expected {expected}\nbut ran  {jobs}\n{}", self.outcome);
        self
    }
}

/// What a called workflow gets from the job that calls it.
#[derive(Default)]
struct Call {
    prefix: String,
    inputs: Value,
    permissions: Value,
    has_secrets: bool,
}

struct Running<'a> {
    github: &'a GitHub,
    event: &'a Event,
    id: usize,
    log: String,
    jobs: Vec<String>,
    is_cancelled: bool,
}

impl Running<'_> {
    fn read(&self, path: &str) -> Value {
        let text = self.github.git(&format!("show {}:{path}", self.event.commit));
        serde_norway::from_str(&text).unwrap()
    }

    /// Gives its result.
    fn workflow(&mut self, workflow: &Value, call: &Call) -> &'static str {
        // The cases start one run at a time, which is all that `concurrency` asks for.
        require_known_keys(workflow, "name on concurrency permissions env jobs");
        let mut done = json!({});
        while let Some((name, job)) = entries(&workflow["jobs"]).find(|(name, job)| {
            done.get(name).is_none() && needs(job).iter().all(|need| done.get(need).is_some())
        }) {
            let needed =
                Value::from_iter(needs(job).into_iter().map(|need| (need, done[need].clone())));
            let scope = Scope {
                is_successful: !self.is_cancelled
                    && entries(&needed).all(|(_, job)| job["result"] == "success"),
                is_cancelled: self.is_cancelled,
                contexts: json!({
                    "github": self.github_context(),
                    "vars": self.github.variables,
                    "inputs": call.inputs,
                    "needs": needed,
                }),
            };
            let permissions = [&job["permissions"], &workflow["permissions"], &call.permissions];
            let permissions = permissions.into_iter().find(|given| !given.is_null()).unwrap();
            let prefix = format!("{}{name}", call.prefix);
            let (result, outputs) = if !scope.allows(&job["if"]) {
                ("skipped", json!({}))
            } else if job.get("uses").is_some() {
                (self.call(&prefix, job, &scope, permissions), json!({}))
            } else {
                self.log += &format!("\n=== {prefix}\n");
                self.github.api().permissions = permissions.clone();
                let (result, outputs) = self.job(workflow, job, scope, call.has_secrets);
                self.jobs.push(format!("{prefix}: {result}"));
                (result, outputs)
            };
            done[name] = json!({"result": result, "outputs": outputs});
        }
        assert_eq!(entries(&done).count(), entries(&workflow["jobs"]).count());
        let is_found = |result: &&str| entries(&done).any(|(_, job)| job["result"] == *result);
        ["cancelled", "failure"].into_iter().find(is_found).unwrap_or("success")
    }

    fn call(
        &mut self,
        name: &str,
        job: &Value,
        scope: &Scope,
        permissions: &Value,
    ) -> &'static str {
        require_known_keys(job, "needs if uses secrets with");
        let called = self.read(&as_text(&job["uses"]));
        let call = Call {
            prefix: format!("{name}/"),
            inputs: inputs(&called["on"]["workflow_call"]["inputs"], &scope.texts(&job["with"])),
            permissions: permissions.clone(),
            has_secrets: job["secrets"] == "inherit",
        };
        self.workflow(&called, &call)
    }

    /// Gives its result and its outputs.
    fn job(
        &mut self,
        workflow: &Value,
        job: &Value,
        mut scope: Scope,
        has_secrets: bool,
    ) -> (&'static str, Value) {
        require_known_keys(
            job,
            "needs if runs-on timeout-minutes environment permissions env outputs steps",
        );
        // GitHub creates an environment that does not exist, with no settings and no protection.
        let environment = self.github.environments.get(&scope.text(&job["environment"]));
        let environment = environment.unwrap_or(&Value::Null);
        if environment["has_reviewers"] == true {
            if !self.github.approves {
                return ("failure", json!({}));
            }
            // The reviewers take nearly as long as they may.
            self.github.api().pass_days(29);
        }
        for (name, value) in entries(&environment["vars"]) {
            scope.contexts["vars"][name] = value.clone();
        }
        scope.contexts["secrets"] =
            if has_secrets { environment["secrets"].clone() } else { json!({}) };

        let minutes = job["timeout-minutes"].as_u64().unwrap_or(360);
        let mut started = Job::start(self.github, self.event, self.id, minutes);
        started.export(&scope.texts(&workflow["env"]));
        started.export(&scope.texts(&job["env"]));
        let scope = started.steps(&job["steps"], scope, &json!({}));
        self.log += &started.end();
        self.is_cancelled |= scope.is_cancelled;
        let result = match (scope.is_cancelled, scope.is_successful) {
            (true, _) => "cancelled",
            (false, true) => "success",
            (false, false) => "failure",
        };
        (result, scope.texts(&job["outputs"]))
    }

    /// A case that starts a workflow twice for one event and commit stands for "Re-run all jobs".
    fn attempt(&self) -> usize {
        let is_same =
            |run: &&Value| run["event"] == self.event.name && run["commit"] == self.event.commit;
        self.github.api().runs.iter().filter(is_same).count() + 1
    }

    fn github_context(&self) -> Value {
        json!({
            "event": self.event.payload,
            "ref": self.event.reference,
            "repository": REPOSITORY,
            "run_attempt": self.attempt().to_string(),
            "token": "the-token-of-this-job",
        })
    }
}

fn needs(job: &Value) -> Vec<&str> {
    match &job["needs"] {
        Value::Array(names) => names.iter().map(|name| name.as_str().unwrap()).collect(),
        name => Vec::from_iter(name.as_str()),
    }
}

/// The `inputs` of a called workflow or an action.
pub fn inputs(declared: &Value, given: &Value) -> Value {
    for (name, _) in entries(given) {
        assert!(declared.get(name).is_some(), "there is no input `{name}`");
    }
    let value = |name: &str, input: &Value| {
        let value = given.get(name).or(input.get("default"));
        value.unwrap_or_else(|| panic!("the input `{name}` is missing")).clone()
    };
    entries(declared).map(|(name, input)| (name.clone(), value(name, input))).collect()
}
