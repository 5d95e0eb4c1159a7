//! A stand-in for a checkout, in which files can be added or replaced without changing the real one.
//!
//! It is made of links, except for the directories in which Terragrunt is to work. All directories above
//! it are there too, with their names, so a path that counts from the repository's top is the native one.

use std::{
    path::{Component, Path, PathBuf},
    sync::Mutex,
};
use tempfile::TempDir;
use tf_address::path;
use tf_base::{Context, Result, files, os};
use tf_protocol::names::TERRAGRUNT_CACHE;

pub struct Overlay {
    /// Stands for the top of the workspace.
    pub top: PathBuf,
    /// Stands for the top of the file system.
    base: PathBuf,
    /// Held while a link is replaced.
    changing: Mutex<()>,
    _dir: TempDir,
}

impl Overlay {
    pub fn of(workspace: &Path) -> Result<Self> {
        let (dir, workspace) = (tempfile::tempdir()?, fs_err::canonicalize(workspace)?);
        let base = fs_err::canonicalize(dir.path())?;
        let (mut top, mut real) = (base.clone(), PathBuf::new());
        for part in workspace.components() {
            real.push(part);
            if let Component::Normal(name) = part {
                top.push(name);
                files::remove(&top)?;
                fs_err::create_dir(&top)?;
            }
            // A directory above the workspace need not be ours to list.
            if real == workspace || (real.has_root() && fs_err::read_dir(&real).is_ok()) {
                link_entries(&real, &top)?;
            }
        }
        Ok(Self { top, base, changing: Mutex::new(()), _dir: dir })
    }

    /// Makes `dir` a real directory, so that nothing that is written there reaches the checkout.
    pub fn make_real(&self, dir: &str) -> Result<()> {
        let _held = self.changing.lock();
        for part in Vec::from_iter(path::ancestors(dir)).into_iter().rev() {
            let staged = self.top.join(part);
            let real = staged.read_link().ok();
            if real.is_some() {
                files::remove(&staged)?;
            }
            fs_err::create_dir_all(&staged)?;
            if let Some(real) = real.filter(|real| real.is_dir()) {
                link_entries(&real, &staged)?;
            }
        }
        Ok(())
    }

    /// Leaves out a file or a directory.
    pub fn remove(&self, path: &str) -> Result<()> {
        self.make_real(path::split(path).0)?;
        Ok(files::remove(&self.top.join(path))?)
    }

    /// Makes the directory of each path real.
    pub fn prepare(&self, paths: &[String]) -> Result<()> {
        paths.iter().try_for_each(|file| self.make_real(path::split(file).0))
    }

    /// The text, with each path in here as the real one.
    pub fn with_real_paths(&self, text: &str) -> String {
        text.replace(&files::slashed(&self.base), "")
    }
}

fn link_entries(real: &Path, staged: &Path) -> Result<()> {
    for entry in fs_err::read_dir(real)? {
        let entry = entry?;
        let name = entry.file_name();
        if name != TERRAGRUNT_CACHE {
            os::symlink(&entry.path(), &staged.join(name))
                .context("a Terragrunt unit needs symbolic links")
                .fix("allow them")?;
        }
    }
    Ok(())
}
