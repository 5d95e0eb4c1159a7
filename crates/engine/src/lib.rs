//! What the engines take and what they print: arguments, the environment, the CLI configuration,
//! state addresses, plans, state and test events. Nothing here starts a process.

mod args;
mod cli_config;
mod env;
mod ignore_file;
mod plan;
mod remote_read;
mod state;
mod state_address;
mod test_report;

pub mod hcp;
pub mod markdown;
pub mod printed;
pub mod terragrunt;

pub use args::{Argument, EngineCommand, FlagKind, Invocation};
pub use cli_config::{
    CliConfig, Credentials, CredentialsHelper, Method, OciLogin, OciSettings, host_key,
};
pub use env::{EngineEnv, RUNNING_PROVIDERS};
pub use ignore_file::IgnoreFile;
pub use plan::{EXIT_HAS_CHANGES, Plan, printed_overview, within};
pub use remote_read::{RemoteRead, StateSource};
pub use state::{
    InstanceValues, State, find_json, find_last_resort_state, parse_outputs, without_type,
};
pub use state_address::{BackendAddress, BackendSettings, LocalPaths, ShownAddress};
pub use test_report::TestReport;
