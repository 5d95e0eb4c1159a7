//! What `lock -- -outdated` learns of newer versions.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use tf_address::Version;
use tf_base::Result;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Engine,
    Tool,
    Provider,
    Module,
}

/// One line of the list. With `-json`, users get these fields.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Row {
    pub kind: Kind,
    pub name: String,
    /// Absent if it has no pin yet.
    pub pinned: Option<String>,
    /// The newest that the constraints allow. This and the next are absent where there are no versions.
    pub fitting: Option<String>,
    pub newest: Option<String>,
    /// Why the newer versions are not known.
    pub error: Option<String>,
    /// Directories, as in `//app`.
    pub used_by: BTreeSet<String>,
}

impl Row {
    pub fn new(kind: Kind, name: impl Into<String>, pinned: Option<String>) -> Self {
        let (fitting, newest, error, used_by) = Default::default();
        Self { kind, name: name.into(), pinned, fitting, newest, error, used_by }
    }
}

/// What one engine's extension has found out.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub modules: Vec<Row>,
    /// Each with the kinds of rule that run it. Only Bazel knows where those are used.
    pub tools: Vec<(Row, Vec<String>)>,
    /// The releases of the engine that the workspace names.
    pub declared: BTreeSet<String>,
    /// All that its vendor offers. Absent if the workspace does not use this engine.
    pub offered: Option<Result<Vec<Version>>>,
}
