use crate::Files;
use std::{collections::BTreeMap, io, path::PathBuf, rc::Rc};
use tf_address::path;
use tf_base::files;

/// Somewhere to read configuration from. Paths are relative and `/`-separated.
pub trait Tree {
    /// The names of the files directly in `dir`; none if it does not exist.
    fn list(&self, dir: &str) -> io::Result<Vec<String>>;

    fn read(&self, path: &str) -> io::Result<Vec<u8>>;

    /// The directory that `dir` is once links are followed, as the engines follow them to a module.
    fn real_dir(&self, dir: &str) -> String {
        dir.to_owned()
    }

    /// What messages call the file.
    fn describe(&self, path: &str) -> String {
        path.to_owned()
    }

    /// What functions such as `file` see from the tree's modules. Without it, their results are unknown.
    fn files(&self) -> Option<Rc<dyn Files>> {
        None
    }
}

impl<T: Tree + ?Sized> Tree for &T {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        (**self).list(dir)
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        (**self).read(path)
    }

    fn describe(&self, path: &str) -> String {
        (**self).describe(path)
    }

    fn real_dir(&self, dir: &str) -> String {
        (**self).real_dir(dir)
    }

    fn files(&self) -> Option<Rc<dyn Files>> {
        (**self).files()
    }
}

impl<T: Tree + ?Sized> Tree for Rc<T> {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        (**self).list(dir)
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        (**self).read(path)
    }

    fn describe(&self, path: &str) -> String {
        (**self).describe(path)
    }

    fn real_dir(&self, dir: &str) -> String {
        (**self).real_dir(dir)
    }

    fn files(&self) -> Option<Rc<dyn Files>> {
        (**self).files()
    }
}

/// A directory on disk, such as a checkout.
#[derive(Clone, Default)]
pub struct DiskTree(pub PathBuf);

impl Tree for DiskTree {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        let dir = self.0.join(dir);
        let entries = match fs_err::read_dir(dir) {
            Err(error) if files::is_absence(&error) => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut names = Vec::new();
        for entry in entries {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        fs_err::read(self.0.join(path))
    }

    fn files(&self) -> Option<Rc<dyn Files>> {
        Some(Rc::new(self.clone()))
    }

    /// A directory that does not exist, or that lies outside the tree, keeps its name.
    fn real_dir(&self, dir: &str) -> String {
        if !path::ancestors(dir).any(|part| !part.is_empty() && self.0.join(part).is_symlink()) {
            return dir.to_owned();
        }
        match (self.0.join(dir).canonicalize(), self.0.canonicalize()) {
            (Ok(real), Ok(top)) => real.strip_prefix(top).map_or(dir.to_owned(), files::slashed),
            _ => dir.to_owned(),
        }
    }
}

/// Files held in memory, such as those of an unpacked module package.
#[derive(Default)]
pub struct MemoryTree {
    /// Goes before each path in messages.
    pub prefix: String,
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Tree for MemoryTree {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        Ok(path::names_in(&self.files, dir))
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.files.get(path).cloned().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn describe(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for MemoryTree {
    fn from_iter<T: IntoIterator<Item = (&'a str, &'a str)>>(files: T) -> Self {
        let files = files.into_iter().map(|(path, text)| (path.to_owned(), text.into()));
        Self { prefix: String::new(), files: files.collect() }
    }
}
