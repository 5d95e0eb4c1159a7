use std::path::PathBuf;
use tf_base::{Result, files, parallel};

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
