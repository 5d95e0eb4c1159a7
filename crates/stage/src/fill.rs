use std::{
    fs::Metadata,
    io,
    path::{Path, PathBuf},
};
use tf_base::{Problem, Result, files, os, parallel};

/// Copies each pair's first path to its second, as real and writable files.
pub fn copy_files(copies: &[(PathBuf, PathBuf)]) -> Result<()> {
    on_two_threads(copies, |(from, to)| files::copy(from, to))
}

/// A second thread makes creating files faster. More would only wait for the same directories.
pub(crate) fn on_two_threads<T: Sync>(
    items: &[T],
    work: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    let (first, second) = items.split_at(items.len() / 2);
    parallel::map(&[first, second], 2, |half| half.iter().try_for_each(&work)).into_iter().collect()
}

/// Goes through trees on several threads. `visit` gives what it has found in one directory, and the
/// directories to visit next.
pub(crate) fn visit_trees<D: Send + Sync, T: Send>(
    tops: Vec<D>,
    visit: impl Fn(&D) -> Result<(T, Vec<D>)> + Sync,
) -> Result<Vec<T>> {
    let threads = std::thread::available_parallelism().map_or(2, usize::from).min(8);
    let (mut level, mut found) = (tops, Vec::new());
    while !level.is_empty() {
        for visited in parallel::map(&std::mem::take(&mut level), threads, &visit) {
            let (result, below) = visited?;
            found.push(result);
            level.extend(below);
        }
    }
    Ok(found)
}

/// Keeps the mode and the time, which archives and tools such as `make` go by. The standard
/// library's copy clones the file where the file system can.
pub(crate) fn copy_with_time(from: &Path, to: &Path, metadata: &Metadata) -> io::Result<()> {
    fs_err::copy(from, to)?;
    os::set_modified(to, metadata.modified()?)
}

pub(crate) fn link(target: &Path, link: &Path) -> Result<()> {
    os::symlink(target, link).map_err(|error| match os::FAMILY {
        os::Family::Unix => error.into(),
        os::Family::Windows => {
            Problem::from(error).fix("turn on Developer Mode, which allows symbolic links")
        }
    })
}
