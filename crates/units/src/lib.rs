//! Asks Terragrunt what units and stack files come to. No engine runs, and no state is read.

mod asking;

pub use asking::{
    Evaluation, Listed, PLACEHOLDER, Terragrunt, answer_of_idle_engine, placeholders,
};
