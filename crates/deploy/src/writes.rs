//! Carries the files that a binary's `writes` names from the stage back to the checkout.

use crate::{Deployment, checkout};
use std::path::Path;
use tf_address::path;
use tf_base::{Context, Problem, Result, console, files, os, problem};
use tf_protocol::names::LOCK_FILE;
use tf_stage::{Snapshot, new_run_id};

impl Deployment<'_> {
    /// Makes the checkout follow what has happened in the stage since `before`: files that `writes`
    /// covers are copied if they were written, and removed if they were removed. Warns of any other
    /// file that was written since `warn_since`.
    pub(crate) fn keep_written_files(
        &self,
        before: &Snapshot,
        warn_since: &Snapshot,
    ) -> Result<()> {
        let (root, now) = (self.root, Snapshot::take(&self.stage.top)?);
        let destination = |stage_path: &str| {
            let file = checkout::source_of(&root.manifest, stage_path);
            let is_engines_own =
                file.split('/').any(|part| part == ".terraform" || part == LOCK_FILE);
            if root.writes.covers(&file) && !is_engines_own {
                Some(root.checkout.as_ref()?.top.join(file))
            } else {
                None
            }
        };
        let mut lost = now.written_since(warn_since);
        lost.retain(|name| destination(name).is_none());
        self.warn_of_lost_files(&lost);

        let (mut problems, run_id) = (Vec::new(), new_run_id());
        for name in now.written_since(before) {
            if let Some(to) = destination(&name) {
                problems.extend(self.copy_back(&name, &to, &run_id).err());
            }
        }
        for name in now.removed_since(before) {
            // A file that has become a link still exists.
            if let Some(file) = destination(&name)
                && !self.stage.top.join(&name).is_symlink()
                && !file.is_dir()
            {
                problems.extend(files::remove(&file).fix("remove it yourself").err());
            }
        }
        Problem::check(problems)
    }

    /// The file may be the only copy of a key, so it is kept aside if the checkout refuses it.
    fn copy_back(&self, stage_path: &str, to: &Path, run_id: &str) -> Result<()> {
        let from = self.stage.top.join(stage_path);
        let (content, mode) = (fs_err::read(&from)?, os::mode(&fs_err::metadata(&from)?));
        let Err(problem) = files::replace_with_mode(to, &content, Some(mode)) else {
            return Ok(());
        };
        match self.stage.rescue_dir().keep_file(run_id, stage_path, &content) {
            Ok(kept) => Err(problem.fix(format!("copy it there from {}", kept.display()))),
            Err(_) => Err(problem.fix("mend that and apply again, which writes the file anew")),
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
        let pattern =
            path::relative(&root.manifest.root, &checkout::source_of(&root.manifest, first));
        console::note(match root.checkout {
            Some(_) => warning.fix(format!(
                "to keep {them}, list {them} in the writes of {}, as in writes = [{pattern:?}]",
                root.label
            )),
            None => warning
                .fix("start the target with bazel run, so that writes has a checkout to copy to"),
        });
    }
}
