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
    step::{Step, StepResult, Stop},
};
use serde::{Deserialize, Serialize};
use std::path::Path;
use tf_address::SafeUrl;
use tf_base::files;
use tf_protocol::Engine;

/// Bazel keeps the extension's result, so a permanent failure stays until something it read changes.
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
    Address(SafeUrl),
    /// The location could not be kept as a fact, so the registry is asked again.
    Registry { host: String, path: String, version: String },
}

#[derive(Deserialize)]
pub struct Request {
    spec: Spec,
    /// The repository's canonical name.
    repository: String,
}

/// Fills the repository of one package, and tells whether it could be had. If it is gone for good,
/// the problem takes its place, so that the hub's other roots still build.
pub fn install(step: &Step, Request { spec, repository }: Request) -> StepResult<bool> {
    let file = Path::new("package.zip");
    match spec.fetch(&Network::new(step, spec.engine)) {
        Ok(package) => Ok(fs_err::rename(package, file).map(|()| true)?),
        Err(Stop::Permanent(problem)) => {
            let remedy = format!(
                "{}.\nTo look again: bazel fetch --force --repo=@@{repository}",
                source::REPIN
            );
            files::write_json(file, &problem.fix_instead(remedy))?;
            Ok(false)
        }
        Err(other) => Err(other),
    }
}
