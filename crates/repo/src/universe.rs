//! Which binaries a command is about.

use tf_base::{Label, Result};
use tf_workspace::union_of_patterns;

/// The binaries to look at.
pub enum Universe {
    Patterns(Vec<String>),
    Stack(Label),
}

impl Universe {
    /// With none, or with only exclusions, the whole workspace is meant.
    pub fn patterns(given: &[String]) -> Self {
        let starts_with_all = given.first().is_none_or(|first| first.starts_with('-'));
        let all = if starts_with_all { Some("//...".to_owned()) } else { None };
        Self::Patterns(all.into_iter().chain(given.iter().cloned()).collect())
    }

    pub fn is_everything(&self) -> bool {
        matches!(self, Self::Patterns(patterns) if patterns == &["//..."])
    }

    /// Only the binaries that are named one by one, if any may be.
    pub(crate) fn without_wildcards(&self) -> Option<Self> {
        let patterns = match self {
            Self::Patterns(patterns) => patterns,
            Self::Stack(label) => return Some(Self::Stack(label.clone())),
        };
        let is_wildcard = |pattern: &str| {
            ["...", ":all", ":*", ":all-targets"].iter().any(|ending| pattern.ends_with(ending))
        };
        let named =
            patterns.iter().filter(|pattern| !pattern.starts_with('-') && !is_wildcard(pattern));
        Some(Vec::from_iter(named.cloned())).filter(|named| !named.is_empty()).map(Self::Patterns)
    }

    /// The query for them.
    pub fn binaries(&self) -> Result<String> {
        let targets = match self {
            Self::Patterns(patterns) => union_of_patterns(patterns)?,
            Self::Stack(label) => format!("deps({})", union_of_patterns(&[label.to_string()])?),
        };
        Ok(format!("kind('^(terraform|tofu)_binary rule', {targets})"))
    }
}
