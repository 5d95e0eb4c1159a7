//! What a tree holds at one moment, for finding out later what a process has changed in it.
//!
//! No link is followed, since many lead into the checkout. The process runs as we do. So what we may
//! not look at, such as a directory that a container has made, counts as unchanged.

use crate::{fill, git, slot};
use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs::Metadata,
    io,
    path::{Path, PathBuf},
    sync::Mutex,
    time::{SystemTime, UNIX_EPOCH},
};
use tf_base::{Result, files, os};
use tf_protocol::names;

const LARGE_FILE: u64 = 16 << 20;

/// Whether a file may be a hard link to its original. A large one is not worth copying, and state has to
/// stay one file with one lock, whoever writes it.
pub(crate) fn may_be_shared(name: &OsStr, size: u64) -> bool {
    size >= LARGE_FILE || name.to_str().is_some_and(names::is_named_like_state)
}

/// Enough of an entry to tell that it has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stamp {
    Directory { mode: u32 },
    File { size: u64, mode: u32, modified: SystemTime, changed: SystemTime },
    Link { changed: SystemTime },
}

/// Only the name of one of git's objects tells it from another.
const LOOSE_OBJECT: Stamp =
    Stamp::File { size: 0, mode: 0o444, modified: UNIX_EPOCH, changed: UNIX_EPOCH };

impl Stamp {
    /// `None` for a pipe, a socket or a device.
    pub fn of(name: &OsStr, metadata: &Metadata) -> io::Result<Option<Self>> {
        let (size, mode) = (metadata.len(), os::mode(metadata));
        Ok(if metadata.is_dir() {
            Some(Self::Directory { mode })
        } else if metadata.is_symlink() {
            Some(Self::Link { changed: os::last_change(metadata)? })
        } else if metadata.is_file() {
            let modified = metadata.modified()?;
            // Each new hard link, which another run may make, moves the time of the last change.
            let changed =
                if may_be_shared(name, size) { modified } else { os::last_change(metadata)? };
            Some(Self::File { size, mode, modified, changed })
        } else {
            None
        })
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::File { .. })
    }

    pub fn is_directory(self) -> bool {
        matches!(self, Self::Directory { .. })
    }
}

pub(crate) struct Change {
    pub path: PathBuf,
    pub before: Option<Stamp>,
    pub now: Option<Stamp>,
}

pub(crate) type Listing = BTreeMap<OsString, Stamp>;

/// By each directory's whole path.
pub(crate) type Listings = BTreeMap<PathBuf, Listing>;

#[derive(Default)]
pub struct Snapshot {
    top: PathBuf,
    /// Each directory that could be read.
    dirs: Listings,
}

impl Snapshot {
    /// It is empty if there is no such directory.
    pub fn take(top: &Path) -> Result<Self> {
        Self::take_without(top, &|_| false, Listings::new())
    }

    /// All of a slot, except the files in which we keep our own records.
    pub(crate) fn of_slot(slot: &Path) -> Result<Self> {
        Self::of_slot_with(slot, Listings::new())
    }

    /// The same, but the directories in `known` are not read again.
    pub(crate) fn of_slot_with(slot: &Path, known: Listings) -> Result<Self> {
        let is_record = |path: &Path| {
            path.parent() == Some(slot) && path.file_name().is_some_and(slot::is_record)
        };
        Self::take_without(slot, &is_record, known)
    }

    fn take_without(
        top: &Path,
        is_left_out: &(dyn Fn(&Path) -> bool + Sync),
        known: Listings,
    ) -> Result<Self> {
        let known = Mutex::new(known);
        let listings = fill::visit_trees(vec![top.to_owned()], |dir| {
            let known = known.lock().ok().and_then(|mut known| known.remove(dir));
            let mut listing = match known.map_or_else(|| list(dir), Ok) {
                Ok(listing) => listing,
                Err(error) if is_out_of_sight(&error) => return Ok((None, Vec::new())),
                Err(error) => return Err(error.into()),
            };
            if dir == top {
                listing.retain(|name, _| !is_left_out(&dir.join(name)));
            }
            let below = listing.iter().filter(|(_, stamp)| stamp.is_directory());
            let below = below.map(|(name, _)| dir.join(name)).collect();
            Ok((Some((dir.clone(), listing)), below))
        })?;
        Ok(Self { top: top.to_owned(), dirs: listings.into_iter().flatten().collect() })
    }

