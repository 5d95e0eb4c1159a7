//! What can be found wrong with a stack from its files alone.

use crate::graph::{Graph, RootId};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{
    Label, Problem, Result,
    console::{self, Stream},
    problem,
};
use tf_member::{Members, exposure};
use tf_protocol::{
    OutputOf,
    member::{Description, Report, StateAddress, StateRead, Task},
};

/// What becomes of a root whose state address only the engine can work out.
#[derive(Clone, Copy, PartialEq)]
pub enum Unknown {
    Fails,
    /// The engine is asked. The address is compared again once the root has been planned.
    IsResolved,
}

/// Also tells each root of the graph its state address, and the roots whose state it reads.
pub fn check(
    members: &Members,
    graph: &mut Graph,
    selected: &BTreeSet<RootId>,
    unknown: Unknown,
) -> Result<()> {
    let mut descriptions = describe(members, graph)?;
    if unknown == Unknown::IsResolved {
        resolve(members, graph, &mut descriptions)?;
    }
    let mut problems = Vec::new();
    for (&id, description) in descriptions.iter().filter(|(id, _)| selected.contains(id)) {
        problems.extend(check_inputs(graph, &descriptions, id));
        if let Some(problem) = &description.overridden_state {
            problems.push(Problem::new(graph.roots[id].label.as_str()).caused_by(problem.clone()));
        }
        if let (Err(why), Unknown::Fails) = (&description.state, unknown) {
            let label = &graph.roots[id].label;
            problems.push(
                why.clone()
                    .context(format!("where {label} keeps its state cannot be known offline"))
                    .fix_instead("give that setting in the binary's backend_config, or its variable in inputs"),
            );
        }
    }
    complete(graph, &descriptions, selected);
    let states: Vec<_> = graph.roots.iter().map(|root| root.state.clone()).collect();
    problems.extend(shared_states(graph, &states, selected));
    Problem::check(problems)
}

/// Only what it takes to draw the graph. No engine runs.
pub fn infer_order(
    members: &Members,
    graph: &mut Graph,
    selected: &BTreeSet<RootId>,
) -> Result<()> {
    let descriptions = describe(members, graph)?;
    complete(graph, &descriptions, selected);
    Ok(())
}

/// Does what `exclude_dependencies` in a Terragrunt unit asks for.
pub fn leave_out_excluded(graph: &Graph, selected: &mut BTreeSet<RootId>, command: &str) {
    for id in selected.clone() {
        let unit = &graph.roots[id];
        if !unit.commands_without_dependencies.iter().any(|name| name == command) {
            continue;
        }
        for upstream in graph.upstreams(id) {
            if selected.remove(&upstream) {
                console::warn(format_args!(
                    "{} is left out, because {} excludes its dependencies",
                    graph.roots[upstream].label, unit.label
                ));
            }
        }
    }
}

/// A root that could not be built has none.
type Descriptions = BTreeMap<RootId, Description>;

fn describe(members: &Members, graph: &Graph) -> Result<Descriptions> {
    let built: Vec<_> = (0..graph.roots.len()).filter(|&id| !graph.roots[id].is_unbuilt).collect();
    let executables: Vec<_> = built.iter().map(|&id| &graph.roots[id].executable).collect();
    let mut descriptions = Descriptions::new();
    for (id, answer) in built.into_iter().zip(members.ask(&executables, |_| Task::Describe)?) {
        let cause = match answer.result {
            Ok(Some(Report::Described(description))) => {
                descriptions.insert(id, description);
                continue;
            }
            Ok(_) => problem!("it did not describe itself"),
            Err(problem) => problem,
        };
        console::write(Stream::Stderr, &answer.messages);
        return Err(Problem::new(graph.roots[id].label.as_str()).caused_by(cause));
    }
    Ok(descriptions)
}

