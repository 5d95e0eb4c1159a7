//! What the updater asks `tf-fetch` about a provider in an OCI mirror. Before 1.13, OpenTofu's own
//! `providers lock` cannot read one.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use tf_address::{Platform, ProviderConstraint, Version};

#[derive(Serialize, Deserialize)]
pub struct Question {
    /// With its host.
    pub repository: String,
    pub constraint: Option<ProviderConstraint>,
    pub platform: Platform,
}

/// The newest version that fits. If there is none, the whole answer is absent.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub version: Version,
    /// Empty if the mirror lacks the platform.
    pub hashes: BTreeSet<String>,
}
