//! Reads a package's files from an archive or a checkout.

use crate::unpack::{self, Budget, safe_path};
use bzip2::read::MultiBzDecoder;
use flate2::read::MultiGzDecoder;
use lzma_rust2::XzReader;
use std::{
    collections::{BTreeMap, BTreeSet},
    io::{BufRead, BufReader, Read},
    path::Path,
};
use tf_address::path;
use tf_base::{Result, files, os, problem};
use tf_config::{PackageFile, file_names};
use tf_protocol::names::is_named_like_state;
use walkdir::{DirEntry, WalkDir};

pub type Files = BTreeMap<String, PackageFile>;

const MAX_MEBIBYTES: u64 = 512;

/// Reads an archive as the engines unpack it. Its first bytes tell the format, because a registry
/// need not name one.
pub fn read(file: &Path) -> Result<Files> {
    let mut builder = Builder::new();
    let mut reader = BufReader::new(fs_err::File::open(file)?);
    match reader.fill_buf()? {
        [b'P', b'K', 3 | 5, ..] => builder.add_zip(file)?,
        [0x1f, 0x8b, ..] => builder.add_tar(MultiGzDecoder::new(reader))?,
        [0xfd, b'7', b'z', b'X', b'Z', ..] => builder.add_tar(XzReader::new(reader, true))?,
        [b'B', b'Z', b'h', ..] => builder.add_tar(MultiBzDecoder::new(reader))?,
        start if start.get(257..262) == Some(b"ustar") => builder.add_tar(reader)?,
        _ => return Err(problem!("it is neither a zip nor a tar archive")),
    }
    // The engines make no links. Of one in a tar they keep only the name, as an empty file.
    let empty = PackageFile { content: Vec::new(), executable: true };
    builder.files.extend(builder.links.keys().map(|name| (name.clone(), empty.clone())));
    Ok(builder.into_files())
}

/// Reads what `git archive` made as a clone would have it: with its links, and without the one
/// directory at its top.
pub fn read_git_archive(file: &Path) -> Result<Files> {
    let mut builder = Builder::new();
    builder.add_tar(MultiGzDecoder::new(fs_err::File::open(file)?))?;
    let below_top = |(name, file): (String, PackageFile)| {
        let (_, rest) = name.split_once('/').filter(|(_, rest)| !rest.is_empty())?;
        Some((rest.to_owned(), file))
    };
    Ok(builder.finish()?.into_iter().filter_map(below_top).collect())
}

/// The commit that `git archive` names in the header of a tar.gz.
pub fn commit_of(file: &Path) -> Option<String> {
    let mut archive =
        tar::Archive::new(MultiGzDecoder::new(fs_err::File::open(file).ok()?).take(1 << 16));
    let mut header = archive.entries().ok()?.next()?.ok()?;
    let comment =
        header.pax_extensions().ok()??.flatten().find(|field| field.key() == Ok("comment"))?;
    comment.value().ok().filter(|commit| super::git::is_full_commit(commit)).map(str::to_lowercase)
}

pub fn read_checkout(dir: &Path) -> Result<Files> {
    read_directory(dir, |entry| !is_of_version_control(entry))
}

/// Reads what the engine has unpacked or downloaded. Even a `.git` in it is the author's.
pub fn read_unpacked(dir: &Path) -> Result<Files> {
    read_directory(dir, |_| true)
}

fn read_directory(dir: &Path, is_wanted: fn(&DirEntry) -> bool) -> Result<Files> {
    let mut builder = Builder::new();
    for entry in WalkDir::new(dir).into_iter().filter_entry(is_wanted) {
        let file = entry?.into_path();
        let (name, metadata) =
            (files::slashed(file.strip_prefix(dir)?), fs_err::symlink_metadata(&file)?);
        builder.budget.spend(metadata.len())?;
        if metadata.is_symlink() {
            builder.links.insert(name, files::slashed(&fs_err::read_link(&file)?));
        } else if metadata.is_dir() {
            builder.directories.insert(name);
        } else if metadata.is_file() {
            builder.add_file(
                name,
                os::is_executable(&metadata),
                &mut fs_err::File::open(&file)?,
            )?;
        }
    }
    builder.finish()
}

