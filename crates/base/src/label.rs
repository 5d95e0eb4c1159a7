use crate::console;
use serde::{Deserialize, Serialize};
use std::{fmt, path::PathBuf};

/// A Bazel label as a user would type it, such as `//app:terraform`.
///
/// Saved plans, kept state and the stage's path all hold this text, so it is never normalised.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Label(String);

impl Label {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The target `name` in a package of the workspace.
    pub fn of(package: &str, name: &str) -> Self {
        Self(format!("//{package}:{name}"))
    }

    /// From what Bazel prints with `--consistent_labels`.
    pub fn from_canonical(text: &str) -> Self {
        Self::new(if text.starts_with("@@//") { &text[2..] } else { text })
    }

    /// The repository's name without its `@` signs. It is empty for the workspace.
    pub fn repository(&self) -> &str {
        self.parts().0.trim_start_matches('@')
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The package's directory, from the top of its repository.
    pub fn package(&self) -> &str {
        self.parts().1
    }

    pub fn name(&self) -> &str {
        self.parts().2
    }

    pub fn is_in_workspace(&self) -> bool {
        self.repository().is_empty()
    }

    /// The target `name` in the same package.
    pub fn sibling(&self, name: &str) -> Self {
        let (repository, package, _) = self.parts();
        Self(format!("{repository}//{package}:{name}"))
    }

    /// The path of the file or output that this names, from the top of its repository.
    pub fn file_path(&self) -> String {
        match self.package() {
            "" => self.name().to_owned(),
            package => format!("{package}/{}", self.name()),
        }
    }

    /// A relative path that reads like the label, for a directory of things kept by target.
    pub fn to_directory(&self) -> PathBuf {
        self.0.split(['/', ':', '@']).filter(|part| !matches!(*part, "" | "." | "..")).collect()
    }

    /// Whether `pattern` is this label in any spelling, or a `//dir/...` that holds it.
    pub fn matches(&self, pattern: &str) -> bool {
        let pattern = Self::new(pattern);
        let is_same_repository = pattern.parts().0 == self.parts().0
            || (pattern.is_in_workspace() && self.is_in_workspace());
        if !is_same_repository || !pattern.0.contains("//") {
            return false;
        }
        match pattern.package().strip_suffix("...") {
            Some("") => true,
            Some(dir) => dir.ends_with('/') && format!("{}/", self.package()).starts_with(dir),
            None => pattern.package() == self.package() && pattern.name() == self.name(),
        }
    }

    /// The label as one word of a command that the user can paste into a shell.
    pub fn shell_word(&self) -> String {
        console::shell_word(&self.0)
    }

    /// The repository with its `@` signs, the package and the name.
    fn parts(&self) -> (&str, &str, &str) {
        let (repository, rest) = self.0.split_once("//").unwrap_or(("", &self.0));
        match rest.split_once(':') {
            Some((package, name)) => (repository, package, name),
            // `//a/b` is short for `//a/b:b`.
            None => (repository, rest, rest.rsplit('/').next().unwrap_or(rest)),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_has_a_package_and_a_name() {
        for (text, package, name, file) in [
            ("//a/b:c/d", "a/b", "c/d", "a/b/c/d"),
            ("//a/b", "a/b", "b", "a/b/b"),
            ("//:top", "", "top", "top"),
            ("@@other+//a:b", "a", "b", "a/b"),
        ] {
            let label = Label::new(text);
            assert_eq!((label.package(), label.name(), &*label.file_path()), (package, name, file));
            assert_eq!(label.is_in_workspace(), !text.contains("other"));
        }
        assert_eq!(Label::new("@@other+//a:b").sibling("c").as_str(), "@@other+//a:c");
    }

    #[test]
    fn a_pattern_matches_whole_directories_of_its_own_repository() {
        let label = Label::new("//a/b:b");
        for pattern in ["//a/b", "@//a/b:b", "//a/...", "//a/b/...", "//..."] {
            assert!(label.matches(pattern), "{pattern}");
        }
        for pattern in ["//a", "//a/b:c", "//a...", "//ab/...", "@other//...", "a/b"] {
            assert!(!label.matches(pattern), "{pattern}");
        }
    }
}
