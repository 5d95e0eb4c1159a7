//! What has to be known before roots are destroyed: who reads them.

use crate::{
    graph::{Graph, RootId},
    preflight,
};
use std::collections::BTreeSet;
use tf_base::{Result, console, problem};
use tf_member::Members;
use tf_protocol::member::{Report, StateRead, Task};

pub fn prepare(members: &Members, graph: &mut Graph, selected: &BTreeSet<RootId>) -> Result<()> {
    settle_doubts(members, graph, selected)?;
    // Each of these goes before all that it may read, and holds them up if it fails.
    preflight::tell_of_doubts(graph, selected.iter().copied());
    name_remaining_readers(graph, selected);
    Ok(())
}

/// A root's own state tells which others it was made from, whatever its files leave open.
fn settle_doubts(members: &Members, graph: &mut Graph, selected: &BTreeSet<RootId>) -> Result<()> {
    let doubtful =
        graph.repo.ids().filter(|&id| !graph.repo.reads(id).possible.is_disjoint(selected));
    let ((ids, executables), mut descriptions) = (graph.built(doubtful), Vec::new());
    for (id, answer) in ids.into_iter().zip(members.ask(&executables, |_| Task::FindStatesRead)?) {
        if let Ok(Some(Report::StatesRead(read))) = answer.result
            && !read.is_partial
        {
            let mut description = graph.repo.roots()[id].description.clone();
            description.reads.retain(|read| read.state.is_ok());
            let any = StateRead::hidden_by(problem!("only its state tells of it"));
            let found = read
                .addresses
                .into_iter()
                .map(|state| StateRead { state: Ok(state), ..any.clone() });
            description.reads.extend(found);
            descriptions.push((id, description));
        }
    }
    graph.repo.update(descriptions);
    Ok(())
}

/// Before anything happens, and again in the question and the summary.
fn name_remaining_readers(graph: &mut Graph, selected: &BTreeSet<RootId>) {
    let Graph { repo, roots } = graph;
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
