//! The files that `file`, `fileset` and the like see.

use crate::{DiskTree, Tree};
use std::{collections::BTreeMap, io, path::PathBuf, rc::Rc};
use tf_address::path;
use tf_base::files;

/// Hashing a large archive that happens to be named beside an address would slow every command.
const LARGEST_FILE: u64 = 16 << 20;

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

    /// Those of all files and directories directly in `dir`, in any order, and perhaps more than once.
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
        // A run has its own, whatever the checkout's holds.
        if path.split('/').any(|name| name == ".terraform") {
            return Err(io::Error::other("it lies in the engine's own directory"));
        }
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
        if fs_err::metadata(self.0.join(file))?.len() > LARGEST_FILE {
            return Err(io::Error::other("it is larger than 16 MiB"));
        }
        self.read(file)
    }

    fn names(&self, dir: &str) -> io::Result<Vec<String>> {
        let entries = fs_err::read_dir(self.0.join(dir))?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }
}

/// Declared files and directories, which may lie anywhere, over those of a checkout.
pub struct DeclaredFiles<T> {
    pub declared: BTreeMap<String, T>,
    /// Where a declared file really is.
    pub locate: Locate<T>,
    /// Without it, nothing is known of any other file.
    pub checkout: Option<Rc<dyn Files>>,
    /// Whether a run does not get this path of the checkout.
    pub is_excluded: Box<dyn Fn(&str) -> bool>,
}

type Locate<T> = Box<dyn Fn(&T) -> io::Result<PathBuf>>;

impl<T> DeclaredFiles<T> {
    pub fn only(
        declared: BTreeMap<String, T>,
        locate: impl Fn(&T) -> io::Result<PathBuf> + 'static,
    ) -> Self {
        Self {
            declared,
            locate: Box::new(locate),
            checkout: None,
            is_excluded: Box::new(|_| false),
        }
    }

    /// Asks whichever tree has `path`.
    fn ask<R>(&self, path: &str, ask: fn(&dyn Files, &str) -> io::Result<R>) -> io::Result<R> {
        let declared = |part| Some((self.declared.get(part)?, part));
        if let Some((file, part)) = path::ancestors(path).find_map(declared) {
            let real = (self.locate)(file)?;
            let real = if part == path { real } else { real.join(path::relative(part, path)) };
            let name = real.file_name().unwrap_or_default().to_string_lossy();
            return ask(&DiskTree(real.parent().unwrap_or(&real).to_owned()), &name);
        }
        match &self.checkout {
            Some(_) if (self.is_excluded)(path) => Err(io::Error::other("it is excluded")),
            Some(checkout) => ask(&**checkout, path),
            None => Err(io::Error::other("only declared files can be seen here")),
        }
    }
}

impl<T> Files for DeclaredFiles<T> {
    fn entry(&self, path: &str) -> io::Result<Entry> {
        match entry_among(&self.declared, path) {
            Entry::Directory => Ok(Entry::Directory),
            _ => self.ask(path, |files, path| files.entry(path)),
        }
    }

    fn content(&self, file: &str) -> io::Result<Vec<u8>> {
        self.ask(file, |files, file| files.content(file))
    }

    fn names(&self, dir: &str) -> io::Result<Vec<String>> {
        let mut names = self.ask(dir, |files, dir| match files.entry(dir)? {
            Entry::Directory => files.names(dir),
            _ => Ok(Vec::new()),
        })?;
        names.extend(names_among(&self.declared, dir));
        Ok(names)
    }
}

/// What `path` is, among files that are listed by their paths.
pub(crate) fn entry_among<T>(files: &BTreeMap<String, T>, path: &str) -> Entry {
    if files.contains_key(path) {
        Entry::File
    } else if path::entries_below(files, path).next().is_some() {
        Entry::Directory
    } else {
        Entry::Absent
    }
}

/// The names directly in `dir`, among files that are listed by their paths.
pub(crate) fn names_among<T>(files: &BTreeMap<String, T>, dir: &str) -> Vec<String> {
    let below = path::entries_below(files, dir);
    below.filter_map(|(name, _)| name.split('/').next()).map(str::to_owned).collect()
}
