//! Remote modules: finding the calls, pinning what they name, and fetching the packages.

mod archive;
mod closure;
mod git;
mod pins;
mod scan;
mod source;

pub use closure::resolve;
pub use scan::Watched;

use crate::{
    facts::Pin,
    net::Network,
    step::{Outcome, Step},
};
use serde::{Deserialize, Serialize};
use tf_manifest::Engine;

/// Bazel keeps the extension's result, so a lasting failure stays until something it read changes.
pub const LOOK_AGAIN: &str = "Any edit to the calling module's files makes Bazel look again";

/// All that a package's repository needs in order to fetch it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spec {
    engine: Engine,
    /// What messages call the package.
    name: String,
    origin: Origin,
    pin: Pin,
}

#[derive(Clone, Serialize, Deserialize)]
enum Origin {
    /// In the syntax of a module source.
    Address(String),
    /// The location could not be kept as a fact, so the registry is asked again.
    Registry { host: String, path: String, version: String },
}

/// Fills the repository of one package.
pub fn install(step: &Step, spec: Spec) -> Outcome<()> {
    let package = spec.fetch(&Network::new(step, spec.engine))?;
    Ok(fs_err::rename(package, "package.zip")?)
}
