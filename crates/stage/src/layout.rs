//! Where the workspace lies in a slot, and which real file each path there stands for.
//!
//! Users' state may hold `<slot>/workspace`, so that path must always lead to the top of the workspace.
//! Usually the files lie right there. But git and Terragrunt tell the name of the repository, and the
//! workspace's place in it, from where the files really are. For them, the files lie in
//! `<slot>/.rules_terraform-tree/_/_/_/_/<repository>/<place>`, and `<slot>/workspace` is a link.

use crate::{fill, git, slot};
use std::{
    io,
    path::{Component, Path, PathBuf},
};
use tf_address::path;
use tf_base::{Result, files};

pub(crate) const TREE: &str = ".rules_terraform-tree";

/// Stands for the directories above the repository, so that a relative path can climb through them.
/// Their real names would make a stored path differ between checkouts.
const ABOVE_REPOSITORY: &str = "_/_/_/_";

/// The user's own files. Neither path has a link in it.
#[derive(Clone)]
pub struct Checkout {
    pub workspace: PathBuf,
    /// The top of the git repository that holds the workspace, or else the workspace again.
    pub git_top: PathBuf,
    /// The same, unless that is a submodule. Then the repository that has its `.git`.
    pub repository: PathBuf,
}

impl Checkout {
    pub fn find(workspace: &Path) -> Result<Self> {
        let workspace = fs_err::canonicalize(workspace)?;
        // A home directory under git holds a user's settings, and all their projects only by accident.
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let holds_home = |dir: &Path| home.as_ref().is_some_and(|home| home.starts_with(dir));
        let git_top = (workspace.ancestors())
            .find(|dir| dir.join(".git").exists())
            .filter(|dir| dir.parent().is_some() && !holds_home(dir))
            .unwrap_or(&workspace);
        let own_dir = git::own_dir(git_top)?.unwrap_or_default();
        let repository = (git_top.ancestors())
            .find(|dir| own_dir.starts_with(dir.join(".git/modules")) && !holds_home(dir))
            .unwrap_or(git_top);
        let (git_top, repository) = (git_top.to_owned(), repository.to_owned());
        Ok(Self { workspace, git_top, repository })
    }

    /// The way from the directory that holds the repository down to the workspace.
    pub fn native_path(&self) -> &Path {
        let above = self.repository.parent().unwrap_or(&self.repository);
        self.workspace.strip_prefix(above).unwrap_or(&self.workspace)
    }
}

pub(crate) struct Layout {
    pub slot: PathBuf,
    /// The path that is the same in every release.
    pub fixed_top: PathBuf,
    /// Where the files are.
    pub top: PathBuf,
    /// The highest directory that stands for one of the user's.
    pub base: PathBuf,
    pub checkout: Option<Checkout>,
}

impl Layout {
    pub fn new(slot: &Path, top_name: &str, checkout: Option<Checkout>, is_native: bool) -> Self {
        let (slot, fixed_top) = (slot.to_owned(), slot.join(top_name));
        let (base, top) = match &checkout {
            Some(checkout) if is_native => (slot.join(TREE), native_top(&slot, checkout)),
            _ => (slot.clone(), fixed_top.clone()),
        };
        Self { slot, fixed_top, top, base, checkout }
    }

    /// The path in the stage of a directory that holds the workspace. `None` if the stage has no room for it.
    pub fn staged_above(&self, original: &Path) -> Option<&Path> {
        let depth = self.checkout.as_ref()?.workspace.strip_prefix(original).ok()?.iter().count();
        self.top
            .ancestors()
            .nth(depth)
            .filter(|dir| dir.starts_with(&self.base) && *dir != self.base)
    }

