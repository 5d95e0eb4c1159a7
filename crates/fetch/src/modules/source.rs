//! Gets a package from git or an archive: the first time to pin it, and later by its pin.

use super::{Origin, Spec, archive, git};
use crate::{
    facts::Pin,
    net::Network,
    step::{Step, StepResult, Stop, can_download_unchecked, download_failed},
};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use std::path::{Path, PathBuf};
use tf_address::{ArchiveFormat, Location, Package, RegistryModule, SafeUrl};
use tf_base::{Problem, Result, digest};
use tf_config::write_package;

pub fn locate(network: &Network, module: &RegistryModule, version: &str) -> StepResult<Location> {
    Location::parse(network.module_location(module, version)?.expose()).map_err(|why| {
        Stop::Permanent(
            why.context(format!("the registry gives {module} {version} a bad location")),
        )
    })
}

/// Finds out what the package is today.
pub fn pin(step: &Step, package: &Package, what: &str) -> StepResult<Pin> {
    // Printed, two packages that differ only in their tokens would look the same.
    let identity = serde_json::to_string(package).map_err(Problem::from)?;
    step.once(&["pin", &identity], || match package {
        Package::Unsupported(why) => Err(Stop::Permanent(Problem::new(why))),
        Package::Archive { url, format, sha256 } => {
            let file = step
                .download(what, url, sha256.as_deref())?
                .ok_or_else(|| download_failed(what, url))?;
            let pin = Pin { commit: None, integrity: Some(integrity_of(&file)?) };
            store(step, &pin, || archive::read(&file, *format))?;
            Ok(pin)
        }
        Package::Git { remote, reference } => {
            match pin_on_github(step, remote, reference.as_deref(), what)? {
                Some(pin) => Ok(pin),
                None => {
                    let checkout = git::GitCheckout::of_reference(
                        &step.scratch,
                        remote,
                        reference.as_deref(),
                    )?;
                    let pin = Pin { commit: Some(checkout.commit.clone()), integrity: None };
                    store(step, &pin, || archive::read_checkout(checkout.dir()))?;
                    Ok(pin)
                }
            }
        }
    })
}

/// Gives `None` if only git will do: the repository is private or elsewhere, or has submodules.
fn pin_on_github(
    step: &Step,
    remote: &SafeUrl,
    reference: Option<&str>,
    what: &str,
) -> StepResult<Option<Pin>> {
    let download = |reference: &str| {
        github_archive(remote, reference).map_or(Ok(None), |url| step.download(what, &url, None))
    };
    let commit = match reference {
        Some(commit) if git::is_full_commit(commit) => commit.to_lowercase(),
        _ => {
            let reference = reference.unwrap_or("HEAD");
            let qualified = if reference.starts_with("tags/") || reference.starts_with("heads/") {
                format!("refs/{reference}")
            } else {
                reference.to_owned()
            };
            let Some(commit) = download(&qualified)?.and_then(|file| archive::commit_of(&file))
            else {
                return Ok(None);
            };
            commit
        }
    };
    // An archive's bytes depend on the name it was asked for by, and only a commit's name stays.
    let Some(file) =
        download(&commit)?.filter(|file| archive::commit_of(file).as_ref() == Some(&commit))
    else {
        return Ok(None);
    };
    let files = archive::read_git_archive(&file).map_err(unreadable)?;
    if files.contains_key(".gitmodules") {
        return Ok(None);
    }
    let pin = Pin { commit: Some(commit), integrity: Some(integrity_of(&file)?) };
    store(step, &pin, || Ok(files))?;
    Ok(Some(pin))
}

impl Spec {
    /// The path of the pinned package, as a zip in the scratch directory.
    pub(super) fn fetch(&self, network: &Network) -> StepResult<PathBuf> {
        let step = network.step;
        let path = stored_path(step, &self.pin);
        if path.exists() {
            return Ok(path);
        }
        let fetched = step.once(&["fetch", &path.to_string_lossy()], || {
            self.fetch_from(step, &self.package(network)?)
        });
        fetched
            .map(|()| path)
            .map_err(|stop| stop.context(format!("cannot fetch the module {}", self.name)))
    }

    fn package(&self, network: &Network) -> StepResult<Package> {
        let location = match self.origin.clone() {
            Origin::Address(address) => {
                Location::parse(address.expose()).map_err(Stop::Permanent)?
            }
            Origin::Registry { host, path, version } => {
                locate(network, &RegistryModule { host, path }, &version)?
            }
        };
        Ok(location.package)
    }

