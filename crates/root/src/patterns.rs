//! The glob patterns of `exclude` and `writes`.

use globset::GlobMatcher;
use tf_address::path;
use tf_base::{Context, Label, Result, glob::matcher, problem};
use tf_protocol::SourceDir;

/// A pattern covers what it matches, and everything below a directory that it matches.
/// All paths count from the top of the workspace.
#[derive(Clone, Default)]
pub struct Patterns(Vec<Pattern>);

#[derive(Clone)]
struct Pattern {
    whole: GlobMatcher,
    /// One for each part between slashes, up to the first that may stand for several.
    parts: Vec<GlobMatcher>,
    is_open_ended: bool,
    /// The directories that it starts with, up to its first wildcard.
    start: String,
    /// What follows them.
    rest: String,
}

impl Patterns {
    /// The `writes` of `target`, which count from `dir`.
    pub fn of_writes(written: &[String], dir: &str, target: &Label) -> Result<Self> {
        let mut patterns = Self::default();
        for pattern in written {
            let is_inside = patterns
                .add(dir, pattern)
                .with_context(|| format!("the writes of {target} have a bad pattern"))
                .fix("correct it")?;
            if !is_inside || std::path::Path::new(pattern).is_absolute() {
                return Err(problem!(
                    "{pattern:?} in the writes of {target} lies outside the workspace"
                )
                .fix(
                    "remove it, and have the configuration write that file by its absolute path",
                ));
            }
        }
        Ok(patterns)
    }

    /// What the modules' `exclude` attributes hide.
    pub fn of_exclude(modules: &[SourceDir]) -> Result<Self> {
        let mut patterns = Self::default();
        for dir in modules {
            for pattern in &dir.exclude {
                // A pattern that leads out of the workspace has nothing to hide.
                patterns
                    .add(&dir.source, pattern)
                    .with_context(|| format!("the exclude of {} has a bad pattern", dir.label))
                    .fix("correct it")?;
            }
        }
        Ok(patterns)
    }

    /// Adds a pattern that counts from `dir`. Gives false if it leads out of the workspace.
    pub fn add(&mut self, dir: &str, pattern: &str) -> Result<bool> {
        let (start, rest) = path::split_pattern(pattern);
        let (Some(full), Some(start)) =
            (path::join(&globset::escape(dir), pattern), path::join(dir, start))
        else {
            return Ok(false);
        };
        let plain_parts =
            full.split('/').take_while(|part| !part.contains("**") && !part.contains('{'));
        let parts = plain_parts.map(matcher).collect::<Result<Vec<_>>>()?;
        let is_open_ended = parts.len() < full.split('/').count();
        self.0.push(Pattern {
            whole: matcher(&full)?,
            parts,
            is_open_ended,
            start,
            rest: rest.to_owned(),
        });
        Ok(true)
    }

    /// Also covers the places to which the links in the patterns lead. `real` follows a path's links.
    pub fn add_real_paths(&mut self, real: impl Fn(&str) -> String) -> Result<()> {
        let mut moved = Vec::new();
        for Pattern { start, rest, .. } in &self.0 {
            let whole = path::child(start, rest);
            if real(&whole) != whole {
                let real_whole = real(&whole);
                let (dir, name) = path::split(&real_whole);
                moved.push((dir.to_owned(), globset::escape(name)));
            } else if real(start) != *start {
                moved.push((real(start), rest.clone()));
            }
        }
        for (dir, pattern) in moved {
            self.add(&dir, &pattern)?;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, file: &str) -> bool {
        let is_match = |part: &str| self.0.iter().any(|pattern| pattern.whole.is_match(part));
        !self.is_empty() && path::ancestors(file).any(|part| !part.is_empty() && is_match(part))
    }

    pub fn may_match_below(&self, dir: &str) -> bool {
        let names: Vec<_> = dir.split('/').filter(|name| !name.is_empty()).collect();
        self.0.iter().any(|pattern| {
            (pattern.is_open_ended || names.len() < pattern.parts.len())
                && pattern.parts.iter().zip(&names).all(|(part, name)| part.is_match(name))
        })
    }

    /// For each pattern, the deepest directory that holds all that it can match.
    pub fn starts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|pattern| pattern.start.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_counts_from_its_directory_and_knows_where_it_cannot_match() {
        let mut patterns = Patterns::default();
        assert!(
            patterns.add("a[1]/app", "../teams/*/drafts").unwrap()
                && patterns.add("b", "**/*.md").unwrap()
        );
        assert!(!patterns.add("b", "../../outside").unwrap());
        assert!(patterns.covers("a[1]/teams/x/drafts/y") && patterns.covers("b/c/d.md"));
        assert!(!patterns.covers("a1/teams/x/drafts") && !patterns.covers("a[1]/teams/x"));
        for (dir, expected) in [
            ("", true),
            ("a[1]/teams/x", true),
            ("a[1]/teams/x/y", false),
            ("b/c/d", true),
            ("c", false),
        ] {
            assert_eq!(patterns.may_match_below(dir), expected, "{dir}");
        }
    }
}
