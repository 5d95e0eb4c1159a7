use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::SystemTime,
};
use tf_base::{Result, files};
use tf_protocol::names;

/// The size and time of each file in a stage, for finding out later what a process wrote.
pub struct Snapshot {
    top: PathBuf,
    files: BTreeMap<String, (u64, SystemTime)>,
}

impl Snapshot {
    pub fn take(top: &Path) -> Result<Self> {
        let mut found = BTreeMap::new();
        for (name, path) in files::regular_files(top)? {
            let metadata = fs_err::metadata(path)?;
            found.insert(name, (metadata.len(), metadata.modified()?));
        }
        Ok(Self { top: top.to_owned(), files: found })
    }

    /// The stage paths of the files that are new or have changed. State is not among them.
    pub fn written_since(&self) -> Result<Vec<String>> {
        let mut written = Vec::new();
        for (name, now) in Self::take(&self.top)?.files {
            if self.files.get(&name) != Some(&now) && !names::is_named_like_state(&name) {
                written.push(name);
            }
        }
        Ok(written)
    }
}
