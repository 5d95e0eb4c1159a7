//! Asks Terragrunt what units and stack files come to. No engine runs, and no state is read.

mod asking;
mod command;
mod downloads;
mod filters;
mod generating;
mod module;
mod native_copies;
mod only_looking;
mod overlay;
mod stack_file;
mod stubbed;
mod trials;

pub use asking::{
    Evaluation, Listed, PLACEHOLDER, Terragrunt, answer_of_idle_engine, placeholders,
};
pub use command::WithoutEngine;
pub use downloads::Downloads;
pub use generating::{Generated, Site, lacks_values};
pub use module::{Files, put_together, read_files};
pub use native_copies::native_copies;
pub use only_looking::serve_run_cmd_if_asked;
pub use overlay::Overlay;
pub use trials::{Inquiry, Round, Trial, UNUSED_OUTPUT, backend_uses_variables, trials_of};
