use std::{collections::BTreeMap, path::Path, time::SystemTime};
use tf_base::{Result, files, os};
use tf_protocol::names;

/// The size, time and mode of each file in a stage, for finding out later what a process wrote.
pub struct Snapshot(BTreeMap<String, (u64, SystemTime, u32)>);

impl Snapshot {
    /// Links are not followed. State is left out, because it is rescued and never carried elsewhere.
    pub fn take(top: &Path) -> Result<Self> {
        let mut found = BTreeMap::new();
        for (name, path) in files::regular_files(top)? {
            if !names::is_named_like_state(&name) {
                let metadata = fs_err::metadata(path)?;
                found.insert(name, (metadata.len(), metadata.modified()?, os::mode(&metadata)));
            }
        }
        Ok(Self(found))
    }

    /// The stage paths of the files that are new or have changed.
    pub fn written_since(&self, earlier: &Self) -> Vec<String> {
        let written = self.0.iter().filter(|(name, now)| earlier.0.get(*name) != Some(now));
        written.map(|(name, _)| name.clone()).collect()
    }

    pub fn removed_since(&self, earlier: &Self) -> Vec<String> {
        earlier.0.keys().filter(|name| !self.0.contains_key(*name)).cloned().collect()
    }
}
