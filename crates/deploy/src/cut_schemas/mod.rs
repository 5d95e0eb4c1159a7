//! Decides which starts of the engine go through the relay, and which types those keep.
//!
//! The relay is used if any provider of the root has a large schema. It then stands in front of all of
//! them, so that the engine starts no provider, and none inherits the variable that attaches the engine.
//! Whatever cannot be shown to give the native result runs in the plain way, from the start.

mod configuration;
mod modules;
mod plans;
mod providers;
mod validate;

pub(crate) use plans::add_schemas;

use crate::{Deployment, Root, backend::StateLocation};
use modules::Modules;
use plans::LastPlan;
use providers::Known;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};
use tf_base::Result;
use tf_engine::{CliConfig, EngineCommand, EngineEnv, Invocation, RUNNING_PROVIDERS};
use tf_protocol::{BackendTraits, Engine};
use tf_relay::{
    MAY_REACH_INFRASTRUCTURE, Outcome, Relayed, Schema, Setup, TIME_TO_READ_STATE, Words,
};

/// The provisioner that starts programs, which would inherit the variable.
const LOCAL_PROVISIONER: &str = "local-exec";

pub(crate) struct CutSchemas {
    engine: Engine,
    /// Where the engine runs on the root.
    dir: PathBuf,
    providers: Vec<Known>,
    /// Spares an engine that starts no provider the hashing of them.
    without_providers: EngineEnv,
    /// Absent until the stage is connected, and with a backend that may run the plan elsewhere.
    state: Option<StateAccess>,
    /// Set if reading the state once more would take too long, as when a login waits for a person.
    is_backend_slow: bool,
    /// As [`Root::shared_schemas`].
    shared_dir: Option<PathBuf>,
    last_plan: Option<LastPlan>,
    /// Waits for the next `validate`.
    validation: Option<Setup>,
    has_relayed: bool,
}

struct StateAccess {
    /// The command that prints the state.
    query: Invocation,
    has_lock: bool,
}

/// A start of the engine that is to go through the relay.
pub(crate) struct Relaying {
    pub setup: Setup,
    /// The plan that it makes, with no schemas yet.
    plan: Option<LastPlan>,
}

impl Deployment<'_> {
    /// For a stage that has just been connected.
    pub(crate) fn let_relay_read_state(&mut self, location: &StateLocation) {
        let kind = location.address.as_ref().map_or("local", |address| &address.kind);
        // Such a backend also needs the schemas in order to save state.
        if self.runner.cut_schemas.is_none() || BackendTraits::of(kind).may_run_remotely {
            return;
        }
        let query = self.query(EngineCommand::StatePull, &[]);
        let has_lock = self.backend_settings().is_ok_and(|settings| settings.locks_state(kind));
        if let Some(cut_schemas) = &mut self.runner.cut_schemas {
            cut_schemas.state = Some(StateAccess { query, has_lock });
        }
    }
}

impl CutSchemas {
    /// `None` if the relay would not pay, or if the build could not start one of the providers.
    pub fn of(root: &Root, dir: &Path) -> Option<Self> {
        let installed = &root.manifest.installed;
        let providers = installed.providers.iter().map(|provider| Known::read(root, provider));
        let providers = providers.collect::<Result<Vec<_>>>().ok()?;
        if !providers.iter().any(|known| known.installed.required && known.is_large) {
            return None;
        }
        Some(Self {
            engine: root.manifest.engine,
            dir: dir.to_owned(),
            providers,
            without_providers: EngineEnv::without_providers(installed),
            state: None,
            is_backend_slow: false,
            shared_dir: root.shared_schemas.clone(),
            last_plan: None,
            validation: None,
            has_relayed: false,
        })
    }

    /// `init` logs in to the backend and reads the state, as the relay would.
    pub fn note_time_of_init(&mut self, time: Duration) {
        self.is_backend_slow = time >= TIME_TO_READ_STATE;
    }

