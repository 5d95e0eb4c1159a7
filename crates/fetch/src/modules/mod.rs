//! Remote modules: finding the calls, pinning what they name, and fetching the packages.

mod archive;
mod backend_host;
mod binaries;
mod by_pin;
mod checksum;
mod closure;
mod engine;
mod first_pin;
mod git;
mod github;
mod location;
mod outdated;
mod pinner;
mod resolve;
mod roots;
mod scan;
mod stored;
mod upgrade;

pub use archive::read as read_archive;
pub use binaries::Binaries;
pub use git::is_full_commit;
pub use location::is_recordable;
pub use resolve::{Failures, resolve};
pub use scan::Watched;
pub use upgrade::Upgrade;

use crate::{
    net::Network,
    pins::Pin,
    repository::Filled,
    step::{Step, StepResult, Stop},
    tools,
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
    /// Where the origin led when the package was pinned, if that could be recorded.
    recorded: Option<SafeUrl>,
    pin: Pin,
    /// The release that fetches it, if the engine has to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    engine_release: Option<tools::Spec>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Origin {
    /// In the syntax of a module source.
    Address(SafeUrl),
    Registry {
        host: String,
        path: String,
        version: String,
    },
}

#[derive(Deserialize)]
pub struct Request {
    spec: Spec,
    /// The repository's canonical name.
    repository: String,
}

/// Fills the repository of one package. If that cannot be had, the problem takes its place.
pub fn install(step: &Step, Request { spec, repository }: Request) -> StepResult<Filled> {
    let file = Path::new("package.zip");
    let mut network = Network::new(step, spec.engine);
    network.is_all_pinned = true;
    if let Some(release) = &spec.engine_release {
        network.engine_release.get_or_init(|| release.clone());
    }
    match spec.fetch(&network) {
        Ok(package) => {
            fs_err::rename(package, file)?;
            // Natively an edit there counts at once, so it must not go unnoticed.
            let is_local = spec.pin.is_of_local_path();
            Ok(Filled { reproducible: !is_local, must_retry: is_local, ..Filled::default() })
        }
        Err(Stop::Permanent(problem)) => {
            let look_again = format!("To look again: bazel fetch --force --repo=@@{repository}");
            files::write_json(file, &problem.fix_instead(spec.repin()).fix_also(look_again))?;
            Ok(Filled::default())
        }
        Err(Stop::Transient(problem)) => {
            files::write_json(file, &problem)?;
            Ok(Filled::not_now(&format!("the module {}", spec.name)))
        }
        Err(Stop::Pending) => Err(Stop::Pending),
    }
}
