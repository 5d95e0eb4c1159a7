//! Where git keeps a repository, and what the files in there are.

use crate::{Checkout, layout::TREE};
use std::path::{Path, PathBuf};
use tf_base::{Result, files};

/// The directory with the `HEAD` and the index of the work tree at `top`, if there is one.
pub(crate) fn own_dir(top: &Path) -> Result<Option<PathBuf>> {
    let mut dir = top.join(".git");
    if dir.is_file() {
        dir = top.join(fs_err::read_to_string(&dir)?.trim_start_matches("gitdir:").trim());
    }
    match fs_err::canonicalize(dir) {
        Err(error) if files::is_absence(&error) => Ok(None),
        dir => Ok(Some(dir?)),
    }
}

/// A repository that lies outside its work tree, as that of a linked worktree does. It gets a copy too.
pub(crate) struct OutsideDir {
    pub original: PathBuf,
    pub copy: PathBuf,
    /// The way from either to the work tree's [`own_dir`].
    own: PathBuf,
}

impl OutsideDir {
    pub fn of(checkout: &Checkout, slot: &Path) -> Result<Option<Self>> {
        let own = own_dir(&checkout.git_top)?;
        let Some(own) = own.filter(|own| !own.starts_with(checkout.repository.join(".git"))) else {
            return Ok(None);
        };
        let common = files::read_text_if_present(&own.join("commondir"))?.unwrap_or_default();
        let original = fs_err::canonicalize(own.join(common.trim()))?;
        let own = own.strip_prefix(&original)?.to_owned();
        Ok(Some(Self { original, copy: slot.join(TREE).join(".rules_terraform-git/.git"), own }))
    }

    pub fn point_at_copy(&self, top: &Path) -> Result<()> {
        let pointer = format!("gitdir: {}\n", files::slashed(&self.copy.join(&self.own)));
        Ok(files::write(&top.join(".git"), pointer.as_bytes(), false)?)
    }
}

/// Whether the path lies in a `.git`.
pub(crate) fn is_inside(path: &Path) -> bool {
    path.iter().any(|part| part == ".git")
}

/// Whether a file in a `.git` only says that some git is at work there.
pub(crate) fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "lock")
}

/// Whether the path lies among a repository's objects, whose content follows from their names.
pub(crate) fn is_object(path: &Path) -> bool {
    let in_git_dir = path.iter().skip_while(|part| *part != ".git");
    in_git_dir.take_while(|part| *part != "refs").any(|part| part == "objects")
}

/// Whether the directory holds loose objects. There may be very many, and their names say all about them.
pub(crate) fn holds_loose_objects(dir: &Path) -> bool {
    dir.file_name().is_some_and(|name| name.len() == 2)
        && dir.parent().is_some_and(|parent| parent.ends_with("objects") && is_object(parent))
}

/// Whether a file in a `.git` says at which commit a branch, or the checkout itself, stands.
pub(crate) fn is_branch(path: &Path) -> bool {
    let path = files::slashed(path);
    let name = path.rsplit_once("/.git/").map_or(&*path, |(_, name)| name);
    let is_head = name.ends_with("HEAD") && !name.ends_with("_HEAD") && !name.contains("refs/");
    (is_head || name.contains("refs/heads/")) && !name.split('/').any(|part| part == "logs")
}

/// Whether a file in a `.git` is an index.
pub(crate) fn is_index(path: &Path) -> bool {
    path.ends_with("index")
        && path.with_file_name("HEAD").is_file()
        && !files::slashed(path).contains("/refs/")
}
