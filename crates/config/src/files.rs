//! The files that `file`, `fileset` and the like see.

use crate::{DiskTree, Tree};
use std::{collections::BTreeMap, io, rc::Rc};
use tf_address::path;
use tf_base::files;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    Absent,
    File,
    Directory,
}

/// Paths are those of the [`Tree`] that offers it. An error means that the answer cannot be known,
/// so a tree that holds only some of the files must never call one absent, or list a directory.
pub trait Files {
    /// Links are followed.
    fn entry(&self, path: &str) -> io::Result<Entry>;

    fn content(&self, file: &str) -> io::Result<Vec<u8>>;

    /// Those of all files and directories directly in `dir`.
    fn names(&self, dir: &str) -> io::Result<Vec<String>>;

    /// Whether they are those of a remote module, which the engine finds below `.terraform`.
    fn is_package(&self) -> bool {
        false
    }
}

/// Where a module lies.
pub(crate) struct Home {
    pub files: Rc<dyn Files>,
    pub dir: String,
}

impl Files for DiskTree {
    fn entry(&self, path: &str) -> io::Result<Entry> {
        match fs_err::metadata(self.0.join(path)) {
            Ok(found) if found.is_dir() => Ok(Entry::Directory),
            Ok(found) if found.is_file() => Ok(Entry::File),
            Ok(_) => Err(io::Error::other("it is no regular file")),
            Err(error) if files::is_absence(&error) && !self.0.join(path).is_symlink() => {
                Ok(Entry::Absent)
            }
            Err(error) => Err(error),
        }
    }

    fn content(&self, file: &str) -> io::Result<Vec<u8>> {
        self.read(file)
    }

    fn names(&self, dir: &str) -> io::Result<Vec<String>> {
        let entries = fs_err::read_dir(self.0.join(dir))?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }
}

/// What `path` is, among files that are listed by their paths.
pub fn entry_among<T>(files: &BTreeMap<String, T>, path: &str) -> Entry {
    if files.contains_key(path) {
        Entry::File
    } else if path::entries_below(files, path).next().is_some() {
        Entry::Directory
    } else {
        Entry::Absent
    }
}

/// The names directly in `dir`, among files that are listed by their paths.
pub fn names_among<T>(files: &BTreeMap<String, T>, dir: &str) -> Vec<String> {
    let below = path::entries_below(files, dir);
    let mut names = Vec::from_iter(below.filter_map(|(name, _)| name.split('/').next()));
    names.sort_unstable();
    names.dedup();
    names.into_iter().map(str::to_owned).collect()
}
