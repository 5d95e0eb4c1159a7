//! Changes the user's real files after a run, and loses none that the run has not seen.
//!
//! A run works on copies and links. So a file that it seems to replace may be one that `exclude` hid,
//! one that somebody has changed since, or one whose link the run has only moved aside.

use crate::{Stage, new_run_id};
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_base::{Context, Result, console, files, os};

pub struct Delivery<'a> {
    stage: &'a Stage,
    run_id: String,
    /// Each file that was kept aside before it was replaced or removed, and where it is now.
    replaced: Vec<(String, PathBuf)>,
}

/// One of the user's files.
pub struct Destination {
    /// What messages call it.
    pub name: String,
    pub path: PathBuf,
    /// Whether the stage started with a copy of this very file.
    pub was_copied: bool,
}

impl<'a> Delivery<'a> {
    pub fn new(stage: &'a Stage) -> Self {
        Self { stage, run_id: new_run_id(), replaced: Vec::new() }
    }

    /// The file gets the mode of the original, and so does each directory that has to be made for it.
    pub fn copy(&mut self, from: &Path, to: &Destination) -> Result<()> {
        let content = fs_err::read(from)?;
        if to.path.is_dir() {
            // It is empty if the run has put a file in its place.
            fs_err::remove_dir(&to.path)?;
        }
        self.keep_if_unseen(to, Some(&content))?;
        let parents = from.ancestors().zip(to.path.ancestors()).skip(1);
        let missing: Vec<_> = parents.take_while(|(_, dir)| !dir.exists()).collect();
        for (original, dir) in missing.into_iter().rev() {
            fs_err::create_dir_all(dir)?;
            os::set_mode(dir, os::mode(&fs_err::metadata(original)?) | 0o700)?;
        }
        files::replace_with_mode(&to.path, &content, Some(os::mode(&fs_err::metadata(from)?)))
    }

    pub fn remove(&mut self, file: &Destination) -> Result<()> {
        self.keep_if_unseen(file, None)?;
        files::remove(&file.path).fix("remove it yourself")
    }

    /// Copies a file to where rescued state is kept, and gives its path there.
    pub fn keep_aside(&self, file: &Path, name: &str) -> Result<PathBuf> {
        self.stage.rescue_dir().keep_file(&self.run_id, name, &fs_err::read(file)?)
    }

    pub fn announce(self) {
        let [(first, kept), others @ ..] = &self.replaced[..] else { return };
        console::note(format_args!(
            "this run has replaced or removed a version of {first} that it had no copy of. That version is kept in {}",
            kept.display()
        ));
        if !others.is_empty() {
            console::note(format_args!(
                "more such files are kept below the same `replaced` directory: {}",
                others.len()
            ));
        }
    }

    fn keep_if_unseen(&mut self, file: &Destination, new_content: Option<&[u8]>) -> Result<()> {
        let metadata = match fs_err::metadata(&file.path) {
            Err(error) if files::is_absence(&error) => return Ok(()),
            metadata => metadata?,
        };
        let was_seen = file.was_copied && os::last_change(&metadata)? <= self.stage.created;
        if was_seen || !metadata.is_file() || new_content == Some(&fs_err::read(&file.path)?) {
            return Ok(());
        }
        let name = match file.name.strip_prefix("../") {
            Some(beside) => path::child("replaced/outside-workspace", beside),
            None => path::child("replaced", &file.name),
        };
        self.replaced.push((file.name.clone(), self.keep_aside(&file.path, &name)?));
        Ok(())
    }
}
