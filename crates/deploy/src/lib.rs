//! Runs the engine on one staged root.
//!
//! A run goes through four types, and each is made from the one before:
//!
//! 1. [`Root`] is a target's module and settings.
//! 2. [`Target`] adds the [`Driver`] that runs it, and what the run learns as it goes.
//! 3. [`Deployment`] is that root in a stage.
//! 4. [`Connected`] is that stage with its state. Only this can change infrastructure, as [`change`] tells.

mod checkout;
mod connected;
mod cut_schemas;
mod deployment;
mod driver;
mod earlier_names;
mod errored_state;
mod file_arguments;
mod hcp;
mod hook_state;
mod lasting_files;
mod local_state;
mod login;
mod masking;
mod model;
mod older_state;
mod preview;
mod prompts;
mod queries;
mod recorder;
mod root;
mod runner;
mod saved_plan;
mod sealed_files;
mod side_root;
mod stage_path;
mod state_file;
mod target;
mod upstream;
mod variables;
mod variants;
mod versions;

pub mod backend;
pub mod change;
pub mod install;
pub mod owner;
pub mod unused_state;

pub use checkout::configure_git;
pub use connected::Connected;
pub use deployment::{Deployment, stage_to_inspect};
pub use driver::{Described, Direct, Driver, Entered, HookCall, HookOutcome, NewPlan, Turn, Venue};
pub use hook_state::{fleeting_file, refuse_fleeting_workspace};
pub use login::{Access, Prompting};
pub use masking::StateNow;
pub use older_state::OlderState;
pub use recorder::{IgnoredFailure, RecordedStep, Recorder};
pub use root::{Purpose, Root, test_outputs_dir};
pub use runner::{Runner, Streams};
pub use saved_plan::basis;
pub use target::{Mode, Target};
pub use tf_relay::serve_as_relay_if_asked;
