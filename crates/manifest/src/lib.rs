//! The messages between layers: from the extension to the build, and from the build to a run.
//!
//! A *key* is a file's name in runfiles. A *stage path* is relative to the top of the stage, which
//! mirrors the workspace.

mod engine;
mod hub;
mod launch;
mod problem;
mod stage;

pub mod member;

pub use engine::Engine;
pub use hub::{Fetched, HubIndex, ProviderOutcome, ProviderRecord};
pub use launch::{Environment, OutputOf, Settings, Subject};
pub use problem::{Place, Problem, Problems};
pub use stage::{Backend, Installed, Manifest, ModulePackage, Provider, Requirement, SourceDir};

/// The name under which the engines look for a lock.
pub const LOCK_FILE: &str = ".terraform.lock.hcl";

/// The path in the workspace of the file with this key, unless it is another repository's.
pub fn workspace_path(key: &str) -> Option<&str> {
    if key == "_main" { Some("") } else { key.strip_prefix("_main/") }
}

/// What messages call the file with this key, and where it sits in a stage unless it is moved.
pub fn source_path(key: &str) -> &str {
    workspace_path(key).unwrap_or(key)
}

/// Starts a lock that in-place `init` wrote and may refresh, which is no directory's own.
pub const LOCK_COPY_MARK: &str =
    "# A copy for the native CLI, which `bazel run ... -- init` rewrites. Do not commit it.";
