//! Starts another root's binary, which is then called a *member*, and talks to it. A stack does that
//! with all its roots, and a root with those whose outputs it takes.

mod members;
mod outputs;
mod piped_inputs;

pub mod applying;

pub use members::{Answer, Members, cause_of_death, reports, tell};
pub use outputs::exposure;
pub use piped_inputs::PipedInputs;

/// Where the user wants evidence, from the caller's directory. Members inherit the variable.
pub fn evidence_dir() -> Option<std::path::PathBuf> {
    std::env::var_os("RULES_TERRAFORM_EVIDENCE").filter(|dir| !dir.is_empty()).map(Into::into)
}
