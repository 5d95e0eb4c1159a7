//! Relative, `/`-separated paths, as module sources and stages use them. The top is `""`.

use std::collections::BTreeMap;

/// Resolves `relative` against the directory `base`, or gives `None` if it climbs above the top.
pub fn join(base: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in components(base).chain(components(relative)) {
        if part == ".." {
            parts.pop()?;
        } else {
            parts.push(part);
        }
    }
    Some(parts.join("/"))
}

/// The path of `name` inside `dir`.
pub fn child(dir: &str, name: &str) -> String {
    match (dir, name) {
        ("", only) | (only, "") => only.to_owned(),
        _ => format!("{dir}/{name}"),
    }
}

/// The directory and the last component of `path`.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// What is left of `path` below `dir`, if it lies there.
pub fn below<'a>(dir: &str, path: &'a str) -> Option<&'a str> {
    if dir.is_empty() { Some(path) } else { path.strip_prefix(dir)?.strip_prefix('/') }
}

/// Whether `path` is `dir` or lies below it.
pub fn contains(dir: &str, path: &str) -> bool {
    dir == path || below(dir, path).is_some()
}

/// Whether `dir` ends like the module source `written`, as `shared/net` ends like `./net`.
///
/// When no module lies where such a source points, the build takes one that ends like it.
pub fn ends_like_source(dir: &str, written: &str) -> bool {
    match join("", written) {
        Some(tail) if written.starts_with("./") && !tail.is_empty() => {
            dir == tail || dir.ends_with(&format!("/{tail}"))
        }
        _ => false,
    }
}

/// `path` and each directory above it, up to the top.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| split(path).0))
}

/// The directories that a glob pattern starts with, which may climb, and the rest of it.
pub fn split_pattern(pattern: &str) -> (&str, &str) {
    let literal = &pattern[..pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len())];
    literal.rfind('/').map_or(("", pattern), |end| (&pattern[..end], &pattern[end + 1..]))
}

/// The entries of a map by path that lie below `dir`, at any depth, by their path from there.
pub fn entries_below<'a, T>(
    map: &'a BTreeMap<String, T>,
    dir: &str,
) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, T> {
    let prefix = if dir.is_empty() { String::new() } else { format!("{dir}/") };
    map.range(prefix.clone()..)
        .map_while(move |(path, value)| Some((path.strip_prefix(&prefix)?, value)))
}

/// The names of the entries of a map by path that lie directly in `dir`.
pub fn names_in<T>(map: &BTreeMap<String, T>, dir: &str) -> Vec<String> {
    entries_below(map, dir)
        .map(|(name, _)| name)
        .filter(|name| !name.contains('/'))
        .map(str::to_owned)
        .collect()
}

/// The way from the directory `from` to `to`; `.` when they are the same.
pub fn relative(from: &str, to: &str) -> String {
    let shared = components(from).zip(components(to)).take_while(|(a, b)| a == b).count();
    let up = components(from).skip(shared).map(|_| "..");
    let parts: Vec<_> = up.chain(components(to).skip(shared)).collect();
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
}

/// The same as a source spells it, which starts with `.` or `..`.
pub fn dotted(from: &str, to: &str) -> String {
    match relative(from, to) {
        way if matches!(way.split('/').next(), Some("." | "..")) => way,
        below => format!("./{below}"),
    }
}

fn components(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn join_cleans_and_stops_at_the_top() {
        assert_eq!(join("a/b", "../..").unwrap(), "");
        assert_eq!(join("a", "./m/../m/").unwrap(), "a/m");
        assert_eq!(join("a", "../../a"), None);
    }

    #[test]
    fn a_directory_ends_like_a_source_only_in_whole_names() {
        assert!(ends_like_source("shared/net", "./net/") && ends_like_source("net", "./net"));
        assert!(!ends_like_source("shared/subnet", "./net") && !ends_like_source("net", "../net"));
    }

    #[test]
    fn below_respects_component_boundaries() {
        assert_eq!(below("a", "a/b"), Some("b"));
        assert_eq!(below("a", "ab/c"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn relative_undoes_join(from in "([a-c](/[a-c]){0,3})?", to in "([a-c](/[a-c]){0,3})?") {
            prop_assert_eq!(join(&from, &relative(&from, &to)), Some(to));
        }
    }
}
