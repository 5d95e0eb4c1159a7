//! Gets a package from git, an archive or the engine: the first time to pin it, and later by its pin.

use super::{
    Origin, Spec, archive, checksum, engine, git, github,
    location::{Content, Located},
};
use crate::{
    net::{Link, Network, download_failed},
    pins::Pin,
    step::{Step, StepResult, Stop},
};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use std::path::{Path, PathBuf};
use tf_address::{Checksum, EngineSource, GitSource, Location, Package, RegistryModule, path};
use tf_base::{Problem, Result, console, digest, problem};
use tf_config::{expand_subdir, write_package};
use tf_lockfile::hash;

/// Finds out what the package is today.
pub fn pin(network: &Network, located: &Located, what: &str) -> StepResult<Pin> {
    // Printed, two packages that differ only in their tokens would look the same.
    let identity = serde_json::to_string(located).map_err(Problem::from)?;
    let blank = Pin { root: located.root.clone(), ..Pin::default() };
    network.step.once(&["pin", &identity], || match &located.content {
        Content::Archive { link, checksum } => {
            let sha256 = checksum.as_ref().and_then(Checksum::sha256);
            let file = match network.download(what, link, sha256)? {
                Some(file) => file,
                None if sha256.is_some() => network.download_whatever_is_there(what, link)?,
                None => return Err(download_failed(link)),
            };
            if let Some(checksum) = checksum {
                checksum::verify(network, link, &file, checksum)?;
            }
            let pin = Pin { integrity: Some(integrity_of(&file)?), ..blank };
            store(network.step, &pin, || archive::read(&file))?;
            Ok(pin)
        }
        Content::Git(source) => pin_git(network, source, blank, &identity),
        Content::ForEngine { source, link } => pin_with_engine(network, source, link, blank),
    })
}

/// Leaves our zip of the files in Bazel's cache, so that later fetches need no engine and no login.
fn pin_with_engine(
    network: &Network,
    source: &EngineSource,
    link: &Link,
    blank: Pin,
) -> StepResult<Pin> {
    let mut pin = network.step.once(&["get", source.address().expose(), &blank.root], || {
        let files = engine::get(network, source, link)?;
        let pin = Pin { files: Some(hash_of(&below_root(&files, &blank.root))), ..blank.clone() };
        store(network.step, &pin, || Ok(files))?;
        Ok(pin)
    })?;
    // A path on this machine is read anew each time.
    if !source.is_local() {
        let zip = stored_path(network.step, &pin);
        let integrity = integrity_of(&zip)?;
        network.put_into_cache(&link.to_string(), &zip, &sha256_of(&integrity)?)?;
        pin.integrity = Some(integrity);
    }
    Ok(pin)
}

/// A clone is what the engines install. GitHub's archive is pinned too, if it has the same files.
fn pin_git(network: &Network, source: &GitSource, blank: Pin, identity: &str) -> StepResult<Pin> {
    let step = network.step;
    let cloned = step.once(&["clone", identity], || {
        let checkout = git::check_out(network, source, source.reference.as_deref())?;
        let files = archive::read_checkout(checkout.dir()).map_err(unreadable)?;
        let pin = Pin { commit: Some(checkout.commit), ..blank.clone() };
        let needs_git = github::need_git(&files);
        store(step, &pin, || Ok(files))?;
        Ok((pin, needs_git))
    });
    match cloned {
        Ok((clone, true)) => Ok(clone),
        Ok((clone, false)) => match pin_on_github(network, source, clone.clone()) {
            Ok(Some(pin)) if content_of(step, &pin)? == content_of(step, &clone)? => Ok(pin),
            Err(Stop::Pending) => Err(Stop::Pending),
            _ => Ok(clone),
        },
        Err(Stop::Transient(problem)) => {
            let commit = github::find_commit(network, source)?;
            let pin = pin_on_github(network, source, Pin { commit, ..blank })?.ok_or(problem)?;
            network.warn(
                &problem!("git cannot read {}, so GitHub's archive is pinned unchecked", source.remote)
                    .fix("if the repository marks files export-ignore, upgrade or delete the pin where git works"),
            )?;
            Ok(pin)
        }
        Err(other) => Err(other),
    }
}

