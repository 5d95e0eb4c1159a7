//! One root module with its settings, connected to its state.
//!
//! Every target that runs an engine on a root starts with [`Root::open`]. All but in-place `init`
//! and `fmt` then work in a [`Deployment`], which is that root in a stage.

mod deployment;
mod errored_state;
mod file_arguments;
mod local_state;
mod operations;
mod queries;
mod recorder;
mod root;
mod runner;
mod saved_plan;
mod secrets;
mod sources;
mod unstaged_files;

pub mod backend;
pub mod evidence;
pub mod install;
pub mod members;
pub mod state_address;
pub mod upstream;
pub mod variables;

pub use backend::StateLocation;
pub use deployment::Deployment;
pub use file_arguments::resolve_file_arguments;
pub use local_state::Connection;
pub use operations::warn_of_lost_files;
pub use recorder::Recorder;
pub use root::{Purpose, Root, RootRequest, test_outputs_dir};
pub use runner::Runner;
pub use saved_plan::SavedPlan;
pub use secrets::{Redactor, Secrets};
