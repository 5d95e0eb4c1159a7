//! `-destroy-removed`: adds the roots that the change deletes to the run.

use super::{
    OldCheckout, Setting, old_state,
    order::{self, Dependencies, Edges},
    refusals, refuse,
};
use crate::{
    affected::{self, Analysis, Orphan, Removal},
    choice,
    graph::{Graph, RootId},
    waves,
};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, Result, console};
use tf_member::Members;
use tf_protocol::member::Description;
use tf_repo::Repository;

pub fn add(
    members: &mut Members,
    setting: &Setting,
    graph: &mut Graph,
    selected: &mut BTreeSet<RootId>,
    analysis: &mut Analysis,
) -> Result<()> {
    // One run builds from one commit. A root that was deleted earlier may depend on one that was deleted
    // later, and not the other way round. So the oldest goes first.
    let mut others = std::mem::take(&mut analysis.removals);
    let mut wanted = asked_for(setting, analysis, &others);
    let Some(oldest) = others.iter().position(|it| !it.last_seen.is_disjoint(&wanted)) else {
        return Ok(());
    };
    let mut removal = others.remove(oldest);
    for label in wanted.difference(&removal.removed) {
        console::note(format_args!(
            "{label} is left for the next run, which builds it from another commit"
        ));
    }
    wanted = &wanted & &removal.removed;
    let workspace = members.launch.require_workspace()?;
    let checkout = OldCheckout::make(setting.bazel, &workspace, &removal.changes)?;
    if let Some(stack) = setting.stack {
        let listed = checkout.listed_by(stack)?;
        for label in wanted.difference(&listed) {
            console::note(format_args!("{label} is left out, because {stack} did not list it"));
        }
        wanted = &wanted & &listed;
    }

    let hidden = refusals::hidden_roots(setting, &removal.changes)?;
    let mut removed = BTreeMap::new();
    for label in &wanted {
        if let Some(why) = hidden.clone().or(refusals::from_change(label, analysis, &removal)) {
            let id = graph.add_removed(label, &checkout.commit, Description::unknown(why.clone()));
            refuse(graph, id, why);
            removed.insert(label.clone(), id);
        }
    }
    wanted.retain(|label| !removed.contains_key(label));
    if !wanted.is_empty() {
        removed.extend(super::build(members, setting, graph, &checkout, &wanted)?);
    }
    graph.old_checkout = Some(checkout);
    complete_base(&mut removal.before, graph);

    let mut orphans = std::mem::take(&mut analysis.orphaned);
    for orphan in &mut orphans {
        let Some(&id) = removed.get(&orphan.label) else { continue };
        if graph.roots[id].fault.is_some() {
            continue;
        }
        note_address(graph, id, orphan, analysis);
        old_state::inspect_built(members, graph, id, orphan, analysis)?;
        if !orphan.is_abandoned() {
            super::set_aside(graph, id);
            removed.remove(&orphan.label);
        } else if let Some(why) = refusals::from_state(orphan, analysis) {
            refuse(graph, id, why);
        }
    }
    analysis.orphaned = orphans;
    selected.extend(removed.values());

    let in_run = BTreeSet::from_iter(selected.iter().map(|&id| graph.roots[id].label.clone()));
    let then = dependencies(&removal.before, &analysis.orphaned);
    for (label, &id) in &removed {
        let mut dependents = then.all_dependents(label).into_iter();
        let left_out = dependents
            .find(|is| !in_run.contains(is) && needs_a_run(is, &removal, &analysis.orphaned))
            .or_else(|| removed_dependent(label, &others, &analysis.orphaned, &in_run));
        let why =
            refusals::from_working_tree(graph, id).or(left_out.as_ref().map(refusals::left_out));
        if let Some(why) = why.filter(|_| graph.roots[id].fault.is_none()) {
            refuse(graph, id, why);
        }
    }
    put_in_order(graph, &then, &removed.keys().cloned().collect(), &in_run);
    for (label, &id) in &removed {
        graph.roots[id].wave = removal.before.find(label).map_or(0, |old| removal.before.wave(old));
    }
    waves::place_removed_roots(graph);
    for orphan in &mut analysis.orphaned {
        orphan.is_being_destroyed =
            removed.get(&orphan.label).is_some_and(|&id| graph.roots[id].fault.is_none());
    }
    Ok(())
}

/// The removed roots that may have resources, and that the command is about.
fn asked_for(setting: &Setting, analysis: &Analysis, removals: &[Removal]) -> BTreeSet<Label> {
    let (mut manual, mut wanted) = (BTreeSet::new(), BTreeSet::new());
    for orphan in analysis.orphaned.iter().filter(|orphan| is_yet_to_be_destroyed(orphan)) {
        let label = &orphan.label;
        let removal = removals.iter().find(|removal| removal.last_seen.contains(label));
        let Some(removal) = removal.filter(|_| setting.options.includes(label)) else { continue };
        if removal.manual.contains(label) && !choice::is_named(setting.options, label) {
            manual.insert(label.clone());
        } else {
            wanted.insert(label.clone());
        }
    }
    affected::note_manual(manual.iter());
    wanted
}

