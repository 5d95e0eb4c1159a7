//! The roots that a change deletes: whether they leave resources behind, and destroying them if that is asked for.
//!
//! Such a root is built from a copy of the base, and joins the graph as a selected root. One that must not be
//! destroyed joins it with a fault. It then fails like any other root, and holds up those that come after it.

mod describing;
mod from_change;
mod from_review;
mod old_checkout;
mod old_state;
mod order;
mod refusals;

pub use from_review::removed_in;
pub use old_checkout::OldCheckout;

use crate::{
    affected::Orphan,
    choice::Choice,
    graph::{Graph, RootId},
    options::{Command, Options},
    review::Review,
};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, Problem, Result};
use tf_member::Members;
use tf_protocol::member::Description;
use tf_repo::Survey;
use tf_workspace::Bazel;

/// What the choice of the other roots was made with.
pub struct Setting<'a> {
    pub options: &'a Options,
    pub bazel: &'a Bazel,
    /// Of the working tree.
    pub survey: &'a Survey,
    /// Absent for `//terraform:stack`.
    pub stack: Option<&'a Label>,
}

/// Tells of the orphaned states, and adds the roots that are to be destroyed.
pub fn add_to(
    choice: &mut Choice,
    members: &mut Members,
    setting: &Setting,
    review: Option<&Review>,
) -> Result<()> {
    let Choice { graph, selected, analysis, .. } = choice;
    if let Some(review) = review {
        return from_review::add(members, setting, graph, selected, review);
    }
    let Some(analysis) = analysis else { return Ok(()) };
    if matches!(setting.options.command, Command::Plan | Command::Apply | Command::Destroy) {
        old_state::inspect(members, setting, graph, analysis)?;
    }
    if setting.options.destroy_removed {
        from_change::add(members, setting, graph, selected, analysis)?;
    }
    analysis.orphaned.iter().for_each(Orphan::warn);
    Ok(())
}

/// Builds these roots from the old checkout, and adds them to the graph. It also finds out where they and all
/// other roots keep their state.
fn build(
    members: &mut Members,
    setting: &Setting,
    graph: &mut Graph,
    checkout: &OldCheckout,
    labels: &BTreeSet<Label>,
) -> Result<BTreeMap<Label, RootId>> {
    let (commit, mut ids) = (&checkout.commit, BTreeMap::new());
    let mut executables = checkout.build(members, labels)?;
    for label in labels {
        let unknown = Description::unknown(Problem::new("it has not described itself"));
        let id = graph.add_removed(label, commit, unknown);
        graph.roots[id].executable = executables.remove(label);
        if graph.roots[id].executable.is_none() {
            refuse(graph, id, refusals::unbuilt(commit));
        }
        ids.insert(label.clone(), id);
    }
    describing::find_states(members, setting, graph)?;
    Ok(ids)
}

/// Makes a removed root fail without being started.
fn refuse(graph: &mut Graph, id: RootId, why: Problem) {
    graph.roots[id].fault = Some(why.context("it is not destroyed"));
    set_aside(graph, id);
}

/// Keeps a removed root from being started, and from counting as the owner of its state.
fn set_aside(graph: &mut Graph, id: RootId) {
    graph.roots[id].executable = None;
    let description = graph.repo.roots()[id].description.clone();
    graph.repo.update([(id, Description { state: Ok(None), ..description })]);
}
