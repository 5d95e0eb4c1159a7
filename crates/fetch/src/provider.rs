//! Fills the repository of one provider version for one platform.

use crate::{
    net::{Link, Network, ProviderArchive},
    repository::Filled,
    step::{Step, StepResult, Stop},
    unpack,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};
use tf_address::{Platform, ProviderAddress};
use tf_base::{Problem, digest, files};
use tf_lockfile::{Mismatch, hash};
use tf_protocol::{Engine, ProviderOutcome, ProviderRecord};

/// What the extension decides for all platforms.
#[derive(Serialize, Deserialize)]
pub struct Spec {
    pub engine: Engine,
    /// With the host on which it is looked up.
    pub address: ProviderAddress,
    /// What the address's host stands for, if that is `localterraform.com`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend_host: Option<String>,
    pub version: String,
    /// The deciding hashes of every lock that shares the package.
    pub hashes: BTreeSet<String>,
}

#[derive(Deserialize)]
pub struct Request {
    spec: Spec,
    platform: Platform,
    /// The repository's canonical name.
    repository: String,
}

pub fn install(step: &Step, Request { spec, platform, repository }: Request) -> StepResult<Filled> {
    let address = &spec.address;
    let what = format!("{address} {} for {platform}", spec.version);
    let network = &Network::new(step, spec.engine);
    let failed =
        |problem| (ProviderOutcome::Failed(problem), Filled::not_now(&format!("provider {what}")));

    let download = Download { network, what: &what, hashes: &spec.hashes, name: &address.name };
    let (outcome, filled) = match step.once(&["archive"], || {
        network.locate_provider(address, spec.backend_host.as_deref(), &spec.version, &platform)
    }) {
        Ok(archive) => match download.install(archive) {
            Ok(installed) => installed,
            Err(Stop::Pending) => return Err(Stop::Pending),
            Err(Stop::Permanent(problem) | Stop::Transient(problem)) => failed(problem),
        },
        Err(Stop::Permanent(problem)) => {
            let problem = problem.context(format!("provider {what} cannot be installed"));
            let problem = problem.fix(format!(
                "lock a version that exists for this platform, or build the provider with {}_provider.\n\
                 To look again: bazel fetch --force --repo=@@{repository}",
                spec.engine
            ));
            let watch = network.provider_lookup_inputs(address, &spec.version, &platform)?;
            let must_retry = network.may_hide(address)?;
            (
                ProviderOutcome::Unavailable(problem),
                Filled { watch, must_retry, ..Filled::default() },
            )
        }
        Err(Stop::Transient(problem)) => {
            failed(problem.context(format!("cannot look up provider {what}")))
        }
        Err(Stop::Pending) => return Err(Stop::Pending),
    };
    files::write_json(Path::new("record.json"), &ProviderRecord { platform, outcome })?;
    Ok(filled)
}

struct Download<'a> {
    network: &'a Network<'a>,
    what: &'a str,
    name: &'a str,
    hashes: &'a BTreeSet<String>,
}

impl Download<'_> {
    fn install(&self, archive: ProviderArchive) -> StepResult<(ProviderOutcome, Filled)> {
        let (path, origin, known_zh) = match archive {
            ProviderArchive::Local(path) => (path.clone(), path.display().to_string(), None),
            ProviderArchive::Remote { link, named_by, sha256 } => {
                let origin = if link.is_secret() { named_by } else { link.to_string() };
                let (path, zh) = self.fetch(&link, sha256.as_deref(), &origin)?;
                (path, origin, zh)
            }
        };
        let zh = match known_zh {
            None if path.is_file() => Some(hash::zh(&digest::of_file(&path)?)),
            known => known,
        };
        if let Some(zh) = &zh {
            self.refuse_early(zh, &origin)?;
        }

        // Nothing leaves the scratch directory until a lock has vouched for it.
        let unpacked = self.network.step.scratch.join("files");
        let is_program =
            |name: &str| name.starts_with(&format!("terraform-provider-{}", self.name));
        let digests = unpack::install(&path, &unpacked, is_program).map_err(|error| {
            Stop::from(error).context(format!("cannot unpack provider {} from {origin}", self.what))
        })?;
        let h1 = hash::h1(&digests);
        // An unpacked mirror has no archive to check. Each root's build then checks its `h1:`.
        let is_vouched = zh.iter().chain([&h1]).any(|hash| self.hashes.contains(hash));
        if !is_vouched && zh.is_some() {
            Mismatch::check(&h1, self.hashes)
                .map_err(|mismatch| Stop::Transient(mismatch.explain(self.what, &origin)))?;
        }
        if !digests.keys().any(|name| is_program(name)) {
            let message = format!(
                "provider {} from {origin} has no file terraform-provider-{}*",
                self.what, self.name
            );
            return Err(Stop::Transient(
                Problem::new(message).fix("tell its publisher, and lock another version"),
            ));
        }
        fs_err::rename(unpacked, "files")?;
        let watch = if is_vouched {
            Vec::new()
        } else {
            digests.keys().map(|name| path.join(name)).collect()
        };
        let files = digests.into_keys().collect();
        let filled = Filled { files, watch, reproducible: is_vouched, must_retry: false };
        Ok((ProviderOutcome::Fetched { h1, zh, origin }, filled))
    }

    /// Gives the archive, and its `zh:` if Bazel has checked that.
    fn fetch(
        &self,
        link: &Link,
        sha256: Option<&str>,
        origin: &str,
    ) -> StepResult<(PathBuf, Option<String>)> {
        let what = format!("provider {}", self.what);
        let explain = |stop: Stop| stop.context(format!("cannot download {what}"));
        if let Some(sha256) = sha256 {
            let zh = format!("zh:{sha256}");
            self.refuse_early(&zh, origin)?;
            if let Some(path) = self.network.download(&what, link, Some(sha256)).map_err(explain)? {
                return Ok((path, Some(zh)));
            }
        }
        Ok((self.network.download_whatever_is_there(&what, link).map_err(explain)?, None))
    }

    /// An archive that matches no `zh:` need not be unpacked, unless some lock has only `h1:`.
    fn refuse_early(&self, zh: &str, origin: &str) -> StepResult<()> {
        if self.hashes.iter().any(|hash| hash.starts_with("h1:")) {
            return Ok(());
        }
        Mismatch::check(zh, self.hashes)
            .map_err(|mismatch| Stop::Transient(mismatch.explain(self.what, origin)))
    }
}
