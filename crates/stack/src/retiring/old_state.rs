//! Finds out whether the states of removed roots have resources. A root that remains reads them.

use super::Setting;
use crate::{
    affected::{Analysis, Orphan, Resources},
    graph::{Graph, RootId},
    unlisted,
};
use tf_base::{Label, Result};
use tf_member::Members;
use tf_protocol::{
    RunfilesKey,
    member::{Report, Task},
};
use tf_repo::Declared;

pub fn inspect(
    members: &mut Members,
    setting: &Setting,
    graph: &Graph,
    analysis: &mut Analysis,
) -> Result<()> {
    let (mut orphans, mut asked) = (std::mem::take(&mut analysis.orphaned), Vec::new());
    for orphan in orphans.iter_mut().filter(|orphan| orphan.is_abandoned()) {
        orphan.resources = Some(if orphan.lacks_state_file() {
            without_state_file(orphan, analysis)
        } else {
            Resources::Unreadable
        });
    }
    analysis.orphaned = orphans;
    for orphan in &mut analysis.orphaned {
        if let (Some(Resources::Unreadable), Some(access)) =
            (orphan.resources, orphan.access.clone())
        {
            asked.push((orphan, access));
        }
    }
    if asked.is_empty() {
        return Ok(());
    }
    let Some(reader) = find_reader(members, setting, graph)? else { return Ok(()) };
    let readers = vec![&reader; asked.len()];
    let answers =
        members.ask(&readers, |position| Task::InspectState(asked[position].1.clone()))?;
    for ((orphan, _), answer) in asked.into_iter().zip(answers) {
        if let Ok(Some(Report::HasResources(has_resources))) = answer.result {
            orphan.resources = Some(if has_resources { Resources::Some } else { Resources::None });
        }
    }
    Ok(())
}

/// For a removed root whose address has only become known once it was built.
pub fn inspect_built(
    members: &Members,
    graph: &Graph,
    id: RootId,
    orphan: &mut Orphan,
    analysis: &Analysis,
) -> Result<()> {
    let is_local = graph.repo.roots()[id].state().is_some_and(|is| is.shown.starts_with("local "));
    if orphan.access.is_some() || !is_local {
        return Ok(());
    }
    for answer in members.ask(&graph.built([id]).1, |_| Task::ReadStateVersion)? {
        if matches!(answer.result, Ok(Some(Report::StateVersion(version))) if version.lineage.is_empty())
        {
            orphan.resources = Some(without_state_file(orphan, analysis));
        }
    }
    Ok(())
}

/// Local state that is missing proves nothing, since `rm -r` takes it away with the root's directory.
fn without_state_file(orphan: &Orphan, analysis: &Analysis) -> Resources {
    // A directory that is moved takes its local state along.
    let is_moved = !orphan.is_lost_block && analysis.successors_of(&orphan.label).next().is_some();
    if is_moved || !orphan.declared_resources { Resources::None } else { Resources::StateMissing }
}

/// Any root can read a state. This builds one if none is built.
fn find_reader(
    members: &mut Members,
    setting: &Setting,
    graph: &Graph,
) -> Result<Option<RunfilesKey>> {
    let in_graph = |label: &Label| &graph.roots[graph.repo.id(label)];
    // It is best if it needs nothing but its engine to start.
    let effort = |root: &&Declared| {
        (
            root.module.as_ref().is_none_or(|module| module.unit_source.is_some()),
            in_graph(&root.label).executable.is_none(),
            setting.survey.targets.rule(&root.label).is_none_or(|rule| rule.is_manual),
            root.upstreams.firm().count(),
        )
    };
    let sound = setting.survey.roots.iter().filter(|root| in_graph(&root.label).fault.is_none());
    let Some(Declared { label, .. }) = sound.min_by_key(effort) else { return Ok(None) };
    if let Some(executable) = &in_graph(label).executable {
        return Ok(Some(executable.clone()));
    }
    Ok(unlisted::build_apart(members, setting.bazel, &[label.clone()].into())?.remove(label))
}
