//! Gets an archive. That is the job of Bazel's downloader wherever it can do it, so that its cache and
//! its configuration apply. But Bazel prints the whole URL when a download fails, so it is never given
//! one that may hold a secret.

use super::{Link, Network, credentials, http::Expect};
use crate::step::{Download, StepResult, Stop};
use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};
use tf_base::{Problem, digest, problem};
use url::Url;

impl Network<'_> {
    /// The downloaded file, or `None` if it could not be had with this checksum.
    pub fn download(
        &self,
        what: &str,
        link: &Link,
        sha256: Option<&str>,
    ) -> StepResult<Option<PathBuf>> {
        let name = digest::fingerprint(&[link.url.expose(), sha256.unwrap_or("")]);
        let patience = self.patience(link.url.expose());
        let mut url = link.parse()?;
        let login = credentials::take_login(&mut url);

        // Bazel cannot be told to give up early, so we first see for ourselves.
        let asked: SystemTime = self.step.once(&["asked", &name], || {
            if patience.is_short && self.is_down(&url, patience.limit)? {
                return Err(patience.advise(problem!("the host of {link} is still down")).into());
            }
            Ok(SystemTime::now())
        })?;

        let is_private =
            self.step.once(&["private", &name], || Ok(self.is_noted_as_private(&url)))?;
        if is_private || link.may_hold_secret() || (sha256.is_none() && link.needs_checksum()) {
            return self.download_ourselves(what, link, sha256);
        }

        let file = self.ask_bazel(Download {
            // A URL with no login passes as it is written.
            urls: vec![if login.is_some() { url.as_str() } else { link.url.expose() }.to_owned()],
            login: if login.is_some() { login } else { self.netrc_login(&url)? },
            sha256: sha256.unwrap_or("").to_owned(),
            output: format!("download-{name}"),
            what: what.to_owned(),
        })?;
        if file.is_some() {
            patience.succeeded()?;
            return Ok(file);
        }
        let waited = asked.elapsed().unwrap_or_default();
        if self.has_private_authority(&url, link, waited)? {
            return self.download_ourselves(what, link, sha256);
        }
        self.step.once(&["failed", &name], || Ok(patience.failed_after(waited)?))?;
        Ok(None)
    }

    /// The file with this checksum, if Bazel's repository cache has it.
    pub fn find_in_cache(&self, what: &str, sha256: &str) -> StepResult<Option<PathBuf>> {
        // With no URL, Bazel only looks there.
        self.ask_bazel(cache_request("cached", what, Vec::new(), sha256))
    }

    /// Bazel's repository cache still applies, because it finds a file by its checksum alone.
    fn download_ourselves(
        &self,
        what: &str,
        link: &Link,
        sha256: Option<&str>,
    ) -> StepResult<Option<PathBuf>> {
        if let Some(sha256) = sha256
            && let Some(cached) = self.find_in_cache(what, sha256)?
        {
            return Ok(Some(cached));
        }

        let name = format!("fetched-{}", digest::fingerprint(&[link.url.expose()]));
        let file = self.step.scratch.join(&name);
        let actual = self.step.once(&[&name], || {
            let reply = self.get(link, Expect::Archive)?;
            let body = reply.ok_or_else(|| not_found(link))?.body;
            fs_err::write(&file, &body)?;
            Ok(digest::hex_of_bytes(&body))
        })?;
        if sha256.is_some_and(|wanted| wanted != actual) {
            return Ok(None);
        }

        self.put_into_cache(what, &file, &actual)?;
        Ok(Some(file))
    }

    /// A download from our file does that. If it fails, we still have the file.
    pub fn put_into_cache(&self, what: &str, file: &Path, sha256: &str) -> StepResult<()> {
        if let Ok(url) = Url::from_file_path(file) {
            self.ask_bazel(cache_request("stored", what, vec![url.into()], sha256))?;
        }
        Ok(())
    }

    /// Stops with [`Stop::Pending`] until Bazel has tried. Gives `None` if it has failed.
    fn ask_bazel(&self, download: Download) -> StepResult<Option<PathBuf>> {
        match self.step.outcome_of(&download.output) {
            Some(true) => Ok(Some(self.step.scratch.join(download.output))),
            Some(false) => Ok(None),
            None => {
                self.step.ask_for(download);
                Err(Stop::Pending)
            }
        }
    }

    /// Downloads again after a download with a checksum has failed. Only that tells a changed archive
    /// from a missing one.
    pub fn download_whatever_is_there(&self, what: &str, link: &Link) -> StepResult<PathBuf> {
        // We would have to download it ourselves, past a rule that may have made Bazel refuse.
        if link.needs_checksum() && !link.may_hold_secret() {
            return Err(download_failed(link));
        }
        self.download(what, link, None)?.ok_or_else(|| download_failed(link))
    }
}

fn cache_request(purpose: &str, what: &str, urls: Vec<String>, sha256: &str) -> Download {
    Download {
        urls,
        login: None,
        sha256: sha256.to_owned(),
        output: format!("{purpose}-{}", digest::fingerprint(&[sha256])),
        what: what.to_owned(),
    }
}

/// Bazel prints why a download failed, but does not tell us.
pub fn download_failed(link: &Link) -> Stop {
    let remedy = "Bazel's warning above gives the cause; mend that and run the command again.\n\
                  If it says PKIX, name your certificate authority's file in SSL_CERT_FILE";
    problem!("the download from {link} failed").fix(remedy).into()
}

pub(super) fn not_found(link: &Link) -> Problem {
    problem!("GET {link} failed: 404 Not Found")
        .fix("correct the source. If it is private, give the host's login in ~/.netrc")
}
