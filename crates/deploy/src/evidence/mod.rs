//! What a run leaves in `RULES_TERRAFORM_EVIDENCE`.
//!
//! Logs stay in memory until the run ends, because only then is every sensitive output known.

mod format;
mod meta;
mod mistyped;
mod step;

use crate::{Recorder, Redactor, Root, Secrets, state_address};
use format::{FORMAT, GivenApproval, MaskedOutput, RunResult};
use serde::Serialize;
use serde_json::json;
use std::{collections::BTreeMap, path::PathBuf};
use tf_base::{Problem, Result, files, os};
use tf_config::Scope;
use tf_engine::{CliConfig, EXIT_HAS_CHANGES, Invocation};
use tf_protocol::member::{Outputs, Status, Verdict};

/// Where the user wants evidence, from the caller's directory.
pub fn wanted_in() -> Option<PathBuf> {
    let dir = std::env::var_os("RULES_TERRAFORM_EVIDENCE")?;
    if dir.is_empty() { None } else { Some(dir.into()) }
}

/// Does `work`. If evidence is wanted and there is a `run_id`, it also leaves evidence of it.
pub fn around(
    mut root: Root,
    invocation: &Invocation,
    run_id: Option<&str>,
    work: impl FnOnce(&mut Root, &mut Recorder) -> Result<i32>,
) -> Result<i32> {
    let (Some(run_id), Some(base)) = (run_id, wanted_in()) else {
        return work(&mut root, &mut Recorder::default());
    };
    let base = root.launch.caller.join(base);
    let (dir, revision) =
        (base.join(root.label.to_directory()).join(run_id), meta::Revision::of(&root, &base));
    let evidence = Evidence { dir, revision, run_id, invocation, started: jiff::Timestamp::now() };
    let unwritable = |problem: Problem| {
        problem
            .context("cannot write evidence")
            .fix("point RULES_TERRAFORM_EVIDENCE at a writable directory")
    };
    // Before the engine starts, so that no run goes unrecorded.
    evidence.start(&root).map_err(unwritable)?;

    let mut recorder = Recorder::for_evidence();
    // The run itself may change a variable file, as one that rotates a password does.
    if let Ok(found) = root.scope(invocation).sensitive_values() {
        found.values.iter().for_each(|value| recorder.sensitive.add_value(value));
    }
    let outcome = work(&mut root, &mut recorder);
    match (evidence.finish(&root, &recorder, &outcome), outcome) {
        (Ok(()), outcome) => outcome,
        (Err(unwritten), Ok(_)) => Err(unwritable(unwritten)),
        (Err(unwritten), Err(problem)) => Err(problem.and(unwritable(unwritten))),
    }
}

struct Evidence<'a> {
    dir: PathBuf,
    revision: meta::Revision,
    run_id: &'a str,
    invocation: &'a Invocation,
    started: jiff::Timestamp,
}