/// Adds to the graph what the roots have said, and warns of each read that gives no order.
fn complete(graph: &mut Graph, descriptions: &Descriptions, selected: &BTreeSet<RootId>) {
    let mut writers = BTreeMap::new();
    for (&id, description) in descriptions {
        graph.roots[id].optional_variables.clone_from(&description.optional_variables);
        graph.roots[id]
            .commands_without_dependencies
            .clone_from(&description.commands_without_dependencies);
        if let Ok(Some(state)) = &description.state {
            graph.roots[id].state = Some(state.clone());
            writers.insert(&state.identity, id);
        }
    }
    for (&reader, description) in descriptions {
        for dependency in &description.dependencies {
            graph.add_read(reader, graph.id(dependency), None);
        }
        let mut warnings = BTreeSet::new();
        for StateRead { place, state, outputs } in &description.reads {
            let why = match state.as_ref().map(|state| writers.get(&state.identity)) {
                Err(cause) => {
                    format!("a state whose address cannot be worked out, because {}", cause.text())
                }
                Ok(Some(&writer))
                    if writer != reader && !graph.add_read(reader, writer, outputs.as_ref()) =>
                {
                    format!(
                        "the state of {}, which in turn depends on this root",
                        graph.roots[writer].label
                    )
                }
                Ok(_) => continue,
            };
            warnings.insert(format!("{place} reads {why}. So this root does not wait for it, and its plan may be out of date"));
        }
        if selected.contains(&reader) {
            for warning in &warnings {
                console::warn(format_args!("{}: {warning}", graph.roots[reader].label));
            }
        }
        graph.roots[reader].warnings = warnings.into_iter().collect();
    }
}

/// Asks of every root that is not selected too, since a selected one might take over its state.
fn resolve(members: &Members, graph: &Graph, descriptions: &mut Descriptions) -> Result<()> {
    let unknown: Vec<_> = descriptions
        .iter()
        .filter(|(_, description)| description.state.is_err())
        .map(|(&id, _)| id)
        .collect();
    let executables: Vec<_> = unknown.iter().map(|&id| &graph.roots[id].executable).collect();
    for (id, answer) in unknown.into_iter().zip(members.ask(&executables, |_| Task::Locate)?) {
        match answer.result {
            Ok(Some(Report::Described(description))) => drop(descriptions.insert(id, description)),
            // Its backend may be one that this very run creates.
            _ => {
                let label = &graph.roots[id].label;
                answer
                    .text()
                    .lines()
                    .for_each(|line| console::print(format_args!("{label} | {line}")));
                console::warn(format_args!(
                    "the backend of {label} cannot be reached yet, so its state address is compared only once it is planned"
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
    let own = graph
        .roots
        .iter()
        .zip(states)
        .filter_map(|(root, state)| Some((&root.label, state.as_ref()?)));
    let others = graph.other_states.iter().filter(|(label, _)| !graph.holds(label));
    let mut users: BTreeMap<&str, (&str, Vec<&Label>)> = BTreeMap::new();
    for (label, StateAddress { identity, shown }) in own.chain(others) {
        users.entry(identity).or_insert((shown, Vec::new())).1.push(label);
    }
    let is_concerned = |label: &&Label| graph.holds(label) && concerned.contains(&graph.id(label));
    let shared = users
        .into_values()
        .filter(|(_, labels)| labels.len() > 1 && labels.iter().any(is_concerned));
    let problem = |(shown, labels): (&str, Vec<&Label>)| {
        let labels: Vec<_> = labels.iter().map(|label| label.as_str()).collect();
        Problem::new(format!("{} keep their state in the same place ({shown}), so each would destroy what another made", labels.join(" and ")))
            .fix("give each its own address, in its backend block or backend_config, or its own workspace")
    };
    shared.map(problem).collect()
}

fn check_inputs(graph: &Graph, descriptions: &Descriptions, id: RootId) -> Vec<Problem> {
    let label = &graph.roots[id].label;
    let check = |(name, source): (&String, &OutputOf)| {
        let (binary, from) = (&source.binary, descriptions.get(&graph.id(&source.binary))?);
        Some(match (descriptions[&id].variables.get(name), from.outputs.get(&source.output)) {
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
            (Some(false), Some(true)) => exposure(label, name, source),
            _ if matches!(from.state, Ok(None)) => {
                Problem::new(format!("{label} takes an output of {binary}, which keeps no state"))
                    .fix("remove disposable_state from that module")
            }
            _ => return None,
        })
    };
    graph.roots[id].inputs_from.iter().filter_map(check).collect()
}
