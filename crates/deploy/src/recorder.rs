//! What a run learns as it goes: its secrets, and all else that its evidence will need.

use crate::{Redactor, Root, Secrets};
use std::{collections::BTreeMap, path::Path, time::Duration};
use tf_base::{Label, Result, digest};
use tf_engine::{Invocation, Plan, ShownAddress, State, find_last_resort_state};
use tf_protocol::{
    Manifest,
    member::{ApprovalKind, Outputs, Verdict},
};
use tf_stage::Captured;

#[derive(Default)]
pub struct Recorder {
    /// The values of sensitive variables, outputs and attributes.
    pub sensitive: Secrets,
    /// The backend's credentials.
    pub(crate) credentials: Secrets,
    pub(crate) state_address: Option<ShownAddress>,
    /// The outputs in state, unless it may have changed since they were read.
    pub(crate) outputs: Option<Outputs>,
    /// How the run ended, where its exit code does not tell.
    pub verdict: Option<Verdict>,
    /// Whether a secret could not be worked out, so that no log can be trusted to be free of it.
    pub(crate) has_unknown_secrets: bool,
    /// How the apply was approved, if there was one.
    pub approval: Option<ApprovalKind>,
    /// Of the plan file that was saved or applied.
    pub(crate) plan_sha256: Option<String>,
    /// Whether each of the plan checks has passed.
    pub(crate) checks: BTreeMap<Label, bool>,
    pub(crate) serial_before: Option<u64>,
    /// Like `outputs`, it is forgotten whenever state may have changed.
    pub(crate) serial_now: Option<u64>,
    pub(crate) has_written_state: bool,
    /// Present only when evidence is wanted.
    pub(crate) steps: Option<Vec<RecordedStep>>,
}

/// One start of the engine. Nothing in it has been redacted.
pub(crate) struct RecordedStep {
    pub invocation: Invocation,
    pub started: jiff::Timestamp,
    pub duration: Duration,
    pub code: i32,
    /// `None` if the step talked to a terminal.
    pub printed: Option<Captured>,
    pub is_terragrunts: bool,
}

impl Recorder {
    pub(crate) fn for_evidence() -> Self {
        Self { steps: Some(Vec::new()), ..Self::default() }
    }

    /// Whether evidence is wanted.
    pub fn is_recording(&self) -> bool {
        self.steps.is_some()
    }

    /// Masks the sensitive values that are known so far.
    pub fn redactor(&self) -> Redactor {
        self.sensitive.redactor()
    }

    /// For text that is to be published. It also masks credentials, which the user's own screen may show.
    pub fn without_secrets(&self, root: &Root, text: &str) -> String {
        let mut secrets = self.sensitive.clone();
        secrets.extend(&self.credentials);
        secrets.add_settings(&serde_json::json!(root.env.variables()));
        secrets.add_found_in(text);
        secrets.redactor().redact(text)
    }

    pub(crate) fn add_step(
        &mut self,
        invocation: &Invocation,
        started: jiff::Timestamp,
        code: i32,
        printed: Option<&Captured>,
    ) {
        if invocation.command().writes_state() {
            (self.outputs, self.serial_now, self.has_written_state) = (None, None, true);
        }
        // State that is printed as a last resort holds secrets that the backend never got, and that no query can tell us.
        if printed.is_some_and(|printed| find_last_resort_state(&printed.stderr).is_some()) {
            self.has_unknown_secrets = true;
        }
        if let Some(steps) = &mut self.steps {
            steps.push(RecordedStep {
                invocation: invocation.clone(),
                started,
                duration: jiff::Timestamp::now().duration_since(started).unsigned_abs(),
                code,
                printed: printed.cloned(),
                is_terragrunts: false,
            });
        }
    }

    pub(crate) fn mark_step_as_terragrunts(&mut self) {
        if let Some(last) = self.steps.iter_mut().flatten().last() {
            last.is_terragrunts = true;
        }
    }

    pub fn add_outputs(&mut self, outputs: &Outputs) {
        for output in outputs.values().filter(|output| output.sensitive) {
            self.sensitive.add_json(&output.value);
        }
        self.outputs = Some(outputs.clone());
    }

    pub fn add_plan_file(&mut self, file: &Path) -> Result<()> {
        if self.is_recording() && file.is_file() {
            self.plan_sha256 = Some(hex::encode(digest::of_file(file)?));
        }
        Ok(())
    }

    pub fn add_state(&mut self, state: &State) {
        self.serial_now = state.serial;
        if !self.has_written_state {
            self.serial_before = state.serial;
        }
        for value in state.sensitive_values() {
            self.sensitive.add_value(value);
        }
    }

    pub fn add_plan(&mut self, plan: &Plan, manifest: &Manifest) {
        for value in plan.sensitive_values(&manifest.sensitive_variables) {
            self.sensitive.add_value(value);
        }
    }
}
