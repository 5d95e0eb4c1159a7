//! A copy of the merge base, for a second Bazel server.
//!
//! The copy and that server's output base lie inside the user's own output base. The second is kept,
//! so that the next command need not fetch its repositories again.

use super::changes::Changes;
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_base::{Result, console, files, os, random};
use tf_workspace::{Bazel, FileChange};

/// The base's files can be read for as long as this lives.
pub struct BaseCopy {
    /// Stands for the top of the git repository.
    pub top: PathBuf,
    pub workspace: PathBuf,
    /// The user's own, and the second server's.
    pub output_bases: [PathBuf; 2],
    tree: PathBuf,
    _turn: fs_err::File,
}

impl BaseCopy {
    pub fn make(bazel: &Bazel, changes: &Changes) -> Result<Self> {
        let output_base = fs_err::canonicalize(bazel.output("info", &["output_base"])?.trim_end())?;
        let home = output_base.join("rules_terraform_base");
        fs_err::create_dir_all(&home)?;
        let turn = fs_err::File::create(home.join("lock"))?;
        if turn.file().try_lock().is_err() {
            console::note("waiting for another command, which uses the copy of the merge base");
            turn.file().lock()?;
        }
        let tree = home.join("tree");
        let top = copy_base(changes, &tree)?;
        Ok(Self {
            workspace: top.join(&changes.git.workspace).components().collect(),
            top,
            output_bases: [output_base, home.join("output")],
            tree,
            _turn: turn,
        })
    }

    /// Moves the copy to where no later command removes it, and gives its new top.
    pub fn keep_aside(&self) -> Result<PathBuf> {
        let kept = self.tree.with_file_name(format!("kept-{}", random::hex(8)?));
        fs_err::rename(&self.tree, &kept)?;
        Ok(kept.join(self.top.strip_prefix(&self.tree)?))
    }

    /// The second Bazel, which the caller must shut down. `own` is the one for the user's `workspace`.
    pub fn bazel(&self, own: &Bazel, workspace: &Path) -> Result<Bazel> {
        let [_, second] = &self.output_bases;
        own.in_copy(workspace, &self.workspace, second.clone())
    }
}

impl Drop for BaseCopy {
    fn drop(&mut self) {
        // The next command removes whatever is left.
        let _ = files::remove(&self.tree);
    }
}

/// Gives the copy's top.
pub fn copy_base(changes: &Changes, tree: &Path) -> Result<PathBuf> {
    let git = &changes.git;
    files::remove(tree)?;
    let top = make_surroundings(&git.top, tree)?;
    git.export(&changes.base, &top)?;
    // What a sparse checkout leaves out is not gone, so both sides must lack it.
    changes.left_out.iter().try_for_each(|name| files::remove(&top.join(name)))?;
    // If Bazel's links were committed, the second server would look for packages behind them.
    if top.join(&git.workspace).is_dir() {
        for entry in fs_err::read_dir(top.join(&git.workspace))? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with("bazel-")
                && entry.path().read_link().is_ok_and(|target| target.is_absolute())
            {
                fs_err::remove_file(entry.path())?;
            }
        }
    }

    // Git does not know what these were, so they are taken to have been as they are.
    let unchanged_submodules =
        changes.submodules.iter().filter(|name| !changes.files.contains_key(*name));
    for name in git.ignored()?.iter().chain(unchanged_submodules) {
        let (original, copy) = (git.top.join(name), top.join(name));
        let is_bazels_link = path::split(name).1.starts_with("bazel-") && original.is_symlink();
        // An empty directory stands for a submodule.
        let _ = fs_err::remove_dir(&copy);
        if !is_bazels_link
            && !name.ends_with("MODULE.bazel.lock")
            && !copy.exists()
            && changes.files.get(name) != Some(&FileChange::Deleted)
        {
            files::create_parent(&copy)?;
            os::symlink(&original, &copy)?;
        }
    }
    // Bazel writes to this one. Without it, the base would choose the newest version of each module.
    let lock = path::child(&git.workspace, "MODULE.bazel.lock");
    if !top.join(&lock).exists() && git.top.join(&lock).exists() {
        files::copy(&git.top.join(&lock), &top.join(&lock))?;
    }
    Ok(top)
}

/// Makes a directory below `tree` from which each path that leads out of the repository, as that of a
/// `local_path_override` may, ends where it does from `original`.
fn make_surroundings(original: &Path, tree: &Path) -> Result<PathBuf> {
    let mut above: Vec<_> = original.ancestors().collect();
    above.reverse();
    let mut dir = tree.to_owned();
    for pair in above.windows(2) {
        fs_err::create_dir_all(&dir)?;
        // A directory that may only be passed through has no neighbours that we could know of.
        for neighbour in fs_err::read_dir(pair[0])
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path() != pair[1])
        {
            os::symlink(&neighbour.path(), &dir.join(neighbour.file_name()))?;
        }
        dir.push(pair[1].file_name().unwrap_or_default());
    }
    fs_err::create_dir_all(&dir)?;
    Ok(dir)
}
