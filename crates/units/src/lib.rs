//! Asks Terragrunt what units and stack files come to. No engine runs, and no state is read.

mod asking;
mod module;
mod stubbed;
mod trials;

pub use asking::{
    Evaluation, Listed, PLACEHOLDER, Terragrunt, answer_of_idle_engine, placeholders,
};
pub use module::{Files, put_together, read_files};
pub use trials::{Inquiry, Round, Trial};
