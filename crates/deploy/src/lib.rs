//! One root module with its settings, connected to its state.
//!
//! Every target that runs an engine on a root starts with [`Root::open`]. All but in-place `init`
//! and `fmt` then work in a [`Deployment`], which is that root in a stage.

mod checked_run;
mod checkout;
mod delivery;
mod deployment;

mod file_arguments;
mod local_state;
mod operations;
mod patterns;
mod piped_inputs;
mod planning;
mod queries;
mod recorder;
mod redactor;
mod root;
mod runner;
mod saved_plan;
mod secrets;
mod sources;
mod stage_path;
mod unit;
mod upload;
mod versions;
mod workspaces;
mod writes;

pub mod backend;
pub mod evidence;
pub mod install;
pub mod members;
pub mod plan_checks;
pub mod state_address;
pub mod state_reads;
pub mod unused_state;
pub mod upstream;
pub mod variables;

pub use backend::StateLocation;
pub use checkout::paths_in_command;
pub use deployment::Deployment;
pub use file_arguments::resolve_file_arguments;
pub use local_state::Connection;
pub use patterns::{Patterns, matcher};
pub use piped_inputs::PipedInputs;
pub use planning::{MadePlan, PlanForm, PlanUse};
pub use recorder::Recorder;
pub use redactor::Redactor;
pub use root::{Purpose, Root, RootRequest, test_outputs_dir};
pub use runner::Runner;
pub use saved_plan::{SavedPlan, basis};
pub use secrets::Secrets;
pub use unit::{HeldBack, serve_terragrunt_if_asked};
