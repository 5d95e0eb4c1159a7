use crate::{Stage, files, os};
use anyhow::{Context, Result, bail, ensure};
use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};
use tempfile::TempPath;
use tf_manifest::{Environment, Manifest};

/// They would make the engine look for providers and modules somewhere other than in the stage.
const RELOCATING: [&str; 3] =
    ["TF_DATA_DIR", "TF_PLUGIN_CACHE_DIR", "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"];

/// How the engine's environment differs from ours. `None` removes a variable.
#[derive(Clone, Default)]
pub struct EngineEnv(BTreeMap<String, Option<OsString>>);

impl EngineEnv {
    /// The operator's own environment, made to work from another directory.
    pub fn for_operator(caller: &Path) -> Self {
        let mut env = Self::default();
        RELOCATING.iter().for_each(|name| env.remove(name));
        for name in ["TF_CLI_CONFIG_FILE", "TF_LOG_PATH", "TMPDIR"] {
            if let Some(path) = env::var_os(name).filter(|path| !path.is_empty()) {
                env.set(name, caller.join(path));
            }
        }
        env
    }

    /// An environment in which nothing about the machine can change a result, except the variables
    /// that are `inherited` on purpose.
    pub fn hermetic(inherited: &[String]) -> Self {
        let mut env = Self::default();
        env.set("TF_CLI_CONFIG_FILE", if cfg!(windows) { "NUL" } else { "/dev/null" });
        env.set("CHECKPOINT_DISABLE", "1");
        env.set("TF_IN_AUTOMATION", "1");
        RELOCATING.iter().chain(&["TERRAFORM_CONFIG"]).for_each(|name| env.remove(name));
        for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            if (name.starts_with("TF_CLI_ARGS") || name == "TF_REATTACH_PROVIDERS")
                && !inherited.contains(&name)
            {
                env.remove(&name);
            }
        }
        env
    }

    pub fn for_run(manifest: &Manifest, target: &Environment, caller: &Path) -> Result<Self> {
        Self::for_operator(caller).with(manifest, target)
    }

    pub fn for_check(manifest: &Manifest, target: &Environment) -> Result<Self> {
        let env = Self::hermetic(&target.env_inherit);
        if let Some(name) = target.env_inherit.iter().find(|name| env.0.contains_key(*name)) {
            bail!(
                "{name} cannot be inherited, because the result would depend on the machine\n  fix: remove it from env_inherit, and set it in env if you need it"
            );
        }
        env.with(manifest, target)
    }

    fn with(mut self, manifest: &Manifest, target: &Environment) -> Result<Self> {
        for (variable, value) in &manifest.vars {
            let name = format!("TF_VAR_{variable}");
            if env::var_os(&name).is_none() {
                self.set(&name, value);
            }
        }
        if !target.workspace.is_empty() {
            self.set("TF_WORKSPACE", &target.workspace);
        }
        ensure!(
            !target.env.contains_key("TF_DATA_DIR"),
            "TF_DATA_DIR would hide the providers and modules of the build\n  fix: remove it from env"
        );
        target.env.iter().for_each(|(name, value)| self.set(name, value));
        Ok(self)
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(name.to_owned(), Some(value.into()));
    }

    pub fn remove(&mut self, name: &str) {
        self.0.insert(name.to_owned(), None);
    }

    /// The value that the engine will see, unless it is empty.
    pub fn get(&self, name: &str) -> Option<String> {
        let value = self.0.get(name).cloned().unwrap_or_else(|| env::var_os(name))?;
        value.into_string().ok().filter(|value| !value.is_empty())
    }

    pub fn workspace(&self) -> String {
        self.get("TF_WORKSPACE").unwrap_or_else(|| "default".to_owned())
    }

    /// A command that runs `engine` in `dir` with this environment.
    pub fn command(&self, engine: &Path, dir: &Path) -> Command {
        let mut command = Command::new(engine);
        command.current_dir(dir).env("PWD", dir);
        for (name, value) in &self.0 {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

/// An engine, ready to run in a stage.
pub struct Session {
    pub stage: Stage,
    pub env: EngineEnv,
    engine: PathBuf,
    supervisor: os::Supervisor,
    _short_tmpdir: Option<TempPath>,
}

pub struct Captured {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Session {
    /// Runs `work` in a new stage, and closes the stage whatever happens.
    pub fn within(
        engine: &Path,
        mut env: EngineEnv,
        create_stage: impl FnOnce() -> Result<Stage>,
        work: impl FnOnce(&mut Self) -> Result<i32>,
    ) -> Result<i32> {
        let supervisor = os::Supervisor::start()?;
        let engine = fs_err::canonicalize(engine)?;
        let short_tmpdir = env.get("TMPDIR").and_then(|dir| os::short_link_to(Path::new(&dir)));
        if let Some(link) = &short_tmpdir {
            env.set("TMPDIR", link.as_os_str());
        }
        let mut session =
            Self { stage: create_stage()?, env, engine, supervisor, _short_tmpdir: short_tmpdir };
        let outcome = work(&mut session);
        match (session.stage.close(), outcome) {
            (Ok(()), outcome) => outcome,
            (Err(unsaved), outcome) => {
                outcome
                    .err()
                    .inspect(|error| crate::report::print(format_args!("error: {error:#}")));
                Err(unsaved)
            }
        }
    }

    pub fn command(&self) -> Command {
        self.env.command(&self.engine, &self.stage.root)
    }

    pub fn run(&mut self, command: &mut Command) -> Result<i32> {
        let mut child = self.spawn(command)?;
        self.wait(&mut child)
    }

    pub fn spawn(&mut self, command: &mut Command) -> Result<Child> {
        ensure!(!self.supervisor.is_interrupted(), "interrupted");
        self.supervisor
            .spawn(command)
            .with_context(|| format!("cannot start {}", self.engine.display()))
    }

    pub fn wait(&mut self, child: &mut Child) -> Result<i32> {
        Ok(self.supervisor.wait(child)?)
    }

    pub fn is_interrupted(&mut self) -> bool {
        self.supervisor.is_interrupted()
    }

    /// Runs the engine with no terminal and no input.
    pub fn capture(&mut self, command: &mut Command) -> Result<Captured> {
        let paths = ["stdout", "stderr"].map(|name| self.stage.scratch(name));
        let [stdout, stderr] =
            paths.each_ref().map(|path| files::create(path, false).map(|file| file.into_parts().0));
        let code = self.run(command.stdin(Stdio::null()).stdout(stdout?).stderr(stderr?))?;
        let [stdout, stderr] = paths.map(|path| {
            fs_err::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        });
        Ok(Captured { code, stdout: stdout?, stderr: stderr? })
    }
}