fn is_yet_to_be_destroyed(orphan: &Orphan) -> bool {
    orphan.is_abandoned() && orphan.by_hand.is_none()
}

/// A root that has depended on this one at another base, and that this run leaves with its resources.
fn removed_dependent(
    label: &Label,
    others: &[Removal],
    orphans: &[Orphan],
    in_run: &BTreeSet<Label>,
) -> Option<Label> {
    let stays = |dependent: &Label| {
        !in_run.contains(dependent)
            && orphans.iter().any(|it| it.label == *dependent && is_yet_to_be_destroyed(it))
    };
    others.iter().find_map(|removal| {
        let dependents = dependencies(&removal.before, orphans).all_dependents(label);
        dependents.into_iter().find(|it| removal.last_seen.contains(it) && stays(it))
    })
}

/// Tells the orphan what its built root has said. It may turn out to keep no state, or to be renamed.
fn note_address(graph: &Graph, id: RootId, orphan: &mut Orphan, analysis: &Analysis) {
    let Ok(state) = &graph.repo.roots()[id].description.state else { return };
    orphan.state = state.as_ref().map(|state| state.shown.clone());
    let Some(state) = state else { return };
    // In the graph, a root that does not run lacks an address that the environment gives it.
    let in_survey = analysis.states.iter().find(|(_, other)| other.identity == state.identity);
    orphan.taken_over_by = refusals::heir(graph, id).or(in_survey.map(|(label, _)| label)).cloned();
}

/// Whether a root of the base has yet to be applied or destroyed, to be as the change has it.
fn needs_a_run(label: &Label, removal: &Removal, orphans: &[Orphan]) -> bool {
    if !removal.removed.contains(label) {
        return removal.affected.contains(label);
    }
    // Nothing is known of one that the patterns leave out.
    orphans.iter().find(|orphan| orphan.label == *label).is_none_or(is_yet_to_be_destroyed)
}

/// Fills in what the files of the base have left open, as those of a Terragrunt unit do.
fn complete_base(before: &mut Repository, graph: &Graph) {
    let mut descriptions = Vec::new();
    for (old_id, old) in before.roots().iter().enumerate() {
        let Some(id) = graph.repo.find(&old.label) else { continue };
        let now = &graph.repo.roots()[id];
        let is_complete = old.description.state.is_ok() && old.description.is_whole;
        if is_complete || now.state().is_none() {
            continue;
        }
        let mut description = now.description.clone();
        if old.description.state.is_ok() {
            description.state = old.description.state.clone();
        }
        if !graph.repo.is_removed(id) {
            // The change may have taken a read out, and that is the one that matters.
            description.reads.extend(old.description.reads.iter().cloned());
        }
        descriptions.push((old_id, description));
    }
    before.update(descriptions);
}

/// A root that is renamed has its new label here.
fn dependencies(repo: &Repository, orphans: &[Orphan]) -> Dependencies {
    let label_of = |id: RootId| {
        let renamed = orphans.iter().find(|is| is.is_removed && is.label == *repo.label(id));
        renamed.and_then(|orphan| orphan.taken_over_by.as_ref()).unwrap_or(repo.label(id)).clone()
    };
    let (mut known, mut possible) = (Edges::new(), Edges::new());
    for id in repo.ids() {
        known.entry(label_of(id)).or_default().extend(repo.upstreams(id).into_iter().map(label_of));
        let doubtful = repo.reads(id).possible.iter().copied();
        possible.entry(label_of(id)).or_default().extend(doubtful.map(label_of));
    }
    Dependencies { known, possible }
}

fn put_in_order(
    graph: &mut Graph,
    then: &Dependencies,
    removed: &BTreeSet<Label>,
    in_run: &BTreeSet<Label>,
) {
    let order = order::of(then, dependencies(&graph.repo, &[]).known, removed, in_run);
    for (label, earlier) in &order.goes_after {
        let id = graph.repo.id(label);
        graph.roots[id].goes_after = earlier.iter().map(|label| graph.repo.id(label)).collect();
    }
    for (label, upstream) in &order.too_early {
        let root = &mut graph.roots[graph.repo.id(label)];
        if root.fault.is_none() {
            let warning = format!(
                "it has depended on {upstream}, but is destroyed after that root, since no order suits all the roots"
            );
            console::warn(format_args!("{label}: {warning}"));
            root.warnings.push(warning);
        }
    }
}
