//! The environment in which an engine runs.

use std::{collections::BTreeMap, env, ffi::OsString, path::Path, process::Command};
use tf_base::{Result, os, problem};
use tf_protocol::{Environment, Installed, Manifest};

/// They would make the engine look for providers and modules somewhere other than in the stage.
const RELOCATING: [&str; 3] =
    ["TF_DATA_DIR", "TF_PLUGIN_CACHE_DIR", "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"];

/// Tells the engine where providers listen that somebody else has started.
pub const RUNNING_PROVIDERS: &str = "TF_REATTACH_PROVIDERS";

/// How the engine's environment differs from ours.
#[derive(Clone, Default)]
pub struct EngineEnv {
    /// `None` removes a variable.
    changes: BTreeMap<String, Option<OsString>>,
    /// Whether nothing is taken from our own environment.
    is_closed: bool,
}

impl EngineEnv {
    /// These variables and no others.
    pub fn only(variables: BTreeMap<String, String>) -> Self {
        let changes = variables.into_iter().map(|(name, value)| (name, Some(value.into())));
        Self { changes: changes.collect(), is_closed: true }
    }

    /// The operator's own environment, made to work from another directory.
    pub fn for_operator(caller: &Path) -> Self {
        let mut env = Self::default();
        RELOCATING.iter().for_each(|name| env.remove(name));
        for name in ["SSL_CERT_FILE", "TF_CLI_CONFIG_FILE", "TF_LOG_PATH", "TMPDIR"] {
            if let Some(path) = env::var_os(name)
                && !path.is_empty()
            {
                env.set(name, caller.join(path));
            }
        }
        env
    }

    /// An environment in which nothing about the machine can change a result, except the variables
    /// that are `inherited` on purpose.
    pub fn hermetic(inherited: &[String]) -> Self {
        let mut env = Self::default();
        env.set("TF_CLI_CONFIG_FILE", os::NULL_DEVICE);
        env.set("CHECKPOINT_DISABLE", "1");
        env.set("TF_IN_AUTOMATION", "1");
        RELOCATING.iter().chain(&["TERRAFORM_CONFIG"]).for_each(|name| env.remove(name));
        for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            if (name.starts_with("TF_CLI_ARGS") || name == RUNNING_PROVIDERS)
                && !inherited.contains(&name)
            {
                env.remove(&name);
            }
        }
        env
    }

    /// `init` starts no provider, yet it would hash each one twice, which for AWS takes over a second. With
    /// this it takes them to be running already, and leaves them alone. It then writes no lock.
    pub fn without_providers(installed: &Installed) -> Self {
        let nowhere = serde_json::json!({
            "Protocol": "grpc",
            "ProtocolVersion": 5,
            "Addr": {"Network": "unix", "String": "no-provider-is-started"},
        });
        let running = installed
            .providers
            .iter()
            .map(|provider| (provider.address.to_string(), nowhere.clone()));
        let mut env = Self::default();
        env.set(RUNNING_PROVIDERS, serde_json::Value::from_iter(running).to_string());
        env
    }

    pub fn for_run(manifest: &Manifest, target: &Environment, caller: &Path) -> Result<Self> {
        Self::for_operator(caller).with(manifest, target)
    }

    pub fn for_check(manifest: &Manifest, target: &Environment) -> Result<Self> {
        let env = Self::hermetic(&target.env_inherit);
        if let Some(name) = target.env_inherit.iter().find(|name| env.changes.contains_key(*name)) {
            return Err(problem!(
                "{name} cannot be inherited, because the result would depend on the machine"
            )
            .fix("remove it from env_inherit, and set it in env if you need it"));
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
        if target.env.contains_key("TF_DATA_DIR") {
            return Err(problem!("TF_DATA_DIR would hide the providers and modules of the build")
                .fix("remove it from env"));
        }
        target.env.iter().for_each(|(name, value)| self.set(name, value));
        Ok(self)
    }

    /// Whether the variable would make the engine look past the stage for providers and modules.
    pub fn relocates(name: &str) -> bool {
        RELOCATING.contains(&name)
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.changes.insert(name.to_owned(), Some(value.into()));
    }

    /// Takes over whatever `other` sets or removes.
    pub fn extend(&mut self, other: &Self) {
        self.changes.extend(other.changes.clone());
    }

    pub fn remove(&mut self, name: &str) {
        self.changes.insert(name.to_owned(), None);
    }

    /// The value that the engine will see, unless it is empty.
    pub fn get(&self, name: &str) -> Option<String> {
        let value = match self.changes.get(name) {
            Some(value) => value.clone()?,
            None if self.is_closed => return None,
            None => env::var_os(name)?,
        };
        value.into_string().ok().filter(|value| !value.is_empty())
    }

    /// All that the engine will see.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let inherited = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let names = inherited.chain(self.changes.keys().cloned());
        names.filter_map(|name| self.get(&name).map(|value| (name, value))).collect()
    }

    pub fn workspace(&self) -> String {
        self.get("TF_WORKSPACE").unwrap_or_else(|| "default".to_owned())
    }

    /// A command that would run `program` in `dir` with this environment.
    pub fn command(&self, program: &Path, dir: &Path) -> Command {
        let mut command = Command::new(program);
        if self.is_closed {
            command.env_clear();
        }
        command.current_dir(dir).env("PWD", dir);
        self.apply_to(&mut command);
        command
    }

    /// Sets and removes the variables in which this differs from our own environment.
    pub fn apply_to(&self, command: &mut Command) {
        for (name, value) in &self.changes {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}
