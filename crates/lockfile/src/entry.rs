use crate::hash;
use std::{collections::BTreeSet, fmt};
use tf_address::{ProviderAddress, Version};
use tf_base::{Problem, Result};
use tf_protocol::Engine;

/// One `provider` block of a lock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub address: ProviderAddress,
    pub version: Version,
    pub constraints: Option<String>,
    pub hashes: BTreeSet<String>,
}

/// A package that a lock does not vouch for.
#[derive(Debug)]
pub struct Mismatch {
    actual: String,
    locked: Vec<String>,
}

impl Entry {
    /// The hashes that decide whether an archive is the locked one: the `zh:` ones if there are
    /// any, because they cover every platform, and otherwise the `h1:` ones.
    pub fn deciding_hashes(&self) -> BTreeSet<String> {
        let archives = real_hashes(&self.hashes, "zh:");
        let deciding =
            if archives.is_empty() { real_hashes(&self.hashes, "h1:") } else { archives };
        deciding.into_iter().collect()
    }

    /// Checks a package. One that arrived unpacked has no `zh`, so its `h1` must do.
    pub fn verify(&self, zh: Option<&str>, h1: &str) -> Result<(), Mismatch> {
        let locks_archives = !real_hashes(&self.hashes, "zh:").is_empty();
        match zh {
            Some(zh) if locks_archives => Mismatch::check(zh, &self.hashes),
            _ => Mismatch::check(h1, &self.hashes),
        }
    }
}

impl Mismatch {
    /// Looks for `actual` among the locked hashes.
    pub fn check(actual: &str, locked: &BTreeSet<String>) -> Result<(), Self> {
        if locked.contains(actual) {
            return Ok(());
        }
        let scheme = actual.get(..3).unwrap_or("");
        Err(Self { actual: actual.to_owned(), locked: real_hashes(locked, scheme) })
    }

    /// `package` names the provider, its version and the platform.
    pub fn explain(&self, package: &str, origin: &str) -> Problem {
        let locked = match self.locked.is_empty() {
            true => "no hash of this kind".to_owned(),
            false => self.locked.join("\n            "),
        };
        Problem::new(format!(
            "provider {package} does not match the lock, so it was not installed\n    \
             from:   {origin}\n    got:    {}\n    locked: {locked}",
            self.actual
        ))
        .fix(
            "if the lock was made for other platforms, run its updater (providers_lock.update).\n\
             Otherwise the package has changed since it was locked: find out why before you trust it.",
        )
    }
}

fn real_hashes(hashes: &BTreeSet<String>, scheme: &str) -> Vec<String> {
    hashes.iter().filter(|hash| hash.starts_with(scheme) && hash::is_real(hash)).cloned().collect()
}

/// Prints the block as the engines do, so that neither rewrites the other's file.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "provider {} {{", quoted(&self.address.to_string()))?;
        let version = quoted(&self.version.to_string());
        match &self.constraints {
            Some(text) => {
                writeln!(f, "  version     = {version}\n  constraints = {}", quoted(text))?
            }
            None => writeln!(f, "  version = {version}")?,
        }
        // The engines refuse an empty list.
        if !self.hashes.is_empty() {
            writeln!(f, "  hashes = [")?;
            for hash in &self.hashes {
                writeln!(f, "    {},", quoted(hash))?;
            }
            writeln!(f, "  ]")?;
        }
        write!(f, "}}")
    }
}

pub(crate) fn quoted(text: &str) -> String {
    hcl::edit::expr::Expression::from(text).to_string()
}

/// A whole lock, with the header that the engine itself writes.
pub fn render<'a>(engine: Engine, entries: impl IntoIterator<Item = &'a Entry>) -> String {
    let header = format!(
        "# This file is maintained automatically by \"{engine} init\".\n\
         # Manual edits may be lost in future updates.\n"
    );
    entries.into_iter().fold(header, |text, entry| format!("{text}\n{entry}\n"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use tf_base::digest;

    fn locked(hashes: &[&str]) -> Entry {
        Entry {
            address: ProviderAddress::parse_full("h.test/a/b").unwrap(),
            version: "1.0.0".parse().unwrap(),
            constraints: None,
            hashes: hashes.iter().map(|hash| hash.to_string()).collect(),
        }
    }

    #[test]
    fn an_archive_answers_to_zh_and_to_h1_only_when_there_is_none() {
        let [zh, other] = [b"1", b"2"].map(|bytes| hash::zh(&digest::of_bytes(bytes)));
        let h1 = hash::h1(&Default::default());
        assert!(locked(&[&zh]).verify(Some(&zh), &h1).is_ok());
        assert!(locked(&[&h1]).verify(Some(&zh), &h1).is_ok());
        assert!(locked(&[&other, &h1]).verify(Some(&zh), &h1).is_err());
        assert!(locked(&[&other, &h1]).verify(None, &h1).is_ok());
        assert!(locked(&[]).verify(Some(&zh), &h1).is_err());
    }
}
