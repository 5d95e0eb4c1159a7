//! A root in a stage.

use crate::{
    Purpose, Recorder, Root, Runner, StateLocation,
    checkout::{self, Mirrored},
    file_arguments, install,
    local_state::LockInfo,
    unit, unused_state, upload,
};
use std::path::Path;
use tf_base::Result;
use tf_engine::Invocation;
use tf_protocol::{Environment, Unit};
use tf_stage::{Captured, Stage, StageOptions};

pub struct Deployment<'a> {
    pub root: &'a Root<'a>,
    /// The command that the stage is for, with its file arguments resolved.
    pub invocation: Invocation,
    pub stage: Stage,
    pub runner: Runner<'a>,
    pub(crate) mirrored: Mirrored,
    pub(crate) lock_info: Option<LockInfo>,
    /// The `-var-file` flags for the target's own variables, if they are passed that way.
    pub(crate) variable_flags: Vec<String>,
    /// The stage paths of those variable files that were added to the module.
    pub(crate) variable_files: Vec<String>,
    /// The workspace that `init` has chosen by itself, as it does for a `cloud` block with a name.
    pub(crate) selected_workspace: Option<String>,
    /// Present once `init` has run.
    pub(crate) location: Option<StateLocation>,
}

impl<'a> Deployment<'a> {
    /// Does `work` in a new stage that is ready for `invocation`, but not yet connected to state.
    /// Whatever happens, any state in the stage is rescued before the stage is removed.
    pub fn open<'r: 'a, T>(
        root: &'a mut Root<'r>,
        recorder: &'a mut Recorder,
        mut invocation: Invocation,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        root.leave_unit();
        let mut runner = Runner::start(root, recorder)?;
        let (mut stage, mirrored) = fill_stage(root, &mut invocation)?;
        let mut ready = Ok(());
        if invocation.command().acts_on_configuration() {
            ready = mirrored.check(&stage, root, &invocation);
        }
        let ready = ready.and_then(|()| unit::prepare(root, &mut stage, &mut runner, &invocation));
        Self::work_in(root, invocation, (stage, mirrored), runner, |deployment| {
            ready.and_then(|()| deployment.prepare()).and_then(|()| work(deployment))
        })
    }

    /// The same for a root that is known to be no Terragrunt unit, and a command that only reads state.
    pub fn open_module<T>(
        root: &'a Root<'a>,
        recorder: &'a mut Recorder,
        mut invocation: Invocation,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let runner = Runner::start(root, recorder)?;
        let staged = fill_stage(root, &mut invocation)?;
        Self::work_in(root, invocation, staged, runner, |deployment| {
            deployment.prepare().and_then(|()| work(deployment))
        })
    }

    fn work_in<T>(
        root: &'a Root<'a>,
        invocation: Invocation,
        (stage, mirrored): (Stage, Mirrored),
        runner: Runner<'a>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut deployment = Self {
            root,
            invocation,
            stage,
            runner,
            mirrored,
            lock_info: None,
            variable_flags: Vec::new(),
            variable_files: Vec::new(),
            selected_workspace: None,
            location: None,
        };
        let outcome = work(&mut deployment);
        let left = deployment.runner.leave_unit(outcome.is_err());
        let outcome = outcome.and_then(|value| left.map(|()| value));
        if let Some(lock_info) = &deployment.lock_info {
            lock_info.remove_if_stale();
        }
        let kept = match (deployment.deliver_files_beside_checkout(), deployment.stage.close()) {
            (Err(undelivered), Err(unsaved)) => Err(undelivered.and(unsaved)),
            (delivered, closed) => delivered.and(closed),
        };
        match (outcome, kept) {
            (outcome, Ok(())) => outcome,
            (Ok(_), Err(unsaved)) => Err(unsaved),
            (Err(problem), Err(unsaved)) => Err(problem.and(unsaved)),
        }
    }

    /// Does `work` in a stage as `plan` would have it, but with nothing to say and no engine to run.
    pub fn inspect<T>(root: &'a Root<'a>, work: impl FnOnce(&Stage) -> Result<T>) -> Result<T> {
        let stage = Self::stage_to_inspect(root)?;
        let outcome = work(&stage);
        stage.close().and(outcome)
    }

    pub(crate) fn stage_to_inspect(root: &Root) -> Result<Stage> {
        let plan = Invocation::parse(&["plan".to_owned()], &root.env)?;
        create_stage(root, |stage| {
            install::into_stage(root, stage)?;
            checkout::mirror_into(stage, root, &plan).map(drop)
        })
    }

    /// Runs the engine in the stage, with no input, and gives what it printed.
    pub fn capture(&mut self, invocation: &Invocation) -> Result<Captured> {
        self.runner.capture(&self.stage.work_dir, invocation)
    }

    /// The same as [`Self::workspace`], unless `init` has chosen one.
    pub fn state_workspace(&self) -> String {
        self.selected_workspace.clone().unwrap_or_else(|| self.workspace())
    }

    /// The workspace that the user or the target asks for.
    pub fn workspace(&self) -> String {
        self.invocation.workspace(&self.root.env)
    }

    /// Whether the engine may send a directory of the stage to HCP Terraform.
    pub(crate) fn may_upload(&self) -> bool {
        let is_forced_local = self.root.env.get("TF_FORCE_LOCAL_BACKEND").is_some();
        self.invocation.has("cloud-run")
            || (self.root.manifest.has_hcp_backend()
                && self.invocation.may_start_remote_run()
                && !is_forced_local)
    }

    fn prepare(&mut self) -> Result<()> {
        let root = self.root;
        match root.purpose {
            Purpose::Run => {
                unused_state::remind_of_errored(self.stage.rescue_dir(), &self.invocation);
            }
            Purpose::Check => self.use_empty_home()?,
            Purpose::PlanTest => {}
        }
        self.supply_variables()?;
        self.check_versions()?;
        if self.invocation.command().acts_on_configuration()
            && self.invocation.applied_plan().is_none()
        {
            self.warn_of_unusual_path();
        }
        // A plan that was made locally must be applied among the same files.
        if self.may_upload()
            || (root.manifest.has_hcp_backend() && self.invocation.applied_plan().is_some())
        {
            upload::prepare(self)?;
        }
        Ok(())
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

fn fill_stage(root: &Root, invocation: &mut Invocation) -> Result<(Stage, Mirrored)> {
    if root.purpose == Purpose::Run {
        file_arguments::resolve_for_stage(invocation, root)?;
    }
    let mut mirrored = Mirrored::default();
    let stage = create_stage(root, |stage| {
        install::into_stage(root, stage)?;
        mirrored = checkout::mirror_into(stage, root, invocation)?;
        Ok(())
    })?;
    Ok((stage, mirrored))
}

fn create_stage(root: &Root, fill: impl FnOnce(&Stage) -> Result<()>) -> Result<Stage> {
    let is_run = root.purpose == Purpose::Run;
    let checkout = root.launch.workspace();
    // A root at the top of the workspace can see the name of its directory. Natively that is the
    // checkout's name.
    let top_name = match checkout.as_deref().and_then(Path::file_name) {
        Some(name) if is_run && root.manifest.root.is_empty() => name.to_string_lossy(),
        _ => "workspace".into(),
    };
    let options = StageOptions {
        rescue_dir: root.rescue_dir(),
        survives_restart: is_run,
        top_name: &top_name,
        work_dir: &root.manifest.unit.as_ref().map_or(root.manifest.root.clone(), Unit::work_dir),
    };
    Stage::create(options, fill)
}
