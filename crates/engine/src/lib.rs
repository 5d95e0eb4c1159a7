//! Runfiles, the stage, supervising the engine and rescuing state. Only `os` knows one operating
//! system from another.

mod backend;
mod launch;
mod package;
mod runfiles;
mod session;
mod stage;
mod variables;

pub mod files;
pub mod os;
pub mod report;

pub use backend::{
    LocalState, StateLocation, backend_arguments, early_variables, refuse_backend_settings,
};
pub use launch::Launch;
pub use package::{PackageFile, PackageTree, write_package};
pub use runfiles::Runfiles;
pub use session::{Captured, EngineEnv, Session};
pub use stage::{Keeper, KeptState, Purpose, Stage, install_modules, install_providers};
pub use variables::variable_files;
