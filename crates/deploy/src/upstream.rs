//! Turns other roots' outputs into a target's inputs.

use crate::{Purpose, Root, Target};
use std::collections::BTreeMap;
use tf_base::{Label, Problem, Result, problem};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_member::{Members, exposure};
use tf_protocol::{
    OutputOf,
    member::{Absence, OutputValue, Outputs},
};

impl Target<'_> {
    /// Fills in those of `inputs_from` that the command needs.
    pub fn take_upstream_outputs(&mut self, command: &Invocation) -> Result<()> {
        let upstream = self.read_upstream(command)?;
        self.supply_inputs(&upstream)
    }

    /// Drops the entries of `inputs_from` that the command does not need, and reads the outputs that
    /// the others name from their roots' state.
    pub fn read_upstream(&mut self, invocation: &Invocation) -> Result<BTreeMap<Label, Outputs>> {
        let (root, command) = (&mut self.root, invocation.command());
        if !command.acts_on_configuration() && command != EngineCommand::Console {
            let reaches_state = invocation.needs_backend() || command == EngineCommand::Show;
            let early = &root.manifest.early_variables;
            root.settings.inputs_from.retain(|name, _| reaches_state && early.contains(name));
        }
        let sources = root.settings.inputs_from.values();
        let binaries = sources.map(|source| (&source.binary, &source.executable)).collect();
        root.members().read_outputs(binaries, self.masks_output)
    }

    /// Adds to the root's inputs each output that `upstream` has, and fails with the others.
    pub fn supply_inputs(&mut self, upstream: &BTreeMap<Label, Outputs>) -> Result<()> {
        upstream.values().for_each(|outputs| self.secrets.add_outputs(outputs));
        self.root.supply_inputs(upstream)
    }
}

impl<'a> Root<'a> {
    /// Starts the binaries whose outputs this root takes.
    pub fn members(&self) -> Members<'a> {
        let mut members = Members::of(self.launch);
        if self.purpose != Purpose::Run {
            members.env = EngineEnv::hermetic(&[]);
        }
        members.env.extend(&self.shared_variables);
        members.first_command.clone_from(&self.first_command);
        members
    }

    fn supply_inputs(&mut self, upstream: &BTreeMap<Label, Outputs>) -> Result<()> {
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
                    problems.push(exposure(&self.manifest.label, name, &source.binary, &source.output));
                }
                Some(OutputValue { partly_known: Some(value), .. }) => {
                    let preview = self.settings.preview.get_or_insert_default();
                    preview.unknown_variables.insert(name.clone(), value.clone());
                }
                Some(found) => {
                    if found.absence == Some(Absence::MayBeNull) {
                        problems.extend(self.members().require_null(source).err());
                    }
                    self.settings.inputs.insert(name.clone(), found.value.clone());
                }
            }
        }
        Problem::check(problems)
    }
}
