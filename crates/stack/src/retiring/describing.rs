//! Asks the roots whose state address their files do not tell. Any of them might have the state of a removed root.

use super::Setting;
use crate::{
    graph::{Graph, RootId},
    unlisted,
};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::Result;
use tf_member::Members;
use tf_protocol::member::{Description, Report, Task};

/// A root that cannot tell keeps an unknown address.
pub fn find_states(members: &mut Members, setting: &Setting, graph: &mut Graph) -> Result<()> {
    let binaries = BTreeSet::from_iter(setting.survey.roots.iter().map(|root| &root.label));
    let (mut executables, mut unbuilt) = (BTreeMap::new(), BTreeSet::new());
    for root in unknown(graph).into_iter().map(|id| &graph.roots[id]) {
        if let Some(executable) = &root.executable {
            executables.insert(root.label.clone(), executable.clone());
        } else if root.fault.is_none() && binaries.contains(&root.label) {
            unbuilt.insert(root.label.clone());
        }
    }
    executables.extend(unlisted::build_apart(members, setting.bazel, &unbuilt)?);

    // Only the second of these starts an engine.
    for task in [|_| Task::Describe, |_| Task::Locate] {
        let with_executable = |id: RootId| Some((id, executables.get(graph.repo.label(id))?));
        let (ids, asked): (Vec<_>, Vec<_>) =
            unknown(graph).into_iter().filter_map(with_executable).unzip();
        let mut descriptions = Vec::new();
        for (id, answer) in ids.into_iter().zip(members.ask(&asked, task)?) {
            match answer.result {
                Ok(Some(Report::Described(description))) => descriptions.push((id, description)),
                Ok(_) => {}
                Err(cause) => {
                    let known = graph.repo.roots()[id].description.clone();
                    descriptions.push((id, Description { state: Err(cause), ..known }));
                }
            }
        }
        graph.repo.update(descriptions);
    }
    Ok(())
}

fn unknown(graph: &Graph) -> Vec<RootId> {
    graph.repo.ids().filter(|&id| graph.repo.roots()[id].description.state.is_err()).collect()
}