/// Adds the integrity of the commit's archive. Gives `None` if only git will do.
fn pin_on_github(network: &Network, source: &GitSource, pin: Pin) -> StepResult<Option<Pin>> {
    // An archive's bytes depend on the name it was asked for by, and only a commit's name stays.
    let Some(commit) = &pin.commit else { return Ok(None) };
    let file = github::download(network, source, commit, None)?;
    let Some(file) = file.filter(|file| archive::commit_of(file) == pin.commit) else {
        return Ok(None);
    };
    let pin = Pin { integrity: Some(integrity_of(&file)?), ..pin };
    Ok(if store_git_archive(network.step, &pin, &file)? { Some(pin) } else { None })
}

/// Tells whether the archive will do.
fn store_git_archive(step: &Step, pin: &Pin, file: &Path) -> StepResult<bool> {
    let files = archive::read_git_archive(file).map_err(unreadable)?;
    if github::need_git(&files) {
        return Ok(false);
    }
    store(step, pin, || Ok(files)).map(|()| true)
}

impl Spec {
    /// The path of the pinned package, as a zip in the scratch directory.
    pub(super) fn fetch(&self, network: &Network) -> StepResult<PathBuf> {
        let path = stored_path(network.step, &self.pin);
        if !path.exists() {
            let explain =
                |stop: Stop| stop.context(format!("cannot fetch the module {}", self.name));
            self.fetch_from_anywhere(network).map_err(explain)?;
        }
        Ok(path)
    }

    /// A recorded location may have moved or expired, so its failure only makes us ask again.
    fn fetch_from_anywhere(&self, network: &Network) -> StepResult<()> {
        let Some(address) = &self.recorded else {
            if self.is_costly() && self.fetch_from_cache(network)? {
                return Ok(());
            }
            return self.fetch_from(network, &self.locate(network)?);
        };
        let outcome = Located::received(network, address)
            .and_then(|(recorded, _)| self.fetch_from(network, &recorded));
        if matches!(outcome, Ok(()) | Err(Stop::Pending)) {
            return outcome;
        }
        let located = self.locate(network)?;
        if located.public_address().as_deref() == Some(address.expose()) {
            return outcome;
        }
        self.fetch_from(network, &located)
    }

    /// Whether a download takes more than one request, which Bazel's downloader would spare by itself.
    fn is_costly(&self) -> bool {
        match &self.origin {
            Origin::Address(address) => Location::parse(address.expose()).is_ok_and(|location| {
                matches!(location.package, Package::Redirect(_) | Package::ForEngine(_))
            }),
            Origin::Registry { .. } => true,
        }
    }

    /// Tells whether Bazel's cache had the pinned archive, as it does once the package has been pinned
    /// on this machine. Nobody then has to say where the package is.
    fn fetch_from_cache(&self, network: &Network) -> StepResult<bool> {
        let Some(integrity) = &self.pin.integrity else { return Ok(false) };
        let Some(file) = network.find_in_cache(&self.name, &sha256_of(integrity)?)? else {
            return Ok(false);
        };
        if let Some(commit) = &self.pin.commit {
            return self.store_archive_of(network.step, commit, &file);
        }
        if let Some(pinned) = &self.pin.files {
            // It is our own zip, which is cut down to the package's root already.
            if !archive::read(&file).is_ok_and(|files| hash_of(&files) == *pinned) {
                return Ok(false);
            }
            fs_err::copy(&file, stored_path(network.step, &self.pin))?;
        } else {
            store(network.step, &self.pin, || archive::read(&file))?;
        }
        Ok(true)
    }

    /// Tells whether GitHub's archive will do. Bazel's cache goes by the checksum alone, which is stale
    /// if someone has edited the commit.
    fn store_archive_of(&self, step: &Step, commit: &str, file: &Path) -> StepResult<bool> {
        Ok(archive::commit_of(file) == Some(commit.to_lowercase())
            && store_git_archive(step, &self.pin, file)?)
    }

    fn locate(&self, network: &Network) -> StepResult<Located> {
        match self.origin.clone() {
            Origin::Address(address) => {
                Located::written(network, Location::parse(address.expose())?.package)
            }
            Origin::Registry { host, path, version } => {
                Ok(Located::in_registry(network, &RegistryModule { host, path }, &version)?.0)
            }
        }
    }

