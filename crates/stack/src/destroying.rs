//! What has to be known before roots are destroyed: who reads them.

use crate::{
    graph::{Graph, RootId},
    preflight,
};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Problem, Result, console, problem};
use tf_member::Members;
use tf_protocol::member::{Report, StateRead, Task};

pub fn prepare(members: &Members, graph: &mut Graph, selected: &BTreeSet<RootId>) -> Result<()> {
    add_reads_in_states(members, graph, selected)?;
    Problem::check(graph.repo.edges_against_waves(selected))?;
    // Each of these goes before all that it may read, and holds them up if it fails.
    preflight::tell_of_doubts(graph, selected.iter().copied());
    name_remaining_readers(graph, selected);
    Ok(())
}

/// A root's own state tells which others its resources were made from. Its files may leave that open, or have
/// been edited since.
fn add_reads_in_states(
    members: &Members,
    graph: &mut Graph,
    selected: &BTreeSet<RootId>,
) -> Result<()> {
    let repo = &graph.repo;
    let matters = |&id: &RootId| {
        let is_ordered = selected.contains(&id) && selected.len() > 1;
        repo.roots()[id].may_keep_state()
            && (is_ordered || !repo.reads(id).possible.is_disjoint(selected))
    };
    let (ids, executables) = graph.built(repo.ids().filter(matters));
    let mut answers = BTreeMap::from_iter(
        ids.into_iter().zip(members.ask(&executables, |_| Task::FindStatesRead)?),
    );

    let mut descriptions = Vec::new();
    for id in repo.ids().filter(matters) {
        let mut description = repo.roots()[id].description.clone();
        let any = StateRead::hidden_by(problem!(
            "its own state cannot be read, and its files name one that no root has"
        ));
        match answers.remove(&id).map(|answer| answer.result) {
            Some(Ok(Some(Report::StatesRead(read)))) if !read.is_partial => {
                description.reads.retain(|read| read.state.is_ok());
                let found = read
                    .addresses
                    .into_iter()
                    .map(|state| StateRead { state: Ok(state), ..any.clone() });
                description.reads.extend(found);
            }
            _ => {
                // Such an address may be mistyped.
                let mut addresses = description.reads.iter().flat_map(|read| &read.state);
                if addresses.any(|state| repo.owners(state).is_empty()) {
                    description.reads.push(any);
                }
            }
        }
        descriptions.push((id, description));
    }
    graph.repo.update(descriptions);
    Ok(())
}

/// Before anything happens, and again in the question and the summary.
fn name_remaining_readers(graph: &mut Graph, selected: &BTreeSet<RootId>) {
    let Graph { repo, roots, .. } = graph;
    for id in repo.ids().filter(|id| !selected.contains(id)) {
        let (reader, known) = (repo.label(id), &repo.upstreams(id) & selected);
        for &upstream in &known {
            let warning =
                format!("{reader} depends on {}, and is not being destroyed", repo.label(upstream));
            console::warn(&warning);
            roots[upstream].warnings.push(warning);
        }
        let possible = &(&repo.reads(id).possible & selected) - &known;
        if let Some(doubt) = repo.reads(id).doubts.first().filter(|_| !possible.is_empty()) {
            let warning =
                format!("{reader} may depend on what is being destroyed, and stays: {doubt}");
            console::warn(&warning);
            possible
                .into_iter()
                .for_each(|upstream| roots[upstream].warnings.push(warning.clone()));
        }
    }
}
