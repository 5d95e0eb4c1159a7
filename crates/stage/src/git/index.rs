//! Makes a git index that was written for some files fit their copies.
//!
//! For each file the index holds the inode and the time of the last change. If those differ, git reads
//! the whole file, which in a large repository takes seconds, and `git diff-index` calls it changed. No
//! command of git's sets them, so this does. An entry that is left alone is still right, only slower.
//! `git help format-index` describes the file.

use sha1::{Digest, Sha1};
use std::collections::{HashMap, HashSet};
use tf_base::{digest, os::FileIdentity};

const HEADER: usize = 12;

/// Each entry starts with ten numbers of four bytes, which come from `stat`.
const NUMBERS: usize = 40;

/// The length of an object's name, and of the checksum that ends the file.
const SHA1: usize = 20;
const SHA256: usize = 32;

/// Each copy, by its original.
pub(crate) type Copies = HashMap<FileIdentity, FileIdentity>;

/// Changes only the entries whose files are as the index has seen them.
pub(crate) fn fit_to_copies(index: &mut [u8], copies: &Copies) {
    for hash_length in [SHA1, SHA256] {
        let Some(starts) = entry_starts(index, hash_length) else { continue };
        for start in starts {
            let Some(FileIdentity { changed, inode, owner }) =
                copies.get(&identity_at(index, start))
            else {
                continue;
            };
            for (position, number) in
                [(0, changed[0]), (1, changed[1]), (5, *inode), (7, owner[0]), (8, owner[1])]
            {
                index[start + 4 * position..][..4].copy_from_slice(&number.to_be_bytes());
            }
        }
        let (content, checksum) = index.split_at_mut(index.len() - hash_length);
        if hash_length == SHA1 {
            checksum.copy_from_slice(&Sha1::digest(content));
        } else {
            checksum.copy_from_slice(&digest::of_bytes(content));
        }
        return;
    }
}

/// The files as the index has seen them.
pub(super) fn identities(index: &[u8]) -> HashSet<FileIdentity> {
    let starts = entry_starts(index, SHA1).or_else(|| entry_starts(index, SHA256));
    starts.into_iter().flatten().map(|start| identity_at(index, start)).collect()
}

fn identity_at(index: &[u8], start: usize) -> FileIdentity {
    let at = |position: usize| number_at(index, start + 4 * position).unwrap_or(0);
    FileIdentity { changed: [at(0), at(1)], inode: at(5), owner: [at(7), at(8)] }
}

/// `None` unless this is an index whose objects have names of that length.
fn entry_starts(index: &[u8], hash_length: usize) -> Option<Vec<usize>> {
    let (version, count) = (number_at(index, 4)?, number_at(index, 8)?);
    if !index.starts_with(b"DIRC") || !(2..=4).contains(&version) || count == 0 {
        return None;
    }
    let (mut starts, mut start) = (Vec::new(), HEADER);
    for _ in 0..count {
        let flags = number_at(index, start + NUMBERS + hash_length)? >> 16;
        let has_more_flags = flags & 0x4000 != 0;
        let mut name = start + NUMBERS + hash_length + if has_more_flags { 4 } else { 2 };
        if version == 4 {
            // A number of any length says how much of the last name this one shares.
            name += index.get(name..)?.iter().position(|byte| byte & 0x80 == 0)? + 1;
        }
        let length = index.get(name..)?.iter().position(|byte| *byte == 0)?;
        // The flags repeat the length of the whole name, which shows that we have read the rest rightly.
        if (version < 4 || starts.is_empty())
            && (length == 0 || length.min(0xfff) != flags as usize & 0xfff)
        {
            return None;
        }
        starts.push(start);
        let size = name + length + 1 - start;
        start += if version == 4 { size } else { size.next_multiple_of(8) };
    }
    (start + hash_length <= index.len()).then_some(starts)
}

fn number_at(index: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_be_bytes(index.get(offset..offset + 4)?.try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fill::copy_with_time;
    use std::{path::Path, process::Command};
    use tf_base::{files, os};

    fn git(dir: &Path, line: &str) -> String {
        let mut command = Command::new("git");
        command.env("GIT_CONFIG_GLOBAL", os::NULL_DEVICE).current_dir(dir);
        let output = command.args(line.split(' ')).output().unwrap();
        assert!(output.status.success(), "git {line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn git_finds_the_same_changes_in_a_copy_without_reading_it() {
        for (format, version) in [("sha1", 2), ("sha1", 4), ("sha256", 2), ("sha256", 4)] {
            let both = tempfile::tempdir().unwrap();
            let [original, copy] = ["original", "copy"].map(|name| both.path().join(name));
            let names = ["a", "dir/edited", "dir/the same", "intended"];
            for name in names {
                files::write(&original.join(name), name.as_bytes(), false).unwrap();
            }
            git(&original, &format!("init --object-format={format}"));
            git(&original, "add a dir");
            git(&original, "add --intent-to-add intended");
            git(&original, &format!("update-index --index-version {version}"));
            fs_err::write(original.join("dir/edited"), "new").unwrap();

            files::copy(&original, &copy).unwrap();
            let mut copies = Copies::new();
            for name in names {
                let (from, to) = (original.join(name), copy.join(name));
                copy_with_time(&from, &to, &from.metadata().unwrap()).unwrap();
                let [from, to] = [from, to].map(|file| os::identity(&file.metadata().unwrap()));
                copies.extend(from.zip(to));
            }
            fs_err::create_dir_all(copy.join(".git/refs")).unwrap();
            let mut index = fs_err::read(original.join(".git/index")).unwrap();
            fit_to_copies(&mut index, &copies);
            fs_err::write(copy.join(".git/index"), index).unwrap();
            // This command goes by the index alone.
            assert_eq!(git(&copy, "diff-files --name-only"), "dir/edited\nintended\n");
            git(&copy, "fsck");
        }
    }

    #[test]
    fn a_file_that_is_no_whole_index_is_left_alone() {
        for length in 0..100 {
            let damaged = [&b"DIRC\0\0\0\x02\0\0\0\x09"[..], &[1; 88]].concat()[..length].to_vec();
            let mut index = damaged.clone();
            fit_to_copies(&mut index, &Copies::new());
            assert_eq!(index, damaged);
        }
    }
}
