//! What can be told of a file of local state without an engine.

use std::path::{Path, PathBuf};
use tf_base::{Result, files, text};
use tf_engine::State;
use tf_protocol::member::StateVersion;

pub(crate) struct StateFile {
    pub path: PathBuf,
    pub content: Vec<u8>,
    /// Even an encrypted state tells this. A damaged one does not.
    pub version: Option<StateVersion>,
    /// A state that we cannot read is not known to be empty.
    pub may_have_resources: bool,
}

impl StateFile {
    /// `None` if there is no state. The engine creates an empty file merely to lock it.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let content = files::read_if_present(path)?.unwrap_or_default();
        if content.is_empty() {
            return Ok(None);
        }
        let json = text::without_bom(&content);
        let state = serde_json::from_slice::<State>(json).ok().filter(State::has_known_format);
        Ok(Some(Self {
            path: path.to_owned(),
            version: serde_json::from_slice(json).ok(),
            may_have_resources: state.is_none_or(|state| state.has_managed_resources()),
            content,
        }))
    }

    /// Whether both are versions of one state.
    pub fn has_lineage_of(&self, other: &Self) -> bool {
        match (&self.version, &other.version) {
            (Some(own), Some(other)) => own.lineage == other.lineage,
            _ => false,
        }
    }

    pub fn serial(&self) -> u64 {
        self.version.as_ref().map_or(0, |version| version.serial)
    }
}
