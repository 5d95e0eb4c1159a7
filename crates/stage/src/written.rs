//! Remembers which files of a checkout are the work of runs, and not of a person.
//!
//! The record is only a cache. Without it, such a file counts as any other.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use tf_base::{Label, Result, digest, files, os};

/// The size and the time that each file had when a run delivered it.
#[derive(Default)]
pub struct WrittenFiles(BTreeMap<String, String>);

impl WrittenFiles {
    /// Those of all targets, since several may share a module.
    pub fn of_checkout(workspace: &Path) -> Self {
        let mut all = Self::default();
        let records = dir_of(workspace).and_then(|dir| fs_err::read_dir(dir).ok());
        for record in records.into_iter().flatten().flatten() {
            all.0.extend(Self::still_valid(&record.path()).0);
        }
        all
    }

    /// Whether a run has written the file, and nobody has changed it since.
    pub fn contains(&self, file: &Path) -> bool {
        !self.0.is_empty()
            && file.canonicalize().is_ok_and(|file| self.0.contains_key(&*file.to_string_lossy()))
    }

    /// Each target has a record of its own, so that runs side by side lose nothing.
    pub(crate) fn add(workspace: &Path, label: &Label, written: &[PathBuf]) -> Result<()> {
        let Some(dir) = dir_of(workspace).filter(|_| !written.is_empty()) else { return Ok(()) };
        let record = dir.join(digest::fingerprint(&[label.as_str()]));
        let mut all = Self::still_valid(&record);
        for file in written.iter().filter_map(|file| file.canonicalize().ok()) {
            all.0.extend(summary(&file).map(|summary| (file.to_string_lossy().into(), summary)));
        }
        os::create_private_dir(&dir)?;
        files::replace(&record, &serde_json::to_vec(&all.0)?)
    }

    fn still_valid(record: &Path) -> Self {
        let mut files: BTreeMap<String, String> = files::read_json(record).unwrap_or_default();
        files.retain(|file, then| summary(Path::new(file)).as_ref() == Some(then));
        Self(files)
    }
}

fn summary(file: &Path) -> Option<String> {
    let metadata = file.metadata().ok()?;
    Some(format!("{} {:?}", metadata.len(), metadata.modified().ok()?))
}

fn dir_of(workspace: &Path) -> Option<PathBuf> {
    let fingerprint = digest::fingerprint(&[&workspace.canonicalize().ok()?.to_string_lossy()]);
    Some(os::user_cache_dir()?.join("rules_terraform/written").join(fingerprint))
}
