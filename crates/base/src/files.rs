//! Small file operations that several binaries need to get right in the same way.

use crate::{Context, Result, os, text};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

const SMALL_FILE: u64 = 32 * 1024;

/// The file's content, or `None` if there is no such file. Any other failure is an error.
pub fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs_err::read(path) {
        Ok(content) => Ok(Some(content)),
        Err(error) if is_absence(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The same as [`read_if_present`], for a text file that a person may have saved.
pub fn read_text_if_present(path: &Path) -> Result<Option<String>> {
    let Some(content) = read_if_present(path)? else { return Ok(None) };
    text::decode_file(&content).map(Some).with_context(|| format!("cannot read {}", path.display()))
}

/// Whether the error says that the path does not exist, and not that it could not be looked at.
pub fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// The path in an environment variable, made absolute, unless the variable is unset or empty.
pub fn path_from_environment(variable: &str) -> Option<PathBuf> {
    let value = std::env::var_os(variable)?;
    std::path::absolute(value).ok()
}

/// The path with `suffix` added to its last part.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs_err::read(path)?)
        .with_context(|| format!("cannot read {}", path.display()))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    Ok(fs_err::write(path, serde_json::to_vec(value)?)?)
}

/// Creates a new file, 0755 or 0644, with its directories. It never writes through a link.
pub fn create(path: &Path, executable: bool) -> io::Result<fs_err::File> {
    let open = || fs_err::OpenOptions::new().write(true).create_new(true).open(path);
    let file = match open() {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            fs_err::remove_file(path).and_then(|()| open())
        }
        Err(_) => create_parent(path).and_then(|()| open()),
        other => other,
    }?;
    let mode = if executable { 0o755 } else { 0o644 };
    if os::mode(&file.metadata()?) != mode {
        os::set_mode(path, mode)?;
    }
    Ok(file)
}

pub fn write(path: &Path, mut content: impl Read, executable: bool) -> io::Result<()> {
    io::copy(&mut content, create(path, executable)?.file_mut()).map(drop)
}

/// Writes a temporary file that may hold a secret. Where the system allows, `path` is only a link into
/// our memory, so that not even `kill -9` leaves the content behind. A program may write through it.
pub fn write_secret(path: &Path, content: &[u8]) -> io::Result<()> {
    remove(path)?;
    create_parent(path)?;
    match os::path_in_memory(content) {
        Some(memory) => os::symlink(&memory, path),
        None => write(path, content, false),
    }
}

/// Whether there is a file with anything in it. One that cannot be looked at may well have.
pub fn has_content(path: &Path) -> bool {
    match path.metadata() {
        Ok(metadata) => metadata.len() > 0,
        Err(error) => !is_absence(&error),
    }
}

/// Unlike `Path::is_file`, this fails if it cannot tell.
pub fn is_file(path: &Path) -> io::Result<bool> {
    match fs_err::metadata(path) {
        Ok(metadata) => Ok(metadata.is_file()),
        Err(error) if is_absence(&error) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Copies a file or a directory as real, writable files.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let metadata = fs_err::metadata(from)?;
    if !metadata.is_dir() {
        let (source, is_executable) = (fs_err::File::open(from)?, os::is_executable(&metadata));
        // The kernel's own copying takes more calls to set up than a small file is worth.
        let copied = match metadata.len() {
            0..SMALL_FILE => write(to, source, is_executable),
            _ => write(to, source.into_parts().0, is_executable),
        };
        return copied.with_context(|| format!("cannot copy {}", from.display()));
    }
    fs_err::create_dir_all(to)?;
    for entry in walkdir::WalkDir::new(from).follow_links(true) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            copy(entry.path(), &to.join(entry.path().strip_prefix(from)?))?;
        }
    }
    Ok(())
}

pub fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Replaces a user's file in one step, keeping its mode and any link that leads to it.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    replace_with_mode(path, content, None)
}

/// The same, but the file gets `mode` if one is given. It never has a wider one, even for a moment.
pub fn replace_with_mode(path: &Path, content: &[u8], mode: Option<u32>) -> Result<()> {
    let path = behind_links(path);
    create_parent(&path)?;
    let replace = || {
        let mut temporary = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        temporary.write_all(content)?;
        temporary.as_file().sync_all()?;
        match (mode, path.metadata()) {
            (Some(mode), _) => os::set_mode(temporary.path(), mode)?,
            (None, Ok(metadata)) => {
                fs_err::set_permissions(temporary.path(), metadata.permissions())?
            }
            (None, Err(_)) => os::set_mode(temporary.path(), 0o644)?,
        }
        temporary.persist(&path).map_err(|failure| failure.error)
    };
    replace().map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// The file that a write to `path` changes or creates.
pub fn behind_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..40 {
        let Ok(target) = path.read_link() else { break };
        path = path.with_file_name("").join(target);
    }
    path
}

/// Removes a file, a link or a tree if there is one, read-only directories included.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs_err::symlink_metadata(path) {
        Err(error) if is_absence(&error) => Ok(()),
        Err(error) => Err(error),
        Ok(metadata) if !metadata.is_dir() => fs_err::remove_file(path),
        Ok(_) => fs_err::remove_dir_all(path).or_else(|_| {
            os::set_mode(path, 0o700)?;
            fs_err::read_dir(path)?.try_for_each(|entry| remove(&entry?.path()))?;
            fs_err::remove_dir(path)
        }),
    }
}

pub fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs_err::create_dir_all)
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn replace_follows_a_link_and_create_does_not() {
        let dir = tempfile::tempdir().unwrap();
        let (link, shared) = (dir.path().join("link"), dir.path().join("shared"));
        os::symlink(Path::new("shared"), &link).unwrap();
        replace(&link, b"one").unwrap();
        assert!(link.is_symlink());

        write(&link, &b"two"[..], false).unwrap();
        assert_eq!(
            [shared, link].map(|path| fs_err::read_to_string(path).unwrap()),
            ["one", "two"]
        );
    }
}
