use serde::{Deserialize, Serialize};

/// A file's name in Bazel's runfiles: its repository, which is `_main` for the workspace, and then
/// its path there.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunfilesKey(String);

impl RunfilesKey {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The file's path in the workspace, unless it is another repository's.
    pub fn workspace_path(&self) -> Option<&str> {
        if self.0 == "_main" { Some("") } else { self.0.strip_prefix("_main/") }
    }

    /// What messages call the file. It is also the file's stage path, unless its module was moved.
    pub fn source_path(&self) -> &str {
        self.workspace_path().unwrap_or(&self.0)
    }
}
