//! What one root's files and settings come to, before any engine runs: the values of its variables,
//! where it keeps its state, and which states and files it reads.
//!
//! [`describe`] is a function of its arguments. A run gives it the files that Bazel has built, and
//! `affected` those of a checkout, so the two cannot disagree. Each answer may be "unknown, because".

mod backend_choice;
mod calls;
mod declared;
mod description;
mod links;
mod model;
mod named_paths;
mod patterns;
mod programs;
mod state_address;
mod state_reads;
mod variables;

pub use backend_choice::TargetVariables;
pub use calls::VersionMatch;
pub use declared::{missing_links, source_of, undeclared_configuration};
pub use links::follow_links;
pub use model::{RootModel, RootSettings, describe};
pub use named_paths::{NamedPaths, Read, names_above};
pub use patterns::Patterns;
pub use programs::{only_calls_an_api, providers_start_programs, starts_programs};
pub use state_reads::LocatedRead;
pub use variables::{AddedFile, INPUTS_FILE, WithAdded};
