//! Globs that never take in state, `.terraform/` or what git ignores, even in files still to come.

use crate::scan::files::dirs_below;
use globset::GlobSet;
use std::collections::{BTreeMap, BTreeSet};
use tf_address::path;
use tf_base::glob;
use tf_protocol::names;
use tf_repo::directories::is_hidden;
use tf_workspace::Checkout;

/// Dotfiles, Bazel's own files, state, saved plans, and names that cannot be labels.
const ALWAYS: [&str; 12] = [
    "**/*.tfplan",
    "**/*.tfstate",
    "**/*.tfstate.*",
    "**/*:*",
    "**/.*",
    "**/.*/**",
    "**/terraform.tfstate.d/**",
    "**/tfplan",
    "BUILD",
    "BUILD.bazel",
    "MODULE.bazel*",
    names::IGNORE_PATTERNS_FILE,
];

pub struct Excludes {
    /// What every package excludes.
    pub shared: BTreeSet<String>,
    shared_set: GlobSet,
    always_set: GlobSet,
}

impl Excludes {
    pub fn of(checkout: &Checkout) -> Self {
        let always: BTreeSet<_> = ALWAYS.map(str::to_owned).into();
        let from_git = checkout
            .directories
            .get("")
            .into_iter()
            .flat_map(|top| &top.ignore_lines)
            .flat_map(|line| translate(line));
        let shared = always
            .iter()
            .cloned()
            .chain(
                from_git
                    .filter(|pattern| pattern.starts_with("**/") && !pattern.starts_with("**/.")),
            )
            .collect();
        Self { shared_set: set(&shared), always_set: set(&always), shared }
    }

    /// For each directory below the top, the patterns of its `.gitignore` that hold at any depth.
    pub fn of_nested_ignore_files(checkout: &Checkout) -> BTreeMap<String, BTreeSet<String>> {
        let mut found = BTreeMap::<_, BTreeSet<_>>::new();
        for (dir, directory) in checkout.directories.iter().filter(|(dir, _)| !dir.is_empty()) {
            for pattern in directory.ignore_lines.iter().flat_map(|line| translate(line)) {
                if pattern.starts_with("**/") && !is_hidden(&pattern) {
                    found.entry(dir.clone()).or_default().insert(pattern);
                }
            }
        }
        found
    }

    /// What else `package` must exclude, from the `.gitignore` files above it and in `dirs` below it.
    pub fn own(&self, checkout: &Checkout, package: &str, dirs: &[&str]) -> BTreeSet<String> {
        let mut patterns = Self::ignored_in(checkout, package, dirs);
        let links = dirs.iter().flat_map(|dir| {
            let links = checkout.directories[*dir].links.iter();
            links.filter_map(|(name, real)| Some((path::child(dir, name), real.as_ref()?)))
        });
        for (link, real) in links {
            // One that was not scanned is hidden or ignored.
            let inside = path::relative(package, &link);
            match checkout.directories.contains_key(real) {
                true => patterns.extend(
                    Self::ignored_in(checkout, real, &dirs_below(checkout, real, |_| false))
                        .iter()
                        .map(|pattern| format!("{inside}/{pattern}")),
                ),
                false => drop(patterns.insert(format!("{inside}/**"))),
            }
        }
        patterns.retain(|pattern| !self.shared.contains(pattern) && !is_hidden(pattern));
        patterns
    }

    fn ignored_in(checkout: &Checkout, package: &str, dirs: &[&str]) -> BTreeSet<String> {
        let mut patterns = BTreeSet::new();
        for dir in path::ancestors(package).skip(1).chain(dirs.iter().copied()) {
            for pattern in checkout
                .directories
                .get(dir)
                .into_iter()
                .flat_map(|directory| &directory.ignore_lines)
                .flat_map(|line| translate(line))
            {
                match path::below(package, dir).filter(|_| dir != package) {
                    Some(inside) => drop(patterns.insert(format!("{inside}/{pattern}"))),
                    None => remainders(&pattern, &path::relative(dir, package), &mut patterns),
                }
            }
        }
        patterns
    }

