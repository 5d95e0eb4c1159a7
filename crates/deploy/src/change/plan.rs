//! The first step: make a plan or take a saved one, read it, show it, and save it if that is asked for.

use super::Audience;
use crate::{Connected, Deployment, Mode, Purpose, Streams, hcp};
use std::path::{Path, PathBuf};
use tf_base::{
    Result,
    console::{self, Stream},
    files, os, problem,
};
use tf_engine::{EXIT_HAS_CHANGES, Invocation, Plan, printed::without_advice_on_applying};
use tf_protocol::{
    member::Report,
    names::{SIDE_FILE_SUFFIX, is_named_like_state},
};
use tf_stage::{Captured, Snapshot, seal::Recipients};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlanForm {
    /// The file holds the plan.
    Local,
    /// The file names a remote run that can be applied.
    SavedRun,
    /// A remote run that cannot be applied. The file names it, if the engine can show such a run.
    Speculative,
}

pub struct MadePlan {
    /// The text is empty if it has gone straight to the user, or if the plan is of an earlier run.
    pub printed: Captured,
    pub form: PlanForm,
    /// It may be absent or empty.
    pub file: PathBuf,
    /// `None` if nothing needs them, or if a remote run does not give them.
    pub details: Option<Plan>,
    /// Whether it is the plan of an earlier run, which the command names.
    pub is_saved: bool,
    /// Whether a saved plan was made with `-destroy`. `None` if its record does not tell.
    pub(crate) destroys: Option<bool>,
    /// Whether the user has seen the text as the engine printed it.
    is_shown: bool,
    /// The stage before and after planning, if the plan is to be saved.
    pub(crate) snapshots: Option<[Snapshot; 2]>,
}

impl MadePlan {
    pub(crate) fn new(printed: Captured, file: PathBuf) -> Result<Self> {
        let form = hcp::form_of(&file)?;
        Ok(Self {
            printed,
            form,
            file,
            details: None,
            is_saved: false,
            destroys: Some(false),
            is_shown: false,
            snapshots: None,
        })
    }

    /// A plan of an earlier run. It counts as having changes.
    pub(crate) fn saved(file: &Path) -> Result<Self> {
        let printed = Captured { code: EXIT_HAS_CHANGES, ..Captured::default() };
        Ok(Self { is_saved: true, ..Self::new(printed, file.to_owned())? })
    }

    pub fn has_succeeded(&self) -> bool {
        matches!(self.printed.code, 0 | EXIT_HAS_CHANGES)
    }

    /// A remote run with no changes has finished already.
    pub(crate) fn can_be_applied(&self) -> bool {
        self.form == PlanForm::Local || (self.form == PlanForm::SavedRun && self.has_changes())
    }

    /// The engine tells this only with `-detailed-exitcode`. A change that we see counts even if it does not.
    pub fn has_changes(&self) -> bool {
        self.printed.code == EXIT_HAS_CHANGES
            || self.details.as_ref().is_some_and(|plan| plan.overview(false).counts.has_changes())
    }
}

impl Connected<'_, '_> {
    /// With `is_in_sight`, the user sees the plan as it is made, and can answer the engine's questions.
    pub fn plan(&mut self, is_in_sight: bool) -> Result<MadePlan> {
        if let Some(saved) = self.saved_plan.take() {
            return Ok(saved);
        }
        let deployment = &mut *self.deployment;
        let typed = deployment.invocation.clone();
        let command = if typed.applies() { typed.plan_step()? } else { typed };
        deployment.make_way_for_sealed_plan()?;
        let before =
            deployment.file_to_save().map(|_| Snapshot::take(&deployment.stage.top)).transpose()?;
        let mut made = if let Some(inputs) = &deployment.root.settings.preview {
            deployment.plan_preview(inputs, &command)?
        } else if is_in_sight {
            deployment.plan_in_sight(command)?
        } else {
            deployment.plan_quietly(command)?
        };
        if let Some(before) = before {
            made.snapshots = Some([before, Snapshot::take(&deployment.stage.top)?]);
        }
        Ok(made)
    }

    /// Gets the plan's details if anything needs them, and learns its secrets.
    pub fn read(&mut self, made: &mut MadePlan, even_without_changes: bool) -> Result<()> {
        if self.deployment.invocation.applied_plan().is_some() {
            return Ok(());
        }
        let may_tell_more = made.printed.code != 0 || made.printed.stdout.contains("Warning: ");
        self.deployment.read_details(made, even_without_changes || may_tell_more)?;
        match &made.details {
            Some(plan) if !made.has_succeeded() => self.allow_for_failed_plan(plan),
            None if self.follows_state
                && (!made.has_succeeded() || made.form != PlanForm::Local) =>
            {
                self.allow_for_unread_plan(&made.printed.stdout, None);
            }
            _ => {}
        }
        Ok(())
    }

