//! Gets a package again, and checks that it is what was pinned.

use super::{
    Origin, Spec, archive,
    first_pin::pin_with_engine,
    git, github,
    location::{Content, Located},
    stored::{hash_of, integrity_of, sha256_of, store, store_git_archive, stored_path},
};
use crate::{
    net::{Link, Network},
    pins::Pin,
    step::{Step, StepResult, Stop},
};
use std::path::{Path, PathBuf};
use tf_address::{EngineSource, GitSource, Location, Package, RegistryModule};
use tf_base::{Problem, console, problem};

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
