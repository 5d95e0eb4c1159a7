//! What the two test programs, `cli` and `bazel`, have in common.

#![allow(clippy::unwrap_used, reason = "all of this is test code")]

pub mod adoption;
pub mod checkout;
pub mod fixture;
pub mod released;
pub mod remote_modules;

mod both_engines;
mod configuration;
mod context;
mod files;
mod git_repository;
mod namespaces;
mod outcome;
mod process;
mod snapshot;
mod toolbox;

pub use both_engines::{ForEngine, run_case};
pub use configuration::requiring;
pub use context::TestContext;
pub use files::{describe_tree, files_below, remove_tree};
pub use git_repository::GitRepository;
pub use namespaces::skips_namespaces;
pub use outcome::{Outcome, without_colour};
pub use process::{Terminal, prefixed, send, start_in_own_group, wait_until};
pub use toolbox::{HELPERS, TOOLBOX, large_provider, provider};
