//! A root in a stage.

use crate::{
    Purpose, Recorder, Root, Runner, errored_state, file_arguments, install, test_outputs_dir,
    unstaged_files, variables,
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
}

impl<'a> Deployment<'a> {
    /// Does `work` in a new stage that is ready for `invocation`, but not yet connected to state.
    /// Whatever happens, any state in the stage is rescued before the stage is removed.
    pub fn open<T>(
        root: &'a Root<'a>,
        recorder: &'a mut Recorder,
        invocation: Invocation,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let runner = Runner::start(root, recorder)?;
        let mut deployment = Self { stage: create_stage(root)?, root, invocation, runner };
        let outcome = deployment.prepare().and_then(|()| work(&mut deployment));
        match (outcome, deployment.stage.close()) {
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
                file_arguments::resolve_in_stage(&mut self.invocation, root, &self.stage.work_dir)?;
                errored_state::remind(self.stage.rescue_dir(), &self.invocation);
            }
            Purpose::Check => self.use_empty_home()?,
            Purpose::PlanTest => {}
        }
        variables::write(root, &self.stage.work_dir)?;
        if root.purpose == Purpose::Run
            && self.invocation.command().acts_on_configuration()
            && let Some(checkout) = root.launch.workspace()
        {
            unstaged_files::check(self, &checkout)?;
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

fn create_stage(root: &Root) -> Result<Stage> {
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
    Stage::create(options, |stage| install::into_stage(root, stage))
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
