//! A copy of the base in which removed roots are built and run.
//!
//! It is a git repository, because Terragrunt and other programs ask git where they are. It has links to the files
//! that belong to this machine, such as local variable files. State never lies in it.

use crate::{
    affected::{BaseCopy, Changes},
    unlisted,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::SystemTime,
};
use tf_address::path;
use tf_base::{Label, Result, console, files, os, problem};
use tf_member::Members;
use tf_protocol::{RunfilesKey, names::is_named_like_state};
use tf_workspace::{Bazel, FileChange, Git, union_of_patterns};

/// Among the rules' own files, the one that defines what a stack and a root say to each other.
const PROTOCOL_FILE: &str = "crates/protocol/src/member.rs";

const BAZELS_LOCK: &str = "MODULE.bazel.lock";

pub struct OldCheckout {
    pub commit: String,
    copy: BaseCopy,
    made_at: SystemTime,
    second_bazel: Bazel,
    /// The top of the user's git repository.
    real_top: PathBuf,
    /// The deleted directories that are in the user's checkout again, for as long as this lives.
    restored_dirs: BTreeSet<PathBuf>,
}

impl OldCheckout {
    pub fn make(bazel: &Bazel, workspace: &Path, changes: &Changes) -> Result<Self> {
        let (copy, commit) = (BaseCopy::make(bazel, changes)?, changes.base.clone());
        changes.git.make_repository(&commit, &copy.top)?;
        let mut checkout = Self {
            made_at: SystemTime::now(),
            second_bazel: copy.bazel(bazel, workspace)?,
            real_top: changes.git.top.clone(),
            restored_dirs: BTreeSet::new(),
            commit,
            copy,
        };
        checkout.link_formerly_ignored(&changes.git)?;
        checkout.restore_dirs(changes)?;
        Ok(checkout)
    }

    /// The binaries that a stack has listed, by itself or through other stacks. Others were only read by it.
    pub fn listed_by(&self, stack: &Label) -> Result<BTreeSet<Label>> {
        let (mut listed, mut seen) = (BTreeSet::new(), BTreeSet::new());
        let mut pending = vec![stack.to_string()];
        while !pending.is_empty() {
            let named = union_of_patterns(&std::mem::take(&mut pending))?;
            let expression = format!("labels(binaries, {named}) + labels(actual, {named})");
            let answer = self.second_bazel.query(&expression, &["--output=label_kind"])?;
            if let Some(errors) = answer.errors {
                return Err(problem!("{stack} cannot be loaded at the merge base\n{errors}")
                    .fix("use @rules_terraform//terraform:stack"));
            }
            for (kind, label) in answer.stdout.lines().filter_map(|line| line.split_once(" rule "))
            {
                let label = Label::from_canonical(label);
                if kind.ends_with("_binary") {
                    listed.insert(label);
                } else if seen.insert(label.clone()) {
                    pending.push(label.to_string());
                }
            }
        }
        Ok(listed)
    }

    /// Gives an executable for each of these binaries that can be built.
    pub fn build(
        &self,
        members: &mut Members,
        labels: &BTreeSet<Label>,
    ) -> Result<BTreeMap<Label, RunfilesKey>> {
        if labels.is_empty() {
            return Ok(BTreeMap::new());
        }
        console::note(format_args!("the removed roots are built from the commit {}", self.commit));
        let executables = unlisted::build_apart(members, &self.second_bazel, labels);
        self.second_bazel.shut_down();
        let executables = executables?;
        let [own, old] = &self.copy.output_bases;
        if !executables.is_empty() && protocol_in(own)? != protocol_in(old)? {
            return Err(problem!(
                "the removed roots cannot be destroyed, because the commit {} has another release of rules_terraform",
                self.commit
            )
            .fix("change the release and delete the roots in separate changes"));
        }
        for executable in executables.values() {
            members.copies.insert(executable.clone(), self.copy.workspace.clone());
        }
        Ok(executables)
    }

    /// A `.gitignore` may be deleted with its root. The files that it has listed are still that root's.
    fn link_formerly_ignored(&self, real: &Git) -> Result<()> {
        let untracked = real.untracked()?;
        let from_top = Git { top: self.copy.top.clone(), workspace: String::new() };
        let states = untracked.iter().filter(|name| is_named_like_state(name));
        for name in from_top.ignored_among(&untracked).iter().chain(states) {
            let link = self.copy.top.join(name);
            if link.symlink_metadata().is_err() && !is_bazels_own(name) {
                files::create_parent(&link)?;
                os::symlink(&real.top.join(name), &link)?;
            }
        }
        Ok(())
    }

    /// A path to local state such as `../states/app` leads nowhere unless the root's own directory exists.
    fn restore_dirs(&mut self, changes: &Changes) -> Result<()> {
        for (name, _) in changes.files.iter().filter(|(_, change)| **change == FileChange::Deleted)
        {
            let dirs = path::ancestors(path::split(name).0).map(|dir| self.real_top.join(dir));
            for dir in BTreeSet::from_iter(dirs) {
                // A file may have taken the place of a directory above it.
                if dir.parent().is_some_and(Path::is_dir) && dir.symlink_metadata().is_err() {
                    fs_err::create_dir(&dir)?;
                    self.restored_dirs.insert(dir);
                }
            }
        }
        Ok(())
    }

    /// What a destroy has written, such as a last backup, must not go with the copy.
    fn deliver_written_files(&self) -> Result<()> {
        let mut dirs = vec![self.copy.top.clone()];
        while let Some(dir) = dirs.pop() {
            for entry in fs_err::read_dir(dir)? {
                let entry = entry?;
                // This follows no link. Those lead to the user's own files, or to Bazel's.
                let (written, metadata) = (entry.path(), entry.metadata()?);
                if metadata.is_dir() && entry.file_name() != ".git" {
                    dirs.push(written);
                } else if metadata.is_file()
                    && metadata.modified()? > self.made_at
                    && entry.file_name() != BAZELS_LOCK
                {
                    let mut place = self.real_top.join(written.strip_prefix(&self.copy.top)?);
                    while place.symlink_metadata().is_ok() {
                        place = files::with_suffix(&place, ".new");
                    }
                    files::create_parent(&place)?;
                    fs_err::copy(&written, &place)?;
                    console::note(format_args!("a removed root has written {}", place.display()));
                }
            }
        }
        Ok(())
    }
}

impl Drop for OldCheckout {
    fn drop(&mut self) {
        self.second_bazel.shut_down();
        if let Err(problem) = self.deliver_written_files() {
            let problem = problem
                .context("not all that a removed root has written could be put into the checkout");
            console::error(&match self.copy.keep_aside() {
                Ok(kept) => problem.fix(format!("take it from {}", kept.display())),
                Err(cause) => problem.and(cause),
            });
        }
        // This fails for one that is no longer empty.
        for dir in self.restored_dirs.iter().rev() {
            let _ = fs_err::remove_dir(dir);
        }
    }
}

fn is_bazels_own(name: &str) -> bool {
    let name = path::split(name).1;
    name == BAZELS_LOCK || name.starts_with("bazel-")
}

/// `None` if the rules are the workspace itself.
fn protocol_in(output_base: &Path) -> Result<Option<Vec<u8>>> {
    let rules = output_base.join("external/rules_terraform+");
    Ok(files::read_if_present(&rules.join(PROTOCOL_FILE))?)
}
