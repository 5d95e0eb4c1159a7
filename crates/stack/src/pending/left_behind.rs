//! The states that roots have had at the commits in their entries, and no longer have. A removed root keeps its
//! entry until nothing is left of it, however many applies come in between.

use super::{Planned, finding::Comparisons, record::Record};
use crate::{
    affected::{Analysis, Orphan},
    new_state::LeftState,
};
use std::collections::BTreeSet;
use tf_base::{Label, Result};
use tf_workspace::Git;

pub fn add_states(
    analysis: &mut Analysis,
    record: &Record,
    compared: &Comparisons,
    existing: &BTreeSet<&Label>,
) {
    for (label, entry) in &record.roots {
        // The newest goes first, since that is the one from which a removed root is destroyed.
        for commit in Vec::from_iter(entry.own_commits()).into_iter().rev() {
            let then = compared.get(commit);
            if let Some(then) = then {
                take_from(then, label, record, analysis);
            }
            if existing.contains(label) {
                if then.is_none() {
                    analysis.add_left_state(label, LeftState::unknown(label));
                }
            } else if then.is_none_or(|then| !then.binaries_at_base.contains(label)) {
                let why = format!("it cannot be loaded from the commit {commit}");
                let way_out = "If it has none, or once you have destroyed them, remove its entry from the record";
                analysis.add_orphan(Orphan::unknown(label, &why, way_out));
            }
        }
    }
    let dirs = compared.values().flat_map(|then| then.without_target.iter().cloned());
    analysis.without_target = Vec::from_iter(BTreeSet::from_iter(dirs));
}

/// Takes what `then` says of the state that `owner` has had.
fn take_from(then: &Analysis, owner: &Label, record: &Record, analysis: &mut Analysis) {
    // Only the change that removes a root tells who takes over its resources. Later, their names come and go.
    let successors = record.of(owner).successors;
    for mut orphan in then.orphaned.iter().filter(|orphan| orphan.label == *owner).cloned() {
        if let Some(successor) = successors.iter().flatten().next().filter(|_| orphan.is_removed) {
            orphan.by_hand = Some(format!(
                "They seem to be those of {successor} now, and so are never destroyed. If so, delete that state. If not, restore the root, and delete it in a change of its own"
            ));
        }
        analysis.add_orphan(orphan);
    }
    for (label, states) in &then.left_states {
        let counts = label == owner || successors.as_ref().is_none_or(|all| all.contains(label));
        for state in states.iter().filter(|state| counts && state.root == *owner) {
            analysis.add_left_state(label, state.clone());
        }
    }
}

/// Adds what it takes to destroy removed roots from each commit, the oldest first.
pub fn add_removals(
    analysis: &mut Analysis,
    record: &Record,
    compared: Comparisons,
    wanted: &BTreeSet<Label>,
    git: &Git,
) -> Result<()> {
    let state_of = |orphans: &[Orphan], label: &Label| {
        orphans.iter().find(|orphan| orphan.label == *label).map(|orphan| orphan.state.clone())
    };
    for (commit, mut then) in compared {
        let Some(mut removal) = then.removals.pop() else { continue };
        // The others have been destroyed, or have kept their state elsewhere since.
        removal.removed.retain(|label| {
            record.roots.contains_key(label)
                && state_of(&analysis.orphaned, label) == state_of(&then.orphaned, label)
        });
        removal.last_seen = removal.removed.clone();
        removal.last_seen.retain(|label| record.of(label).own_commits().last() == Some(&commit));
        removal.affected.retain(|label| !wanted.contains(label));
        removal.affected.extend(analysis.affected.keys().cloned());

        let mut place = 0;
        for (position, other) in analysis.removals.iter().enumerate() {
            if git.is_ancestor(&other.changes.base, &commit)? {
                place = position + 1;
            }
        }
        analysis.removals.insert(place, removal);
    }
    Ok(())
}

impl Planned {
    /// Once it is known what the removed roots have in their states.
    pub fn note_removed_roots(&mut self, analysis: &Analysis) {
        let is_open = |orphan: &Orphan| orphan.is_abandoned() || orphan.is_being_destroyed;
        for orphan in analysis.orphaned.iter().filter(|orphan| orphan.is_removed) {
            let label = &orphan.label;
            if analysis.orphaned.iter().any(|other| other.label == *label && is_open(other)) {
                self.successors
                    .insert(label.clone(), analysis.successors_of(label).cloned().collect());
            } else {
                self.gone.insert(label.clone(), orphan.taken_over_by.clone());
            }
        }
    }
}