    /// In one piece, now that its secrets are known.
    pub(super) fn show(&mut self, made: &MadePlan, audience: &dyn Audience) {
        let Captured { stdout, stderr, .. } = &made.printed;
        for (stream, text) in [(Stream::Stdout, stdout), (Stream::Stderr, stderr)] {
            if !audience.has_terminal() {
                audience.tell(Report::Output { stream, text: self.deployment.mask(text) });
            } else if !made.is_shown {
                console::write(stream, text);
            }
        }
        if !made.has_succeeded() && !audience.has_terminal() {
            let mut said = self.deployment.mask_without_colour(stderr);
            if !self.deployment.knows_all_secrets() {
                "its error may hold a secret that could not be worked out. See the log of the run"
                    .clone_into(&mut said);
            }
            audience.tell(Report::EngineFailed(said));
        }
    }

    /// Does what `-out` asks for, if it is given.
    pub(super) fn save(&mut self, made: &MadePlan) -> Result<()> {
        let (Some(file), Some([before, after])) = (self.deployment.file_to_save(), &made.snapshots)
        else {
            return Ok(());
        };
        if file != made.file && !made.can_be_applied() {
            return Ok(());
        }
        let mut written = after.written_since(before);
        // Git's own files belong to this checkout.
        written
            .retain(|name| !is_named_like_state(name) && !name.split('/').any(|is| is == ".git"));
        self.deployment.save_plan(&made.file, &file, &self.location, before, &written)
    }
}

impl Deployment<'_> {
    /// Where the user wants the plan.
    pub(crate) fn file_to_save(&self) -> Option<PathBuf> {
        let file = self.invocation.saved_plan();
        file.filter(|file| !["", os::NULL_DEVICE].contains(file)).map(PathBuf::from)
    }

    /// The engine does not write a plan that is to be sealed, so it would not replace an older one if it fails.
    fn make_way_for_sealed_plan(&self) -> Result<()> {
        let (Some(file), Some(_)) = (self.file_to_save(), Recipients::from_environment()?) else {
            return Ok(());
        };
        if os::is_stream(&file) || file.is_dir() {
            return Err(problem!("a sealed plan cannot be written to {}", file.display())
                .fix("give -out the name of a plain file"));
        }
        files::remove(&files::with_suffix(&file, SIDE_FILE_SUFFIX))?;
        Ok(files::remove(&files::behind_links(&file))?)
    }

    /// Reading a plan starts the engine once more, and maybe the providers, so it is done only for someone who needs it.
    pub(crate) fn read_details(&mut self, made: &mut MadePlan, is_worth_it: bool) -> Result<()> {
        let is_for_others = self.mode == Mode::Stack || self.root.purpose == Purpose::PlanTest;
        let is_needed = self.has_plan_checks() || (is_for_others && is_worth_it);
        let is_for_evidence = self.runner.recorder.is_recording() && !is_for_others;
        if !(is_needed || is_for_evidence) || !files::has_content(&made.file) {
            return Ok(());
        }
        if made.details.is_none() {
            match self.read_plan(&made.file) {
                Ok(plan) => made.details = Some(plan),
                Err(cause) if made.form != PlanForm::Local => hcp::warn_of_unknown_plan(cause),
                Err(cause) if is_needed && made.has_succeeded() => return Err(cause),
                Err(_) => self.runner.secrets.mark_incomplete(),
            }
        }
        if let Some(plan) = &made.details {
            self.runner.secrets.add_plan(plan, &self.root.manifest.sensitive_variables);
        }
        Ok(())
    }

    fn plan_in_sight(&mut self, mut command: Invocation) -> Result<MadePlan> {
        let streams = Streams::of_user(self.runner.recorder);
        let is_read_by_us = self.has_plan_checks() || streams.captures_output();
        let is_sealing = Recipients::from_environment()?.is_some();
        let made = match self.file_to_save() {
            Some(file) if !is_sealing => MadePlan::new(self.run(&command, streams)?, file)?,
            None if !is_read_by_us => MadePlan::new(self.run(&command, streams)?, PathBuf::new())?,
            // A first attempt may be refused, which the user must not take for a failure.
            _ if hcp::may_upload(self) => return self.plan_quietly(command),
            _ => {
                let file = self.temporary_plan()?;
                command.remove_flag("out");
                let command = command.with_file_flag("out", &file);
                // This leaves out the advice on applying a file that is about to vanish.
                let printed =
                    self.with_variable("TF_IN_AUTOMATION", "1", |own| own.run(&command, streams));
                MadePlan::new(printed?, file)?
            }
        };
        Ok(MadePlan { is_shown: true, ..made })
    }

    pub(crate) fn plan_quietly(&mut self, mut command: Invocation) -> Result<MadePlan> {
        command.remove_flag("out");
        let file = self.temporary_plan()?;
        let mut made = if hcp::may_upload(self) {
            hcp::plan(self, &command, file)?
        } else {
            MadePlan::new(
                self.run(&command.with_file_flag("out", &file), Streams::silent())?,
                file,
            )?
        };
        made.printed.stdout.truncate(without_advice_on_applying(&made.printed.stdout).len());
        Ok(made)
    }

    fn temporary_plan(&self) -> Result<PathBuf> {
        let file = self.stage.scratch("tfplan");
        files::write_secret(&file, b"")?;
        Ok(file)
    }
}
