//! Plans a root as if the roots that it waits on had been applied.
//!
//! The stage's copy of the configuration is rewritten for that, as [`tf_config::rewrite`] tells. The plan is
//! only ever read: its unknowns would fail an apply half way.

mod staged_modules;
mod stand_ins;

use crate::{Deployment, change::MadePlan, hcp};
use staged_modules::{Guard, StagedModules};
use stand_ins::{Redirection, Values};
use std::collections::BTreeSet;
use tf_base::{Label, Problem, Result, problem};
use tf_config::{ReadSettings, rewrite};
use tf_engine::Invocation;
use tf_protocol::{member::StateAddress, preview::PreviewInputs};

/// An address may come from the outputs of another state, and that one's from a third. Each plan finds one more.
const MOST_PLANS: usize = 4;

impl Deployment<'_> {
    /// For a run that is a preview, before the backend is touched.
    pub(crate) fn require_previewable(&self) -> Result<()> {
        let Some(inputs) = &self.root.settings.preview else { return Ok(()) };
        let early = &self.root.manifest.early_variables;
        if let Some(name) = inputs.unknown_variables.keys().find(|name| early.contains(*name)) {
            return Err(problem!(
                "it needs var.{name} to reach its state, and that is not known yet"
            ));
        }
        if hcp::may_upload(self) {
            return Err(problem!("its plans may be remote runs, which somebody could apply"));
        }
        Ok(())
    }

    pub(crate) fn plan_preview(
        &mut self,
        inputs: &PreviewInputs,
        command: &Invocation,
    ) -> Result<MadePlan> {
        let (root, modules) = (self.root, StagedModules::read(self)?);
        let model = root.model(&self.invocation);
        let (mut values, mut names) =
            (Values { inputs, redirections: Vec::new() }, BTreeSet::new());
        for read in model.located_reads(&root.all_scopes(&model)) {
            if let Some(writer) = writer_of(inputs, &read.state) {
                values.redirections.push(Redirection::new(writer, read.settings)?);
                names.insert(read.name);
            }
        }

        // A driver would put the module together again for a second plan.
        for _ in 0..if self.driver.is_a_program() { 1 } else { MOST_PLANS } {
            let written = modules.rewrite(self, &names, &values)?;
            let mut made = self.plan_quietly(command.clone())?;
            if let Some(guard) = written.guards.iter().find(|guard| guard.has_stopped(&made)) {
                return Err(unknown_provider(guard));
            }
            let variables = inputs.unknown_variables.keys().cloned().collect();
            for text in [&mut made.printed.stdout, &mut made.printed.stderr] {
                *text = rewrite::with_original_names(text, &variables);
            }
            self.read_details(&mut made, true)?;

            // A read whose address we could not work out may have reached the old state of a changing root.
            // The plan tells that address, so the next plan can give that read the forecast.
            let mut is_true = true;
            for (name, source) in made.details.iter().flat_map(|plan| plan.named_reads()) {
                let writer = writer_of(inputs, &model.locate_read(source.clone())?);
                if let Some(writer) = writer.filter(|_| !written.reads_in_checks.contains(name)) {
                    let settings =
                        model.scope.settings_of(source.backend, source.config, source.workspace);
                    values.redirections.push(Redirection::new(writer, settings)?);
                    names.insert(name.to_owned());
                    is_true = false;
                }
            }
            if is_true {
                return Ok(made);
            }
        }
        Err(problem!(
            "it reads a state that is about to change, at an address that only a plan can tell"
        ))
    }
}

/// The address that a data source of a preview has in any other plan.
pub(crate) fn original_address(address: &str) -> String {
    match address.strip_suffix(stand_ins::REAL_READ) {
        Some(call) => rewrite::with_original_names(call, &BTreeSet::new()),
        None => address.to_owned(),
    }
}

/// The root whose state that is, if it is about to change.
fn writer_of<'a>(inputs: &'a PreviewInputs, state: &StateAddress) -> Option<&'a Label> {
    let mut all = inputs.forecasts.iter();
    let found =
        all.find(|(_, it)| it.state.as_ref().is_some_and(|own| own.identity == state.identity));
    found.map(|(label, _)| label)
}

fn unknown_provider(Guard { provider, place, .. }: &Guard) -> Problem {
    problem!(
        "the provider {provider} is configured from a value that may not be known yet, so it might plan against the wrong account"
    )
    .at(place.clone())
}

impl<'a> Redirection<'a> {
    fn new(writer: &'a Label, settings: ReadSettings) -> Result<Self> {
        if settings.kind == "tfe" {
            return Err(problem!(
                "it reads {writer} through tfe_outputs, which cannot be given other values"
            ));
        }
        Ok(Self { writer, settings })
    }
}
