use std::{collections::BTreeMap, io, path::PathBuf};
use tf_address::path;

/// Somewhere to read configuration from. Paths are relative and `/`-separated.
pub trait Tree {
    /// The names of the files directly in `dir`; none if it does not exist.
    fn list(&self, dir: &str) -> io::Result<Vec<String>>;

    fn read(&self, path: &str) -> io::Result<Vec<u8>>;

    /// What messages call the file.
    fn describe(&self, path: &str) -> String {
        path.to_owned()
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
}

/// A directory on disk, such as a checkout.
#[derive(Default)]
pub struct DiskTree(pub PathBuf);

impl Tree for DiskTree {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        let dir = self.0.join(dir);
        if !dir.is_dir() {
            return Ok(Vec::new());
        }
        let mut names = Vec::new();
        for entry in fs_err::read_dir(dir)? {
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