/// Reads a directory that the user has named by its absolute path. The engines use it where it lies, so
/// its links may lead anywhere. What runs and editors have left in it is no part of the module.
pub fn read_own_directory(dir: &Path) -> Result<Files> {
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_of_editor = name.ends_with('~')
            || name.ends_with(".swp")
            || name.starts_with(".#")
            || name == ".DS_Store";
        !is_of_version_control(entry)
            && !is_of_editor
            && name != ".terraform"
            && !is_named_like_state(&name)
    };
    let mut builder = Builder::new();
    for entry in WalkDir::new(dir).follow_links(true).into_iter().filter_entry(is_source) {
        let file = match entry {
            Ok(entry) if entry.file_type().is_file() => entry.into_path(),
            Ok(entry) if entry.file_type().is_dir() => {
                builder.directories.insert(files::slashed(entry.path().strip_prefix(dir)?));
                continue;
            }
            Ok(_) => continue,
            Err(error) if is_stray_link(&error) => continue,
            Err(error) => return Err(error.into()),
        };
        let metadata = fs_err::metadata(&file)?;
        builder.budget.spend(metadata.len())?;
        let name = files::slashed(file.strip_prefix(dir)?);
        builder.add_file(name, os::is_executable(&metadata), &mut fs_err::File::open(&file)?)?;
    }
    Ok(builder.into_files())
}

fn is_of_version_control(entry: &DirEntry) -> bool {
    entry.file_name() == ".git" || entry.file_name() == ".hg"
}

/// A link that leads nowhere or round, and that the engines would not miss.
fn is_stray_link(error: &walkdir::Error) -> bool {
    let name = error.path().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let is_needed = file_names::is_configuration(&name) && !name.starts_with('.');
    !is_needed && error.io_error().is_none_or(files::is_absence)
}

struct Builder {
    files: Files,
    /// Each link's target, from the link's directory.
    links: BTreeMap<String, String>,
    directories: BTreeSet<String>,
    budget: Budget,
}

impl Builder {
    fn new() -> Self {
        Self {
            files: Files::new(),
            links: BTreeMap::new(),
            directories: BTreeSet::new(),
            budget: Budget::of_mebibytes(MAX_MEBIBYTES),
        }
    }

    fn add_file(&mut self, name: String, executable: bool, reader: &mut dyn Read) -> Result<()> {
        let mut content = Vec::new();
        reader.read_to_end(&mut content)?;
        self.files.insert(name, PackageFile { content, executable });
        Ok(())
    }

    fn add_zip(&mut self, file: &Path) -> Result<()> {
        let budget = Budget::of_mebibytes(MAX_MEBIBYTES);
        let directories = unpack::read_zip(file, budget, |name, executable, content| {
            self.add_file(name, executable, content)
        })?;
        self.directories.extend(directories);
        Ok(())
    }

    fn add_tar(&mut self, reader: impl Read) -> Result<()> {
        // The reader buffers long names itself, before any size can be checked.
        let mut archive = tar::Archive::new(reader.take((MAX_MEBIBYTES * 2) << 20));
        for entry in archive.entries()? {
            let mut entry = entry.map_err(|_| problem!("it is a damaged tar archive, or none"))?;
            self.budget.spend(entry.size())?;
            let name = safe_path(&String::from_utf8_lossy(&entry.path_bytes()))?;
            let target = entry
                .link_name_bytes()
                .map(|target| String::from_utf8_lossy(&target).into_owned())
                .unwrap_or_default();
            let kind = entry.header().entry_type();
            if kind.is_symlink() {
                self.links.insert(name, target);
            } else if kind.is_dir() {
                self.directories.insert(name);
            } else if (kind.is_file() || kind.is_gnu_sparse() || kind.is_hard_link())
                && !name.is_empty()
            {
                // A hard link has no content of its own, so it too becomes an empty file.
                self.add_file(name, entry.header().mode()? & 0o100 != 0, &mut entry)?;
            }
        }
        Ok(())
    }

