//! What a `terraform_remote_state` has read, as a plan or a state records it.
//!
//! The engines hand on another root's outputs without their marks. So only that root's own state
//! tells which of these values are sensitive.

use serde_json::{Map, Value, json};
use std::path::Path;
use tf_protocol::names::{STATE_FILE, WORKSPACES_DIR};

#[derive(Clone, PartialEq)]
pub struct RemoteRead {
    pub source: StateSource,
    /// Without those that the block's `defaults` have given.
    pub outputs: Map<String, Value>,
}

/// All that it takes to read a state, credentials included.
#[derive(Clone, Debug, PartialEq)]
pub struct StateSource {
    /// The backend's type.
    pub backend: String,
    pub config: Map<String, Value>,
    pub workspace: String,
}

impl StateSource {
    /// `None` unless `kind` is a data source that reads a state. `attribute` gives each of its attributes, or
    /// null. A `tfe_outputs` gets the backend `tfe`.
    pub(crate) fn read_by<'a>(kind: &str, attribute: impl Fn(&str) -> &'a Value) -> Option<Self> {
        if kind != "tfe_outputs" {
            return (kind == RemoteRead::TYPE).then(|| RemoteRead::new(attribute).source);
        }
        let organization = Some(attribute("organization")).filter(|name| !name.is_null());
        Some(Self {
            backend: "tfe".to_owned(),
            config: Map::from_iter(
                organization.map(|name| ("organization".to_owned(), name.clone())),
            ),
            workspace: attribute("workspace").as_str().unwrap_or_default().to_owned(),
        })
    }

    /// The state that a root in `dir` would read, named so that it is the same from any directory.
    pub fn seen_from(&self, dir: &Path) -> Self {
        let mut source = self.clone();
        if self.backend == "local" {
            for (name, default) in [("path", STATE_FILE), ("workspace_dir", WORKSPACES_DIR)] {
                let path = self.config.get(name).and_then(Value::as_str).unwrap_or(default);
                source.config.insert(name.to_owned(), dir.join(path).to_string_lossy().into());
            }
        }
        source
    }

    /// `backend "remote"` creates the workspace that its settings name, but not one that is selected
    /// among those with a prefix. This names the same workspace in that second way.
    #[must_use]
    pub fn with_selected_workspace(mut self) -> Self {
        let workspaces = self.config.get("workspaces").filter(|_| self.backend == "remote");
        let name = workspaces.and_then(|workspaces| workspaces["name"].as_str()).unwrap_or("");
        if let Some((last @ 1.., _)) = name.char_indices().next_back() {
            let (prefix, rest) = name.split_at(last);
            self.workspace = rest.to_owned();
            self.config.insert("workspaces".to_owned(), json!({ "prefix": prefix }));
        }
        self
    }
}

impl RemoteRead {
    pub(crate) const TYPE: &str = "terraform_remote_state";

    /// `attribute` gives each of the data source's attributes, or null.
    pub(crate) fn new<'a>(attribute: impl Fn(&str) -> &'a Value) -> Self {
        let members = |name| attribute(name).as_object().cloned().unwrap_or_default();
        let (mut config, mut outputs) = (members("config"), members("outputs"));
        config.retain(|_, value| !value.is_null());
        outputs.retain(|name, value| attribute("defaults")[name] != *value);
        let source = StateSource {
            backend: attribute("backend").as_str().unwrap_or_default().to_owned(),
            workspace: attribute("workspace").as_str().unwrap_or("default").to_owned(),
            config,
        };
        Self { source, outputs }
    }
}
