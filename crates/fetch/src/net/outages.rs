//! How long to wait for a host.
//!
//! A failure is never remembered, so every later command asks again, even one that does not need the
//! answer. To keep those quick, we note a host that made us wait in vain. For a while, requests to it
//! then get only a moment, which is enough to see that it is back.

use super::Network;
use std::{
    io,
    path::PathBuf,
    time::{Duration, Instant},
};
use tf_base::{Problem, digest, files};

const DEFAULT_TIMEOUT_SECONDS: u32 = 20;
const MOMENT: Duration = Duration::from_secs(2);
const NOTE_LIFETIME: Duration = Duration::from_secs(10 * 60);

/// A failure that comes sooner than this is cheap enough to repeat.
const LONG_WAIT: Duration = Duration::from_secs(3);

/// The time that one request may take, from now.
pub struct Patience {
    pub limit: Duration,
    /// Whether the host has recently made us wait in vain.
    pub is_short: bool,
    start: Instant,
    note: PathBuf,
    /// Stands for what is asked for. A host may hang on one path, and answer on the others.
    target: String,
}

impl Network<'_> {
    pub fn patience(&self, url: &str) -> Patience {
        let host = match url::Url::parse(url) {
            Ok(url) => url[url::Position::BeforeHost..url::Position::AfterPort].to_owned(),
            Err(_) => url.split(':').next().unwrap_or("").to_owned(),
        };
        let note = self.step.notes.join(format!("outage-{}", digest::fingerprint(&[&host])));
        let age = note.metadata().and_then(|note| note.modified()).map(|time| time.elapsed());
        let is_short = !self.is_patient && matches!(age, Ok(Ok(age)) if age < NOTE_LIFETIME);
        let limit = if is_short { MOMENT.min(timeout() / 2) } else { timeout() };
        let target = digest::fingerprint(&[url]);
        Patience { limit, is_short, start: Instant::now(), note, target }
    }
}

impl Patience {
    pub fn waited(&self) -> Duration {
        self.start.elapsed()
    }

    pub fn succeeded(&self) -> io::Result<()> {
        if files::read_if_present(&self.note)?.as_deref() == Some(self.target.as_bytes()) {
            files::remove(&self.note)?;
        }
        Ok(())
    }

    /// Notes the host if the failure took long.
    pub fn failed_after(&self, waited: Duration) -> io::Result<()> {
        if self.is_short || waited < LONG_WAIT.min(self.limit) {
            return Ok(());
        }
        files::create_parent(&self.note)?;
        fs_err::write(&self.note, &self.target)
    }

    /// Adds the remedy for a host that could not be reached.
    pub fn advise(&self, problem: Problem) -> Problem {
        let problem =
            problem.fix("run the command again once the host can be reached; nothing was recorded");
        if !self.is_short {
            return problem;
        }
        problem.fix_also(format!(
            "The host was given only a moment, because it has just failed. To wait the full time, delete {}",
            self.note.display()
        ))
    }
}

/// For one request, from connecting to the last byte.
pub fn timeout() -> Duration {
    let seconds = setting("TF_REGISTRY_CLIENT_TIMEOUT").filter(|&seconds| seconds > 0);
    Duration::from_secs(seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).into())
}

pub fn retries() -> u32 {
    setting("TF_REGISTRY_DISCOVERY_RETRY").unwrap_or(3).min(10)
}

/// The engines' own variables apply to us too.
fn setting(name: &str) -> Option<u32> {
    std::env::var(name).ok()?.parse().ok()
}
