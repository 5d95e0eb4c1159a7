use std::path::Path;
use tf_base::{Result, files, glob};

/// The source files below `dir` that the pattern of a `fileset` finds. This is for advice, so a bad
/// pattern finds nothing, and what cannot be listed is passed over.
pub fn files_matching(dir: &Path, pattern: &str) -> Result<Vec<String>> {
    let Ok(matcher) = glob::matcher(pattern) else { return Ok(Vec::new()) };
    let depth = if pattern.contains("**") { usize::MAX } else { 1 + pattern.matches('/').count() };
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_bazels = name.starts_with("bazel-") && entry.path_is_symlink();
        entry.depth() == 0 || !(is_bazels || name == ".git" || name == ".terraform")
    };
    let walk = walkdir::WalkDir::new(dir).follow_links(true).max_depth(depth).sort_by_file_name();
    let mut names = Vec::new();
    for entry in walk.into_iter().filter_entry(is_source).flatten() {
        let name = files::slashed(entry.path().strip_prefix(dir)?);
        if entry.file_type().is_file() && matcher.is_match(&name) {
            names.push(name);
        }
    }
    Ok(names)
}
