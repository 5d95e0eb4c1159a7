//! Decides which starts of the engine go through the relay, and which types those keep.
//!
//! The relay is used if any provider of the root has a large schema. It then stands in front of all of
//! them, so that the engine starts no provider, and none inherits the variable that attaches the engine.
//! Whatever cannot be shown to give the native result runs in the plain way, from the start.

mod modules;
mod plans;
mod validate;

pub(crate) use plans::add_schemas;

use crate::Root;
use modules::Modules;
use plans::{LastPlan, PlanFile};
use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
    process::Command,
};
use tf_base::{Result, problem};
use tf_engine::{CliConfig, EngineCommand, EngineEnv, Invocation, RUNNING_PROVIDERS};
use tf_protocol::{Engine, Provider, names::PROVIDERS_DIR};
use tf_relay::{
    MAY_REACH_INFRASTRUCTURE, Outcome, Query, Relayed, SMALLEST_TO_CUT, Schema, Setup, Words,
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
    /// The command that prints the state. It is absent until the stage is connected, and with a backend
    /// that may run the plan elsewhere.
    pub state_query: Option<Invocation>,
    last_plan: Option<LastPlan>,
    /// Waits for the next `validate`.
    validation: Option<Setup>,
    has_relayed: bool,
}

/// A provider, with what the build has learned of it.
struct Known {
    installed: Provider,
    /// From the engine's directory.
    program: PathBuf,
    protocol: u8,
    /// It was read in another environment, so it serves only `validate`.
    saved_schema: PathBuf,
}

/// A start of the engine that is to go through the relay.
pub(crate) struct Relaying {
    pub setup: Setup,
    /// The plan that it makes, with no schemas yet.
    plan: Option<LastPlan>,
}

impl CutSchemas {
    /// `None` if the relay would not pay, or if the build could not start one of the providers.
    pub fn of(root: &Root, dir: &Path) -> Option<Self> {
        let installed = &root.manifest.installed;
        let (mut providers, mut has_large_one) = (Vec::new(), false);
        for provider in &installed.providers {
            let (known, size) = Known::read(root, provider).ok()?;
            has_large_one |= provider.required && size >= SMALLEST_TO_CUT as u64;
            providers.push(known);
        }
        if !has_large_one {
            return None;
        }
        Some(Self {
            engine: root.manifest.engine,
            dir: dir.to_owned(),
            providers,
            without_providers: EngineEnv::without_providers(installed),
            state_query: None,
            last_plan: None,
            validation: None,
            has_relayed: false,
        })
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
            Plan | Apply | Destroy => MAY_REACH_INFRASTRUCTURE && self.state_query.is_some(),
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
        if variables.keys().any(|name| name == RUNNING_PROVIDERS || name.starts_with("TF_LOG")) {
            return true;
        }
        // A relative path to the CLI configuration counts from this.
        variables.insert("BUILD_WORKSPACE_DIRECTORY".to_owned(), self.dir.display().to_string());
        CliConfig::load(self.engine, &variables).map_or(true, |it| it.may_override_providers())
    }

    /// For a command that loads the configuration and the state.
    fn for_configuration(
        &mut self,
        program: &Path,
        command: &Invocation,
        env: &EngineEnv,
    ) -> Option<Relaying> {
        let mut pull = Command::new(program);
        self.without_providers.apply_to(&mut pull);
        self.state_query.as_ref()?.apply_to(&mut pull);

        let modules = Modules::read(self.engine, &self.dir).ok()?;
        let mut words = modules.words().ok()?;
        for argument in command.arguments().iter().filter(|argument| !argument.sets_variables()) {
            words.add(argument.value.as_deref().unwrap_or_default().as_bytes());
        }
        let has_provisioner = words.contains(LOCAL_PROVISIONER);
        if has_provisioner && command.applies() {
            return None;
        }
        let mut setup = self.setup(command.command(), Some(words), BTreeMap::new());
        setup.state_query = Some(Query::of(&pull));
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

    /// For `show` or `apply` of a plan.
    fn for_plan(&self, file: &Path, kind: EngineCommand, env: &EngineEnv) -> Option<Relaying> {
        let applies = kind == EngineCommand::Apply;
        let own = self.last_plan.as_ref().filter(|plan| {
            plan.file == file && (!applies || plan.environment == environment_of_schemas(env))
        });
        let (words, schemas, has_provisioner) = match own {
            Some(plan) => (None, plan.schemas.clone(), plan.has_provisioner),
            None => {
                let PlanFile { words, mut schemas } = PlanFile::read(file, &self.providers).ok()?;
                // They come from another environment. A plan is best shown with them, but no more.
                if applies {
                    schemas.clear();
                }
                let has_provisioner = words.contains(LOCAL_PROVISIONER);
                (Some(words), schemas, has_provisioner)
            }
        };
        if applies && has_provisioner {
            return None;
        }
        Some(Relaying { setup: self.setup(kind, words, schemas), plan: None })
    }

    /// `schemas` are those that need not be asked for, by the provider's address.
    fn setup(
        &self,
        kind: EngineCommand,
        words: Option<Words>,
        mut schemas: BTreeMap<String, Schema>,
    ) -> Setup {
        let relayed = |known: &Known| {
            let address = known.installed.address.to_string();
            let schema = schemas.remove(&address);
            let is_needed = kind != EngineCommand::Show || schema.is_none();
            Relayed {
                address,
                program: known.program.clone(),
                protocol: known.protocol,
                schema,
                starts_early: known.installed.required && is_needed,
                most_configurations: None,
            }
        };
        let providers = self.providers.iter().map(relayed).collect();
        let may_configure = !matches!(kind, EngineCommand::Show | EngineCommand::Validate);
        Setup { providers, words, state_query: None, may_configure }
    }
}

impl Known {
    /// Also gives the size of its schema.
    fn read(root: &Root, provider: &Provider) -> Result<(Self, u64)> {
        let saved = |(name, key)| Some((name, root.saved_schemas.get(key)?));
        let found = provider.files.iter().find_map(saved);
        let (executable, schema) = found.ok_or_else(|| problem!("there is no saved schema"))?;
        let saved_schema = root.launch.runfiles.path(schema)?;
        let (mut file, mut start) = (fs_err::File::open(&saved_schema)?, [0]);
        file.read_exact(&mut start)?;
        let known = Self {
            installed: provider.clone(),
            program: Path::new(PROVIDERS_DIR).join(provider.dir()).join(executable),
            protocol: Schema::from_bytes(&start)?.protocol,
            saved_schema,
        };
        Ok((known, file.metadata()?.len()))
    }
}

/// The variables that could change a schema, which are all but the one that we set only to plan.
fn environment_of_schemas(env: &EngineEnv) -> BTreeMap<String, String> {
    let mut variables = env.variables();
    variables.remove("TF_IN_AUTOMATION");
    variables
}
