//! What can be found wrong with a stack from its files alone.

use crate::graph::{Graph, RootId};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{
    Problem, Result,
    console::{self, Stream},
    problem,
};
use tf_deploy::{members::Members, upstream};
use tf_protocol::{
    OutputOf,
    member::{Description, Report, StateAddress, Task},
};

/// What becomes of a root whose state address only the engine can work out.
#[derive(Clone, Copy, PartialEq)]
pub enum Unknown {
    Fails,
    /// The engine is asked. The address is compared again once the root has been planned.
    IsResolved,
}

/// Gives each root's state address, where it has one that is known.
pub fn check(
    members: &Members,
    graph: &Graph,
    selected: &BTreeSet<RootId>,
    unknown: Unknown,
) -> Result<Vec<Option<StateAddress>>> {
    let executables: Vec<_> = graph.roots.iter().map(|root| &root.executable).collect();
    let mut descriptions = Vec::new();
    for (root, answer) in graph.roots.iter().zip(members.ask(&executables, || Task::Describe)?) {
        let cause = match answer.result {
            Ok(Some(Report::Described(description))) => {
                descriptions.push(description);
                continue;
            }
            Ok(_) => problem!("it did not describe itself"),
            Err(problem) => problem,
        };
        console::write(Stream::Stderr, &answer.messages);
        return Err(Problem::new(root.label.as_str()).caused_by(cause));
    }
    if unknown == Unknown::IsResolved {
        resolve(members, graph, &mut descriptions)?;
    }
    let mut problems = Vec::new();
    for &id in selected {
        problems.extend(check_inputs(graph, &descriptions, id));
        if let (Err(why), Unknown::Fails) = (&descriptions[id].state, unknown) {
            let label = &graph.roots[id].label;
            problems.push(
                why.clone()
                    .context(format!("where {label} keeps its state cannot be known offline"))
                    .fix_instead("give that setting in the binary's backend_config, or its variable in inputs"),
            );
        }
    }
    let states: Vec<_> =
        descriptions.into_iter().map(|description| description.state.ok().flatten()).collect();
    problems.extend(shared_states(graph, &states, selected));
    Problem::check(problems)?;
    Ok(states)
}

/// Asks of every root that is not selected too, since a selected one might take over its state.
fn resolve(members: &Members, graph: &Graph, descriptions: &mut [Description]) -> Result<()> {
    let unknown: Vec<_> =
        (0..descriptions.len()).filter(|&id| descriptions[id].state.is_err()).collect();
    let executables: Vec<_> = unknown.iter().map(|&id| &graph.roots[id].executable).collect();
    for (id, answer) in unknown.into_iter().zip(members.ask(&executables, || Task::Locate)?) {
        match answer.result {
            Ok(Some(Report::Described(description))) => descriptions[id] = description,
            // Its backend may be one that this very run creates.
            _ => {
                let label = &graph.roots[id].label;
                answer
                    .text()
                    .lines()
                    .for_each(|line| console::print(format_args!("{label} | {line}")));
                console::note(format_args!(
                    "warning: the backend of {label} cannot be reached yet, so its state address is compared only once it is planned"
                ));
            }
        }
    }
    Ok(())
}

/// One problem for each address that a root in `concerned` shares with another.
pub fn shared_states(
    graph: &Graph,
    states: &[Option<StateAddress>],
    concerned: &BTreeSet<RootId>,
) -> Vec<Problem> {
    let mut users: BTreeMap<&str, (&str, Vec<RootId>)> = BTreeMap::new();
    for (id, state) in states.iter().enumerate() {
        if let Some(StateAddress { identity, shown }) = state {
            users.entry(identity).or_insert((shown, Vec::new())).1.push(id);
        }
    }
    let shared = users
        .into_values()
        .filter(|(_, ids)| ids.len() > 1 && ids.iter().any(|id| concerned.contains(id)));
    let problem = |(shown, ids): (&str, Vec<RootId>)| {
        let labels: Vec<_> = ids.iter().map(|&id| graph.roots[id].label.as_str()).collect();
        Problem::new(format!("{} keep their state in the same place ({shown}), so each would destroy what another made", labels.join(" and ")))
            .fix("give each its own address, in its backend block or backend_config, or its own workspace")
    };
    shared.map(problem).collect()
}

fn check_inputs(graph: &Graph, descriptions: &[Description], id: RootId) -> Vec<Problem> {
    let label = &graph.roots[id].label;
    let check = |(name, source): (&String, &OutputOf)| {
        let (binary, from) = (&source.binary, &descriptions[graph.id(&source.binary)]);
        Some(match (descriptions[id].variables.get(name), from.outputs.get(&source.output)) {
            (None, _) => Problem::new(format!("{label} has no variable {name:?}"))
                .fix("declare it, or remove it from inputs_from"),
            (_, None) => {
                let declared: Vec<_> =
                    from.outputs.keys().map(|name| console::shell_word(name)).collect();
                Problem::new(format!(
                    "{label} takes the output {:?} of {binary}, which declares [{}]",
                    source.output,
                    declared.join(", ")
                ))
                .fix("declare it, or correct the output target")
            }
            (Some(false), Some(true)) => upstream::exposure(label, name, source),
            _ if matches!(from.state, Ok(None)) => {
                Problem::new(format!("{label} takes an output of {binary}, which keeps no state"))
                    .fix("give that module a backend, or set disposable_state = False on it")
            }
            _ => return None,
        })
    };
    graph.roots[id].inputs_from.iter().filter_map(check).collect()
}
