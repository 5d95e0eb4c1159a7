//! Patterns for paths. `*` stays within one name, and only `**` crosses a `/`.

use crate::Result;
use globset::{Glob, GlobBuilder, GlobMatcher};

pub fn matcher(pattern: &str) -> Result<GlobMatcher> {
    Ok(parse(pattern)?.compile_matcher())
}

/// For a `GlobSet`, which is faster than many matchers.
pub fn parse(pattern: &str) -> Result<Glob> {
    Ok(GlobBuilder::new(pattern).literal_separator(true).build()?)
}
