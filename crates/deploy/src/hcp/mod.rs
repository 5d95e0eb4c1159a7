//! HCP Terraform and services like it, whose server may make and apply the plans.
//!
//! Other code calls these functions for every root, and they do nothing for any other backend.

mod runs;
mod upload;
mod workspaces;

pub(crate) use runs::{form_of, plan, warn_of_unknown_plan, warning_if_abandoned};
pub(crate) use workspaces::run_before_first_workspace;

use crate::Deployment;
use tf_base::Result;

/// Whether the engine may send a directory of the stage to the server.
pub(crate) fn may_upload(deployment: &Deployment) -> bool {
    let (root, command) = (deployment.root, &deployment.invocation);
    let is_forced_local = root.env.get("TF_FORCE_LOCAL_BACKEND").is_some();
    command.has("cloud-run")
        || (root.manifest.backend_traits().may_run_remotely
            && command.may_start_remote_run()
            && !is_forced_local)
}

/// Makes the stage safe to upload.
pub(crate) fn prepare(deployment: &Deployment) -> Result<()> {
    // A plan that was made locally must be applied among the same files.
    let applies_saved_plan = deployment.root.manifest.backend_traits().may_run_remotely
        && deployment.invocation.applied_plan().is_some();
    if may_upload(deployment) || applies_saved_plan {
        deployment.stage.rearrange(|| upload::prepare(deployment))?;
    }
    Ok(())
}
