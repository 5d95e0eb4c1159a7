//! The states that no root manages after a change, because their root is gone or has another address.

use super::Analysis;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, console};
use tf_protocol::{
    member::{OtherState, StateAddress, StateRead},
    names::STACK_FILE,
};
use tf_repo::{Declared, Repository, Side, Survey, local_file};

/// Stands for the identity of a state whose address cannot be worked out.
const UNKNOWN_STATE: &str = "";

/// The identity of each state that a root has left, with that root.
pub type LeftAddresses = BTreeMap<String, Label>;

/// A root that is gone, or whose state address has changed.
#[derive(Clone, Serialize)]
pub struct Orphan {
    pub label: Label,
    pub is_removed: bool,
    /// Its address at the base. It is absent if it kept no state.
    pub state: Option<String>,
    new_state: Option<String>,
    /// The root that has that address now, so that the state is not lost after all.
    pub taken_over_by: Option<Label>,
    /// Absent unless a stack has tried to read the state of a removed root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// Whether this run plans or applies its destruction.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_being_destroyed: bool,
    /// Present if no stack can destroy it. This says what to do in place of that.
    #[serde(skip)]
    pub by_hand: Option<String>,
    /// How another root can read its state. It may hold credentials, and so is never stored.
    #[serde(skip)]
    pub access: Option<OtherState>,
    /// Whether its configuration had a resource or a module call, or may have had.
    #[serde(skip)]
    pub declared_resources: bool,
    /// Whether a stack file that is still there has generated it. Its directory cannot have been moved then.
    #[serde(skip)]
    pub is_lost_block: bool,
}

/// What is in the state of a removed root. Summaries store these names.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Resources {
    None,
    Some,
    Unreadable,
    /// It is a local file, and may have been deleted with the root's directory.
    StateMissing,
}

impl Analysis {
    pub(super) fn find_orphans(
        &mut self,
        removed: &BTreeSet<Label>,
        base: &Side,
        now: &Survey,
    ) -> LeftAddresses {
        let (then, reader, mut left) = (base.targets(), &base.reader, BTreeMap::new());
        let mut changed = &then.asked_for | &then.manual;
        changed.retain(|label| removed.contains(label) || self.affected.contains_key(label));
        base.ask_about(&changed);
        now.side.ask_about(&changed);
        self.note_states(now);
        let mut knows_all_states = false;
        for label in &changed {
            let (is_removed, new) = (removed.contains(label), self.states.get(label).cloned());
            let declared = Declared::read(then, label);
            let files = reader.read(&declared);
            // Terragrunt may generate any resource.
            let is_unit = declared.is_unit();
            let old = match files.description.state {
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
            if !is_removed && (old.is_none() || identity == new.as_ref().map(|new| &new.identity)) {
                continue;
            }
            if old.is_some() && !knows_all_states {
                // Any unit may have that address now.
                now.side.ask_about_all();
                self.note_states(now);
                knows_all_states = true;
            }
            let heir = self.states.iter().find(|(_, state)| Some(&state.identity) == identity);
            left.extend(identity.map(|identity| (identity.clone(), label.clone())));
            self.orphaned.push(Orphan {
                label: label.clone(),
                is_removed,
                taken_over_by: heir.map(|(label, _)| label.clone()),
                state: old.map(|old| old.shown),
                new_state: new.map(|new| new.shown),
                resources: None,
                is_being_destroyed: false,
                by_hand: None,
                access: files.state_for_others,
                is_lost_block: declared.generation().is_some_and(|generation| {
                    reader.workspace.join(&generation.stack_dir).join(STACK_FILE).exists()
                }),
                declared_resources: is_unit
                    || files.names_in_state.is_none_or(|names| !names.is_empty()),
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
    /// For a removed root whose configuration cannot be had, and `why` not.
    pub fn unknown(label: &Label, why: &str, by_hand: &str) -> Self {
        Self {
            label: label.clone(),
            is_removed: true,
            state: Some(format!("an unknown address ({why})")),
            new_state: None,
            taken_over_by: None,
            resources: None,
            is_being_destroyed: false,
            by_hand: Some(by_hand.to_owned()),
            access: None,
            declared_resources: true,
            is_lost_block: false,
        }
    }

    /// Whether its root is deleted, and may leave resources that nothing manages or destroys.
    pub fn is_abandoned(&self) -> bool {
        self.is_removed
            && self.state.is_some()
            && self.taken_over_by.is_none()
            && self.resources != Some(Resources::None)
            && !self.is_being_destroyed
    }

    /// Whether its state is a local file that is not there.
    pub fn lacks_state_file(&self) -> bool {
        self.access.as_ref().and_then(local_file).is_some_and(|file| !file.exists())
    }

    pub fn warn(&self) {
        if self.is_being_destroyed || self.resources == Some(Resources::None) {
            console::note(self.describe(str::to_owned));
        } else if self.state.is_some() || self.is_removed {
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
            (Some(state), None) if self.is_removed => self.fate_of(&quote(state), quote),
            (Some(state), None) => format!(
                "Its state at {} is orphaned: nothing destroys or moves what is in it",
                quote(state)
            ),
        };
        format!("{} {what}. {consequence}", quote(self.label.as_str()))
    }

    /// For the state of a removed root that no other root takes over.
    fn fate_of(&self, state: &str, quote: fn(&str) -> String) -> String {
        if self.is_being_destroyed {
            return format!("What is in its state at {state} is to be destroyed");
        }
        let flag = quote("-destroy-removed");
        let way_out = match &self.by_hand {
            Some(advice) => advice.clone(),
            None => {
                format!("Destroy them with a stack's {flag}, or move the state to another root")
            }
        };
        match self.resources {
            Some(Resources::None) => format!("Its state at {state} has no resources"),
            Some(Resources::Some) => format!("Its state at {state} still has resources. {way_out}"),
            Some(Resources::Unreadable) => format!(
                "Its state at {state} cannot be read, and so counts as having resources. {way_out}"
            ),
            Some(Resources::StateMissing) => format!(
                "Its state at {state} is not in this checkout, and so counts as having resources. If it was ever applied, put that file back. {way_out}"
            ),
            None => format!("Its state at {state} is orphaned, and may have resources. {way_out}"),
        }
    }
}
