//! The states that no root manages after a change, because their root is gone or has another address.

use super::Analysis;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, console};
use tf_protocol::member::{StateAddress, StateRead};
use tf_repo::{Declared, Reader, Repository, Targets};

/// Stands for the identity of a state whose address cannot be worked out, as a Terragrunt unit's cannot.
const UNKNOWN_STATE: &str = "";

/// The identity of each state that a root has left, with that root.
pub type LeftAddresses = BTreeMap<String, Label>;

/// A root that is gone, or whose state address has changed.
#[derive(Clone, Serialize)]
pub struct Orphan {
    label: Label,
    is_removed: bool,
    /// Its address at the base. It is absent if it kept no state.
    state: Option<String>,
    new_state: Option<String>,
    /// The root that has that address now, so that the state is not lost after all.
    taken_over_by: Option<Label>,
}

impl Analysis {
    pub(super) fn find_orphans(
        &mut self,
        removed: &BTreeSet<Label>,
        then: &Targets,
        reader: &Reader,
    ) -> LeftAddresses {
        let mut left = BTreeMap::new();
        for label in then
            .asked_for
            .union(&then.manual)
            .filter(|label| removed.contains(label) || self.affected.contains_key(label))
        {
            let (is_removed, new) = (removed.contains(label), self.states.get(label));
            let old = match reader.read(&Declared::read(then, label)).description.state {
                Ok(old) => old,
                Err(cause) if is_removed => Some(StateAddress {
                    identity: UNKNOWN_STATE.to_owned(),
                    shown: format!("an unknown address ({})", cause.text()),
                }),
                Err(cause) => {
                    console::warn(format_args!(
                        "the state address of {label} may have changed unnoticed: {}",
                        cause.text()
                    ));
                    left.insert(UNKNOWN_STATE.to_owned(), label.clone());
                    continue;
                }
            };
            let identity = old.as_ref().map(|old| &old.identity);
            if !is_removed && (old.is_none() || identity == new.map(|new| &new.identity)) {
                continue;
            }
            let heir = self.states.iter().find(|(_, state)| Some(&state.identity) == identity);
            left.extend(identity.map(|identity| (identity.clone(), label.clone())));
            self.orphaned.push(Orphan {
                label: label.clone(),
                is_removed,
                taken_over_by: heir.map(|(label, _)| label.clone()),
                state: old.map(|old| old.shown),
                new_state: new.map(|new| new.shown.clone()),
            });
        }
        left
    }

    pub(super) fn add_readers_of(&mut self, left: &LeftAddresses, repo: &Repository) {
        for (id, root) in repo.roots().iter().enumerate() {
            // Its `reads` say what its unknown reads mean, and those roots are affected if they have moved.
            let is_settled = !root.upstreams.reads.is_empty() && repo.reads(id).doubts.is_empty();
            let reads =
                root.description.reads.iter().filter(|read| read.state.is_ok() || !is_settled);
            let reasons = BTreeSet::from_iter(reads.filter_map(|read| why_read(repo, read, left)));
            if !reasons.is_empty() {
                self.affected.entry(root.label.clone()).or_insert(Vec::from_iter(reasons));
            }
        }
    }
}

/// Why a read may give other outputs than before, if that is because its state has been left.
fn why_read(repo: &Repository, read: &StateRead, left: &LeftAddresses) -> Option<String> {
    let Ok(state) = &read.state else {
        return Some(format!("it may read the state that {} had", left.values().next()?));
    };
    if let Some(label) = left.get(&state.identity) {
        return Some(format!("it reads the state of {label}"));
    }
    let label = left.get(UNKNOWN_STATE).filter(|_| repo.owners(state).is_empty())?;
    Some(format!(
        "{} may read the state of {label}, whose address is not known",
        read.place.as_ref()?
    ))
}

impl Orphan {
    /// Whether its root is deleted, and leaves resources that nothing manages or destroys.
    pub fn is_abandoned(&self) -> bool {
        self.is_removed && self.state.is_some() && self.taken_over_by.is_none()
    }

    pub(super) fn warn(&self) {
        if self.state.is_some() || self.is_removed {
            console::warn(self.describe(str::to_owned));
        }
    }

    /// `quote` is for the labels and the addresses.
    pub fn describe(&self, quote: fn(&str) -> String) -> String {
        let what = match (&self.new_state, self.is_removed) {
            (_, true) => "is removed".to_owned(),
            (Some(state), false) => format!("now keeps its state at {}", quote(state)),
            (None, false) => "no longer has a known state address".to_owned(),
        };
        let consequence = match (&self.state, &self.taken_over_by) {
            (None, _) => "It kept no state".to_owned(),
            (Some(state), Some(heir)) => {
                format!("{} takes over its state at {}", quote(heir.as_str()), quote(state))
            }
            (Some(state), None) => format!(
                "Its state at {} is orphaned: nothing destroys or moves what is in it",
                quote(state)
            ),
        };
        format!("{} {what}. {consequence}", quote(self.label.as_str()))
    }
}
