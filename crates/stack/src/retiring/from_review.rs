//! `apply <dir>`: adds the removed roots that the review is to destroy.
//!
//! The working tree may have changed since the review. So what it says of them is checked again.

use super::{OldCheckout, Setting, refusals};
use crate::{
    affected::Changes,
    graph::{Graph, RootId},
    options::Options,
    review::{Review, Reviewed},
};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, Problem, Result, console, problem};
use tf_member::Members;
use tf_protocol::member::Description;
use tf_workspace::Git;

/// Those of the review's removed roots that the command is about, each with the commit to build it from.
pub fn removed_in<'a>(review: &'a Review, options: &Options) -> BTreeMap<Label, &'a str> {
    let included = review.labels().into_iter().filter(|label| options.includes(label));
    included.filter_map(|label| review.removed_at(&label).map(|commit| (label, commit))).collect()
}

pub fn add(
    members: &mut Members,
    setting: &Setting,
    graph: &mut Graph,
    selected: &mut BTreeSet<RootId>,
    review: &Review,
) -> Result<()> {
    let removed = removed_in(review, setting.options);
    // One review has one base.
    let Some(&commit) = removed.values().next() else { return Ok(()) };
    if let Some(root) = setting.survey.roots.iter().find(|root| removed.contains_key(&root.label)) {
        return Err(problem!("the review destroys {}, which this checkout still has", root.label)
            .fix("check out the commit that was planned, or plan again"));
    }
    let (failed, planned): (BTreeSet<_>, BTreeSet<_>) =
        removed.into_keys().partition(|label| review.of(label) == Reviewed::Failed);
    for label in &failed {
        let why = problem!("the review has no plan for it").fix("see its summary, and plan again");
        let id = graph.add_removed(label, commit, Description::unknown(why.clone()));
        super::refuse(graph, id, why);
        selected.insert(id);
    }
    if !planned.is_empty() {
        selected.extend(rebuild(members, setting, graph, review, commit, &planned)?);
    }

    for &id in selected.iter() {
        if graph.repo.is_removed(id) {
            graph.roots[id].wave = review.wave(&graph.roots[id].label);
        }
        let earlier = review.goes_after(&graph.roots[id].label).iter();
        graph.roots[id].goes_after = earlier.filter_map(|label| graph.repo.find(label)).collect();
    }
    Ok(())
}

/// Fails if one of them must no longer be destroyed, so that nothing of the review is applied.
fn rebuild(
    members: &mut Members,
    setting: &Setting,
    graph: &mut Graph,
    review: &Review,
    commit: &str,
    labels: &BTreeSet<Label>,
) -> Result<Vec<RootId>> {
    let not_destroyed =
        |label: &Label, why: Problem| why.context(format!("{label} cannot be destroyed"));
    let is_left_out = |label: &&Label| {
        !setting.options.includes(label)
            && !review.is_applied(label)
            && !review.has_no_changes(label)
    };
    let workspace = members.launch.require_workspace()?;
    let git = Git::find(&workspace)?;
    let Some(commit) = git.commit(commit)? else {
        return Err(problem!(
            "the review destroys removed roots, which are built from the commit {commit}, but this clone does not have it"
        )
        .fix(format!("git fetch origin {}", console::shell_word(commit))));
    };
    let changes = Changes::from_commit(git, &workspace, commit)?;
    let hidden = refusals::hidden_roots(setting, &changes)?;
    for label in labels.iter().filter(|label| !review.is_applied(label)) {
        let left_out = review.goes_after(label).iter().find(is_left_out);
        if let Some(why) = hidden.clone().or(left_out.map(refusals::left_out)) {
            return Err(not_destroyed(label, why));
        }
    }

    let checkout = OldCheckout::make(setting.bazel, &workspace, &changes)?;
    let ids = super::build(members, setting, graph, &checkout, labels)?;
    graph.old_checkout = Some(checkout);
    let mut problems = Vec::new();
    for (label, &id) in &ids {
        if graph.roots[id].fault.is_some() {
            problems.push(not_destroyed(label, refusals::unbuilt(&changes.base)));
        } else if !review.is_applied(label) {
            problems.extend(
                refusals::from_working_tree(graph, id).map(|why| not_destroyed(label, why)),
            );
        }
    }
    Problem::check(problems)?;
    Ok(ids.into_values().collect())
}
