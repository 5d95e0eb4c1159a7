//! The native CLI needs a lock in the module's own directory, with this platform's hashes.

use std::path::{Path, PathBuf};
use tf_address::path;
use tf_base::{Context, Result, files, os, problem};
use tf_lockfile::Lock;
use tf_protocol::{
    Installed, Manifest, Provider,
    names::{LOCK_COPY_MARK, LOCK_FILE},
};

pub struct LockChange {
    pub content: Vec<u8>,
    /// What to tell the user once it is written.
    pub notes: Vec<String>,
}

impl LockChange {
    /// `None` if the lock at `file` will do as it is.
    pub fn needed(manifest: &Manifest, file: &Path, is_read_only: bool) -> Result<Option<Self>> {
        if manifest.installed.providers.is_empty() {
            return Ok(None);
        }
        let name = path::child(&manifest.root, LOCK_FILE);
        match files::read_if_present(file)? {
            Some(own) if !own.starts_with(LOCK_COPY_MARK.as_bytes()) => {
                Self::add_hashes(&manifest.installed, &name, own, is_read_only)
            }
            old_copy => {
                let content =
                    format!("{LOCK_COPY_MARK}\n{}", manifest.installed.run_lock).into_bytes();
                if old_copy.as_ref() == Some(&content) {
                    return Ok(None);
                }
                if is_read_only {
                    return Err(problem!(
                        "-lockfile=readonly forbids writing {name}, which the native CLI needs"
                    )
                    .fix("run init without it"));
                }
                let note = format!("wrote {name}, a copy of the shared lock for the native CLI");
                Ok(Some(Self { content, notes: vec![note] }))
            }
        }
    }

    fn add_hashes(
        installed: &Installed,
        name: &str,
        content: Vec<u8>,
        is_read_only: bool,
    ) -> Result<Option<Self>> {
        let updater = &installed.updater;
        let mut lock = Lock::parse(name, content).fix(updater)?;
        let mut notes = Vec::new();
        for Provider { address, version, h1, required, .. } in &installed.providers {
            let entry = match lock.get(address) {
                None if !required => continue,
                Some(entry) if entry.version == *version => entry,
                _ => {
                    return Err(problem!(
                        "{name} disagrees on {address} with the lock that the build uses"
                    )
                    .fix(format!("delete {name}, and init will write a copy of the other")));
                }
            };
            if entry.hashes.contains(h1) {
                continue;
            }
            if is_read_only {
                return Err(problem!("{name} lacks this platform's h1: hash for {address}, and -lockfile=readonly forbids adding it").fix(updater));
            }
            lock.add_hash(address, h1)?;
            notes.push(format!("added this platform's h1: hash for {address} to {name}; commit it, or run {updater}"));
        }
        if notes.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { content: lock.bytes().to_vec(), notes }))
    }
}

/// The lock as it was before the engine's `init`, which drops the entries that this root does not
/// need, and replaces a link by a file.
pub struct KeptLock {
    path: PathBuf,
    link: Option<PathBuf>,
    content: Option<Vec<u8>>,
}

impl KeptLock {
    pub fn take(path: PathBuf) -> Result<Self> {
        let link = if path.is_symlink() { Some(fs_err::read_link(&path)?) } else { None };
        Ok(Self { link, content: files::read_if_present(&path)?, path })
    }

    pub fn restore(self) -> Result<()> {
        if let Some(link) = &self.link
            && !self.path.is_symlink()
        {
            files::remove(&self.path)?;
            os::symlink(link, &self.path)?;
        }
        if let Some(content) = &self.content
            && files::read_if_present(&self.path)? != self.content
        {
            files::replace(&self.path, content)?;
        }
        Ok(())
    }
}
