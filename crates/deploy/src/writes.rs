//! Carries files from the stage back to the checkout: those that a binary's `writes` names, and those
//! that were written beside the checkout.

use crate::{Deployment, checkout};
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_base::{Context, Problem, Result, console, files, os, problem};
use tf_protocol::names::LOCK_FILE;
use tf_stage::{Snapshot, new_run_id};

impl Deployment<'_> {
    /// Call this just before an apply, so that what it writes is not lost if we are killed.
    pub(crate) fn watch_written_files(&self) -> Result<()> {
        if self.root.writes.is_empty() || self.root.checkout.is_none() {
            return Ok(());
        }
        self.stage.watch_files(&self.root.writes.globs())
    }

    /// Makes the checkout follow what has happened in the stage: files that `writes` covers are
    /// copied if they were written, and removed if they were removed. Warns of any other file that
    /// the apply wrote.
    pub(crate) fn keep_written_files(
        &self,
        as_mirrored: &Snapshot,
        before_apply: &Snapshot,
    ) -> Result<()> {
        let now = Snapshot::take(&self.stage.top)?;
        let mut lost = now.written_since(before_apply);
        lost.retain(|name| self.destination(name).is_none());
        self.warn_of_lost_files(&lost);

        let (mut problems, run_id) = (Vec::new(), new_run_id());
        // Removals come first, because a directory may have taken the place of a file.
        for name in now.missing_since(as_mirrored) {
            if let Some(file) = self.destination(&name) {
                problems.extend(self.remove_from_checkout(&name, &file, &run_id).err());
            }
        }
        let mut are_all_safe = true;
        for name in now.written_since(as_mirrored) {
            let Some(to) = self.destination(&name) else { continue };
            let Err(problem) = self.copy_back(&name, &to, before_apply, &run_id) else { continue };
            // The file may be the only copy of a key.
            match self.keep_aside(&self.stage.top.join(&name), &name, &run_id) {
                Ok(kept) => {
                    problems.push(problem.fix(format!("copy it there from {}", kept.display())))
                }
                Err(_) => {
                    are_all_safe = false;
                    problems.push(problem);
                }
            }
        }
        if are_all_safe {
            problems.extend(self.stage.stop_watching_files().err());
        }
        Problem::check(problems)
    }

    /// Moves what was written one level above the stage's top to the same place above the checkout.
    pub(crate) fn deliver_files_beside_checkout(&self) -> Result<()> {
        let Some(checkout) = &self.root.checkout else { return Ok(()) };
        for (name, file) in self.stage.files_beside_top()? {
            let to = fs_err::canonicalize(&checkout.top)?.with_file_name(name);
            copy_with_modes(&file, &to)?;
            fs_err::remove_file(file)?;
        }
        Ok(())
    }

    /// Where a file of the stage goes, if `writes` covers it.
    fn destination(&self, stage_path: &str) -> Option<PathBuf> {
        let file = checkout::source_of(&self.root.manifest, stage_path);
        if self.root.writes.covers(&file) && !is_engines_own(&file) {
            Some(self.root.checkout.as_ref()?.top.join(file))
        } else {
            None
        }
    }

    fn remove_from_checkout(&self, stage_path: &str, file: &Path, run_id: &str) -> Result<()> {
        // A file that has become a link still exists, and so may one that cannot be looked at.
        let is_gone = match self.stage.top.join(stage_path).symlink_metadata() {
            Ok(metadata) => metadata.is_dir(),
            Err(error) => files::is_absence(&error),
        };
        if !is_gone || file.is_dir() {
            return Ok(());
        }
        self.save_edit_during_run(stage_path, file, run_id)?;
        files::remove(file).fix("remove it yourself")
    }

    fn copy_back(
        &self,
        stage_path: &str,
        to: &Path,
        before_apply: &Snapshot,
        run_id: &str,
    ) -> Result<()> {
        // Where the apply has replaced a link, it did not mean to change what the link leads to.
        let mut parts: Vec<_> = path::ancestors(stage_path).zip(to.ancestors()).collect();
        parts.reverse();
        for (in_stage, in_checkout) in parts {
            if before_apply.has_link(in_stage) && in_checkout.is_symlink() {
                fs_err::remove_file(in_checkout)?;
            }
        }
        if to.is_dir() {
            fs_err::remove_dir(to)?;
        }
        self.save_edit_during_run(stage_path, to, run_id)?;
        copy_with_modes(&self.stage.top.join(stage_path), to)
    }

    /// The run has worked on a copy, and so has not seen what somebody else did to the file meanwhile.
    fn save_edit_during_run(&self, stage_path: &str, file: &Path, run_id: &str) -> Result<()> {
        let modified = match fs_err::metadata(file) {
            Err(error) if files::is_absence(&error) => return Ok(()),
            metadata => metadata?.modified()?,
        };
        let ours = self.stage.top.join(stage_path);
        if modified <= self.stage.created
            || (ours.is_file() && fs_err::read(ours)? == fs_err::read(file)?)
        {
            return Ok(());
        }
        let kept = self.keep_aside(file, &path::child("replaced", stage_path), run_id)?;
        console::note(format_args!(
            "{} changed in the checkout while this run changed its own copy. The other version is kept in {}",
            checkout::source_of(&self.root.manifest, stage_path),
            kept.display()
        ));
        Ok(())
    }

    fn keep_aside(&self, file: &Path, name: &str, run_id: &str) -> Result<PathBuf> {
        self.stage.rescue_dir().keep_file(run_id, name, &fs_err::read(file)?)
    }

    fn warn_of_lost_files(&self, lost: &[String]) {
        let [first, others @ ..] = lost else { return };
        let (others, them) = match others.len() {
            0 => (String::new(), "it"),
            count => (format!(" and {count} more"), "them"),
        };
        let root = self.root;
        let warning =
            problem!("the apply wrote {first}{others} in the stage, and the stage is not kept");
        let pattern =
            path::relative(&root.manifest.root, &checkout::source_of(&root.manifest, first));
        let remedy = if root.checkout.is_none() {
            "start the target with bazel run, so that writes has a checkout to copy to".to_owned()
        } else if is_engines_own(first) {
            format!("write it outside .terraform, and list it in the writes of {}", root.label)
        } else {
            format!(
                "to keep {them}, list {them} in the writes of {}, as in writes = [{pattern:?}]",
                root.label
            )
        };
        console::note(warning.fix(remedy));
    }
}

fn is_engines_own(file: &str) -> bool {
    file.split('/').any(|part| part == ".terraform" || part == LOCK_FILE)
}

/// The file gets the mode of the original, and so does each directory that has to be made for it.
fn copy_with_modes(from: &Path, to: &Path) -> Result<()> {
    let parents = from.ancestors().zip(to.ancestors()).skip(1);
    let missing: Vec<_> = parents.take_while(|(_, dir)| !dir.exists()).collect();
    for (original, dir) in missing.into_iter().rev() {
        fs_err::create_dir_all(dir)?;
        os::set_mode(dir, os::mode(&fs_err::metadata(original)?) | 0o700)?;
    }
    files::replace_with_mode(to, &fs_err::read(from)?, Some(os::mode(&fs_err::metadata(from)?)))
}
