//! Writes what a manifest describes, as a native `init` would have left it.

use super::Purpose;
use crate::{PackageTree, Runfiles, files, os};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_manifest::{LOCK_FILE, Manifest, Provider};

const MODULES: &str = ".terraform/modules";

pub(super) fn fill(
    top: &Path,
    root: &Path,
    manifest: &Manifest,
    runfiles: &Runfiles,
    purpose: Purpose,
) -> Result<()> {
    let modules = path::child(&manifest.root, MODULES);
    let own = manifest.files.iter().filter(|(name, _)| path::below(&modules, name).is_none());
    copy_all(
        &own.map(|(name, key)| Ok((runfiles.path(key)?, top.join(name))))
            .collect::<Result<Vec<_>>>()?,
    )?;
    install_modules(root, manifest, runfiles)?;

    let installed = &manifest.installed;
    let is_check = purpose == Purpose::Check;
    let providers = installed.providers.iter().filter(|provider| provider.required || !is_check);
    install_providers(root, providers, runfiles, |from, to| {
        files::create_parent(to)?;
        os::symlink(from, to).or_else(|_| files::copy(from, to))
    })?;
    let lock = if is_check { &installed.check_lock } else { &installed.run_lock };
    Ok(files::write(&root.join(LOCK_FILE), lock.as_bytes(), false)?)
}

/// A second thread helps, and more would only queue for the directory.
fn copy_all(copies: &[(PathBuf, PathBuf)]) -> Result<()> {
    let copy =
        |part: &[(PathBuf, PathBuf)]| part.iter().try_for_each(|(from, to)| files::copy(from, to));
    let (first, second) = copies.split_at(copies.len() / 2);
    std::thread::scope(|scope| {
        let other = scope.spawn(|| copy(second));
        copy(first).and(other.join().ok().context("copying stopped")?)
    })
}

/// Fills `.terraform/modules` below `root`.
pub fn install_modules(root: &Path, manifest: &Manifest, runfiles: &Runfiles) -> Result<()> {
    let modules = root.join(MODULES);
    for (name, key) in path::entries_below(&manifest.files, &path::child(&manifest.root, MODULES)) {
        files::copy(&runfiles.path(key)?, &modules.join(name))?;
    }
    for package in &manifest.packages {
        let dir = root.join(path::relative(&manifest.root, &package.dir));
        PackageTree::open(&runfiles.path(&package.archive)?, "")?.unpack(&dir)?;
    }
    Ok(files::write(&modules.join("modules.json"), manifest.modules_json.as_bytes(), false)?)
}

/// Fills `.terraform/providers` below `root`, putting each file there with `place`.
pub fn install_providers<'a>(
    root: &Path,
    providers: impl IntoIterator<Item = &'a Provider>,
    runfiles: &Runfiles,
    place: impl Fn(&Path, &Path) -> Result<()>,
) -> Result<()> {
    let dir = root.join(".terraform/providers");
    fs_err::create_dir_all(&dir)?;
    for provider in providers {
        for (name, key) in &provider.files {
            // A build may relink the runfiles while the engine runs.
            place(
                &fs_err::canonicalize(runfiles.path(key)?)?,
                &dir.join(&provider.dir).join(name),
            )?;
        }
    }
    Ok(())
}
