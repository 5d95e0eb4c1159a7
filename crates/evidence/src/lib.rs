//! What a run leaves in `RULES_TERRAFORM_EVIDENCE`. It is written from what the run's [`Recorder`] has heard.
//!
//! Logs stay in memory until the run ends, because only then is every sensitive output known.

mod format;
mod meta;
mod step;

use format::{FORMAT, GivenApproval, MaskedOutput, RunResult};
use serde::Serialize;
use std::{collections::BTreeMap, path::PathBuf};
use tf_base::{Context, Problem, Result, files, os};
use tf_deploy::{Recorder, Root, Target};
use tf_engine::{EXIT_HAS_CHANGES, Invocation};
use tf_protocol::member::{Outputs, Status, Verdict};
use tf_secrets::Secrets;

/// Does `work`. If evidence is wanted and there is a `run_id`, it also leaves evidence of it.
pub fn around(
    target: &mut Target,
    invocation: &Invocation,
    run_id: Option<&str>,
    work: impl FnOnce(&mut Target) -> Result<i32>,
) -> Result<i32> {
    let (Some(run_id), Some(base)) = (run_id, tf_member::evidence_dir()) else {
        return work(target);
    };
    let root = &target.root;
    let base = root.launch.caller.join(base);
    let dir = base.join(root.label.to_directory()).join(run_id);
    let revision = meta::Revision::of(root, &base).context("evidence cannot name the commit")?;
    let evidence = Evidence { dir, revision, run_id, invocation, started: jiff::Timestamp::now() };
    let unwritable = |problem: Problem| {
        problem
            .context("cannot write evidence")
            .fix("point RULES_TERRAFORM_EVIDENCE at a writable directory")
    };
    // Before the engine starts, so that no run goes unrecorded.
    evidence.start(root).map_err(unwritable)?;

    (target.recorder.steps, target.masks_output) = (Some(Vec::new()), true);
    // The run itself may change a variable file, as one that rotates a password does. So both count.
    target.learn_own_secrets(invocation);
    let outcome = work(target);
    target.learn_own_secrets(invocation);
    for step in target.recorder.steps.iter().flatten() {
        let printed = step.printed.as_ref().map(|printed| [&*printed.stdout, &printed.stderr]);
        target.secrets.add_step(&step.invocation, printed.unwrap_or_default());
    }
    let written = evidence.finish(target, &outcome).map_err(unwritable);
    Problem::of_both(outcome, written)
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
        self.write_meta(root, None, None)
    }

    fn finish(&self, target: &Target, outcome: &Result<i32>) -> Result<()> {
        let (root, Target { recorder, secrets, .. }) = (target.current_root(), target);
        let address =
            recorder.state_address.as_ref().filter(|address| !address.settings.is_empty());
        let made_dir = recorder.driver.as_ref().map(|(_, dir)| &**dir);
        self.write_meta(root, address.map(|address| secrets.mask(&address.settings)), made_dir)?;
        self.write_inputs(root, made_dir)?;
        let mut envelopes = Vec::new();
        for (step, number) in recorder.steps.iter().flatten().zip(1..) {
            envelopes.push(self.write_step(number, step, secrets)?);
        }

        let (status, reason) = self.status(recorder, outcome, secrets.is_complete());
        let result = RunResult {
            status,
            reason: reason.map(|reason| secrets.mask(&reason)),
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
            outputs: recorder.outputs.as_ref().map(|outputs| masked(outputs, secrets)),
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

    fn write(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let mut content = serde_json::to_value(content)?;
        content["format"] = FORMAT.into();
        files::replace(&self.dir.join(name), format!("{content:#}\n").as_bytes())
    }
}

fn masked<'a>(outputs: &'a Outputs, secrets: &Secrets) -> BTreeMap<&'a str, MaskedOutput> {
    let mut masked = BTreeMap::new();
    for (name, output) in outputs {
        // `nonsensitive()` can put a secret into a plain output.
        let sensitive = output.sensitive
            || !secrets.is_complete()
            || !secrets.found_in_value(&output.value).is_empty();
        let value = if sensitive {
            "(sensitive)".into()
        } else {
            serde_json::from_str(&output.value).unwrap_or_default()
        };
        masked.insert(name.as_str(), MaskedOutput { sensitive, value });
    }
    masked
}
