//! Keeps a root from creating everything again, because its state has stayed at an earlier address.
//!
//! Such a root looks new: its state is empty. Only a person can say that this is meant, by answering
//! the question or by naming the root in a variable. `-auto-approve` and a review do not say it.

use crate::graph::{Graph, RootId};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use tf_base::{Label, Problem, Result, problem};
use tf_member::Members;
use tf_protocol::{
    member::{OtherState, Planned, Report, Task},
    names::NEW_STATE_VARIABLE,
};

/// A state that may hold a root's resources, and that the root no longer uses.
///
/// Reviews store this, so its fields must keep their names.
#[derive(Clone, Serialize, Deserialize)]
pub struct LeftState {
    /// Whose it was at the base.
    pub root: Label,
    /// Absent if it cannot be worked out. It may then be the same as now.
    pub address: Option<String>,
    /// It may hold credentials, and so is never stored.
    #[serde(skip)]
    pub access: Option<OtherState>,
}

impl LeftState {
    pub fn unknown(root: &Label) -> Self {
        Self { root: root.clone(), address: None, access: None }
    }

    fn describe(&self) -> String {
        match &self.address {
            Some(address) => format!("{} has left its state at {address}", self.root),
            None => format!("where {} kept its state before this change is not known", self.root),
        }
    }
}

/// Has each root read the states that it has left, and forgets those that prove to have no resources.
pub fn forget_empty_states(
    members: &Members,
    graph: &mut Graph,
    selected: &BTreeSet<RootId>,
) -> Result<()> {
    let mut asked = Vec::new();
    let (built, executables) = graph.built(selected.iter().copied());
    let mut asked_of = Vec::new();
    for (id, executable) in built.into_iter().zip(executables) {
        for state in graph.roots[id].left_states.iter().filter_map(|left| left.access.clone()) {
            asked.push((id, state));
            asked_of.push(executable);
        }
    }
    let answers =
        members.ask(&asked_of, |position| Task::InspectState(asked[position].1.clone()))?;
    for ((id, state), answer) in asked.iter().zip(answers) {
        if matches!(answer.result, Ok(Some(Report::HasResources(false)))) {
            graph.roots[*id].left_states.retain(|left| {
                left.access.as_ref().is_none_or(|other| other.identity != state.identity)
            });
        }
    }
    Ok(())
}

/// Whether the plan builds on no state, although the root has left these.
pub fn may_create_again(planned: &Planned, left: &[LeftState]) -> bool {
    if planned.state.is_none() {
        // A root whose state goes with the run always starts afresh, and may always have done so.
        return planned.has_changes && left.iter().any(|left| left.address.is_some());
    }
    planned.has_empty_state && !left.is_empty()
}

/// Whether the user has said that this root may start from an empty state.
pub fn is_confirmed(label: &Label) -> bool {
    let named = std::env::var(NEW_STATE_VARIABLE).unwrap_or_default();
    named.split(',').map(str::trim).any(|name| label.matches(name) && !name.contains("..."))
}

/// One sentence, for a question, a summary or an error.
pub fn notice(left: &[LeftState]) -> String {
    let left = Vec::from_iter(left.iter().map(LeftState::describe));
    format!(
        "its state is empty, and {}. So this plan may create everything again",
        left.join(", and ")
    )
}

pub fn refusal(label: &Label, left: &[LeftState]) -> Problem {
    let old = left.first().map_or(label, |left| &left.root).shell_word();
    let new = label.shell_word();
    problem!("nothing is applied, because {}", notice(left)).fix(format!(
        "if the address is a mistake, correct it\n\
         to move the state, run this before the change: bazel run {old} -- state pull > moving.tfstate\n\
         and this after it: bazel run {new} -- state push moving.tfstate\n\
         to start from an empty state, set {NEW_STATE_VARIABLE}={new}"
    ))
}
