//! Runfiles, the stage, supervising the engine and rescuing state. Only `os` knows one operating
//! system from another.

mod backend;
mod driver;
mod environment;
mod launch;
mod lines;
mod package;
mod runfiles;
mod session;
mod stage;
mod variables;

pub mod files;
pub mod member;
pub mod os;
pub mod report;
pub mod upstream;

pub use backend::{
    LocalState, StateLocation, backend_arguments, early_variables, refuse_backend_settings,
};
pub use driver::{Captured, Driver, Step, Transcript};
pub use environment::EngineEnv;
pub use launch::{Launch, evidence_dir, label_path};
pub use lines::Lines;
pub use package::{PackageFile, PackageTree, write_package};
pub use runfiles::Runfiles;
pub use session::Session;
pub use stage::{
    Keeper, KeptState, Purpose, Stage, install_modules, install_providers, new_run_id,
};
pub use variables::{INPUTS_FILE, check_inputs, variable_files};
