//! What the network answered once, so that nothing moves until the user asks.
//!
//! Users commit these, so they hold no token, no signed URL and no local path that the user did not
//! write, and every later release has to read them.

mod conflict;
mod facts;
mod file;
mod store;

pub use facts::Facts;
pub use file::file_name;
pub use store::{PinStore, Purpose};

use crate::tools::Checksums;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use tf_address::SafeUrl;
use tf_base::digest;
use tf_protocol::pins::GivenVariables;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pins {
    /// The checksums of the engine's releases by version, and of other tools' by name and version.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub engines: BTreeMap<String, Checksums>,
    /// The version chosen for each registry address and constraint.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub versions: BTreeMap<String, String>,
    /// By registry address and version, git remote and ref, or URL.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub packages: BTreeMap<String, PackageRecord>,
    /// By a root's directory, those of its binaries that choose modules and that only `lock` can see.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, BTreeSet<GivenVariables>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PackageRecord {
    #[serde(flatten)]
    pub pin: Pin,
    /// Where a server said the package is. When absent, the server is asked again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The directory that a registry's location named.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subdir: String,
    /// The remote calls of each module that is used, by its directory.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub calls: BTreeMap<String, Vec<RecordedCall>>,
    /// The arguments on which the calls below a module depend, by its directory.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, BTreeSet<String>>,
}

/// What fixes a package's content.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The `h1:` hash of the files that the engine has fetched. The integrity is then that of our own
    /// zip of them, and serves only to find that in Bazel's cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<String>,
    /// Of the archive, in the form `sha256-<base64>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub integrity: Option<String>,
    /// The directory that is the package, if a redirect named one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub root: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RecordedCall {
    pub source: SafeUrl,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl Pin {
    /// The commit, the hash of the files, or else the archive's integrity.
    pub fn name(&self) -> Option<&String> {
        self.commit.as_ref().or(self.files.as_ref()).or(self.integrity.as_ref())
    }

    pub fn is_of_local_path(&self) -> bool {
        self.files.is_some() && self.integrity.is_none()
    }

    /// One commit may be pinned both with and without the integrity of GitHub's archive.
    pub fn has_same_content(&self, other: &Self) -> bool {
        self.name() == other.name() && self.root == other.root
    }

    pub fn fingerprint(&self) -> String {
        if let Some(files) = &self.files {
            return digest::fingerprint(&[files, &self.root]);
        }
        let [commit, integrity] =
            [&self.commit, &self.integrity].map(|part| part.as_deref().unwrap_or(""));
        digest::fingerprint(&[commit, integrity, &self.root])
    }
}

impl Pins {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The address of each module, without its version or ref.
    pub fn module_names(&self) -> BTreeSet<String> {
        self.packages.keys().map(|key| module_name(key).to_owned()).collect()
    }

    /// Adds all that `weaker` has and these lack.
    pub fn fill_from(&mut self, weaker: &Self) {
        fill(&mut self.engines, &weaker.engines);
        fill(&mut self.versions, &weaker.versions);
        fill(&mut self.variables, &weaker.variables);
        fill(&mut self.packages, &weaker.packages);
        for (key, record) in &mut self.packages {
            if let Some(other) =
                weaker.packages.get(key).filter(|other| other.pin.has_same_content(&record.pin))
            {
                fill(&mut record.calls, &other.calls);
                fill(&mut record.arguments, &other.arguments);
            }
        }
    }

    /// Drops all that `other` says too.
    pub fn subtract(&mut self, other: &Self) {
        self.engines.retain(|version, _| !other.engines.contains_key(version));
        self.versions.retain(|key, _| !other.versions.contains_key(key));
        self.variables.retain(|dir, _| !other.variables.contains_key(dir));
        self.packages.retain(|key, record| {
            other
                .packages
                .get(key)
                .is_none_or(|theirs| record.calls.keys().any(|dir| !theirs.calls.contains_key(dir)))
        });
    }
}

/// What users call the package with this key. `-upgrade` takes that name.
pub fn module_name(key: &str) -> &str {
    let address = key.split(['?', '#']).next().unwrap_or("").trim_start_matches("redirect::");
    match address.split_once(' ') {
        Some((module, _version)) if !module.starts_with('/') && !module.contains(":/") => module,
        _ => address,
    }
}

fn fill<T: Clone>(map: &mut BTreeMap<String, T>, weaker: &BTreeMap<String, T>) {
    for (key, value) in weaker {
        map.entry(key.clone()).or_insert_with(|| value.clone());
    }
}
