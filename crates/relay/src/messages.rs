//! What a runner tells the relay at the start, and what it hears at the end.

use crate::{Schema, Words};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ffi::OsString, path::PathBuf, process::Command};

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub providers: Vec<Relayed>,
    /// A type is kept if it is one of these. Without them, all are kept.
    pub words: Option<Words>,
    /// A type is also kept if this prints its name, and all are kept if this fails. It runs when the
    /// engine first asks for a schema. By then the engine has locked its state and read it.
    pub state_query: Option<Query>,
    /// If not, a type may leave the state just after the engine has read it. So the query then also
    /// runs before the engine starts.
    pub is_state_locked: bool,
    /// If not, nothing that the engine asks for can reach infrastructure.
    pub may_configure: bool,
}

/// A provider to stand in front of.
#[derive(Serialize, Deserialize)]
pub struct Relayed {
    /// As `<host>/<namespace>/<name>`.
    pub address: String,
    /// It starts in the relay's directory and environment.
    pub program: PathBuf,
    /// 5 or 6. The engine has to know it before it connects.
    pub protocol: u8,
    /// What the engine gets. Without it, the provider is asked.
    pub schema: Option<Schema>,
    /// Holds its whole reply for other relays, which have the same program and environment. The first to
    /// ask the provider writes this.
    pub shared_schema: Option<PathBuf>,
    /// Whether it starts while the engine does, and not on the first call.
    pub starts_early: bool,
    /// How many configurations of it there can be. The engine never says that it is done with a
    /// connection, but one more than this means that it has begun another phase, such as the apply.
    pub most_configurations: Option<usize>,
}

/// A command that runs in the relay's directory and environment.
#[derive(Serialize, Deserialize)]
pub struct Query {
    program: OsString,
    arguments: Vec<OsString>,
    /// `None` removes a variable.
    variables: Vec<(OsString, Option<OsString>)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// What the engine was given, by the provider's address.
    pub schemas: BTreeMap<String, Schema>,
    /// The stack trace of each process that has crashed, after its provider's address.
    pub crashes: Vec<(String, String)>,
}

impl Query {
    pub fn of(command: &Command) -> Self {
        let variables = command.get_envs();
        Self {
            program: command.get_program().to_owned(),
            arguments: command.get_args().map(ToOwned::to_owned).collect(),
            variables: variables
                .map(|(name, value)| (name.into(), value.map(Into::into)))
                .collect(),
        }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}