    fn fetch_from(&self, network: &Network, located: &Located) -> StepResult<()> {
        let identity = serde_json::to_string(&(&self.pin, located)).map_err(Problem::from)?;
        let sha256 = self.pin.integrity.as_deref().map(sha256_of).transpose()?;
        network.step.once(&["fetch", &identity], || {
            match (&located.content, &self.pin.commit, sha256.as_deref()) {
                (Content::Git(source), Some(commit), sha256) if git::is_full_commit(commit) => {
                    self.fetch_commit(network, source, commit, sha256)
                }
                (Content::ForEngine { source, link }, ..) if self.pin.files.is_some() => {
                    self.fetch_with_engine(network, source, link)
                }
                (Content::Archive { link, .. }, None, Some(sha256)) if self.pin.files.is_none() => {
                    self.fetch_archive(network, link, sha256)
                }
                _ => Err(problem!("its pin does not fit where the package is now")
                    .fix(self.repin())
                    .into()),
            }
        })
    }

    fn fetch_commit(
        &self,
        network: &Network,
        source: &GitSource,
        commit: &str,
        sha256: Option<&str>,
    ) -> StepResult<()> {
        if sha256.is_some() {
            match github::download(network, source, commit, sha256) {
                Ok(Some(file)) if self.store_archive_of(network.step, commit, &file)? => {
                    return Ok(());
                }
                Err(Stop::Pending) => return Err(Stop::Pending),
                // GitHub may have compressed the archive anew. The commit still pins the content.
                _ => {}
            }
        }
        let checkout = git::check_out(network, source, Some(commit))?;
        store(network.step, &self.pin, || archive::read_checkout(checkout.dir()))
    }

    fn fetch_archive(&self, network: &Network, link: &Link, sha256: &str) -> StepResult<()> {
        let file = match network.download(&self.name, link, Some(sha256))? {
            Some(file) => file,
            None => network.download_whatever_is_there(&self.name, link)?,
        };
        let (actual, pinned) = (integrity_of(&file)?, self.pin.integrity.as_deref().unwrap_or(""));
        if actual != pinned {
            let problem = problem!(
                "its archive has changed since it was pinned\n    got:    {actual}\n    pinned: {pinned}"
            );
            let remedy = format!("find out why before you trust it. Then {}", self.repin());
            return Err(problem.fix(remedy).into());
        }
        store(network.step, &self.pin, || archive::read(&file))
    }

    fn fetch_with_engine(
        &self,
        network: &Network,
        source: &EngineSource,
        link: &Link,
    ) -> StepResult<()> {
        let blank = Pin { root: self.pin.root.clone(), ..Pin::default() };
        if pin_with_engine(network, source, link, blank)?.has_same_content(&self.pin) {
            return Ok(());
        }
        let remedy = match self.origin {
            Origin::Registry { .. } => self.repin(),
            Origin::Address(_) => format!(
                "run: bazel run @rules_terraform//{}:lock -- -upgrade {}",
                self.engine,
                console::shell_word(&self.name)
            ),
        };
        let problem = problem!("its files have changed since it was pinned");
        Err(problem.fix(format!("if you trust the change, {remedy}")).into())
    }

    pub(super) fn repin(&self) -> String {
        format!(
            "delete the package's entry from {} to pin it afresh, or if that lacks it, from the facts in MODULE.bazel.lock",
            crate::pins::file_name(self.engine)
        )
    }
}

fn stored_path(step: &Step, pin: &Pin) -> PathBuf {
    step.scratch.join(format!("package-{}.zip", pin.fingerprint()))
}

fn content_of(step: &Step, pin: &Pin) -> StepResult<digest::Digest> {
    Ok(digest::of_file(&stored_path(step, pin))?)
}

fn store(step: &Step, pin: &Pin, read: impl FnOnce() -> Result<archive::Files>) -> StepResult<()> {
    let path = stored_path(step, pin);
    step.once(&["store", &path.to_string_lossy()], || {
        let mut files = read().map_err(unreadable)?;
        if !pin.root.is_empty() {
            files = below_root(&files, &pin.root);
        }
        // Another thread must never find half of it.
        let unfinished = path.with_extension("part");
        write_package(&unfinished, &files)?;
        Ok(fs_err::rename(unfinished, &path)?)
    })
}

fn below_root(files: &archive::Files, root: &str) -> archive::Files {
    let root = expand_subdir(files, root);
    path::entries_below(files, &root).map(|(name, file)| (name.to_owned(), file.clone())).collect()
}

fn hash_of(files: &archive::Files) -> String {
    let digests = files.iter().map(|(name, file)| (name.clone(), digest::of_bytes(&file.content)));
    hash::h1(&digests.collect())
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
    let damaged =
        || problem!("the integrity in its pin is damaged").fix("restore it from version control");
    Ok(digest.map(hex::encode).ok_or_else(damaged)?)
}
