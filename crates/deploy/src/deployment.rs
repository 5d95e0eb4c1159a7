//! A root in a stage.

use crate::{
    Purpose, Recorder, Root, Runner,
    checkout::{self, Mirrored},
    errored_state, file_arguments, install,
    local_state::LockInfo,
    test_outputs_dir,
};
use std::path::{Path, PathBuf};
use tf_base::{Result, digest, os};
use tf_engine::Invocation;
use tf_protocol::Environment;
use tf_stage::{Captured, RescueDir, Stage, StageOptions};

pub struct Deployment<'a> {
    pub root: &'a Root<'a>,
    /// The command that the stage is for, with its file arguments resolved.
    pub invocation: Invocation,
    pub stage: Stage,
    pub runner: Runner<'a>,
    pub(crate) mirrored: Mirrored,
    pub(crate) lock_info: Option<LockInfo>,
    /// The `-var-file` flags for the target's own variables, unless those are files of the module.
    pub(crate) variable_flags: Vec<String>,
}

impl<'a> Deployment<'a> {
    /// Does `work` in a new stage that is ready for `invocation`, but not yet connected to state.
    /// Whatever happens, any state in the stage is rescued before the stage is removed.
    pub fn open<T>(
        root: &'a Root<'a>,
        recorder: &'a mut Recorder,
        mut invocation: Invocation,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let runner = Runner::start(root, recorder)?;
        if root.purpose == Purpose::Run {
            file_arguments::resolve_for_stage(&mut invocation, root)?;
        }
        let mut mirrored = Mirrored::default();
        let stage = create_stage(root, |stage| {
            install::into_stage(root, stage)?;
            mirrored = checkout::mirror_into(stage, root, &invocation)?;
            Ok(())
        })?;
        let mut deployment = Self {
            root,
            invocation,
            stage,
            runner,
            mirrored,
            lock_info: None,
            variable_flags: Vec::new(),
        };
        let outcome = deployment.prepare().and_then(|()| work(&mut deployment));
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

    /// Runs the engine in the stage, with no input, and gives what it printed.
    pub fn capture(&mut self, invocation: &Invocation) -> Result<Captured> {
        self.runner.capture(&self.stage.work_dir, invocation)
    }

    /// The workspace whose state the command concerns.
    pub fn workspace(&self) -> String {
        self.invocation.workspace(&self.root.env)
    }

    fn prepare(&mut self) -> Result<()> {
        let root = self.root;
        match root.purpose {
            Purpose::Run => {
                errored_state::remind(self.stage.rescue_dir(), &self.invocation);
            }
            Purpose::Check => self.use_empty_home()?,
            Purpose::PlanTest => {}
        }
        self.supply_variables()?;
        if self.invocation.command().acts_on_configuration() {
            self.mirrored.check(&self.stage, root, &self.invocation)?;
            if self.invocation.applied_plan().is_none() {
                self.warn_of_unusual_path();
            }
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

fn create_stage(root: &Root, fill: impl FnOnce(&Stage) -> Result<()>) -> Result<Stage> {
    let is_run = root.purpose == Purpose::Run;
    let checkout = root.launch.workspace();
    // A root at the top of the workspace can see the name of its directory. Natively that is the
    // checkout's name.
    let top_name = match checkout.as_deref().and_then(Path::file_name) {
        Some(name) if is_run && root.manifest.root.is_empty() => name.to_string_lossy(),
        _ => "workspace".into(),
    };
    let kept = if is_run {
        kept_state_dir(root, checkout.as_deref())
    } else {
        test_outputs_dir().unwrap_or_else(os::fixed_temporary_dir).join("state")
    };
    let options = StageOptions {
        rescue_dir: RescueDir::new(&kept, &root.label, &root.env.workspace()),
        survives_restart: is_run,
        top_name: &top_name,
        work_dir: &root.manifest.root,
    };
    Stage::create(options, fill)
}

/// The directory for state that a run leaves in its stage. Each checkout has its own.
fn kept_state_dir(root: &Root, checkout: Option<&Path>) -> PathBuf {
    if let Some(dir) = std::env::var_os("RULES_TERRAFORM_STATE_DIR")
        && !dir.is_empty()
    {
        return root.launch.caller.join(dir);
    }
    let checkout = checkout.unwrap_or(Path::new(""));
    let checkout = checkout.canonicalize().unwrap_or_else(|_| checkout.to_owned());
    let name = checkout.file_name().unwrap_or_default().to_string_lossy();
    let fingerprint = digest::fingerprint(&[&checkout.to_string_lossy()]);
    let base = match os::user_state_dir() {
        Some(dir) => dir.join("rules_terraform"),
        None => os::fixed_temporary_dir(),
    };
    base.join("kept").join(format!("{name}-{}", &fingerprint[..8]))
}
