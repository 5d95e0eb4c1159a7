//! Makes a plan that we then look at ourselves, as a stack and a plan test do.
//!
//! That usually means `plan -out`. A workspace of HCP Terraform that runs remotely is different.
//! With a `cloud` block, `-out` leaves a run that anyone can confirm, and `backend "remote"` refuses it.

use crate::Deployment;
use std::path::{Path, PathBuf};
use tf_base::{
    Result,
    console::{self, Stream},
    files, problem,
};
use tf_engine::{
    EXIT_HAS_CHANGES, Invocation, Plan,
    hcp::{self, Bookmark},
    without_advice_on_applying,
};
use tf_stage::Captured;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlanUse {
    /// It may be applied, in this run or a later one.
    Apply,
    /// It will never be applied.
    Look,
}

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
    pub printed: Captured,
    pub form: PlanForm,
    pub file: PathBuf,
}

impl MadePlan {
    /// A plan of an earlier run. It counts as having changes.
    pub fn saved(file: PathBuf) -> Result<Self> {
        Self::shown(EXIT_HAS_CHANGES, file)
    }

    /// A plan whose text has gone straight to the user.
    pub(crate) fn shown(code: i32, file: PathBuf) -> Result<Self> {
        let form = if is_bookmark(&file)? { PlanForm::SavedRun } else { PlanForm::Local };
        Ok(Self {
            printed: Captured { code, stdout: String::new(), stderr: String::new() },
            form,
            file,
        })
    }
    pub fn has_succeeded(&self) -> bool {
        matches!(self.printed.code, 0 | EXIT_HAS_CHANGES)
    }

    pub fn has_changes(&self) -> bool {
        self.printed.code == EXIT_HAS_CHANGES
    }
}

impl Deployment<'_> {
    /// Runs the deployment's `plan` command with no input. It must have `-detailed-exitcode`.
    pub fn plan(&mut self, purpose: PlanUse) -> Result<MadePlan> {
        self.plan_quietly(&self.invocation.clone(), purpose)
    }

    /// Runs `plan` for the user to see, and to answer the engine's questions.
    pub(crate) fn plan_in_sight(
        &mut self,
        plan: &Invocation,
        purpose: PlanUse,
    ) -> Result<MadePlan> {
        if self.may_upload() {
            // The first attempt may be refused, which the user must not take for a failure.
            let made = self.plan_quietly(plan, purpose)?;
            console::write(Stream::Stdout, &made.printed.stdout);
            console::write(Stream::Stderr, &made.printed.stderr);
            return Ok(made);
        }
        let (file, env) = (self.stage.scratch("tfplan"), self.runner.env.clone());
        // This leaves out the advice on applying a file that is about to vanish.
        self.runner.env.set("TF_IN_AUTOMATION", "1");
        let code =
            self.runner.run(&self.stage.work_dir, &plan.clone().with_file_flag("out", &file));
        self.runner.env = env;
        MadePlan::shown(code?, file)
    }

    fn plan_quietly(&mut self, plan: &Invocation, purpose: PlanUse) -> Result<MadePlan> {
        let file = self.stage.scratch("tfplan");
        let mut saving = plan.clone().with_file_flag("out", &file);
        if purpose == PlanUse::Look && self.root.manifest.has_cloud_block() && self.may_upload() {
            saving = only_for_local_execution(saving);
        }
        let mut printed = self.capture(&saving)?;
        let mut form = if is_bookmark(&file)? { PlanForm::SavedRun } else { PlanForm::Local };

        if self.may_upload() && printed.code == 1 && hcp::needs_local_execution(&printed.stderr) {
            (printed, form) = (self.capture(plan)?, PlanForm::Speculative);
            if self.root.manifest.has_cloud_block()
                && let Some(bookmark) = Bookmark::of_printed_run(&printed.stdout)
            {
                files::write_json(&file, &bookmark.0)?;
            }
        }
        printed.stdout.truncate(without_advice_on_applying(&printed.stdout).len());
        Ok(MadePlan { printed, form, file })
    }

    /// `None` for a remote run that does not give its plan as JSON.
    pub fn details_of(&mut self, made: &MadePlan) -> Result<Option<Plan>> {
        if made.form == PlanForm::Local {
            return self.read_plan(&made.file).map(Some);
        }
        if made.file.exists() {
            match self.read_plan(&made.file) {
                Ok(plan) => return Ok(Some(plan)),
                Err(cause) => console::note(
                    problem!("warning: the details of the remote plan are not known")
                        .caused_by(cause)
                        .fix_instead(
                            "use a token that may administer the workspace, if you need them",
                        ),
                ),
            }
        }
        self.runner.recorder.has_unknown_secrets = true;
        Ok(None)
    }
}

/// A remote run refuses any parallelism but the default, before it uploads or creates anything. A
/// local run is as good with one less. So this plans if execution is local, and otherwise says that it is not.
fn only_for_local_execution(plan: Invocation) -> Invocation {
    if plan.values("parallelism").last().is_some_and(|given| given != hcp::DEFAULT_PARALLELISM) {
        return plan;
    }
    plan.with_words(&["-parallelism=9"])
}

/// Whether the file names a remote run.
pub(crate) fn is_bookmark(file: &Path) -> Result<bool> {
    Ok(files::read_if_present(file)?.is_some_and(|content| Bookmark::parse(&content).is_some()))
}