    pub fn is_declared(&self, file: &str) -> bool {
        !self.always_set.is_match(file)
    }

    /// The files that git keeps although a pattern drops them, as after a `!` line.
    pub fn wrongly_dropped<'a>(
        &self,
        own: &BTreeSet<String>,
        files: &'a [String],
    ) -> impl Iterator<Item = &'a String> {
        let own = set(own);
        files.iter().filter(move |file| self.shared_set.is_match(file) || own.is_match(file))
    }
}

fn set(patterns: &BTreeSet<String>) -> GlobSet {
    let globs = patterns.iter().filter_map(|pattern| {
        // Only `*` is special to Bazel.
        let escaped = pattern.split('*').map(globset::escape).collect::<Vec<_>>().join("*");
        glob::parse(&escaped).ok()
    });
    GlobSet::new(globs).unwrap_or_default()
}

/// Bazel patterns, from the `.gitignore`'s directory, that cover at least what its line does.
fn translate(line: &str) -> Vec<String> {
    let line = line.trim_end();
    let body = line.trim_end_matches('/');
    if body.is_empty() || line.starts_with(['#', '!']) {
        return Vec::new();
    }
    let parts: Vec<_> = body.split('/').filter(|part| !part.is_empty()).map(widen).collect();
    if parts.iter().any(|part| part == "." || part == "..") {
        return Vec::new();
    }
    let pattern = if body.contains('/') {
        parts.join("/")
    } else {
        format!("**/{}", parts.concat().replace("**", "*"))
    };
    match parts.last() {
        Some(last) if last == "**" => vec![pattern],
        _ if body != line => vec![format!("{pattern}/**/*")],
        _ => vec![format!("{pattern}/**/*"), pattern],
    }
}

/// Bazel has no `?` and no `[a-z]`, and allows `**` only as a whole part.
fn widen(part: &str) -> String {
    let (mut wide, mut characters) = (String::new(), part.chars());
    while let Some(next) = characters.next() {
        match next {
            '\\' => wide.extend(
                characters.next().map(|escaped| if escaped == '?' { '*' } else { escaped }),
            ),
            '*' | '?' | '[' => {
                if next == '[' {
                    characters.find(|&c| c == ']');
                }
                wide.extend((!wide.ends_with('*')).then_some('*'));
            }
            _ => wide.push(next),
        }
    }
    if part == "**" { part.to_owned() } else { wide }
}

/// What is left of `pattern` for the files inside `dir`.
fn remainders(pattern: &str, dir: &str, found: &mut BTreeSet<String>) {
    if matches!(dir, "" | ".") {
        found.extend((!pattern.is_empty()).then(|| pattern.to_owned()));
        return;
    }
    let ((first, rest), (name, below)) = (
        pattern.split_once('/').unwrap_or((pattern, "")),
        dir.split_once('/').unwrap_or((dir, "")),
    );
    if first == "**" {
        remainders(pattern, below, found);
        remainders(rest, dir, found);
    } else if !rest.is_empty()
        && (first == name
            || (first.contains('*') && glob::matcher(first).is_ok_and(|glob| glob.is_match(name))))
    {
        remainders(rest, below, found);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inside(dir: &str, line: &str) -> String {
        let mut found = BTreeSet::new();
        translate(line).iter().for_each(|pattern| remainders(pattern, dir, &mut found));
        found.into_iter().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn gitignore_lines_become_patterns_from_the_package() {
        assert_eq!(inside("a/b", "*.py[cod]"), "**/*.py* **/*.py*/**/*");
        assert_eq!(inside("a/b", "build/"), "**/build/**/*");
        assert_eq!(inside("a/b", "/a/*/secret"), "secret secret/**/*");
        assert_eq!(inside("a/b", "a/**/*.key"), "**/*.key **/*.key/**/*");
        for line in ["/other/x", "# comment", "!kept", "", "/"] {
            assert_eq!(inside("a/b", line), "", "{line}");
        }
    }
}
