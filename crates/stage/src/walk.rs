//! Lists what a stage holds. No link is followed, since most of them lead into the checkout.
//!
//! The process runs as we do. So what we may not look at, such as a directory that a container has
//! made, holds nothing that it could have kept there, and is passed over.

use std::{
    fs::Metadata,
    io,
    path::{Path, PathBuf},
};
use tf_base::{Result, files};

pub(crate) struct Entry {
    /// The `/`-separated path from where the walk started.
    pub name: String,
    pub path: PathBuf,
    pub kind: walkdir::FileType,
}

impl Entry {
    /// `None` if the file has gone since it was listed, or may not be looked at.
    pub fn metadata(&self) -> Result<Option<Metadata>> {
        match fs_err::symlink_metadata(&self.path) {
            Ok(metadata) => Ok(Some(metadata)),
            Err(error) if is_out_of_sight(&error) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

/// Everything below `dir` but the directories, in order.
pub(crate) fn entries(dir: &Path) -> Result<Vec<Entry>> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(dir).sort_by_file_name() {
        let entry = match entry {
            Err(error) if error.io_error().is_some_and(is_out_of_sight) => continue,
            entry => entry?,
        };
        if !entry.file_type().is_dir() {
            let name = files::slashed(entry.path().strip_prefix(dir)?);
            found.push(Entry { name, kind: entry.file_type(), path: entry.into_path() });
        }
    }
    Ok(found)
}

pub(crate) fn regular_files(dir: &Path) -> Result<Vec<Entry>> {
    let mut found = entries(dir)?;
    found.retain(|entry| entry.kind.is_file());
    Ok(found)
}

fn is_out_of_sight(error: &io::Error) -> bool {
    files::is_absence(error) || error.kind() == io::ErrorKind::PermissionDenied
}
