//! Other roots' outputs.

use crate::Members;
use std::collections::BTreeMap;
use tf_base::{Label, Problem, Result, console, os, problem};
use tf_protocol::{
    OutputOf, RunfilesKey,
    member::{Outputs, Report, Task},
};

impl Members<'_> {
    /// Reads the outputs of these binaries from their state.
    pub fn read_outputs(
        &self,
        binaries: BTreeMap<&Label, &RunfilesKey>,
        finds_secrets: bool,
    ) -> Result<BTreeMap<Label, Outputs>> {
        // With a supervisor, an interrupt ends the run in order and its evidence is still written.
        let mut supervisor = os::Supervisor::start()?;
        let executables = Vec::from_iter(binaries.values().copied());
        let answers = self.ask(&executables, |_| Task::ReadOutputs { finds_secrets })?;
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

    /// For an output that state lacks. It is either null or newer than the last apply, and a plan tells which.
    pub fn require_null(&self, source: &OutputOf) -> Result<()> {
        let OutputOf { binary, output, executable } = source;
        let answer = self.ask(&[executable], |_| Task::FindChangingOutputs)?.pop();
        let run = format!("bazel run {} --", binary.shell_word());
        match answer.map(|answer| answer.result) {
            Some(Ok(Some(Report::ChangingOutputs(names)))) if !names.contains(output) => Ok(()),
            Some(Ok(Some(Report::ChangingOutputs(_)))) => {
                Err(problem!("the output {output:?} of {binary} has not been applied yet")
                    .fix(format!("{run} apply")))
            }
            _ => Err(problem!(
                "the state of {binary} lacks the output {output:?}, and no plan could tell whether that is null or new"
            )
            .fix(format!("see why with {run} plan, or give that output a value other than null"))),
        }
    }
}

/// The engine would print a sensitive output that reaches a plain variable.
pub fn exposure(label: &Label, variable: &str, binary: &Label, output: &str) -> Problem {
    problem!("the output {output:?} of {binary} is sensitive, but var.{variable} of {label} is not")
        .fix("add sensitive = true to that variable, so that plans hide its value")
}
