//! Unpacks the zips of providers and engines, and hashes them in the same pass.

use std::{
    collections::BTreeMap,
    io::{BufReader, Read},
    path::Path,
};
use tf_address::path;
use tf_base::{
    Context, Result,
    digest::{self, Digest},
    files, os, problem,
};
use zip::ZipArchive;

/// What an archive may unpack to. All are far above real use.
pub struct Budget {
    bytes: u64,
    spent_bytes: u64,
    files: usize,
}

impl Budget {
    const MAX_FILES: usize = 100_000;

    pub fn of_mebibytes(mebibytes: u64) -> Self {
        Self { bytes: mebibytes << 20, spent_bytes: 0, files: 0 }
    }

    /// Accounts for one entry, by the size that its header states, before it is read.
    pub fn spend(&mut self, size: u64) -> Result<()> {
        self.files += 1;
        self.spent_bytes = self.spent_bytes.saturating_add(size);
        if self.files > Self::MAX_FILES {
            return Err(problem!("it has more than {} files", Self::MAX_FILES));
        }
        if self.spent_bytes > self.bytes {
            return Err(problem!("it unpacks to more than {} MiB", self.bytes >> 20));
        }
        Ok(())
    }
}

/// The clean form of an entry's name, unless it would leave the destination on some system.
pub fn safe_path(name: &str) -> Result<String> {
    // The engines put an absolute name below the destination too.
    let relative = name.trim_start_matches('/');
    let has_drive = relative.as_bytes().get(1) == Some(&b':');
    if relative.starts_with('\\')
        || has_drive
        || relative.split(['/', '\\']).any(|part| part == "..")
    {
        return Err(problem!("its entry {name:?} leads out of the destination"));
    }
    Ok(path::join("", relative).unwrap_or_default())
}

/// Gives `visit` each file's name, execute bit and content. As in the engines, a link is a plain
/// file that holds its target's name. Gives the directories that the zip lists.
pub fn read_zip(
    path: &Path,
    mut budget: Budget,
    mut visit: impl FnMut(String, bool, &mut dyn Read) -> Result<()>,
) -> Result<Vec<String>> {
    let mut directories = Vec::new();
    let mut zip = ZipArchive::new(BufReader::new(fs_err::File::open(path)?))
        .context("it is not a zip archive")?;
    for index in 0..zip.len() {
        let entry = zip.by_index_raw(index)?;
        budget.spend(entry.size())?;
        safe_path(&entry.name()?)?;
    }
    for index in 0..zip.len() {
        let entry = zip.by_index(index)?;
        let (name, size) = (safe_path(&entry.name()?)?, entry.size());
        if entry.is_dir() {
            directories.push(name);
        } else if !name.is_empty() {
            let executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
            // One byte more than promised lets the reader reach the end, where it checks the CRC.
            let mut content = entry.take(size + 1);
            visit(name, executable, &mut content)?;
            if content.limit() == 0 {
                return Err(problem!("an entry is larger than its header says"));
            }
        }
    }
    Ok(directories)
}

/// Installs a zip, or a directory that is unpacked already, and gives each file's digest.
pub fn install(
    source: &Path,
    into: &Path,
    is_program: impl Fn(&str) -> bool,
) -> Result<BTreeMap<String, Digest>> {
    let mut digests = BTreeMap::new();
    let mut write = |name: String, executable: bool, mut content: &mut dyn Read| {
        // Archives made on Windows carry no execute bits.
        let mut file = files::create(&into.join(&name), executable || is_program(&name))?;
        digests.insert(name, digest::copy(&mut content, &mut file)?);
        Ok(())
    };
    if source.is_dir() {
        for entry in walkdir::WalkDir::new(source).follow_links(true) {
            let path = entry?.into_path();
            if path.is_file() {
                let name = files::slashed(path.strip_prefix(source)?);
                write(
                    name,
                    os::is_executable(&fs_err::metadata(&path)?),
                    &mut fs_err::File::open(&path)?,
                )?;
            }
        }
    } else {
        read_zip(source, Budget::of_mebibytes(8192), &mut write)?;
    }
    Ok(digests)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;
    use tf_lockfile::hash;
    use zip::{ZipWriter, write::SimpleFileOptions};

    fn unpack(
        build: impl FnOnce(&mut ZipWriter<fs_err::File>),
    ) -> (tempfile::TempDir, Result<String>) {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a.zip");
        let mut zip = ZipWriter::new(fs_err::File::create(&path).unwrap());
        build(&mut zip);
        zip.finish().unwrap();
        let h1 =
            install(&path, &dir.path().join("out"), |_| false).map(|digests| hash::h1(&digests));
        (dir, h1)
    }

    fn add(zip: &mut ZipWriter<fs_err::File>, name: &str, text: &str) {
        zip.start_file(name, SimpleFileOptions::DEFAULT).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }

    #[test]
    fn a_directory_entry_is_not_hashed_and_a_link_is_a_file() {
        let (dir, h1) = unpack(|zip| {
            zip.add_symlink("terraform-provider-c", "x", SimpleFileOptions::DEFAULT).unwrap();
            zip.add_directory("docs/", SimpleFileOptions::DEFAULT).unwrap();
            add(zip, "docs/r.md", "r\n");
        });
        assert_eq!(h1.unwrap(), "h1:T7pqKOZT6k0BuOfePTXh6+29q/oX/B7mJpFgx9UZinI=");
        assert!(!dir.path().join("out/terraform-provider-c").is_symlink());
    }

    #[test]
    fn one_escaping_entry_stops_everything() {
        for name in ["../evil", "a/../../evil", "/../abs", "a\\..\\..\\evil", "C:evil"] {
            let (dir, h1) = unpack(|zip| ["fine", name].iter().for_each(|name| add(zip, name, "")));
            assert!(h1.unwrap_err().to_string().contains("leads out of the destination"), "{name}");
            assert!(!dir.path().join("out").exists());
        }
    }

    #[test]
    fn limits_hold_before_anything_is_read() {
        assert!(
            Budget::of_mebibytes(1)
                .spend(u64::MAX)
                .unwrap_err()
                .to_string()
                .contains("more than 1 MiB")
        );
        let mut budget = Budget::of_mebibytes(1);
        assert_eq!((0..).take_while(|_| budget.spend(0).is_ok()).count(), 100_000);
    }
}
