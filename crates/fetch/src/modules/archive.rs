//! Reads a package's files from an archive or a checkout.

use crate::unpack::{self, Budget, safe_path};
use flate2::read::MultiGzDecoder;
use std::{
    collections::BTreeMap,
    io::{BufReader, Read},
    path::Path,
};
use tf_address::{ArchiveFormat, path};
use tf_base::{Context, Result, files, os};
use tf_config::{PackageFile, file_names};

pub type Files = BTreeMap<String, PackageFile>;

const MAX_MEBIBYTES: u64 = 512;

pub fn read(file: &Path, format: ArchiveFormat) -> Result<Files> {
    let mut builder = Builder::new();
    match format {
        ArchiveFormat::Zip => unpack::read_zip(
            file,
            Budget::of_mebibytes(MAX_MEBIBYTES),
            |name, executable, content| builder.add_file(name, executable, content),
        )?,
        ArchiveFormat::Tar => builder.add_tar(BufReader::new(fs_err::File::open(file)?))?,
        ArchiveFormat::TarGz => builder.add_tar(MultiGzDecoder::new(fs_err::File::open(file)?))?,
    }
    builder.finish()
}

/// Reads what `git archive` made, without the one directory that it puts at the top.
pub fn read_git_archive(file: &Path) -> Result<Files> {
    let files = read(file, ArchiveFormat::TarGz)?.into_iter();
    Ok(files.filter_map(|(name, file)| Some((name.split_once('/')?.1.to_owned(), file))).collect())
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
    let mut builder = Builder::new();
    for entry in
        walkdir::WalkDir::new(dir).into_iter().filter_entry(|entry| entry.file_name() != ".git")
    {
        let file = entry?.into_path();
        let (name, metadata) =
            (files::slashed(file.strip_prefix(dir)?), fs_err::symlink_metadata(&file)?);
        builder.budget.spend(metadata.len())?;
        if metadata.is_symlink() {
            builder.links.insert(name, files::slashed(&fs_err::read_link(&file)?));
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

struct Builder {
    files: Files,
    /// Each link's target, from the link's directory.
    links: BTreeMap<String, String>,
    budget: Budget,
}

impl Builder {
    fn new() -> Self {
        Self {
            files: Files::new(),
            links: BTreeMap::new(),
            budget: Budget::of_mebibytes(MAX_MEBIBYTES),
        }
    }

    fn add_file(&mut self, name: String, executable: bool, reader: &mut dyn Read) -> Result<()> {
        let mut content = Vec::new();
        reader.read_to_end(&mut content)?;
        self.files.insert(name, PackageFile { content, executable });
        Ok(())
    }

    fn add_tar(&mut self, reader: impl Read) -> Result<()> {
        // The reader buffers long names itself, before any size can be checked.
        let mut archive = tar::Archive::new(reader.take((MAX_MEBIBYTES * 2) << 20));
        for entry in archive.entries()? {
            let mut entry = entry.context("it is not a tar archive")?;
            self.budget.spend(entry.size())?;
            let name = safe_path(&String::from_utf8_lossy(&entry.path_bytes()))?;
            let target = entry
                .link_name_bytes()
                .map(|target| String::from_utf8_lossy(&target).into_owned())
                .unwrap_or_default();
            let kind = entry.header().entry_type();
            if kind.is_symlink() {
                self.links.insert(name, target);
            } else if kind.is_hard_link() {
                let target = path::relative(path::split(&name).0, &safe_path(&target)?);
                self.links.insert(name, target);
            } else if (kind.is_file() || kind.is_gnu_sparse()) && !name.is_empty() {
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
        Ok(self.files)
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
