//! Turns other roots' outputs into a target's inputs.

use crate::{Purpose, Root, members::Members};
use std::collections::BTreeMap;
use tf_base::{Label, Problem, Result, console, os, problem};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_protocol::{
    OutputOf, RunfilesKey,
    member::{Absence, OutputValue, Outputs, Report, Task},
};

impl Root<'_> {
    /// Fills in those of `inputs_from` that the command needs.
    pub fn take_upstream_outputs(&mut self, invocation: &Invocation) -> Result<()> {
        let upstream = self.read_upstream(invocation)?;
        self.supply_inputs(&upstream)
    }

    /// Drops the entries of `inputs_from` that the command does not need, and reads the outputs that
    /// the others name from their roots' state.
    pub fn read_upstream(&mut self, invocation: &Invocation) -> Result<BTreeMap<Label, Outputs>> {
        let command = invocation.command();
        if !command.acts_on_configuration() && command != EngineCommand::Console {
            let reaches_state = invocation.needs_backend() || command == EngineCommand::Show;
            let early = &self.manifest.early_variables;
            self.settings.inputs_from.retain(|name, _| reaches_state && early.contains(name));
        }
        let sources = self.settings.inputs_from.values();
        self.outputs_of(sources.map(|source| (&source.binary, &source.executable)).collect())
    }

    /// Reads the outputs of other binaries from their state.
    pub(crate) fn outputs_of(
        &self,
        binaries: BTreeMap<&Label, &RunfilesKey>,
    ) -> Result<BTreeMap<Label, Outputs>> {
        let mut members = Members::of(self.launch);
        if self.purpose != Purpose::Run {
            members.env = EngineEnv::hermetic(&[]);
        }
        members.env.extend(&self.piped_inputs.env);

        // With a supervisor, an interrupt ends the run in order and its evidence is still written.
        let mut supervisor = os::Supervisor::start()?;

        let answers =
            members.ask(&Vec::from_iter(binaries.values().copied()), |_| Task::ReadOutputs)?;
        if supervisor.is_interrupted() {
            return Err(problem!("interrupted"));
        }

        let mut upstream = BTreeMap::new();
        for (label, answer) in binaries.into_keys().zip(answers) {
            // A member that succeeds may still warn that its outputs are stale.
            answer.text().lines().for_each(|line| console::print(format_args!("{label} | {line}")));
            let Ok(Some(Report::Outputs(outputs))) = answer.result else {
                return Err(problem!("the outputs of {label} cannot be read").fix(format!(
                    "see the message above, and try bazel run {} -- output",
                    label.shell_word()
                )));
            };
            upstream.insert(label.clone(), outputs);
        }
        Ok(upstream)
    }

    /// Adds to `inputs` each output that `upstream` has, and fails with the others.
    pub fn supply_inputs(&mut self, upstream: &BTreeMap<Label, Outputs>) -> Result<()> {
        let mut problems = Vec::new();
        for (name, source) in &self.settings.inputs_from {
            let OutputOf { binary, output, .. } = source;
            let found = upstream.get(binary).and_then(|outputs| outputs.get(output));
            let is_usable = |found: &&OutputValue| {
                found.absence.is_none() || self.module().optional_variables().contains(name)
            };
            match found.filter(is_usable) {
                None => problems.push(
                    problem!("var.{name} takes the output {output:?} of {binary}, whose state does not have it")
                        .fix(format!(
                            "bazel run {} -- apply\nIf that is done, check the output's name and that the root keeps its state. A null output is never stored, and is passed only to a variable that has a default",
                            binary.shell_word()
                        )),
                ),
                Some(found) if found.sensitive && !self.manifest.sensitive_variables.contains(name) => {
                    problems.push(exposure(&self.manifest.label, name, source));
                }
                Some(found) => {
    if found.absence == Some(Absence::MayBeNull) {
        console::note(format_args!(
            "warning: var.{name} is null, because the state of {binary} lacks the output {output:?}. If that output is new, apply {binary} first"
        ));
    }
                    self.settings.inputs.insert(name.clone(), found.value.clone());
                }
            }
        }
        Problem::check(problems)
    }
}

/// The engine would print a sensitive output that reaches a plain variable.
pub fn exposure(
    label: &Label,
    variable: &str,
    OutputOf { binary, output, .. }: &OutputOf,
) -> Problem {
    problem!("the output {output:?} of {binary} is sensitive, but var.{variable} of {label} is not")
        .fix("add sensitive = true to that variable, so that plans hide its value")
}