impl Evidence<'_> {
    fn start(&self, root: &Root) -> Result<()> {
        os::create_private_dir(&self.dir)?;
        self.write_meta(root, None)
    }

    fn finish(&self, root: &Root, recorder: &Recorder, outcome: &Result<i32>) -> Result<()> {
        let (secrets, knows_all_secrets) = self.secrets(root, recorder);
        let redactor = secrets.redactor();
        let address =
            recorder.state_address.as_ref().filter(|address| !address.settings.is_empty());
        self.write_meta(root, address.map(|address| redactor.redact(&address.settings)))?;
        self.write_inputs(root)?;
        let mut envelopes = Vec::new();
        for (step, number) in recorder.steps.iter().flatten().zip(1..) {
            envelopes.push(self.write_step(number, step, &redactor, knows_all_secrets)?);
        }

        let (status, reason) = self.status(recorder, outcome, knows_all_secrets);
        let result = RunResult {
            status,
            reason: reason.map(|reason| redactor.redact(&reason)),
            exit_code: *outcome.as_ref().unwrap_or(&1),
            finished: jiff::Timestamp::now().to_string(),
            steps: envelopes,
            approval: recorder
                .approval
                .map(|how| GivenApproval { how, by: meta::approver_name(how) }),
            plan_sha256: recorder.plan_sha256.as_deref(),
            plan_checks: &recorder.checks,
            state_serial_before: recorder.serial_before,
            state_serial_after: recorder.serial_now,
            outputs: recorder
                .outputs
                .as_ref()
                .map(|outputs| masked(outputs, &redactor, knows_all_secrets)),
        };
        self.write("driver_result.json", &result)
    }

    fn status(
        &self,
        recorder: &Recorder,
        outcome: &Result<i32>,
        knows_all_secrets: bool,
    ) -> (Status, Option<String>) {
        if let Some(Verdict { status, reason }) = &recorder.verdict {
            return (*status, Some(reason.clone()));
        }
        match outcome {
            Ok(0) => (Status::Ok, None),
            Ok(EXIT_HAS_CHANGES) if self.invocation.has("detailed-exitcode") => (Status::Ok, None),
            _ if os::has_been_interrupted() => {
                (Status::Interrupted, Some("a signal came".to_owned()))
            }
            // Our error may quote the engine.
            Err(problem) if knows_all_secrets => (Status::Error, Some(problem.to_string())),
            _ => (Status::Error, None),
        }
    }

    /// All that must not appear, and whether that could be worked out.
    fn secrets(&self, root: &Root, recorder: &Recorder) -> (Secrets, bool) {
        let mut secrets = recorder.sensitive.clone();
        secrets.extend(&recorder.credentials);
        secrets.add_settings(&json!(root.env.variables()));
        let mut knows_all = !recorder.has_unknown_secrets;
        let config = CliConfig::from_environment(root.manifest.engine);
        match config.as_ref().map(CliConfig::tokens) {
            Ok(Ok(tokens)) => tokens.into_iter().for_each(|token| secrets.add(token)),
            _ => knows_all = false,
        }
        let given =
            self.invocation.values("backend-config").filter_map(|flag| flag.split_once('='));
        secrets.add_settings(&json!(given.collect::<BTreeMap<_, _>>()));
        for printed in recorder.steps.iter().flatten().filter_map(|step| step.printed.as_ref()) {
            secrets.add_found_in(&printed.stdout);
            secrets.add_found_in(&printed.stderr);
        }

        for file in self.invocation.values("backend-config").filter(|value| !value.contains('=')) {
            match read_backend_file(root, file) {
                Ok(settings) => secrets.add_settings(&settings),
                Err(_) => knows_all = false,
            }
        }

        for value in mistyped::values(self.invocation, &root.manifest.sensitive_variables) {
            secrets.add(&value);
        }

        let scope = root.scope(self.invocation);

        match state_address::declared_settings(root, &scope) {
            Ok(settings) => secrets.add_settings(&settings.known()),
            Err(_) => knows_all = false,
        }
        match scope.sensitive_values() {
            Ok(found) => {
                found.values.iter().for_each(|value| secrets.add_value(value));
                // We do not see what is typed at the engine's prompt.
                let mut steps = recorder.steps.iter().flatten();
                let may_have_asked = found.has_unset_variable
                    && steps.any(|step| step.invocation.may_ask_for_variables());
                knows_all &= found.is_complete && !may_have_asked;
            }
            Err(_) => knows_all = false,
        }
        (secrets, knows_all)
    }

    fn write(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let mut content = serde_json::to_value(content)?;
        content["format"] = FORMAT.into();
        files::replace(&self.dir.join(name), format!("{content:#}\n").as_bytes())
    }
}

fn masked<'a>(
    outputs: &'a Outputs,
    redactor: &Redactor,
    knows_all_secrets: bool,
) -> BTreeMap<&'a str, MaskedOutput> {
    let mut masked = BTreeMap::new();
    for (name, output) in outputs {
        // `nonsensitive()` can put a secret into a plain output.
        let sensitive = output.sensitive || !knows_all_secrets || redactor.finds(&output.value);
        let value = if sensitive {
            "(sensitive)".into()
        } else {
            serde_json::from_str(&output.value).unwrap_or_default()
        };
        masked.insert(name.as_str(), MaskedOutput { sensitive, value });
    }
    masked
}

fn read_backend_file(root: &Root, file: &str) -> Result<serde_json::Value> {
    let mut settings = serde_json::Map::new();
    for (name, value) in root.read_input_file(file)? {
        settings.insert(name, Scope::constant(&value)?);
    }
    Ok(settings.into())
}