    fn fetch_from(&self, step: &Step, package: &Package) -> StepResult<()> {
        let sha256 = self.pin.integrity.as_deref().map(sha256_of).transpose()?;
        let download = |url: &SafeUrl| {
            sha256.as_ref().map_or(Ok(None), |sha256| step.download(&self.name, url, Some(sha256)))
        };
        match (package, &self.pin.commit) {
            (Package::Git { remote, .. }, Some(commit)) if git::is_full_commit(commit) => {
                if let Some(file) =
                    github_archive(remote, commit).map_or(Ok(None), |url| download(&url))?
                {
                    return store(step, &self.pin, || archive::read_git_archive(&file));
                }
                // GitHub may have compressed the archive anew. The commit still pins the content.
                let checkout = git::GitCheckout::of_commit(&step.scratch, remote, commit)?;
                store(step, &self.pin, || archive::read_checkout(checkout.dir()))
            }
            (Package::Archive { url, format, .. }, None) => match download(url)? {
                Some(file) => store(step, &self.pin, || archive::read(&file, *format)),
                None => self.diagnose(step, url, *format),
            },
            _ => Err(Stop::Transient(
                Problem::new("its pin in MODULE.bazel.lock does not fit where the package is now")
                    .fix(REPIN),
            )),
        }
    }

    /// Only a download with no checksum tells a changed archive from a missing one.
    fn diagnose(&self, step: &Step, url: &SafeUrl, format: ArchiveFormat) -> StepResult<()> {
        let file =
            if can_download_unchecked(url) { step.download(&self.name, url, None)? } else { None };
        let file = file.ok_or_else(|| download_failed("the archive", url))?;
        let (actual, pinned) =
            (integrity_of(&file)?, self.pin.integrity.as_deref().unwrap_or("nothing"));
        if actual == pinned {
            return store(step, &self.pin, || archive::read(&file, format));
        }
        let message = format!(
            "{url} has changed since it was pinned\n    got:    {actual}\n    pinned: {pinned}"
        );
        Err(Stop::Transient(
            Problem::new(message).fix(format!("find out why before you trust it. Then {REPIN}")),
        ))
    }
}

pub const REPIN: &str =
    "delete the package's entry from the facts in MODULE.bazel.lock to pin it afresh";

fn github_archive(remote: &SafeUrl, reference: &str) -> Option<SafeUrl> {
    let repository = remote
        .expose()
        .strip_prefix("https://github.com/")?
        .trim_end_matches('/')
        .trim_end_matches(".git");
    let mut url = url::Url::parse(&format!("https://github.com/{repository}/archive")).ok()?;
    url.path_segments_mut().ok()?.extend(format!("{reference}.tar.gz").split('/'));
    Some(SafeUrl::new(url))
}

fn stored_path(step: &Step, pin: &Pin) -> PathBuf {
    let parts = [&pin.commit, &pin.integrity].map(|part| part.as_deref().unwrap_or(""));
    step.scratch.join(format!("package-{}.zip", digest::fingerprint(&parts)))
}

fn store(step: &Step, pin: &Pin, read: impl FnOnce() -> Result<archive::Files>) -> StepResult<()> {
    let path = stored_path(step, pin);
    step.once(&["store", &path.to_string_lossy()], || {
        Ok(write_package(&path, &read().map_err(unreadable)?)?)
    })
}

/// A login page in place of an archive, for one, depends on the caller.
fn unreadable(problem: Problem) -> Stop {
    let problem = problem.context("the package cannot be used");
    Stop::Transient(
        problem.fix(
            "check that the source names the module's archive or repository, and nothing larger",
        ),
    )
}

fn integrity_of(file: &Path) -> StepResult<String> {
    Ok(format!("sha256-{}", STANDARD.encode(digest::of_file(file)?)))
}

fn sha256_of(integrity: &str) -> StepResult<String> {
    let digest = integrity
        .strip_prefix("sha256-")
        .and_then(|text| STANDARD.decode(text).ok())
        .filter(|digest| digest.len() == 32);
    let damaged = || {
        Stop::Transient(
            Problem::new("its integrity in MODULE.bazel.lock is damaged")
                .fix("restore the file from version control"),
        )
    };
    digest.map(hex::encode).ok_or_else(damaged)
}
