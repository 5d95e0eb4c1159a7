//! One job's machine, and its steps: scripts, composite actions, and what a cancel does to them.

use super::{
    actions,
    api::REPOSITORY,
    expressions::{Scope, as_text, entries, require_known_keys},
    github::GitHub,
    jobs::{Event, inputs},
};
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Child,
    time::{Duration, Instant},
};
use support::{TOOLBOX, prefixed, remove_tree, send, start_in_own_group};

/// What the runner sends to a cancelled step's first process alone, and how many milliseconds it then waits.
const CANCELLING: [(i32, u64); 3] =
    [(libc::SIGINT, 7500), (libc::SIGTERM, 2500), (libc::SIGKILL, 0)];

/// From a cancel on, the backend takes this long to answer. So no apply can end before its step is killed.
const STALL: Duration = Duration::from_secs(16);

pub struct Job<'a> {
    pub github: &'a GitHub,
    pub event: &'a Event,
    pub run: usize,
    pub timeout_minutes: u64,
    pub variables: BTreeMap<String, String>,
    /// For the runner's own files.
    pub dir: PathBuf,
    log: String,
    is_cancelled: bool,
}

impl<'a> Job<'a> {
    /// Removes all that earlier jobs have left, except Bazel's output base and the caches.
    pub fn start(github: &'a GitHub, event: &'a Event, run: usize, timeout_minutes: u64) -> Self {
        let machine = &github.machine;
        let dir = machine.scratch.path().join("runner");
        let checkout = fs_err::read_dir(&machine.workspace).unwrap().map(|it| it.unwrap().path());
        let others =
            [dir.clone(), machine.home.path().join(".local"), github.origin.join("job_may_push")];
        checkout.chain(others).for_each(|path| remove_tree(&path));
        fs_err::create_dir_all(dir.join("temp")).unwrap();

        let programs = TOOLBOX.extra("GITHUB_RUNNER").unwrap().join("bin");
        let path = std::env::var("PATH").unwrap();
        let variables = json!({
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "false",
            "GITHUB_API_URL": machine.remote.url("/api"),
            "GITHUB_BASE_REF": event.payload["pull_request"]["base"]["ref"],
            "GITHUB_ENV": dir.join("env"),
            "GITHUB_EVENT_NAME": event.name,
            "GITHUB_OUTPUT": dir.join("output"),
            "GITHUB_REF": event.reference,
            "GITHUB_REF_NAME": event.reference.splitn(3, '/').last(),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": run,
            "GITHUB_SERVER_URL": machine.remote.url(""),
            "GITHUB_SHA": event.commit,
            "GITHUB_STEP_SUMMARY": dir.join("summary"),
            "PATH": format!("{}:{}:{path}", dir.join("bin").display(), programs.display()),
            "RUNNER_TEMP": dir.join("temp"),
            // These hold before a login too, so that no step looks for the real AWS.
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": github.network.url,
        });
        let (log, is_cancelled) = (String::new(), false);
        let mut job = Self {
            github,
            event,
            run,
            timeout_minutes,
            variables: BTreeMap::new(),
            dir,
            log,
            is_cancelled,
        };
        job.export(&variables);
        job
    }

    /// Gives the log, and then the job's summary.
    pub fn end(self) -> String {
        format!("{}--- The summary\n{}", self.log, take(&self.dir.join("summary")))
    }

    pub fn export(&mut self, variables: &Value) {
        self.variables
            .extend(entries(variables).map(|(name, value)| (name.clone(), as_text(value))));
    }

    /// Runs those of a job or of a composite action, which have the variables `inherited`.
    pub fn steps(&mut self, steps: &Value, mut scope: Scope, inherited: &Value) -> Scope {
        scope.is_successful = true;
        scope.contexts["runner"] = json!({"temp": self.variables["RUNNER_TEMP"]});
        scope.contexts["steps"] = json!({});
        for step in steps.as_array().unwrap() {
            require_known_keys(step, "name id if continue-on-error env run shell uses with");
            let (outcome, outputs) = if scope.allows(&step["if"]) {
                self.step(step, &scope, inherited)
            } else {
                ("skipped", json!({}))
            };
            let has_failed = outcome == "failure" && step["continue-on-error"] != true;
            scope.is_successful &= !has_failed && outcome != "cancelled";
            scope.is_cancelled = self.is_cancelled;
            if let Some(id) = step["id"].as_str() {
                scope.contexts["steps"][id] = json!({"outcome": outcome, "outputs": outputs});
            }
        }
        scope
    }