    /// How `command` can go through the relay, if it can. `program` is the engine.
    pub fn prepare(
        &mut self,
        program: &Path,
        dir: &Path,
        command: &Invocation,
        env: &EngineEnv,
    ) -> Option<Relaying> {
        use EngineCommand::{Apply, Destroy, Plan, Show, Validate};
        let kind = command.command();
        if kind == Plan {
            self.last_plan = None;
        }
        let is_fit = match kind {
            Validate => self.validation.is_some(),
            // With these, OpenTofu shows something else than a plan or the state.
            Show => !["config", "module", "plan"].iter().any(|flag| command.has(flag)),
            Plan | Apply | Destroy => MAY_REACH_INFRASTRUCTURE && self.state.is_some(),
            _ => false,
        };
        // `state pull` cannot be pointed at the file that `-state` names.
        if !is_fit || dir != self.dir || command.has("state") || self.needs_own_providers(env) {
            return None;
        }
        if kind == Validate {
            return Some(Relaying { setup: self.validation.take()?, plan: None });
        }
        match command.operands().next() {
            None => self.for_configuration(program, command, env),
            Some(file) if matches!(kind, Show | Apply) => self.for_plan(&dir.join(file), kind, env),
            Some(_) => None,
        }
    }

    /// Takes note of how a start has ended. Gives what the user should be told if the engine has failed.
    pub fn finish(&mut self, relaying: Relaying, outcome: Outcome) -> String {
        self.has_relayed = true;
        if let Some(plan) = relaying.plan {
            self.last_plan = Some(LastPlan { schemas: outcome.schemas, ..plan });
        }
        let tell = |(address, trace)| format!("\nThe provider {address} has crashed:\n\n{trace}\n");
        outcome.crashes.into_iter().map(tell).collect()
    }

    /// Whether the user has asked for something that only works if the engine starts the providers.
    fn needs_own_providers(&self, env: &EngineEnv) -> bool {
        let mut variables = env.variables();
        let is_in_the_way = |name: &String| {
            // OpenTofu's experimental runtime uses its providers in another order.
            name == RUNNING_PROVIDERS || name.starts_with("TF_LOG") || name.starts_with("TOFU_X_")
        };
        if variables.keys().any(is_in_the_way) {
            return true;
        }
        // A relative path to the CLI configuration counts from this.
        variables.insert("BUILD_WORKSPACE_DIRECTORY".to_owned(), self.dir.display().to_string());
        CliConfig::load(self.engine, &variables).map_or(true, |it| it.may_override_providers())
    }

    /// `schemas` are those that need not be asked for, by the provider's address.
    fn setup(
        &self,
        kind: EngineCommand,
        env: &EngineEnv,
        words: Option<Words>,
        mut schemas: BTreeMap<String, Schema>,
    ) -> Setup {
        let environment = environment_of_schemas(env);
        let relayed = |known: &Known| {
            let address = known.installed.address.to_string();
            let schema = schemas.remove(&address);
            let is_needed = kind != EngineCommand::Show || schema.is_none();
            let shared_dir = self.shared_dir.as_ref().filter(|_| schema.is_none());
            Relayed {
                address,
                program: known.program.clone(),
                protocol: known.protocol,
                schema,
                shared_schema: shared_dir.and_then(|dir| known.shared_schema(dir, &environment)),
                starts_early: known.installed.required && is_needed,
                most_configurations: None,
            }
        };
        let providers = self.providers.iter().map(relayed).collect();
        let may_configure = !matches!(kind, EngineCommand::Show | EngineCommand::Validate);
        Setup { providers, words, state_query: None, is_state_locked: true, may_configure }
    }
}

/// The variables that could change a schema, which are all but the one that we set only to plan.
fn environment_of_schemas(env: &EngineEnv) -> BTreeMap<String, String> {
    let mut variables = env.variables();
    variables.remove("TF_IN_AUTOMATION");
    variables
}
