//! What `tf-fetch` leaves in repositories for `tf-assemble` to read.

use crate::names::BACKEND_HOST_ALIAS;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use tf_address::{Platform, ProviderAddress};
use tf_base::{Problem, Result};

/// What is known of one provider package without reading it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProviderRecord {
    pub platform: Platform,
    pub outcome: ProviderOutcome,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProviderOutcome {
    Fetched {
        h1: String,
        /// Absent when the package came unpacked from a filesystem mirror.
        zh: Option<String>,
        origin: String,
    },
    /// Built in the repository, so no lock can know its hash.
    Built { h1: String },
    /// It was never published, so one that is built in the repository may take its place.
    Unavailable(Problem),
    /// It could not be looked up, downloaded or verified this time.
    Failed(Problem),
}

/// The remote modules of one hub.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HubIndex {
    /// The values with which `source` and `version` were evaluated.
    pub vars: BTreeMap<String, String>,
    /// By a digest of the call's `source` and `version`, because a source may hold a token.
    pub modules: BTreeMap<String, Result<Fetched, Problem>>,
    /// Where local calls lead through a link to a directory: from the path that a source names to
    /// the module's real directory. A build action cannot see links, so the extension tells it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, String>,
    /// For each scanned directory of the workspace, a digest of the modules that it reaches. It tells
    /// which roots a change to a shared hub concerns.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reached_from: BTreeMap<String, String>,
    /// For each such directory, the calls that its binaries' own variables lead to, and a digest of each
    /// answer. These are kept apart, so that a new version for one binary does not concern the others.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reached_by_binaries: BTreeMap<String, BTreeMap<String, String>>,
    /// For each scanned directory of the workspace, the values with which its binaries choose modules.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variants: BTreeMap<String, BTreeSet<Variant>>,
    /// What `localterraform.com` stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend_host: Option<String>,
}

/// All that decides which modules one binary of a root calls. It holds no other variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Variant {
    /// Each value is JSON.
    pub values: BTreeMap<String, String>,
    pub workspace: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fetched {
    /// The repository that holds the package.
    pub package: String,
    pub subdir: String,
    /// The chosen version of a registry module.
    pub version: Option<String>,
}

/// What to say of a source on `localterraform.com` if a hub has no `backend_host`.
pub fn unknown_backend_host() -> Problem {
    Problem::new("localterraform.com stands for the host of a cloud block or a remote backend, and no single such host is known here")
        .fix("name the real host in the source. Or set hostname in the root's block, and list the root in the roots of a deps tag that has none on another host")
}

/// The address under which a provider's registry knows it. Mirrors go by the address as written.
pub fn address_in_registry(
    address: &ProviderAddress,
    backend_host: Option<&str>,
) -> ProviderAddress {
    match backend_host {
        Some(host) if address.host == BACKEND_HOST_ALIAS => address.on_host(host),
        _ => address.clone(),
    }
}