    /// Gives its outcome and its outputs.
    fn step(&mut self, step: &Value, scope: &Scope, inherited: &Value) -> (&'static str, Value) {
        let title = ["name", "uses", "run"].iter().find_map(|key| step[key].as_str()).unwrap();
        self.log += &format!("--- {}\n", title.lines().next().unwrap());
        let mut variables = inherited.clone();
        for (name, value) in entries(&step["env"]) {
            variables[name] = scope.text(value).into();
        }
        let (with, was_cancelled) = (scope.texts(&step["with"]), self.is_cancelled);
        let (has_passed, outputs) = match step["uses"].as_str() {
            None => self.script(step, &variables),
            Some(dir) if dir.starts_with("./") => self.composite(dir, &with, scope, &variables),
            Some(action) => match actions::run(self, action, &with) {
                Ok(outputs) => (true, outputs),
                Err(error) => {
                    self.log += &format!("Error: {error}\n");
                    (false, json!({}))
                }
            },
        };
        if self.is_cancelled && !was_cancelled {
            return ("cancelled", outputs);
        }
        (if has_passed { "success" } else { "failure" }, outputs)
    }

    fn composite(
        &mut self,
        dir: &str,
        with: &Value,
        outer: &Scope,
        variables: &Value,
    ) -> (bool, Value) {
        let text = self.github.machine.read(&format!("{dir}/action.yaml"));
        let action: Value = serde_norway::from_str(&text).unwrap();
        require_known_keys(&action, "name description inputs outputs runs");
        assert_eq!(action["runs"]["using"], "composite");
        let steps = &action["runs"]["steps"];
        for step in steps.as_array().unwrap() {
            assert!(step.get("run").is_none() || step["shell"] == "bash", "{step} needs a shell");
        }
        // An action sees no `vars`, `secrets` or `needs`.
        let contexts =
            json!({"github": outer.contexts["github"], "inputs": inputs(&action["inputs"], with)});
        let scope = self.steps(steps, Scope { contexts, ..outer.clone() }, variables);
        let outputs =
            entries(&action["outputs"]).map(|(name, it)| (name.clone(), scope.text(&it["value"])));
        (scope.is_successful, outputs.collect())
    }

    fn script(&mut self, step: &Value, variables: &Value) -> (bool, Value) {
        let script = step["run"].as_str().unwrap();
        assert!(!script.contains("${{"), "an expression would be run as code in {script}");
        let (file, log) = (self.dir.join("step.sh"), self.dir.join("log"));
        fs_err::write(&file, script).unwrap();
        let options = match step["shell"].as_str() {
            None => "-e",
            Some("bash") => "--noprofile --norc -e -o pipefail",
            Some(other) => panic!("the shell `{other}` is not known"),
        };
        let mut command = self.github.machine.command("bash", options);
        command.arg(file).env_remove("BAZEL_REAL").envs(&self.variables);
        command.envs(entries(variables).map(|(name, value)| (name, as_text(value))));
        // A pipe would stay open for as long as any process that the step leaves behind.
        let into_log = ["sh", "-c", "exec \"$@\" > \"$0\" 2>&1", log.to_str().unwrap()];
        let mut child = start_in_own_group(prefixed(&into_log, &command));
        while !ends_within(&mut child, 20) {
            if fs_err::remove_file(&self.github.cancel_file).is_ok() {
                self.cancel(&mut child);
            }
        }
        let status = child.wait().unwrap();
        self.log += &format!("{}The step has ended with {status}\n", take(&log));
        self.export(&take_assignments(&self.dir.join("env")));
        (status.success(), take_assignments(&self.dir.join("output")))
    }

    fn cancel(&mut self, step: &mut Child) {
        self.is_cancelled = true;
        self.github.network.faults.lock().unwrap().stalled_until = Some(Instant::now() + STALL);
        for (signal, milliseconds) in CANCELLING {
            send(step, signal, false);
            if ends_within(step, milliseconds) {
                break;
            }
        }
    }
}

fn ends_within(child: &mut Child, milliseconds: u64) -> bool {
    let deadline = Instant::now() + Duration::from_millis(milliseconds);
    while child.try_wait().unwrap().is_none() {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

/// Reads and removes a file that may be absent.
fn take(file: &Path) -> String {
    let text = fs_err::read_to_string(file).unwrap_or_default();
    remove_tree(file);
    text
}

fn take_assignments(file: &Path) -> Value {
    take(file).lines().map(|line| line.split_once('=').unwrap()).collect()
}
