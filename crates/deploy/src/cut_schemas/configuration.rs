//! The relay for a command that loads the configuration and the state.

use super::{CutSchemas, LOCAL_PROVISIONER, LastPlan, Modules, Relaying, environment_of_schemas};
use std::{collections::BTreeMap, path::Path, process::Command};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_relay::Query;

impl CutSchemas {
    /// `program` is the engine.
    pub(super) fn for_configuration(
        &self,
        program: &Path,
        command: &Invocation,
        env: &EngineEnv,
    ) -> Option<Relaying> {
        let state = self.state.as_ref()?;
        let mut pull = Command::new(program);
        self.without_providers.apply_to(&mut pull);
        state.query.apply_to(&mut pull);

        let modules = Modules::read(self.engine, &self.dir).ok()?;
        let mut words = modules.words().ok()?;
        for argument in command.arguments().iter().filter(|argument| !argument.sets_variables()) {
            words.add(argument.value.as_deref().unwrap_or_default().as_bytes());
        }
        let has_provisioner = words.contains(LOCAL_PROVISIONER);
        if has_provisioner && command.applies() {
            return None;
        }
        let mut setup = self.setup(command.command(), env, None, BTreeMap::new());
        if !self.is_backend_slow {
            setup.words = Some(words);
            setup.state_query = Some(Query::of(&pull));
        }
        let takes_lock = command.command() != EngineCommand::Show
            && (!command.has("lock") || command.is_on("lock"));
        setup.is_state_locked = state.has_lock && takes_lock;
        for (known, relayed) in self.providers.iter().zip(&mut setup.providers) {
            // The engine does not check the version of a provider that is attached.
            if !modules.allow(&known.installed) {
                return None;
            }
            // These configure each provider more than once. Unless the relay can tell when a process is
            // done, it would need twice the memory.
            if command.applies() || command.destroys() {
                relayed.most_configurations = Some(modules.configurations_of(&known.installed)?);
            }
        }
        let plan = command.saved_plan().map(|file| LastPlan {
            file: self.dir.join(file),
            environment: environment_of_schemas(env),
            has_provisioner,
            schemas: BTreeMap::new(),
        });
        Some(Relaying { setup, plan })
    }
}