    /// Turns links into copies, so that no later step can be led out of the package.
    fn finish(mut self) -> Result<Files> {
        let mut pending: Vec<_> =
            self.links.keys().map(|link| (link.clone(), link.clone())).collect();
        let mut copies = Files::new();
        while let Some((name, link)) = pending.pop() {
            let target = self.follow(&link).filter(|target| path::below(target, &name).is_none());
            let inside =
                |map| target.iter().flat_map(move |target| path::entries_below(map, target));
            let single = target.as_ref().and_then(|target| self.files.get(target));
            if single.is_none()
                && file_names::is_configuration(&name)
                && !name.contains("/.")
                && !name.starts_with('.')
            {
                copies.insert(name.clone(), PackageFile::broken_link());
            }
            for (rest, file) in single.map(|file| ("", file)).into_iter().chain(inside(&self.files))
            {
                self.budget.spend(file.content.len() as u64)?;
                copies.insert(path::child(&name, rest), file.clone());
            }
            for (target, (rest, _)) in target.iter().flat_map(|target| {
                path::entries_below(&self.links, target).map(move |entry| (target, entry))
            }) {
                self.budget.spend(name.len() as u64)?;
                pending.push((path::child(&name, rest), path::child(target, rest)));
            }
        }
        self.files.extend(copies);
        Ok(self.into_files())
    }

    /// Adds each directory that holds nothing, since a module may write into one.
    fn into_files(mut self) -> Files {
        // Backwards, so that a directory comes after those that it holds.
        for dir in self.directories.iter().rev().filter(|dir| !dir.is_empty()) {
            if !self.files.contains_key(dir)
                && path::entries_below(&self.files, dir).next().is_none()
            {
                let nothing = PackageFile { content: Vec::new(), executable: false };
                self.files.insert(format!("{dir}/"), nothing);
            }
        }
        self.files
    }

    /// Resolves every link in a path. Gives `None` for a loop, or a way out of the package.
    fn follow(&self, start: &str) -> Option<String> {
        let mut remaining: Vec<_> = start.rsplit('/').collect();
        let (mut resolved, mut hops) = (String::new(), 0);
        while let Some(part) = remaining.pop() {
            let next = path::join(&resolved, part)?;
            match self.links.get(&next) {
                Some(target) if target.starts_with('/') || hops == 40 => return None,
                Some(target) => {
                    hops += 1;
                    remaining.extend(target.rsplit('/'));
                }
                None => resolved = next,
            }
        }
        Some(resolved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_links(links: &[(&str, &str)]) -> Result<Vec<String>> {
        let mut builder = Builder::new();
        builder.add_file("common/v.tf".to_owned(), false, &mut "text".as_bytes())?;
        builder
            .links
            .extend(links.iter().map(|(name, target)| (name.to_string(), target.to_string())));
        Ok(builder.finish()?.into_keys().collect())
    }

    #[test]
    fn links_to_files_and_directories_become_copies() {
        let files = with_links(&[("a/v.tf", "../b/v.tf"), ("b", "common"), ("c", "a")]).unwrap();
        assert_eq!(files, ["a/v.tf", "b/v.tf", "c/v.tf", "common/v.tf"]);
    }

    #[test]
    fn links_that_lead_out_or_round_are_dropped_unless_they_are_configuration() {
        let stray =
            [("abs", "/etc/passwd"), ("up", "../x"), ("loop", "loop"), ("common/top", "..")];
        assert_eq!(with_links(&stray).unwrap(), ["common/v.tf"]);
        assert_eq!(with_links(&[("main.tf", "../x.tf")]).unwrap(), ["common/v.tf", "main.tf"]);
    }

    #[test]
    fn links_that_multiply_hit_the_limit() {
        let error = with_links(&[
            ("a/x", "../b"),
            ("b/x", "../c"),
            ("b/y", "../c"),
            ("c/x", "../b"),
            ("c/y", "../b"),
        ])
        .unwrap_err();
        assert!(error.to_string().contains("more than"), "{error}");
    }
}
