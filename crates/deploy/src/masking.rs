//! Tells the run's [`Secrets`] what there is to learn from the root, its state and its plan.

use crate::{Connected, Deployment, Root};
use std::{collections::BTreeMap, mem};
use tf_base::{Result, text};
use tf_config::Scope;
use tf_engine::{CliConfig, Invocation, Plan, printed};
use tf_protocol::member::{Outputs, StateVersion};
use tf_root::RootModel;
use tf_secrets::Secrets;

/// What a state holds at one moment.
#[derive(Clone)]
pub struct StateNow {
    pub outputs: Outputs,
    /// `None` if only the outputs could be read.
    pub version: Option<StateVersion>,
}

impl Root<'_> {
    /// All that can be known before the engine runs `command`.
    pub(crate) fn add_secrets_to(&self, secrets: &mut Secrets, command: &Invocation) {
        let model = self.model(command);
        let environment = &model.settings.environment;
        secrets.add_environment(environment);
        secrets.add_tokens(&CliConfig::load(self.manifest.engine, environment));
        secrets.add_command(command, &self.manifest.sensitive_variables);
        secrets.add_variables(&model.scope);
        self.all_scopes(&model).iter().for_each(|scope| secrets.add_called_module(scope));
        match self.module_tree() {
            Ok(modules) => secrets.watch_attributes(tf_config::marked_attributes(&modules)),
            Err(_) => secrets.mark_incomplete(),
        }
        let named = command.values("backend-config").filter(|value| !value.contains('='));
        let in_files = named.map(|file| self.read_settings(file));
        for settings in in_files.chain([model.backend.map(|backend| backend.known())]) {
            match settings {
                Ok(settings) => secrets.add_settings(&settings),
                Err(_) => secrets.mark_incomplete(),
            }
        }
    }

    fn read_settings(&self, file: &str) -> Result<serde_json::Value> {
        let attributes = self.read_input_file(file)?.into_iter();
        attributes.map(|(name, value)| Ok((name, Scope::constant(&value)?))).collect()
    }
}

impl Deployment<'_> {
    /// Masks every secret that is known so far, and no value that only might have been one.
    pub fn mask(&mut self, text: &str) -> String {
        self.settle(text);
        self.runner.secrets.mask(text)
    }

    /// For text that leaves the run, as a summary's does.
    pub fn mask_without_colour(&mut self, text: &str) -> String {
        self.mask(&text::without_colour(text))
    }

    /// Notes the secrets that stand in plain outputs, for the roots that take them.
    pub fn find_secrets_in(&mut self, outputs: &mut Outputs) {
        for output in outputs.values_mut().filter(|output| !output.sensitive) {
            self.settle(&output.value);
            output.secrets = self.runner.secrets.found_in_value(&output.value);
        }
    }

    pub fn knows_all_secrets(&self) -> bool {
        self.runner.secrets.is_complete()
    }

    /// Evidence is written once the stage is gone, and the engine can no longer be asked.
    pub(crate) fn settle_secrets_of_evidence(&mut self) {
        let text = self.runner.recorder.text_to_keep();
        self.settle(&text);
    }

    fn settle(&mut self, text: &str) {
        let mut secrets = mem::take(self.runner.secrets);
        secrets.settle(text, &mut |source| self.pull_other_state(source));
        *self.runner.secrets = secrets;
    }

    /// Reads every state that the configuration is seen to read.
    fn add_secrets_of_remote_states(&mut self, model: &RootModel) {
        let sources = RootModel::remote_states(&self.root.all_scopes(model));
        let mut secrets = mem::take(self.runner.secrets);
        let mut is_read = |source| {
            secrets.add_remote_state(source, &mut |source| self.pull_other_state(source)).is_some()
        };
        if !sources.as_ref().is_ok_and(|sources| sources.iter().all(&mut is_read)) {
            secrets.mark_incomplete();
        }
        *self.runner.secrets = secrets;
    }
}

impl Connected<'_, '_> {
    /// Reads the outputs and the state, and learns their secrets.
    pub fn read_state(&mut self) -> Result<StateNow> {
        let outputs =
            self.outputs().inspect_err(|_| self.deployment.runner.secrets.mark_incomplete())?;
        // `state pull` cannot be pointed at the file that `-state` names.
        let command = &self.deployment.invocation;
        let is_same_state = !command.has("state") && !command.has("state-out");
        let pulled = self.pull_state();
        let runner = &mut self.deployment.runner;
        runner.secrets.add_outputs(&outputs);
        runner.recorder.add_outputs(&outputs);
        let version = match pulled {
            Ok(Some(state)) if is_same_state => {
                runner.secrets.add_state(&state);
                runner.recorder.add_serial(state.serial);
                Some(state.version())
            }
            Ok(None) if is_same_state && outputs.is_empty() => Some(StateVersion::default()),
            _ => {
                runner.secrets.mark_incomplete();
                None
            }
        };
        Ok(self.state.insert(StateNow { outputs, version }).clone())
    }

    /// For an engine that has printed `stdout` while planning, when we have no JSON of that plan and
    /// no state that has come of it. `earlier` is the state before, if an apply has begun since.
    pub(crate) fn allow_for_unread_plan(&mut self, stdout: &str, earlier: Option<&StateNow>) {
        // It has stopped before it read anything.
        if stdout.trim().is_empty() || !self.deployment.invocation.command().acts_on_configuration()
        {
            return;
        }
        if self.deployment.root.manifest.reads_state {
            let model = self.deployment.root.model(&self.deployment.invocation);
            self.deployment.add_secrets_of_remote_states(&model);
        }
        let none = BTreeMap::new();
        let earlier = earlier.or(self.state.as_ref()).map_or(&none, |state| &state.outputs).clone();
        self.require_sensitive_outputs(|name, stored| {
            let is_new = earlier.get(name).is_none_or(|old| Some(old.value.as_str()) != stored);
            stored.is_some() && (is_new || !printed::may_change_output(stdout, name))
        });
    }

    /// For a plan that has failed, and may not have come as far as its outputs.
    pub(crate) fn allow_for_failed_plan(&mut self, plan: &Plan) {
        self.require_sensitive_outputs(|name, stored| stored.is_some() || plan.has_output(name));
    }

    /// An output may be all that marks a value as sensitive, and the engine prints that value in plain
    /// wherever else it stands. `is_known` gets each such output's name, and its value in state.
    fn require_sensitive_outputs(&mut self, is_known: impl Fn(&str, Option<&str>) -> bool) {
        let model = self.deployment.root.model(&self.deployment.invocation);
        let stored = |name: &str| Some(self.state.as_ref()?.outputs.get(name)?.value.as_str());
        let are_all_known = model.scope.sensitive_values().is_ok_and(|found| {
            found.computed_outputs.iter().all(|name| is_known(name, stored(name)))
        });
        if !are_all_known {
            self.deployment.runner.secrets.mark_incomplete();
        }
    }
}
