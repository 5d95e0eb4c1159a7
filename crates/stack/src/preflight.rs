//! What can be found wrong with a stack before any root is planned.

use crate::{
    graph::{Graph, RootId},
    options::Options,
};
use std::collections::BTreeSet;
use tf_base::{
    Problem, Result,
    console::{self, Stream},
    problem,
};
use tf_member::{Members, exposure};
use tf_protocol::member::{Report, Task};
use tf_repo::Repository;

/// Has each root that is built say what the survey may not know. No engine runs.
pub fn describe(members: &Members, graph: &mut Graph) -> Result<()> {
    let (ids, executables) = graph.built(graph.repo.ids());
    let (mut descriptions, mut problems) = (Vec::new(), Vec::new());
    for (id, answer) in ids.into_iter().zip(members.ask(&executables, |_| Task::Describe)?) {
        let cause = match answer.result {
            Ok(Some(Report::Described(description))) => {
                descriptions.push((id, description));
                continue;
            }
            Ok(_) => problem!("it did not describe itself"),
            Err(problem) => problem,
        };
        console::write(Stream::Stderr, &answer.messages);
        problems.push(Problem::new(graph.roots[id].label.as_str()).caused_by(cause));
    }
    graph.repo.update(descriptions);
    Problem::check(problems)
}

/// The stack's test, and its command `check`. It prints each root's state address.
pub fn check_offline(
    members: &Members,
    graph: &mut Graph,
    selected: &BTreeSet<RootId>,
) -> Result<()> {
    describe(members, graph)?;
    let (repo, mut problems) = (&graph.repo, faults(graph, selected));
    for &id in selected {
        let (label, description) = (repo.label(id), &repo.roots()[id].description);
        let unread = description.reads.iter().find(|read| read.place.is_none());
        if let Some(cause) =
            graph.roots[id].fault.as_ref().or(unread.and_then(|read| read.state.as_ref().err()))
        {
            problems.push(cause.clone().context(format!("{label} cannot be checked")));
        } else if let Err(why) = &description.state {
            problems.push(
                why.clone()
                    .context(format!("where {label} keeps its state cannot be known offline"))
                    .fix_instead("give that setting in the binary's backend_config, or its variable in inputs"),
            );
        }
    }
    for missing in repo.missing_outputs() {
        let is_reported = missing.place.is_none() && selected.contains(&missing.reader);
        if !is_reported
            && (selected.contains(&missing.reader) || selected.contains(&missing.writer))
        {
            problems.push(missing.problem(repo));
        }
    }
    Problem::check(problems)?;
    tell_of_doubts(graph, selected.iter().copied());
    for root in selected.iter().map(|&id| &repo.roots()[id]) {
        let shown = root.state().map_or("keeps no state", |state| &state.shown);
        console::write(Stream::Stdout, &format!("{}: {shown}\n", root.label));
    }
    Ok(())
}

/// Fails for what concerns the whole run. A missing output concerns only the two roots, and is noted in the graph.
pub fn check_before_run(
    members: &Members,
    graph: &mut Graph,
    selected: &BTreeSet<RootId>,
    options: &Options,
) -> Result<()> {
    describe(members, graph)?;
    locate(members, graph)?;
    Problem::check(faults(graph, selected))?;
    if options.destroys() || options.engine.refresh_only {
        return Ok(());
    }
    for missing in graph.repo.missing_outputs() {
        let problem = missing.problem(&graph.repo);
        if selected.contains(&missing.reader) {
            let fault = &mut graph.roots[missing.reader].fault;
            *fault =
                Some(fault.take().map_or(problem.clone(), |earlier| earlier.and(problem.clone())));
        }
        graph.roots[missing.writer].owed_outputs.entry(missing.output).or_insert(problem);
    }
    Ok(())
}

pub fn tell_of_doubts(graph: &Graph, ids: impl Iterator<Item = RootId>) {
    for id in ids {
        for doubt in &graph.repo.reads(id).doubts {
            console::note(format_args!("{}: {doubt}", graph.roots[id].label));
        }
    }
}

/// Does what `exclude_dependencies` in a Terragrunt unit asks for.
pub fn leave_out_excluded(graph: &Graph, selected: &mut BTreeSet<RootId>, command: &str) {
    for id in selected.clone() {
        let unit = &graph.repo.roots()[id];
        if !unit.description.commands_without_dependencies.iter().any(|name| name == command) {
            continue;
        }
        for upstream in graph.repo.upstreams(id) {
            if selected.remove(&upstream) {
                console::warn(format_args!(
                    "{} is left out, because {} excludes its dependencies",
                    graph.roots[upstream].label, unit.label
                ));
            }
        }
    }
}

/// Asks the engine for each address that only it can work out. That is compared again once the root has been
/// planned. A root that is not selected is asked too, since a selected one might take over its state.
fn locate(members: &Members, graph: &mut Graph) -> Result<()> {
    let unknown = graph.repo.ids().filter(|&id| graph.repo.roots()[id].description.state.is_err());
    let ((ids, executables), mut descriptions) = (graph.built(unknown), Vec::new());
    for (id, answer) in ids.into_iter().zip(members.ask(&executables, |_| Task::Locate)?) {
        match answer.result {
            Ok(Some(Report::Described(description))) => descriptions.push((id, description)),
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
    graph.repo.update(descriptions);
    Ok(())
}

fn faults(graph: &Graph, selected: &BTreeSet<RootId>) -> Vec<Problem> {
    let (repo, mut problems) = (&graph.repo, Vec::new());
    let missing = repo.missing_outputs();
    for &id in selected {
        let taken =
            missing.iter().filter(|missing| missing.reader == id && missing.place.is_none());
        problems.extend(taken.map(|missing| missing.problem(repo)));
        problems.extend(faults_of_inputs(repo, id));
        problems.extend(repo.mistyped_reads(id));
        if let Some(problem) = &repo.roots()[id].description.overridden_state {
            problems.push(Problem::new(repo.label(id).as_str()).caused_by(problem.clone()));
        }
    }
    problems.extend(repo.shared_states(&graph.states(), selected));
    problems.extend(repo.edges_against_waves(selected));
    problems
}

fn faults_of_inputs(repo: &Repository, id: RootId) -> Vec<Problem> {
    let (root, mut problems) = (&repo.roots()[id], Vec::new());
    for (name, taken) in &root.upstreams.inputs_from {
        let (label, source) = (&root.label, &repo.roots()[repo.id(&taken.binary)]);
        match (root.description.variables.get(name), source.description.outputs.get(&taken.output))
        {
            (None, _) if root.description.is_whole => problems.push(
                problem!("{label} has no variable {name:?}")
                    .fix("declare it, or remove it from inputs_from"),
            ),
            (Some(false), Some(true)) => {
                problems.push(exposure(label, name, &taken.binary, &taken.output))
            }
            (_, Some(_)) if !source.may_keep_state() => problems.push(
                problem!("{label} takes an output of {}, which keeps no state", source.label)
                    .fix("remove disposable_state from that module"),
            ),
            _ => {}
        }
    }
    problems
}
