//! Gives the native CLI its providers, from one copy that all roots share.
//!
//! That copy lies in the user's cache. Bazel's own would vanish with `bazel clean --expunge`, and a
//! later native `init` could write to it through the link.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use tf_base::{Result, console, digest, files, os};
use tf_deploy::Root;
use tf_lockfile::hash;
use tf_protocol::{Provider, names::PROVIDERS_DIR};

pub fn install(root: &Root, dir: &Path) -> Result<()> {
    let data_dir = dir.join(".terraform");
    fs_err::create_dir_all(dir.join(PROVIDERS_DIR))?;
    for provider in &root.manifest.installed.providers {
        let package = dir.join(PROVIDERS_DIR).join(provider.dir());
        // A link here leads into somebody's cache.
        let parents: Vec<_> =
            package.ancestors().take_while(|parent| *parent != data_dir).collect();
        if let Some(link) = parents.iter().rfind(|parent| parent.is_symlink()) {
            fs_err::remove_file(link)?;
        }
        files::remove(&package)?;
        files::create_parent(&package)?;

        // The cache may be read-only, and Windows allows links only in Developer Mode.
        let linked =
            shared_copy(root, provider).and_then(|shared| Ok(os::symlink(&shared, &package)?));
        if let Err(problem) = linked {
            console::note(
                problem
                    .context(format!("{} is copied, since it cannot be shared", provider.address)),
            );
            copy(root, provider, &package)?;
        }
    }
    Ok(())
}

/// Makes the copy if it is missing, and again if something has changed it.
fn shared_copy(root: &Root, provider: &Provider) -> Result<PathBuf> {
    let cache = os::user_cache_dir().ok_or_else(|| tf_base::problem!("HOME is not set"))?;
    let Provider { address, version, h1, .. } = provider;
    let name = format!("{}-{version}-{}", address.name, digest::fingerprint(&[h1]));
    let shared = cache.join("rules_terraform/providers").join(name);
    files::create_parent(&shared)?;

    // Several roots may be initialised at once.
    let turn = fs_err::File::create(files::with_suffix(&shared, ".lock"))?;
    turn.file().lock()?;
    if !hash_of(&shared).is_ok_and(|found| found == *h1) {
        files::remove(&shared)?;
        copy(root, provider, &shared)?;
    }
    Ok(shared)
}

fn copy(root: &Root, provider: &Provider, to: &Path) -> Result<()> {
    for (name, key) in &provider.files {
        files::copy(&root.launch.runfiles.path(key)?, &to.join(name))?;
    }
    Ok(())
}

fn hash_of(package: &Path) -> Result<String> {
    let mut digests = BTreeMap::new();
    for entry in walkdir::WalkDir::new(package) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            digests.insert(
                files::slashed(entry.path().strip_prefix(package)?),
                digest::of_file(entry.path())?,
            );
        }
    }
    Ok(hash::h1(&digests))
}
