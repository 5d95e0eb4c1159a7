//! What a plan does with the real objects behind its resources. A stack compares these across its roots.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// An `id` may repeat in another account, or mean nothing at all. Two objects that differ in one of these are
/// not the same, whatever their ids.
pub const DISTINGUISHING: [&str; 6] = ["arn", "filename", "project", "result", "self_link", "uid"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Object {
    pub fate: Fate,
    /// Of its resource, without secrets.
    pub address: String,
    /// The resource's type.
    pub kind: String,
    /// The digest of each attribute that is known, not null, and needed to compare it.
    pub values: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Created,
    Imported,
    ImportedAndReplaced,
    /// It is in state, at an address that an `import` block names.
    ImportedBefore,
    /// It is in state, and stays.
    Kept,
    Forgotten,
    /// It is destroyed because its block is gone.
    Dropped,
    /// It is destroyed for any other reason, such as a replacement.
    Destroyed,
}

impl Fate {
    pub fn destroys(self) -> bool {
        matches!(self, Self::Dropped | Self::Destroyed)
    }

    /// Whether the plan itself imports it.
    pub fn imports(self) -> bool {
        matches!(self, Self::Imported | Self::ImportedAndReplaced)
    }
}

impl Object {
    pub fn is_same_as(&self, other: &Self) -> bool {
        let pair = |name: &str| self.values.get(name).zip(other.values.get(name));
        let agree = |name: &&str| pair(name).is_none_or(|(own, others)| own == others);
        self.kind == other.kind
            && pair("id").is_some_and(|(own, others)| own == others)
            && DISTINGUISHING.iter().all(agree)
    }

    /// For one that is created: whether all that is known of it is as in `old`.
    pub fn looks_like(&self, old: &Self) -> bool {
        self.kind == old.kind
            && !self.values.is_empty()
            && self.values.iter().all(|(name, value)| old.values.get(name) == Some(value))
    }
}
