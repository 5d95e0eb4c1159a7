//! `-pending`: which roots differ from what was last applied of them.
//!
//! That is kept in the user's git remote. `record` is its format, and `branch` is where it lies. `finding`
//! holds it against the checkout, and `recording` keeps it true while roots are applied.

mod branch;
mod finding;
mod record;
mod recording;

pub use finding::find;
pub use recording::Recording;

use record::Record;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::Label;

/// What an apply has to know of how its roots were chosen. Reviews store this, so its fields must keep their names.
#[derive(Clone, Serialize, Deserialize)]
pub struct Planned {
    /// What the roots are recorded as.
    commit: String,
    /// The roots that differ from that commit in the checkout. They are applied, and stay pending.
    edited: BTreeSet<Label>,
    /// The roots that are not pending, each with the commit that it is recorded as.
    up_to_date: BTreeMap<Label, String>,
    /// The removed roots that leave nothing behind, each with the root that has its state now, if one has.
    gone: BTreeMap<Label, Option<Label>>,
    /// What the record starts as, if the remote has none yet.
    first_record: Option<Record>,
    /// The pending roots that `-wave` has left out and that have to go first, each with whether it is removed.
    pub earlier_waves: BTreeMap<Label, bool>,
}
