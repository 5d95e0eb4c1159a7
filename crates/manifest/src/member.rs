//! How one target drives another's binary, its *member*: JSON lines over the member's stdin and
//! stdout, so that no value shows on a command line. Both sides are always of one build.

use crate::Problem;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

/// The member's only argument.
pub const FLAG: &str = "--as-member";

/// The first line that a member reads.
#[derive(Serialize, Deserialize)]
pub struct Order {
    /// The executable whose runfiles hold the member's files.
    pub origin: PathBuf,
    pub task: Task,
    /// Absolute paths of more variable files.
    pub var_files: Vec<String>,
    /// Absent if the task is to leave no evidence.
    pub run_id: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Needs no engine, provider or network.
    Describe,
    /// The same, with the state address that the engine resolves today.
    Locate,
    ReadOutputs,
    /// The same, but an output that holds any sensitive value counts as sensitive.
    ShowOutputs,
    Change(Change),
    /// Only leaves evidence of why the root was not run.
    Forgo {
        command: String,
        why: Refusal,
    },
}

/// Why a root or its plan goes no further, for the evidence.
#[derive(Clone, Serialize, Deserialize)]
pub struct Refusal {
    pub status: String,
    pub reason: String,
}

impl Refusal {
    pub fn new(status: &str, reason: impl ToString) -> Self {
        Self { status: status.to_owned(), reason: reason.to_string() }
    }
}

/// Plans, and then reads a `Result<(), Refusal>` that says whether to apply that plan.
#[derive(Serialize, Deserialize)]
pub struct Change {
    pub destroy: bool,
    pub plan_flags: Vec<String>,
    /// Absent if the plan is all that is wanted.
    pub apply_flags: Option<Vec<String>>,
    pub save_as: Option<PathBuf>,
    /// The outputs that `inputs_from` names, by their binary's label.
    pub upstream: BTreeMap<String, Outputs>,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Described(Description),
    /// Whole lines of the engine's, without sensitive values.
    Said {
        is_stderr: bool,
        text: String,
    },
    /// The outputs in state.
    Outputs(Outputs),
    Planned(Planned),
}

#[derive(Serialize, Deserialize)]
pub struct Description {
    /// `None` if state goes with the run.
    pub state: Result<Option<StateAddress>, Problem>,
    /// Whether each is sensitive.
    pub variables: BTreeMap<String, bool>,
    /// Whether each is sensitive.
    pub outputs: BTreeMap<String, bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateAddress {
    /// Equal for two roots exactly if they share state.
    pub identity: String,
    /// Holds no credential.
    pub shown: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Planned {
    /// As the engine has resolved it.
    pub state: Option<StateAddress>,
    pub has_changes: bool,
    pub counts: Counts,
    pub changing_outputs: BTreeSet<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub added: usize,
    pub changed: usize,
    pub destroyed: usize,
}

pub type Outputs = BTreeMap<String, Output>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Output {
    pub sensitive: bool,
    /// JSON, as is `value`. As text, a number keeps all its digits.
    pub kind: String,
    pub value: String,
}
