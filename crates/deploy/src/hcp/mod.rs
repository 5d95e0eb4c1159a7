//! HCP Terraform and services like it, whose server may make and apply the plans.
//!
//! Other code calls these functions for every root, and they do nothing for any other backend.

mod runs;
mod upload;
mod workspaces;

pub(crate) use runs::{form_of, plan, warn_of_unknown_plan, warning_if_abandoned};
pub(crate) use workspaces::run_before_first_workspace;

use crate::{Deployment, Root};
use tf_base::Result;
use tf_engine::Invocation;

/// Whether the engine may send a directory of the stage to the server.
pub(crate) fn may_upload(deployment: &Deployment) -> bool {
    starts_upload(deployment.root, &deployment.invocation)
}

fn starts_upload(root: &Root, command: &Invocation) -> bool {
    let is_forced_local = root.env.get("TF_FORCE_LOCAL_BACKEND").is_some();
    command.has("cloud-run")
        || (root.manifest.backend_traits().may_run_remotely
            && command.may_start_remote_run()
            && !is_forced_local)
}

/// Whether the stage has to be fit for an upload. A plan that was made locally must be applied among
/// the same files.
pub(crate) fn needs_real_files(root: &Root, command: &Invocation) -> bool {
    starts_upload(root, command)
        || (root.manifest.backend_traits().may_run_remotely && command.applied_plan().is_some())
}

/// Makes the stage safe to upload.
pub(crate) fn prepare(deployment: &Deployment) -> Result<()> {
    if needs_real_files(deployment.root, &deployment.invocation) {
        deployment.stage.rearrange(|| upload::prepare(deployment))?;
    }
    Ok(())
}
