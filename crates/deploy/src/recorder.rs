//! Listens to a run, and keeps what its evidence will need.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    time::Duration,
};
use tf_base::{Label, Result, digest};
use tf_engine::{EngineCommand, Invocation, ShownAddress};
use tf_protocol::member::{ApprovalKind, Outputs, Verdict};
use tf_stage::Captured;

#[derive(Default)]
pub struct Recorder {
    /// How the run ended, where its exit code does not tell.
    pub verdict: Option<Verdict>,
    /// Present if the driver's settings say to ignore the way in which the run has failed.
    pub ignored_failure: Option<IgnoredFailure>,
    /// Whether something that a hook has asked for was refused. No setting can ignore what comes of that.
    pub has_refused_a_change: bool,
    /// How the apply was approved, if there was one.
    pub approval: Option<ApprovalKind>,
    pub state_address: Option<ShownAddress>,
    /// The driver's name, and the directory that it has made for the engine.
    pub driver: Option<(&'static str, PathBuf)>,
    /// The outputs in state, unless it may have changed since they were read.
    pub outputs: Option<Outputs>,
    /// Of the plan file that was saved or applied.
    pub plan_sha256: Option<String>,
    /// Whether each of the plan checks has passed every plan of the run.
    pub checks: BTreeMap<Label, bool>,
    pub serial_before: Option<u64>,
    /// Like `outputs`, it is forgotten whenever state may have changed.
    pub serial_now: Option<u64>,
    has_written_state: bool,
    /// Present only when evidence is wanted.
    pub steps: Option<Vec<RecordedStep>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IgnoredFailure {
    /// The command has not started.
    OfInit,
    OfCommand,
}

/// One start of the engine. Nothing in it has been masked.
pub struct RecordedStep {
    pub invocation: Invocation,
    pub started: jiff::Timestamp,
    pub duration: Duration,
    pub code: i32,
    /// `None` if the step talked to a terminal.
    pub printed: Option<Captured>,
    /// The driver that had a part in it.
    pub driver: Option<&'static str>,
}

impl RecordedStep {
    /// Whether its stdout shows sensitive values as they are, and so is never kept.
    pub fn prints_values(&self) -> bool {
        let command = &self.invocation;
        command.command().prints_values() || command.has("json") || command.has("show-sensitive")
    }
}

impl Recorder {
    /// Whether evidence is wanted.
    pub(crate) fn is_recording(&self) -> bool {
        self.steps.is_some()
    }

    /// On a terminal the engine must be left alone, or it would lose its width and its prompts.
    pub(crate) fn captures_output(&self) -> bool {
        self.is_recording() && !io::stdout().is_terminal()
    }

    pub(crate) fn awaits_new_outputs(&self) -> bool {
        self.is_recording() && self.has_written_state
    }

    /// All that the evidence may come to hold of what the engine has printed.
    pub(crate) fn text_to_keep(&self) -> String {
        let mut text = String::new();
        for step in self.steps.iter().flatten() {
            let Some(printed) = &step.printed else { continue };
            text += if step.prints_values() { "" } else { &printed.stdout };
            text += &printed.stderr;
        }
        let outputs = self.outputs.iter().flatten().filter(|_| self.is_recording());
        text + &String::from_iter(outputs.map(|(_, output)| output.value.as_str()))
    }

    pub fn add_step(
        &mut self,
        invocation: &Invocation,
        started: jiff::Timestamp,
        printed: &Captured,
        is_captured: bool,
    ) {
        if invocation.command().writes_state() {
            (self.outputs, self.serial_now, self.has_written_state) = (None, None, true);
        }
        // A driver that has made the directory has also asked for its `init`.
        let is_init = invocation.command() == EngineCommand::Init;
        if let Some(steps) = &mut self.steps {
            steps.push(RecordedStep {
                invocation: invocation.clone(),
                started,
                duration: jiff::Timestamp::now().duration_since(started).unsigned_abs(),
                code: printed.code,
                printed: is_captured.then(|| printed.clone()),
                driver: self.driver.as_ref().map(|(name, _)| *name).filter(|_| is_init),
            });
        }
    }

    pub fn name_last_step_after(&mut self, driver: &'static str) {
        if let Some(last) = self.steps.iter_mut().flatten().last() {
            last.driver = Some(driver);
        }
    }

    pub fn add_driver(&mut self, name: &'static str, work_dir: &Path) {
        self.driver = Some((name, work_dir.to_owned()));
    }

    pub(crate) fn add_outputs(&mut self, outputs: &Outputs) {
        self.outputs = Some(outputs.clone());
    }

    pub(crate) fn add_check(&mut self, check: &Label, has_passed: bool) {
        *self.checks.entry(check.clone()).or_insert(true) &= has_passed;
    }

    pub(crate) fn add_plan_file(&mut self, file: &Path) -> Result<()> {
        if self.is_recording() && file.is_file() {
            self.plan_sha256 = Some(hex::encode(digest::of_file(file)?));
        }
        Ok(())
    }

    pub(crate) fn add_serial(&mut self, serial: Option<u64>) {
        self.serial_now = serial;
        if !self.has_written_state {
            self.serial_before = serial;
        }
    }
}
