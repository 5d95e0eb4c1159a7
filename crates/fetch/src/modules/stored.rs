//! The zips of packages in a step's scratch directory, and the digests by which pins name them.

use super::{archive, github};
use crate::{
    pins::Pin,
    step::{Step, StepResult, Stop},
};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_base::{Problem, Result, digest, problem};
use tf_config::{expand_subdir, is_empty_directory, write_package};
use tf_lockfile::hash;

pub fn stored_path(step: &Step, pin: &Pin) -> PathBuf {
    step.scratch.join(format!("package-{}.zip", pin.fingerprint()))
}

pub fn content_of(step: &Step, pin: &Pin) -> StepResult<digest::Digest> {
    Ok(digest::of_file(&stored_path(step, pin))?)
}

pub fn store(
    step: &Step,
    pin: &Pin,
    read: impl FnOnce() -> Result<archive::Files>,
) -> StepResult<()> {
    let path = stored_path(step, pin);
    step.once(&["store", &path.to_string_lossy()], || {
        let mut files = read().map_err(unreadable)?;
        if !pin.root.is_empty() {
            files = below_root(&files, &pin.root);
        }
        // Another thread must never find half of it.
        let unfinished = path.with_extension("part");
        write_package(&unfinished, &files)?;
        Ok(fs_err::rename(unfinished, &path)?)
    })
}

/// Tells whether the archive will do.
pub fn store_git_archive(step: &Step, pin: &Pin, file: &Path) -> StepResult<bool> {
    let files = archive::read_git_archive(file).map_err(unreadable)?;
    if github::need_git(&files) {
        return Ok(false);
    }
    store(step, pin, || Ok(files)).map(|()| true)
}

pub fn below_root(files: &archive::Files, root: &str) -> archive::Files {
    let root = expand_subdir(files, root);
    let below = path::entries_below(files, &root).filter(|(name, _)| !name.is_empty());
    below.map(|(name, file)| (name.to_owned(), file.clone())).collect()
}

/// Empty directories do not count, because two copies of one directory often differ in them.
pub fn hash_of(files: &archive::Files) -> String {
    let files = files.iter().filter(|(name, _)| !is_empty_directory(name));
    let digests = files.map(|(name, file)| (name.clone(), digest::of_bytes(&file.content)));
    hash::h1(&digests.collect())
}

/// A login page in place of an archive, for one, depends on the caller.
pub fn unreadable(problem: Problem) -> Stop {
    let problem = problem.context("the package cannot be used");
    Stop::Transient(
        problem.fix(
            "check that the source names the module's archive or repository, and nothing larger",
        ),
    )
}

pub fn integrity_of(file: &Path) -> StepResult<String> {
    Ok(format!("sha256-{}", STANDARD.encode(digest::of_file(file)?)))
}

pub fn sha256_of(integrity: &str) -> StepResult<String> {
    let digest = integrity
        .strip_prefix("sha256-")
        .and_then(|text| STANDARD.decode(text).ok())
        .filter(|digest| digest.len() == 32);
    let damaged =
        || problem!("the integrity in its pin is damaged").fix("restore it from version control");
    Ok(digest.map(hex::encode).ok_or_else(damaged)?)
}
