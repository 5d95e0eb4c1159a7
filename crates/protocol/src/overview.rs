//! What a reviewer is told about a plan. It holds addresses and attribute names, and never a value.

use serde::{Deserialize, Serialize};
use std::fmt;
use tf_base::Label;

/// A stack's `summary.json` holds these types, so their fields must keep their names.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Overview {
    pub counts: Counts,
    /// In the order of their actions.
    pub changes: Vec<PlannedChange>,
}

/// The first three count as the engines' own last line does: a replacement adds one and destroys one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub added: usize,
    pub changed: usize,
    pub destroyed: usize,
    pub replaced: usize,
    pub imported: usize,
    pub moved: usize,
    pub forgotten: usize,
    pub actions: usize,
    pub outputs: usize,
    /// Parts of the plan that we do not model.
    pub other: usize,
    /// Resources that were changed outside the configuration.
    pub drifted: usize,
}

/// In the order of what a reviewer must not miss.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Destroy,
    Replace,
    Forget,
    Other,
    Invoke,
    Update,
    Create,
    Import,
    Move,
    Read,
    Output,
    Drift,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlannedChange {
    pub action: Action,
    /// Of a resource or an action. Otherwise the name of an output, or of a part of the plan.
    pub address: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
    /// Whether it is imported before anything else is done with it.
    pub is_imported: bool,
    /// Whether it concerns only the old object that a replacement has left.
    pub is_deposed: bool,
    /// The attributes that force a replacement.
    pub causes: Vec<String>,
}

/// What one of a target's `plan_checks` has said.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckResult {
    pub label: Label,
    pub passed: bool,
    /// Without sensitive values.
    pub output: String,
}

impl PlannedChange {
    pub fn new(action: Action, address: &str) -> Self {
        let address = address.to_owned();
        Self {
            action,
            address,
            moved_from: None,
            is_imported: false,
            is_deposed: false,
            causes: Vec::new(),
        }
    }
}

impl Counts {
    /// Whether applying would do anything. Drift alone changes only what state knows.
    pub fn has_changes(&self) -> bool {
        Self { drifted: 0, ..*self } != Self::default()
    }

    /// All that the engines' usual three numbers leave out, in words.
    pub fn others(&self) -> Vec<String> {
        let plural = |count: usize, noun: &str| {
            if count == 1 { noun.to_owned() } else { format!("{noun}s") }
        };
        let counts = [
            (self.replaced, plural(self.replaced, "replacement")),
            (self.imported, "to import".to_owned()),
            (self.moved, "to move".to_owned()),
            (self.forgotten, "to forget".to_owned()),
            (self.actions, plural(self.actions, "action") + " to invoke"),
            (self.outputs, plural(self.outputs, "output") + " to change"),
            (self.other, plural(self.other, "other change")),
            (self.drifted, "drifted".to_owned()),
        ];
        let given = counts.into_iter().filter(|(count, _)| *count > 0);
        given.map(|(count, words)| format!("{count} {words}")).collect()
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.added += more.added;
        self.changed += more.changed;
        self.destroyed += more.destroyed;
        self.replaced += more.replaced;
        self.imported += more.imported;
        self.moved += more.moved;
        self.forgotten += more.forgotten;
        self.actions += more.actions;
        self.outputs += more.outputs;
        self.other += more.other;
        self.drifted += more.drifted;
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} to add, {} to change and {} to destroy",
            self.added, self.changed, self.destroyed
        )?;
        match self.others().join(", ") {
            others if others.is_empty() => Ok(()),
            others => write!(f, " ({others})"),
        }
    }
}
