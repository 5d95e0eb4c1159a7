//! What the two test programs, `cli` and `bazel`, have in common.

#![allow(clippy::unwrap_used, reason = "all of this is test code")]

pub mod fixture;

mod both_engines;
mod configuration;
mod context;
mod files;
mod outcome;
mod process;
mod snapshot;
mod toolbox;

pub use both_engines::{ForEngine, run_case};
pub use configuration::requiring;
pub use context::TestContext;
pub use files::{files_below, remove_tree};
pub use outcome::{Outcome, without_colour};
pub use process::{Terminal, send, start_in_own_group, wait_until};
pub use toolbox::{HELPERS, TOOLBOX, provider};
