//! `path.cwd` and `abspath()` give the stage's own path, and state keeps such values. A plan that is
//! made or applied at another path than usual would replace resources for no reason.

use crate::{Deployment, Purpose};
use std::path::Path;
use tf_base::{Result, console, files, problem};
use tf_engine::{EngineCommand, Plan};

const REMEDY: &str = "end the other run of this target, or free some space in the stages' directory. Then plan again";

impl Deployment<'_> {
    /// Says so if this stage has another path than the one that state may hold.
    pub(crate) fn warn_of_unusual_path(&self) {
        let top = self.stage.top.display();
        if self.root.purpose == Purpose::PlanTest && self.root.manifest.uses_absolute_path {
            console::warn(format_args!(
                "a plan test runs in {top} and a binary elsewhere, so a value made from path.cwd or abspath() shows as changed"
            ));
        } else if self.root.purpose == Purpose::Run && !self.stage.has_usual_path() {
            console::warn(format_args!(
                "the target's usual stage is not free, so this run uses {top}, and a value made from path.cwd or abspath() shows as changed"
            ));
        }
    }

    /// For an `apply` that plans by itself, where we cannot look at the plan first.
    pub(crate) fn refuse_apply_at_unusual_path(&self) -> Result<()> {
        let command = &self.invocation;
        let is_apply = command.command() == EngineCommand::Apply
            && command.applied_plan().is_none()
            && !command.destroys();
        if is_apply && !self.stage.has_usual_path() && self.root.manifest.uses_absolute_path {
            return Err(problem!("the configuration uses path.cwd or abspath(), so applying it in this stage could replace resources for no reason").fix(REMEDY));
        }
        Ok(())
    }

    /// Refuses a plan that depends on the path `made_in`, unless that is the usual path and ours.
    pub(crate) fn refuse_plan_of_other_path(
        &self,
        plan: &Plan,
        made_in: &Path,
        was_usual: bool,
    ) -> Result<()> {
        if was_usual && made_in == self.stage.top {
            return Ok(());
        }
        let mut affected = plan.resource_given(&files::slashed(made_in));
        if affected.is_none() && self.root.manifest.uses_absolute_path {
            // The path may be hidden in a value, as in `md5(path.cwd)`.
            affected = plan.replaced_resource();
        }
        let Some(address) = affected else { return Ok(()) };
        let (made_in, top) = (made_in.display(), self.stage.top.display());
        let problem = if was_usual {
            problem!(
                "the plan was made in {made_in} and this run uses {top}, but its change to {address} may depend on that path"
            )
        } else {
            problem!(
                "the plan was made in {made_in}, which is not the target's usual stage, and its change to {address} may come from that path"
            )
        };
        if was_usual && self.stage.has_usual_path() {
            return Err(problem.fix("plan again here, or give both jobs the same XDG_STATE_HOME"));
        }
        Err(problem.fix(REMEDY))
    }
}
