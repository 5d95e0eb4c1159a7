use crate::walk;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::SystemTime,
};
use tf_base::{Result, os};
use tf_protocol::names;

/// What a stage holds, for finding out later what a process wrote.
#[derive(Default)]
pub struct Snapshot {
    /// The size, time and mode of each regular file.
    files: BTreeMap<String, (u64, SystemTime, u32)>,
    links: BTreeSet<String>,
}

impl Snapshot {
    /// Links are not followed. State is left out, because it is rescued and never carried elsewhere.
    pub fn take(top: &Path) -> Result<Self> {
        let mut snapshot = Self::default();
        for entry in walk::entries(top)? {
            if entry.kind.is_symlink() {
                snapshot.links.insert(entry.name);
            } else if entry.kind.is_file()
                && !names::is_named_like_state(&entry.name)
                && let Some(metadata) = entry.metadata()?
            {
                let summary = (metadata.len(), metadata.modified()?, os::mode(&metadata));
                snapshot.files.insert(entry.name, summary);
            }
        }
        Ok(snapshot)
    }

    /// The stage paths of the files that are new or have changed.
    pub fn written_since(&self, earlier: &Self) -> Vec<String> {
        let written = self.files.iter().filter(|(name, now)| earlier.files.get(*name) != Some(now));
        written.map(|(name, _)| name.clone()).collect()
    }

    /// The files that are no longer seen. One may also lie in a directory that can no longer be read.
    pub fn missing_since(&self, earlier: &Self) -> Vec<String> {
        earlier.files.keys().filter(|name| !self.files.contains_key(*name)).cloned().collect()
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn links(&self) -> impl Iterator<Item = &str> {
        self.links.iter().map(String::as_str)
    }

    pub fn has_file(&self, stage_path: &str) -> bool {
        self.files.contains_key(stage_path)
    }

    pub fn has_link(&self, stage_path: &str) -> bool {
        self.links.contains(stage_path)
    }
}
