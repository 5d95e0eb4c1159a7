//! What the network answered once, kept in `MODULE.bazel.lock`.
//!
//! Users commit these, so they hold no token, no signed URL and no local path that the user did not
//! write, and every later release has to read them.

use crate::{
    engines::Checksums,
    step::{StepResult, Stop},
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use tf_address::SafeUrl;
use tf_base::Problem;

const FORMAT: u32 = 1;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    format: u32,
    /// By version.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub engines: BTreeMap<String, Checksums>,
    /// The version chosen for each registry address and constraint.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub versions: BTreeMap<String, String>,
    /// By registry address and version, git remote and ref, or URL.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub packages: BTreeMap<String, PackageFact>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PackageFact {
    #[serde(flatten)]
    pub pin: Pin,
    /// Where a registry said the package is. When absent, the registry is asked again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The directory that a registry's location named.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subdir: String,
    /// The remote calls of each module that is used, by its directory.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub calls: BTreeMap<String, Vec<CallFact>>,
    /// The arguments on which the calls below a module depend, by its directory.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, BTreeSet<String>>,
}

/// What fixes a package's content.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Of the archive, in the form `sha256-<base64>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub integrity: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallFact {
    pub source: SafeUrl,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl Facts {
    pub fn read(stored: Option<serde_json::Value>) -> StepResult<Self> {
        let Some(stored) = stored else { return Ok(Self::default()) };
        let problem = |why: String| {
            Problem::new(format!(
                "the facts of rules_terraform in MODULE.bazel.lock cannot be read: {why}"
            ))
        };
        if stored["format"].as_u64() > Some(FORMAT.into()) {
            return Err(Stop::Transient(
                problem("a newer release wrote them".to_owned()).fix("upgrade rules_terraform"),
            ));
        }
        serde_json::from_value(stored).map_err(|why| {
            Stop::Transient(problem(why.to_string()).fix("restore the file from version control"))
        })
    }

    /// The form to store, which is nothing at all when nothing is pinned.
    pub fn stored(self) -> Option<Self> {
        let is_empty =
            self.engines.is_empty() && self.versions.is_empty() && self.packages.is_empty();
        if is_empty { None } else { Some(Self { format: FORMAT, ..self }) }
    }

    /// Keeps the module pins of `older` that these do not replace.
    pub fn keep_unused(&mut self, older: &Self) {
        for (key, version) in &older.versions {
            self.versions.entry(key.clone()).or_insert_with(|| version.clone());
        }
        for (key, old) in &older.packages {
            let fact = self.packages.entry(key.clone()).or_insert_with(|| old.clone());
            if fact.pin == old.pin {
                fact.arguments = old
                    .arguments
                    .clone()
                    .into_iter()
                    .chain(std::mem::take(&mut fact.arguments))
                    .collect();
                fact.calls =
                    old.calls.clone().into_iter().chain(std::mem::take(&mut fact.calls)).collect();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn format_1_reads_and_writes_unchanged() {
        let stored = json!({
            "format": 1,
            "engines": {"1.9.8": {"linux_amd64": "ab"}},
            "versions": {"h.test/a/b/c ~> 1.0": "1.2.0"},
            "packages": {"h.test/a/b/c 1.2.0": {
                "commit": "c", "integrity": "sha256-x", "url": "git::https://h.test/r", "subdir": "s", "arguments": {".": ["pin"]},
                "calls": {".": [{"source": "d/e/f", "version": "1"}, {"source": "github.com/o/r"}]},
            }},
        });
        assert_eq!(json!(Facts::read(Some(stored.clone())).ok().unwrap().stored()), stored);
    }

    #[test]
    fn a_newer_format_is_refused_rather_than_dropped() {
        let Err(Stop::Transient(problem)) = Facts::read(Some(json!({"format": 2}))) else {
            panic!("accepted")
        };
        assert!(problem.to_string().ends_with("fix: upgrade rules_terraform"));
    }
}
