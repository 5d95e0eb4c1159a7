//! Copies of a large repository that runs have left for later ones, beside the slots.
//!
//! A run moves a whole copy into its stage, and back when it ends. So there are only as many as have
//! been in use at one time, however many targets there are.

use crate::new_run_id;
use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};
use tf_base::{Result, digest, files, os};

/// A repository with fewer entries is copied afresh in no time, and so leaves no copy of its secrets.
pub(crate) const FEWEST_ENTRIES: usize = 2_000;

/// A copy that no run has used for this long is removed.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

const COPIES_DIR: &str = "copies";

/// Beside the copies of a repository, this file holds its path.
const ORIGIN_FILE: &str = "origin";

/// Makes the directory `to`. It is the copy that was used last, or else an empty one.
pub(crate) fn take(slot: &Path, repository: &Path, to: &Path) -> Result<()> {
    for copy in copies_in(&dir_of(slot, repository))?.iter().rev() {
        match fs_err::rename(copy, to) {
            // Another run has been quicker.
            Err(error) if files::is_absence(&error) => {}
            outcome => return Ok(outcome?),
        }
    }
    Ok(fs_err::create_dir(to)?)
}

pub(crate) fn give_back(slot: &Path, repository: &Path, copy: &Path) -> Result<()> {
    let dir = dir_of(slot, repository);
    os::create_private_dir(&dir)?;
    if !dir.join(ORIGIN_FILE).exists() {
        files::replace(&dir.join(ORIGIN_FILE), repository.as_os_str().as_encoded_bytes())?;
    }
    Ok(fs_err::rename(copy, dir.join(new_run_id()))?)
}

/// Moves each copy that is old, or whose repository is gone, into `trash`.
pub(crate) fn remove_unused(slot: &Path, trash: &Path) -> Result<()> {
    for dir in copies_in(&slot.with_file_name(COPIES_DIR))? {
        let origin = files::read_if_present(&dir.join(ORIGIN_FILE))?;
        let is_gone =
            origin.is_some_and(|origin| !Path::new(&*String::from_utf8_lossy(&origin)).exists());
        let mut unused = if is_gone { vec![dir] } else { copies_in(&dir)? };
        unused.retain(|copy| is_gone || is_old(copy));
        for copy in unused {
            match fs_err::rename(copy, trash.join(new_run_id())) {
                Err(error) if files::is_absence(&error) => {}
                outcome => outcome?,
            }
        }
    }
    Ok(())
}

fn is_old(copy: &Path) -> bool {
    let last_use = copy.metadata().and_then(|metadata| os::last_change(&metadata));
    last_use.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME))
}

fn dir_of(slot: &Path, repository: &Path) -> PathBuf {
    slot.with_file_name(COPIES_DIR).join(digest::fingerprint(&[&repository.to_string_lossy()]))
}

/// The directories in `dir`. Their names sort by the time of their last use.
fn copies_in(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match fs_err::read_dir(dir) {
        Err(error) if files::is_absence(&error) => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut found = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    found.retain(|path| path.is_dir());
    found.sort();
    Ok(found)
}
