//! Plans that may be remote runs. Only the server knows whether they are.
//!
//! With a `cloud` block, `-out` leaves a run that anyone can confirm. `backend "remote"` refuses that
//! flag, and so does a workspace that is connected to a repository.

use crate::{
    Deployment, Streams,
    change::{MadePlan, PlanForm},
};
use std::path::{Path, PathBuf};
use tf_base::{Problem, Result, console, files, os, problem};
use tf_engine::{
    Invocation,
    hcp::{self, Bookmark},
};
use tf_stage::seal;

pub(crate) fn form_of(file: &Path) -> Result<PlanForm> {
    let content = if file.is_file() { seal::read(file)? } else { Vec::new() };
    Ok(if Bookmark::parse(&content).is_some() { PlanForm::SavedRun } else { PlanForm::Local })
}

/// Makes a plan in `file`. If it is a remote run, that is a saved one only if it may be applied.
pub(crate) fn plan(
    deployment: &mut Deployment,
    command: &Invocation,
    file: PathBuf,
) -> Result<MadePlan> {
    let saves_runs = deployment.root.manifest.backend_traits().saves_remote_runs;
    let may_be_applied = deployment.invocation.applies() || deployment.file_to_save().is_some();
    let mut saving = command.clone().with_file_flag("out", &file);
    if saves_runs && !may_be_applied {
        saving = only_for_local_execution(saving);
    }
    let printed = deployment.run(&saving, Streams::silent())?;
    if printed.code != 1 || !hcp::needs_local_execution(&printed.stderr) {
        return MadePlan::new(printed, file);
    }

    let printed = deployment.run(command, Streams::silent())?;
    if let Some(bookmark) = Bookmark::of_printed_run(&printed.stdout).filter(|_| saves_runs) {
        files::write_json(&file, &bookmark.0)?;
    }
    let mut made = MadePlan::new(printed, file)?;
    made.form = PlanForm::Speculative;
    Ok(made)
}

/// A remote run refuses any parallelism but the default, before it uploads or creates anything. A
/// local run is as good with one less. So this plans if execution is local, and otherwise says that it is not.
fn only_for_local_execution(plan: Invocation) -> Invocation {
    if plan.values("parallelism").last().is_some_and(|given| given != hcp::DEFAULT_PARALLELISM) {
        return plan;
    }
    plan.with_words(&["-parallelism=9"])
}

pub(crate) fn warn_of_unknown_plan(cause: Problem) {
    console::warn(
        problem!("the details of the remote plan are not known")
            .caused_by(cause)
            .fix_instead("use a token that may administer the workspace, if you need them"),
    );
}

/// What to tell the user if the plan is given up, in case it is a saved run that anyone can confirm.
pub(crate) fn warning_if_abandoned(made: &MadePlan) -> Option<String> {
    let is_waiting = match made.form {
        PlanForm::SavedRun => made.can_be_applied(),
        // An interrupt stops the engine before it writes the file, but the server goes on planning.
        PlanForm::Local => !made.has_succeeded() && os::has_been_interrupted(),
        PlanForm::Speculative => false,
    };
    let from_file = || Bookmark::parse(&seal::read(&made.file).ok()?)?.describe();
    let run = is_waiting.then(|| hcp::run_link(&made.printed.stdout).or_else(from_file))??;
    let problem = problem!("the plan is still saved on the server, where it can be confirmed");
    Some(format!("warning: {}\n", problem.fix(format!("discard {run}"))))
}