    /// Takes `path`, and all below it, as it is now. Its directory must be in the snapshot.
    pub(crate) fn refresh(&mut self, path: &Path) -> Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
        let Some(listing) = self.dirs.get_mut(parent) else { return Ok(()) };
        let stamp = match fs_err::symlink_metadata(path) {
            Ok(metadata) => Stamp::of(name, &metadata)?,
            Err(error) if files::is_absence(&error) => None,
            Err(error) => return Err(error.into()),
        };
        let earlier = match stamp {
            Some(stamp) => listing.insert(name.to_owned(), stamp),
            None => listing.remove(name),
        };
        if earlier.is_some_and(Stamp::is_directory) {
            self.dirs.retain(|dir, _| !dir.starts_with(path));
        }
        if stamp.is_some_and(Stamp::is_directory) {
            self.dirs.extend(Self::take(path)?.dirs);
        }
        Ok(())
    }

    /// A directory comes before what it holds.
    pub(crate) fn changes_since(&self, earlier: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        self.compare(earlier, &self.top, &mut changes);
        changes
    }

    fn compare(&self, earlier: &Self, dir: &Path, changes: &mut Vec<Change>) {
        let empty = Listing::new();
        let [old, new] = [earlier, self].map(|snapshot| snapshot.dirs.get(dir).unwrap_or(&empty));
        let entries: Vec<_> = if old == new {
            let dirs = new.iter().filter(|(_, stamp)| stamp.is_directory());
            dirs.map(|(name, _)| name).collect()
        } else {
            new.keys().chain(old.keys().filter(|name| !new.contains_key(*name))).collect()
        };
        for name in entries {
            let (path, before, now) =
                (dir.join(name), old.get(name).copied(), new.get(name).copied());
            if before != now {
                changes.push(Change { path: path.clone(), before, now });
            }
            let [was_directory, is_directory] =
                [before, now].map(|stamp| stamp.is_some_and(Stamp::is_directory));
            if self.dirs.contains_key(&path) || (was_directory && !is_directory) {
                self.compare(earlier, &path, changes);
            }
        }
    }

    /// The paths from the top of the files that are new or have changed.
    pub fn written_since(&self, earlier: &Self) -> Vec<String> {
        let mut changes = self.changes_since(earlier);
        changes.retain(|change| change.now.is_some_and(Stamp::is_file));
        changes.iter().map(|change| self.name_of(&change.path)).collect()
    }

    /// The paths from the top of the files that are gone.
    pub fn removed_since(&self, earlier: &Self) -> Vec<String> {
        let mut changes = self.changes_since(earlier);
        changes.retain(|change| {
            change.before.is_some_and(Stamp::is_file) && !change.now.is_some_and(Stamp::is_file)
        });
        changes.iter().map(|change| self.name_of(&change.path)).collect()
    }

    /// The files and links in the directories that `is_wanted` chooses by their path from the top.
    pub fn names_in(&self, mut is_wanted: impl FnMut(&str) -> bool) -> Vec<String> {
        let mut names = Vec::new();
        for (dir, listing) in self.dirs.iter().filter(|(dir, _)| is_wanted(&self.name_of(dir))) {
            let found = listing.iter().filter(|(_, stamp)| !stamp.is_directory());
            names.extend(found.map(|(name, _)| self.name_of(&dir.join(name))));
        }
        names
    }

    pub fn has_file(&self, name: &str) -> bool {
        let path = self.top.join(name);
        let listing = path.parent().and_then(|dir| self.dirs.get(dir));
        let stamp = listing.zip(path.file_name()).and_then(|(listing, name)| listing.get(name));
        stamp.is_some_and(|stamp| stamp.is_file())
    }

    /// The regular files that `is_wanted` chooses by their own name, and by when they last changed.
    pub(crate) fn files(&self, is_wanted: impl Fn(&str, SystemTime) -> bool) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for (dir, listing) in &self.dirs {
            for (name, stamp) in listing {
                if let Stamp::File { changed, .. } = stamp
                    && is_wanted(&name.to_string_lossy(), *changed)
                {
                    found.push(dir.join(name));
                }
            }
        }
        found
    }

    pub(crate) fn count(&self) -> usize {
        self.dirs.values().map(Listing::len).sum()
    }

    fn name_of(&self, path: &Path) -> String {
        files::slashed(path.strip_prefix(&self.top).unwrap_or(path))
    }
}

fn list(dir: &Path) -> io::Result<Listing> {
    let (mut found, holds_objects) = (Vec::new(), git::holds_loose_objects(dir));
    for entry in fs_err::read_dir(dir)? {
        let entry = entry?;
        let name = entry.file_name();
        if holds_objects && entry.file_type()?.is_file() {
            found.push((name, LOOSE_OBJECT));
            continue;
        }
        match entry.metadata() {
            Ok(metadata) => found.extend(Stamp::of(&name, &metadata)?.map(|is| (name, is))),
            // Something has removed it since it was listed.
            Err(error) if files::is_absence(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(found.into_iter().collect())
}

fn is_out_of_sight(error: &io::Error) -> bool {
    files::is_absence(error) || error.kind() == io::ErrorKind::PermissionDenied
}
