//! Tells whether the directories that the extension listed still have the same entries.
//!
//! `terraform/private/extension/listings.bzl` explains why Bazel is not asked to do this.

use crate::step::{Step, StepResult};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};
use tf_base::{digest, files};

/// The file in the output base. Starlark reads the keys of `listings`.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Record {
    /// Stands for these listings. Once one of them has changed, it is never used again.
    token: String,
    /// The fingerprint of each directory's entries, or `None` if it cannot be listed.
    listings: BTreeMap<PathBuf, Option<String>>,
}

#[derive(Deserialize)]
pub struct SaveRequest {
    record: PathBuf,
    token: String,
    directories: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct Comparison {
    token: String,
    /// The directories whose entries Bazel should watch.
    directories: Vec<PathBuf>,
}

/// Records the directories that an evaluation of the extension listed.
pub fn save(_: &Step, request: SaveRequest) -> StepResult<()> {
    let old = read(&request.record);
    let mut new = Record { token: request.token, listings: BTreeMap::new() };
    // Bazel may go back to an earlier evaluation with this token, so its directories still count.
    if old.token == new.token {
        new.listings = old.listings.clone();
    }
    for directory in request.directories {
        new.listings.entry(directory).or_insert_with_key(|path| fingerprint(path).ok());
    }
    if new != old {
        files::replace(&request.record, &serde_json::to_vec(&new).map_err(io::Error::from)?)?;
    }
    Ok(())
}

/// Gives the recorded token if every directory is as it was, and a new token otherwise.
pub fn compare(_: &Step, record: PathBuf) -> StepResult<Comparison> {
    let Record { mut token, listings } = read(&record);
    let mut has_changed = token.is_empty();
    let mut directories = Vec::new();
    for (directory, recorded) in listings {
        let current = fingerprint(&directory).ok();
        if current != recorded {
            has_changed = true;
        }
        if current.is_some() {
            directories.push(directory);
        }
    }
    if has_changed {
        token = digest::fingerprint(&[&token, &format!("{:?}", SystemTime::now())]);
    }
    Ok(Comparison { token, directories })
}

/// A record that is missing or damaged has no token, which makes the extension run again.
fn read(record: &Path) -> Record {
    files::read_json(record).unwrap_or_default()
}

/// Covers the kind of each entry too, since a directory may take the place of a file or a link.
fn fingerprint(directory: &Path) -> io::Result<String> {
    let mut entries = Vec::new();
    for entry in fs_err::read_dir(directory)? {
        let entry = entry?;
        let (name, kind) = (entry.file_name().to_string_lossy().into_owned(), entry.file_type()?);
        // Bazel's own links come and go with builds.
        if kind.is_symlink() && name.starts_with("bazel-") && !entry.path().is_file() {
            continue;
        }
        entries.push(format!("{name} {} {}", kind.is_dir(), kind.is_symlink()));
    }
    entries.sort();
    Ok(digest::fingerprint(&[&entries.join("/")]))
}
