//! Carries files from the stage back to the checkout: those that a binary's `writes` names, and those
//! that were written beside the checkout.

use crate::Deployment;
use tf_address::path;
use tf_base::{Problem, Result, console, files, problem};
use tf_config::{DiskTree, Tree};
use tf_protocol::names::LOCK_FILE;
use tf_root::source_of;
use tf_stage::{Delivery, Destination, Snapshot};

impl Deployment<'_> {
    /// Call this just before an apply, so that what it writes is not lost if we are killed.
    /// Gives the stage as it is now.
    pub(crate) fn watch_written_files(&self) -> Result<Snapshot> {
        if !self.root.writes.is_empty() && self.root.checkout.is_some() {
            self.stage.watch_files(&self.root.writes.globs())?;
        }
        Snapshot::take(&self.stage.top)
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
        lost.retain(|name| self.destination(name, as_mirrored).is_none());
        lost.retain(|name| !self.driver.owns(name, !before_apply.has_file(name)));
        self.warn_of_lost_files(&lost);

        let (mut problems, mut delivery) = (Vec::new(), Delivery::new(&self.stage));
        // Removals come first, because a directory may have taken the place of a file.
        for name in now.missing_since(as_mirrored) {
            if let Some(file) = self.destination(&name, as_mirrored)
                && self.is_gone(&name)
                && !file.path.is_dir()
            {
                problems.extend(delivery.remove(&file).err());
            }
        }
        let mut are_all_safe = true;
        for name in now.written_since(as_mirrored) {
            let Some(to) = self.destination(&name, as_mirrored) else { continue };
            let from = self.stage.top.join(&name);
            let copied = remove_replaced_links(&name, &to, before_apply)
                .and_then(|()| delivery.copy(&from, &to));
            let Err(problem) = copied else { continue };
            // The file may be the only copy of a key.
            match delivery.keep_aside(&from, &name) {
                Ok(kept) => {
                    problems.push(problem.fix(format!("copy it there from {}", kept.display())))
                }
                Err(_) => {
                    are_all_safe = false;
                    problems.push(problem);
                }
            }
        }
        delivery.announce();
        if are_all_safe {
            problems.extend(self.stage.stop_watching_files().err());
        }
        Problem::check(problems)
    }

    /// Moves what was written one level above the stage's top to the same place above the checkout.
    pub(crate) fn deliver_files_beside_checkout(&self) -> Result<()> {
        let Some(checkout) = &self.root.checkout else { return Ok(()) };
        let (mut problems, mut delivery) = (Vec::new(), Delivery::new(&self.stage));
        for (name, file) in self.stage.files_beside_top()? {
            let path = fs_err::canonicalize(&checkout.top)?.with_file_name(&name);
            let to = Destination { name: format!("../{name}"), path, was_copied: false };
            problems.extend(
                delivery.copy(&file, &to).and_then(|()| Ok(fs_err::remove_file(file)?)).err(),
            );
        }
        delivery.announce();
        Problem::check(problems)
    }

    /// Where a file of the stage goes, if `writes` covers it.
    fn destination(&self, stage_path: &str, as_mirrored: &Snapshot) -> Option<Destination> {
        let name = source_of(&self.root.manifest, stage_path);
        if !self.root.writes.covers(&name) || is_engines_own(&name) {
            return None;
        }
        let top = &self.root.checkout.as_ref()?.top;
        // Declared files are staged in real directories. There, removing what is a link in the
        // checkout looks the same as removing all that it leads to.
        let is_behind_link = DiskTree(top.clone()).real_dir(&name) != name;
        let was_copied = as_mirrored.has_file(stage_path) && !is_behind_link;
        Some(Destination { path: top.join(&name), name, was_copied })
    }

    /// A file that has become a link still exists, and so may one that cannot be looked at.
    fn is_gone(&self, stage_path: &str) -> bool {
        match self.stage.top.join(stage_path).symlink_metadata() {
            Ok(metadata) => metadata.is_dir(),
            Err(error) => files::is_absence(&error),
        }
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
        let pattern = path::relative(&root.dir, &source_of(&root.manifest, first));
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

/// Where the apply has replaced a link, it did not mean to change what the link leads to.
fn remove_replaced_links(
    stage_path: &str,
    file: &Destination,
    before_apply: &Snapshot,
) -> Result<()> {
    let parts: Vec<_> = path::ancestors(stage_path).zip(file.path.ancestors()).collect();
    for (in_stage, in_checkout) in parts.into_iter().rev() {
        if before_apply.has_link(in_stage) && in_checkout.is_symlink() {
            fs_err::remove_file(in_checkout)?;
        }
    }
    Ok(())
}
