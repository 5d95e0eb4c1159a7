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

/// The fingerprint of each directory's entries, or `None` if it cannot be listed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Listings(BTreeMap<PathBuf, Option<String>>);

impl Listings {
    /// Call this before listing the directory, so that any entry that the listing misses is a change.
    pub fn add(&mut self, directory: PathBuf) {
        self.0.entry(directory).or_insert_with_key(|path| fingerprint(path).ok());
    }

    pub fn merge(&mut self, other: Self) {
        for (directory, theirs) in other.0 {
            let ours = self.0.entry(directory).or_insert_with(|| theirs.clone());
            // It was seen in two states, so it must match neither.
            if *ours != theirs {
                *ours = Some(String::new());
            }
        }
    }
}

/// The file in the output base.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Record {
    /// Stands for these listings. Once one of them has changed, it is never used again.
    token: String,
    listings: Listings,
}

#[derive(Deserialize)]
pub struct SaveRequest {
    record: PathBuf,
    token: String,
    directories: Listings,
}

#[derive(Serialize)]
pub struct Comparison {
    token: String,
    /// What Bazel should watch, in this order.
    watches: Vec<Watch>,
}

#[derive(Serialize)]
struct Watch {
    path: PathBuf,
    /// Whether to watch its entries too.
    can_list: bool,
}

/// Records the directories that an evaluation of the extension listed.
pub fn save(_: &Step, request: SaveRequest) -> StepResult<()> {
    let old = read(&request.record);
    let mut new = Record { token: request.token, listings: request.directories };
    // Bazel may go back to an earlier evaluation with this token, so its directories still count.
    if old.token == new.token {
        new.listings.merge(old.listings.clone());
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
    let mut watches = Vec::new();
    for (path, recorded) in listings.0 {
        let current = fingerprint(&path).ok();
        // Nothing would tell us when such a path is mended, so it counts as changed every time.
        if current.is_none() && !can_watch(&path) {
            has_changed = true;
            continue;
        }
        has_changed |= current != recorded;
        watches.push(Watch { path, can_list: current.is_some() });
    }

    // To watch a directory of another repository, Bazel fetches that repository, which may fail.
    let output_base = record.parent().unwrap_or(&record);
    let is_in_repository = |watch: &Watch| watch.path.starts_with(output_base.join("external"));
    if has_changed {
        token = digest::fingerprint(&[&token, &format!("{:?}", SystemTime::now())]);
        // The extension runs again anyway, and records those that its tags still name.
        watches.retain(|watch| !is_in_repository(watch));
    }
    Ok(Comparison { token, watches })
}

/// Bazel can watch a path that is missing, but fails on one such as a link to itself.
fn can_watch(path: &Path) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    fs_err::metadata(path)
        .map_or_else(|error| matches!(error.kind(), NotFound | NotADirectory), |_| true)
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
    // The path may lead through a link, which now points to a directory with the same entries.
    entries.push(fs_err::canonicalize(directory)?.to_string_lossy().into_owned());
    Ok(digest::fingerprint(&[&entries.join("/")]))
}
