//! A root in a stage.

use crate::{
    Driver, Mode, Purpose, Root, Runner, Streams,
    backend::StateLocation,
    change::Oversight,
    checkout::{self, Mirrored},
    cut_schemas::CutSchemas,
    errored_state, hcp,
    local_state::LockInfo,
};
use tf_base::{Problem, Result, problem};
use tf_engine::{EngineEnv, Invocation};
use tf_protocol::Environment;
use tf_stage::{Captured, Snapshot, Stage};

pub struct Deployment<'a> {
    pub root: &'a Root<'a>,
    /// The same, unless the driver has made another root of it.
    pub(crate) declared: &'a Root<'a>,
    /// The command that the stage is for, with its file arguments resolved.
    pub invocation: Invocation,
    pub stage: Stage,
    pub oversight: Oversight,
    pub(crate) mode: Mode,
    pub(crate) runner: Runner<'a>,
    pub(crate) driver: &'a mut dyn Driver,
    pub(crate) mirrored: Mirrored,
    pub(crate) lock_info: Option<LockInfo>,
    /// The `-var-file` flags for the target's own variables, if they are passed that way.
    pub(crate) variable_flags: Vec<String>,
    /// The stage paths of those variable files that were added to the module.
    pub(crate) variable_files: Vec<String>,
    /// The workspace that `init` has chosen by itself, as it does for a `cloud` block with a name.
    pub(crate) selected_workspace: Option<String>,
    /// What `init` has found, so that it runs only once.
    pub(crate) initialised: Option<StateLocation>,
    /// The driver's own directory before an apply, for [`Self::keep_lasting_files`].
    pub(crate) before_apply: Option<Snapshot>,
}

impl<'a> Deployment<'a> {
    pub(crate) fn new(
        [declared, root]: [&'a Root<'a>; 2],
        mode: Mode,
        invocation: Invocation,
        stage: Stage,
        mirrored: Mirrored,
        runner: Runner<'a>,
        driver: &'a mut dyn Driver,
    ) -> Self {
        Self {
            root,
            declared,
            invocation,
            stage,
            mode,
            runner,
            driver,
            mirrored,
            oversight: Oversight::default(),
            lock_info: None,
            variable_flags: Vec::new(),
            variable_files: Vec::new(),
            selected_workspace: None,
            initialised: None,
            before_apply: None,
        }
    }

    pub(crate) fn prepare(&mut self) -> Result<()> {
        match self.root.purpose {
            Purpose::Run => {
                errored_state::remind(self.root, &self.invocation);
            }
            Purpose::Check => self.use_empty_home()?,
            Purpose::PlanTest => {}
        }
        if self.runner.masks_output {
            self.root.add_secrets_to(self.runner.secrets, &self.invocation);
        }
        self.require_sensitive_login_variables()?;
        self.require_previewable()?;
        self.runner.cut_schemas = CutSchemas::of(self.root, &self.stage.work_dir);
        self.choose_path();
        self.supply_variables()?;
        self.check_versions()?;
        if self.invocation.command().acts_on_configuration()
            && self.invocation.applied_plan().is_none()
        {
            self.warn_of_unusual_path();
        }
        hcp::prepare(self)?;
        self.restore_lasting_files()
    }

    /// Each step is tried, whatever has become of the one before.
    pub(crate) fn close(mut self, has_failed: bool) -> Result<()> {
        let is_refused = has_failed || self.runner.recorder.verdict.is_some();
        let left = self.driver.leave(&mut self.runner, is_refused);
        self.settle_secrets_of_evidence();
        if let Some(lock_info) = &self.lock_info {
            lock_info.remove_if_stale();
        }
        let kept = self.keep_lasting_files();
        if kept.is_err() {
            self.stage.leave_to_next_run();
        }
        Problem::of_both(left, Problem::of_both(kept, self.stage.close()))
    }

    /// Runs a command that leaves state alone. Any other needs a [`crate::Connected`].
    pub fn run(&mut self, command: &Invocation, streams: Streams) -> Result<Captured> {
        if command.command().writes_state() {
            return Err(problem!("{} cannot run in a stage that is not connected", command.name()));
        }
        self.drive(command, streams)
    }

    /// Does `work` while the engine has this variable too.
    pub fn with_variable<T>(
        &mut self,
        name: &str,
        value: &str,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let before = self.runner.env.clone();
        self.runner.env.set(name, value);
        let outcome = work(self);
        self.runner.env = before;
        outcome
    }

    pub fn env(&self) -> &EngineEnv {
        &self.runner.env
    }

    /// As [`crate::Recorder::ignored_failure`].
    pub fn is_failure_ignored(&self) -> bool {
        self.runner.recorder.ignored_failure.is_some()
    }

    pub fn is_interrupted(&mut self) -> bool {
        self.runner.process.is_interrupted()
    }

    /// The same as [`Self::workspace`], unless `init` has chosen one.
    pub fn state_workspace(&self) -> String {
        self.selected_workspace.clone().unwrap_or_else(|| self.workspace())
    }

    /// The workspace that the user or the target asks for.
    pub fn workspace(&self) -> String {
        self.invocation.workspace(&self.root.env)
    }

    /// The engines also look for plugins and credentials below the home directory.
    fn use_empty_home(&mut self) -> Result<()> {
        let Environment { env, env_inherit, .. } = &self.root.environment;
        if !env.contains_key("HOME") && !env_inherit.iter().any(|name| name == "HOME") {
            let home = self.stage.scratch("home");
            fs_err::create_dir(&home)?;
            self.runner.env.set("HOME", home);
        }
        Ok(())
    }
}

/// A stage as `plan` would have it, in which no engine is to run. The caller must close it.
pub fn stage_to_inspect(root: &Root, work_dir: &str, needs_copy: bool) -> Result<Stage> {
    let mut plan = Invocation::parse(&["plan".to_owned()], &root.env)?;
    Ok(checkout::fill_stage(root, work_dir, &mut plan, needs_copy)?.0)
}
