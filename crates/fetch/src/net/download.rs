//! Gets an archive. That is the job of Bazel's downloader wherever it can do it, so that its cache and
//! its configuration apply.

use super::{Link, Network, credentials, http::Expect};
use crate::step::{Download, StepResult, Stop};
use std::{path::PathBuf, time::SystemTime};
use tf_address::SafeUrl;
use tf_base::{Problem, digest, problem};

impl Network<'_> {
    /// The downloaded file, or `None` if it could not be had with this checksum.
    pub fn download(
        &self,
        what: &str,
        link: &Link,
        sha256: Option<&str>,
    ) -> StepResult<Option<PathBuf>> {
        let name = digest::fingerprint(&[link.url.expose(), sha256.unwrap_or("")]);
        let output = format!("download-{name}");
        let file = self.step.scratch.join(&output);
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

        // A registry's token never passes through Starlark.
        if link.token_host.is_some() || (sha256.is_none() && link.needs_checksum()) {
            let actual = self.step.once(&[&output], || {
                let reply = self.get(link, Expect::Archive)?;
                let body = reply.ok_or_else(|| not_found(link))?.body;
                fs_err::write(&file, &body)?;
                Ok(digest::hex_of_bytes(&body))
            })?;
            return Ok(Some(file).filter(|_| sha256.is_none_or(|wanted| wanted == actual)));
        }

        match self.step.outcome_of(&output) {
            Some(true) => {
                patience.succeeded()?;
                Ok(Some(file))
            }
            Some(false) => {
                let waited = asked.elapsed().unwrap_or_default();
                self.step.once(&["failed", &name], || Ok(patience.failed_after(waited)?))?;
                Ok(None)
            }
            None => {
                // A URL with no login passes as written, because a signature may cover its spelling.
                let url = if login.is_some() { SafeUrl::new(url) } else { link.url.clone() };
                let sha256 = sha256.unwrap_or("").to_owned();
                let login = if login.is_some() { login } else { self.netrc_login(&link.parse()?)? };
                self.step.ask_for(Download { url, login, sha256, output, what: what.to_owned() });
                Err(Stop::Pending)
            }
        }
    }

    /// Downloads again after a download with a checksum has failed. Only that tells a changed archive
    /// from a missing one.
    pub fn download_whatever_is_there(&self, what: &str, link: &Link) -> StepResult<PathBuf> {
        // We would have to download it ourselves, past a rule that may have made Bazel refuse.
        if link.needs_checksum() && link.token_host.is_none() {
            return Err(download_failed(link));
        }
        self.download(what, link, None)?.ok_or_else(|| download_failed(link))
    }
}

/// Bazel prints why a download failed, but does not tell us.
pub fn download_failed(link: &Link) -> Stop {
    let remedy = "Bazel's warning above gives the cause; mend that and run the command again";
    problem!("the download from {link} failed").fix(remedy).into()
}

pub(super) fn not_found(link: &Link) -> Problem {
    problem!("GET {link} failed: 404 Not Found")
        .fix("correct the source. If it is private, give the host's login in ~/.netrc")
}
