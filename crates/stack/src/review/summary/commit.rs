//! The commit that a summary is about.

use crate::options::Options;
use serde::Serialize;
use tf_base::{Result, console};
use tf_workspace::{Git, Launch};

/// What the checkout is held against without `-affected`.
const DEFAULT_BASE: &str = "origin/HEAD";

#[derive(Serialize)]
pub struct Commit {
    pub id: String,
    /// Whether a tracked file differs from it.
    pub has_edits: bool,
    /// Absent if the clone has no such revision.
    pub base: Option<String>,
    /// How many commits the base has that this one lacks.
    pub behind: usize,
}

impl Commit {
    /// A checkout that git cannot read is no reason to stop a run.
    pub fn of(launch: &Launch, options: &Options) -> Option<Self> {
        if options.summary_files().is_empty() {
            return None;
        }
        Self::read(launch, options).unwrap_or_else(|problem| {
            console::warn(problem.context("the summary cannot name the commit"));
            None
        })
    }

    fn read(launch: &Launch, options: &Options) -> Result<Option<Self>> {
        let git = launch.workspace().map(|workspace| Git::find_if_any(&workspace)).transpose()?;
        let Some(git) = git.flatten() else { return Ok(None) };
        let Some(id) = git.head()? else { return Ok(None) };
        let base = options.affected.as_deref().unwrap_or(DEFAULT_BASE);
        let behind = git.commits_behind(base)?;
        Ok(Some(Self {
            id,
            has_edits: git.has_edits()?,
            base: behind.map(|_| base.to_owned()),
            behind: behind.unwrap_or(0),
        }))
    }
}