    /// The links that make both paths of the top lead to the checkout, each with its target.
    pub fn links_to_checkout(&self) -> Vec<(PathBuf, PathBuf)> {
        // Inside the checkout, they would lead round in a circle.
        let checkout = self.checkout.as_ref().filter(|is| !self.slot.starts_with(&is.repository));
        let Some(Checkout { workspace, repository, .. }) = checkout else { return Vec::new() };
        let name = repository.file_name().unwrap_or_default();
        let native = self.slot.join(TREE).join(ABOVE_REPOSITORY).join(name);
        vec![(self.fixed_top.clone(), workspace.clone()), (native, repository.clone())]
    }

    /// From the top of the workspace. It starts with `../` if it lies outside.
    pub fn name_of(&self, staged: &Path) -> String {
        name_in(&self.slot, &self.top, staged)
    }

    /// The user's file that a path in the slot stands for.
    pub fn original_of(&self, staged: &Path) -> Option<PathBuf> {
        let workspace = &self.checkout.as_ref()?.workspace;
        let staged_dirs = self.top.ancestors().take_while(|dir| dir.starts_with(&self.base));
        let fixed_dirs = self.fixed_top.ancestors().take(2);
        let mut pairs =
            staged_dirs.zip(workspace.ancestors()).chain(fixed_dirs.zip(workspace.ancestors()));
        pairs.find_map(|(dir, original)| {
            Some(original.components().chain(staged.strip_prefix(dir).ok()?.components()).collect())
        })
    }

    /// Links what lies beside the workspace, and beside each directory above it that the stage has,
    /// for paths that climb out of it.
    pub fn link_neighbours(&self) -> Result<()> {
        let Some(checkout) = &self.checkout else { return Ok(()) };
        let staged_dirs = self.top.ancestors().take_while(|dir| *dir != self.base);
        for (staged, original) in staged_dirs.zip(checkout.workspace.ancestors()) {
            link_beside(staged, original)?;
        }
        Ok(())
    }

    /// Makes the fixed path lead to the top, with the same neighbours. A function such as `abspath`
    /// takes `..` off the text of a path, and so looks for them beside the link.
    pub fn link_fixed_path(&self) -> Result<()> {
        if self.fixed_top != self.top {
            fill::link(self.top.strip_prefix(&self.slot)?, &self.fixed_top)?;
            link_beside(&self.fixed_top, &self.top)?;
        }
        Ok(())
    }
}

fn native_top(slot: &Path, checkout: &Checkout) -> PathBuf {
    // A workspace at the top of the file system has no name.
    let names =
        checkout.native_path().components().filter(|part| matches!(part, Component::Normal(_)));
    slot.join(TREE).join(ABOVE_REPOSITORY).components().chain(names).collect()
}

/// As [`Layout::name_of`], also for the slot of an earlier run.
pub(crate) fn name_in(slot: &Path, top: &Path, staged: &Path) -> String {
    let from_slot = |path: &Path| files::slashed(path.strip_prefix(slot).unwrap_or(path));
    if top.starts_with(slot.join(TREE)) && !staged.starts_with(slot.join(TREE)) {
        return format!("../{}", from_slot(staged));
    }
    path::relative(&from_slot(top), &from_slot(staged))
}

/// All that lies in the directory of `original`, and has no name that a slot needs for itself.
pub(crate) fn neighbours_of(original: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = match original.parent().map(fs_err::read_dir) {
        None => Vec::new(),
        Some(Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => {
            vec![original.to_owned()]
        }
        Some(entries) => entries?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    found.retain(|path| !path.file_name().is_some_and(slot::is_reserved));
    Ok(found)
}

/// Gives `staged` the neighbours that `original` has.
fn link_beside(staged: &Path, original: &Path) -> Result<()> {
    for neighbour in neighbours_of(original)? {
        let link = staged.with_file_name(neighbour.file_name().unwrap_or_default());
        let target = if neighbour == original { staged } else { &neighbour };
        // A link within the slot is a relative one, so that a copy of it leads nowhere.
        let within = staged.parent().and_then(|dir| target.strip_prefix(dir).ok());
        if link != staged {
            fill::link(within.unwrap_or(target), &link)?;
        }
    }
    Ok(())
}
