//! `path.cwd` and `abspath()` give the stage's own path, and state keeps such values. A plan that is
//! made or applied at another path than usual would replace resources for no reason.
//!
//! A stage may have two paths. The *fixed* one is the same in every release and checkout. The other has
//! the repository's own names in it. The engine gets the fixed one wherever state may hold that.

use crate::{Deployment, Purpose, runner::inputs_with_path};
use std::path::Path;
use tf_base::{Result, console, files, problem};
use tf_engine::{EngineCommand, Plan};

const REMEDY: &str = "end the other run of this target, or free some space in the stages' directory. Then plan again";

impl Deployment<'_> {
    /// Goes by the configuration alone. A path may be hidden in state, as in `md5(path.cwd)`.
    pub(crate) fn choose_path(&mut self) {
        if self.root.manifest.uses_absolute_path && !self.mirrored.configuration_needs_names {
            self.use_fixed_path();
        }
    }

    /// Changes to the fixed path if the state holds it, or cannot be asked.
    pub(crate) fn keep_path_of_state(&mut self) {
        let (fixed, command) = (self.stage.fixed_top(), self.invocation.command());
        if self.known_top() == fixed || !command.acts_on_configuration() {
            return;
        }
        // JSON may spell a character of the home directory in another way.
        let home = fixed.ancestors().nth(2).unwrap_or(fixed);
        let ending = files::slashed(fixed.strip_prefix(home).unwrap_or(fixed));
        if self.state_text().map_or(true, |state| state.contains(&ending)) {
            self.use_fixed_path();
        }
    }

    /// For the apply of a plan that was made with the top at `made_in`.
    pub(crate) fn keep_path_of_plan(&mut self, made_in: &Path) {
        if made_in == self.stage.top {
            self.runner.other_path = None;
        } else if made_in == self.stage.fixed_top() && self.may_store_path() {
            self.use_fixed_path();
        }
    }

    /// The path of the top that a plan or state may come to hold.
    pub(crate) fn known_top(&self) -> &Path {
        let is_fixed = self.runner.other_path.is_some() || !self.may_store_path();
        if is_fixed { self.stage.fixed_top() } else { &self.stage.top }
    }

    fn may_store_path(&self) -> bool {
        let manifest = &self.root.manifest;
        manifest.uses_absolute_path
            || tf_root::providers_start_programs(manifest)
            || !inputs_with_path(&self.runner.env, &self.stage.top).is_empty()
    }

    fn use_fixed_path(&mut self) {
        let (top, fixed) = (self.stage.top.clone(), self.stage.fixed_top().to_owned());
        self.runner.other_path = (top != fixed).then_some((top, fixed));
    }

    /// Says so if this stage has another path than the one that state may hold.
    pub(crate) fn warn_of_unusual_path(&self) {
        let top = self.known_top().display();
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
        let has_path = self.root.manifest.uses_absolute_path
            || !inputs_with_path(&self.runner.env, &self.stage.top).is_empty();
        if is_apply && !self.stage.has_usual_path() && has_path {
            return Err(problem!("the configuration uses an absolute path such as path.cwd, so applying it in this stage could replace resources for no reason").fix(REMEDY));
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
        if was_usual && made_in == self.known_top() {
            return Ok(());
        }
        let mut affected = plan.resource_given(&files::slashed(made_in));
        if affected.is_none() && self.root.manifest.uses_absolute_path {
            // The path may be hidden in a value, as in `md5(path.cwd)`.
            affected = plan.replaced_resource();
        }
        let Some(address) = affected else { return Ok(()) };
        let (made_in, top) = (made_in.display(), self.known_top().display());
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
