//! `-pending`: which roots differ from what was last applied of them.
//!
//! That is kept in the user's git remote. `record` is its format, and `branch` is where it lies. `finding` and
//! `left_behind` hold it against the checkout, and `recording` keeps it true while roots are applied.

mod branch;
mod finding;
mod left_behind;
mod record;
mod recording;

pub use finding::find;
pub use recording::Recording;

use record::{Begun, Record};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_base::{Label, Result};

/// What an apply has to know of how its roots were chosen. Reviews store this, so its fields must keep their names.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Planned {
    /// What the roots are recorded as.
    commit: String,
    /// The roots that differ from that commit in the checkout. They are applied, and stay pending.
    edited: BTreeSet<Label>,
    /// The roots that are not pending, each with the commit that it is recorded as.
    up_to_date: BTreeMap<Label, String>,
    /// The removed roots that leave nothing behind, each with the root that has its state now, if one has.
    gone: BTreeMap<Label, Option<Label>>,
    /// The other removed roots, each with those that seem to take over its resources.
    successors: BTreeMap<Label, BTreeSet<Label>>,
    /// The applies that are not known to have finished.
    #[serde(skip)]
    unfinished: BTreeMap<Label, Begun>,
    /// What the record starts as, if the remote has none yet.
    first_record: Option<Record>,
    /// The pending roots that `-wave` has left out and that have to go first, each with whether it is removed.
    pub earlier_waves: BTreeMap<Label, bool>,
}

impl Planned {
    /// For somebody who approves the root's plan. That job may have had another machine, so nothing here can
    /// find its state.
    pub fn warning_about(&self, label: &Label) -> Option<String> {
        let run = &self.unfinished.get(label)?.run;
        Some(format!(
            "its apply in the run {run} has not finished. If that has left rescued state, push it first"
        ))
    }

    /// The roots whose unfinished applies may have changed something after `time`, in milliseconds since 1970.
    pub fn unfinished_since(&self, time: i64) -> impl Iterator<Item = &Label> {
        self.unfinished.iter().filter(move |(_, begun)| begun.time >= time).map(|(label, _)| label)
    }
}

/// Fetches a commit that the record names, if the clone lacks it and the remote has it.
pub fn fetch_commit(workspace: &Path, commit: &str) -> Result<()> {
    branch::Branch::of(workspace)?.remote.can_provide(commit).map(drop)
}
