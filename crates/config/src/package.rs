//! A remote module's package is stored as one uncompressed zip. Bazel then has a single file to
//! track, and never sees the package's own BUILD files or names that are not valid labels.

use crate::{
    Entry, Files, Tree,
    files::{entry_among, names_among},
};
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    io::{self, BufReader, BufWriter, Read, Write},
    path::Path,
    rc::Rc,
};
use tf_address::path;
use tf_base::{Context, Result, files};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

#[derive(Clone)]
pub struct PackageFile {
    pub content: Vec<u8>,
    pub executable: bool,
}

const BROKEN_LINK: &str = "it is a link to something that the package does not hold";

impl PackageFile {
    /// Stands for a configuration file that is an error only if its directory is used.
    pub fn broken_link() -> Self {
        Self { content: BROKEN_LINK.into(), executable: false }
    }
}

/// Beside its files, a package lists each empty directory, under a name that ends with a slash.
pub fn is_empty_directory(name: &str) -> bool {
    name.ends_with('/')
}

/// Writes the same bytes for the same files.
pub fn write_package(to: &Path, package: &BTreeMap<String, PackageFile>) -> Result<()> {
    let mut zip = ZipWriter::new(BufWriter::new(fs_err::File::create(to)?));
    let options = SimpleFileOptions::DEFAULT
        .compression_method(CompressionMethod::Stored)
        .system(zip::System::Unix);
    for (name, file) in package {
        if is_empty_directory(name) {
            zip.add_directory(name, options)?;
            continue;
        }
        zip.start_file(
            name,
            options.unix_permissions(if file.executable { 0o755 } else { 0o644 }),
        )?;
        zip.write_all(&file.content)?;
    }
    Ok(zip.finish()?.flush()?)
}

/// Replaces each pattern in `subdir` by the only directory that it matches, as in `x.tgz//vpc-*`.
pub fn expand_subdir<T>(files: &BTreeMap<String, T>, subdir: &str) -> String {
    let mut dir = String::new();
    for part in subdir.split('/') {
        let mut matches = BTreeSet::new();
        if part.contains(['*', '?', '['])
            && let Ok(pattern) = tf_base::glob::matcher(part)
        {
            let names =
                path::entries_below(files, &dir).filter_map(|(name, _)| name.split_once('/'));
            matches.extend(names.map(|(name, _)| name).filter(|name| pattern.is_match(name)));
        }
        let only = matches.first().filter(|_| matches.len() == 1);
        dir = path::child(&dir, only.unwrap_or(&part));
    }
    dir
}

#[derive(Clone)]
pub struct PackageTree {
    zip: Rc<RefCell<ZipArchive<BufReader<fs_err::File>>>>,
    indexes: Rc<BTreeMap<String, usize>>,
    empty_directories: Vec<String>,
    name: String,
}

impl PackageTree {
    /// `name` is what messages call the package.
    pub fn open(path: &Path, name: &str) -> Result<Self> {
        let zip = ZipArchive::new(BufReader::new(fs_err::File::open(path)?))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let (mut indexes, mut empty_directories) = (BTreeMap::new(), Vec::new());
        for (index, entry) in zip.file_names().enumerate() {
            let entry = entry?.into_owned();
            if is_empty_directory(&entry) {
                empty_directories.push(entry);
            } else {
                indexes.insert(entry, index);
            }
        }
        let (zip, indexes) = (Rc::new(zip.into()), Rc::new(indexes));
        Ok(Self { zip, indexes, empty_directories, name: name.to_owned() })
    }

    pub fn expand(&self, subdir: &str) -> String {
        expand_subdir(&self.indexes, subdir)
    }

    pub fn unpack(&self, into: &Path) -> Result<()> {
        for (name, &index) in self.indexes.iter() {
            let mut zip = self.zip.borrow_mut();
            let entry = zip.by_index(index)?;
            let executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
            files::write(&into.join(name), entry, executable)?;
        }
        for name in &self.empty_directories {
            fs_err::create_dir_all(into.join(name))?;
        }
        Ok(())
    }
}

impl Tree for PackageTree {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        Ok(path::names_in(&self.indexes, dir))
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        self.zip.borrow_mut().by_name(path)?.read_to_end(&mut content)?;
        if content == BROKEN_LINK.as_bytes() {
            Err(io::Error::other(BROKEN_LINK))
        } else {
            Ok(content)
        }
    }

    fn describe(&self, path: &str) -> String {
        format!("{}//{path}", self.name)
    }

    fn files(&self) -> Option<Rc<dyn Files>> {
        Some(Rc::new(self.clone()))
    }
}

impl Files for PackageTree {
    fn entry(&self, path: &str) -> io::Result<Entry> {
        Ok(entry_among(&self.indexes, path))
    }

    fn content(&self, file: &str) -> io::Result<Vec<u8>> {
        self.read(file)
    }

    fn names(&self, dir: &str) -> io::Result<Vec<String>> {
        Ok(names_among(&self.indexes, dir))
    }

    fn is_package(&self) -> bool {
        true
    }
}
