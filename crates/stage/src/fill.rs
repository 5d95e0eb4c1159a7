use std::path::PathBuf;
use tf_base::{Result, files, problem};

/// Copies each pair's first path to its second, as real and writable files.
///
/// A second thread makes this faster. More would only wait for the same directories.
pub fn copy_files(copies: &[(PathBuf, PathBuf)]) -> Result<()> {
    let copy =
        |part: &[(PathBuf, PathBuf)]| part.iter().try_for_each(|(from, to)| files::copy(from, to));
    let (first, second) = copies.split_at(copies.len() / 2);
    std::thread::scope(|scope| {
        let other = scope.spawn(|| copy(second));
        copy(first)?;
        other.join().map_err(|_| problem!("copying stopped"))?
    })
}
