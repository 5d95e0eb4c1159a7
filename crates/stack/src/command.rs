//! One command of a stack, from choosing its roots to its exit code.

use crate::{
    affected::{self, Analysis},
    graph::{Graph, RootId},
    new_state,
    options::{Command, Options},
    preflight::{self, Unknown},
    review::{
        Review,
        making::{self, Bases},
        store,
        summary::Summary,
    },
    run, table, unlisted,
};
use std::collections::BTreeSet;
use tf_base::{
    Label, Result,
    console::{self, Stream},
    problem,
};
use tf_engine::EngineEnv;
use tf_member::{Members, PipedInputs};
use tf_repo::{ReleaseFiles, Universe};
use tf_workspace::{Bazel, Launch};

/// `listed` is the stack's label and its roots, unless it is the one that nobody has to list.
pub fn run(
    launch: &Launch,
    listed: Option<(Label, Graph)>,
    releases: &ReleaseFiles,
) -> Result<i32> {
    let Some(mut options) = Options::read(launch, listed.is_none())? else { return Ok(0) };
    let mut review =
        options.review.as_ref().map(|dir| Review::open(&launch.caller.join(dir))).transpose()?;
    if let Some(review) = &review {
        review.restore_options(&mut options)?;
    }
    let out = options.out.as_ref().map(|dir| launch.caller.join(dir));
    if let Some(dir) = &out {
        store::forget(dir)?;
    }

    // Every member reads the same `TF_CLI_ARGS`, so a pipe in them would serve only the first.
    let (mut piped_inputs, mut env) = (PipedInputs::default(), EngineEnv::default());
    piped_inputs.capture(&[options.name()], &mut env, &launch.caller)?;
    let variable_files = options.read_variable_files(&launch.caller)?;
    let mut members = Members { env, variable_files, ..Members::of(launch) };

    let Choice { mut graph, mut selected, analysis, is_whole } =
        choose(&mut members, listed, &options, review.as_ref(), releases)?;
    if options.command == Command::Graph {
        preflight::infer_order(&members, &mut graph, &selected)?;
        console::write(Stream::Stdout, &graph.mermaid(&selected));
        return Ok(i32::from(!is_whole));
    }
    if !is_whole && options.applies() {
        // A mistyped exclusion would exclude nothing, and a missing root may have to go first.
        return Err(problem!(
            "nothing is {}, because it is not known which roots are meant",
            if options.destroys() { "destroyed" } else { "applied" }
        )
        .fix(
            "correct the patterns, or leave out the packages that cannot be loaded with -//dir/...",
        ));
    }
    let mut summary = Summary::new(&options, analysis.as_ref());
    if !is_whole {
        summary.note_missing_roots();
    }
    if let Some(dir) = &out {
        selected.iter().try_for_each(|&id| store::remove_plan(dir, &graph.roots[id].label))?;
    }
    let bases = match prepare(
        &members,
        &mut graph,
        &mut selected,
        &options,
        review.as_ref(),
        analysis.as_ref(),
    ) {
        Ok(bases) => bases,
        Err(problem) => {
            run::record_that_none_started(&members, &graph, &selected, &options);
            summary.write_failure(&launch.caller, &options, &problem)?;
            return Err(problem);
        }
    };

    let jobs = run::all(&members, &graph, &selected, &options, review.as_mut())?;
    if options.command == Command::Output {
        console::write(Stream::Stdout, &table::outputs(&graph, &jobs, options.json));
    }
    if selected.is_empty() {
        console::note("there is no root to run");
    } else {
        console::print(table::table(&graph, &jobs));
    }
    summary.add_roots(&graph, &jobs, out.as_deref())?;
    summary.write(&launch.caller, &options)?;
    if let Some(dir) = &out {
        making::finish(&members, &graph, &jobs, &summary, bases, dir, &options)?;
    }
    Ok(if is_whole { table::exit_code(&jobs, options.detailed_exitcode) } else { 1 })
}

struct Choice {
    graph: Graph,
    selected: BTreeSet<RootId>,
    /// Present with `-affected`.
    analysis: Option<Analysis>,
    /// False if a package that cannot be loaded may hide a root.
    is_whole: bool,
}

fn choose(
    members: &mut Members,
    listed: Option<(Label, Graph)>,
    options: &Options,
    review: Option<&Review>,
    releases: &ReleaseFiles,
) -> Result<Choice> {
    let launch = members.launch;
    let bazel = || Bazel::find(launch, options.bazel.as_deref());
    let universe = match &listed {
        Some((label, _)) => Universe::Stack(label.clone()),
        None => Universe::patterns(&options.patterns),
    };
    let mut analysis = None;
    if let Some(revision) = &options.affected {
        analysis = Some(affected::analyse(launch, &bazel()?, revision, &universe, releases)?);
    }
    let mut is_whole = analysis.as_ref().is_none_or(|analysis| analysis.is_whole);
    let wanted: Option<BTreeSet<Label>> = match (review, &analysis) {
        (Some(review), _) => Some(review.labels()),
        (None, Some(analysis)) => Some(analysis.affected.keys().cloned().collect()),
        (None, None) => None,
    };

    let is_idle = |pattern: &&String| wanted.iter().flatten().all(|label| !label.matches(pattern));
    if review.is_some()
        && let Some(pattern) = options.only.iter().find(is_idle)
    {
        return Err(
            problem!("-only={pattern} matches no root of the review").fix("see its summary")
        );
    }

    let graph = match listed {
        Some((_, graph)) => graph,
        None => {
            let labels = match &wanted {
                Some(labels) => labels.clone(),
                None => {
                    let found = unlisted::find(&bazel()?, &universe, &mut is_whole)?;
                    crate::graph::require_matches(&options.only, &Vec::from_iter(&found))?;
                    found
                }
            };
            unlisted::build(members, &bazel()?, labels, &options.only)?
        }
    };
    // With `-affected`, a root that `-only` names may well be one that has not been built.
    let only = if wanted.is_some() { &[][..] } else { &options.only };
    let mut selected = graph.select(only)?;
    if let Some(wanted) = &wanted {
        if review.is_some()
            && let Some(label) =
                wanted.iter().find(|label| options.includes(label) && !graph.lists(label))
        {
            return Err(problem!(
                "the review has a plan for {label}, which is no root of this stack"
            )
            .fix("apply it with the stack that has planned it"));
        }
        selected.retain(|&id| {
            wanted.contains(&graph.roots[id].label) && options.includes(&graph.roots[id].label)
        });
    }
    Ok(Choice { graph, selected, analysis, is_whole })
}

/// All that is checked before any root starts. With `-out`, it gives what each root is planned from.
fn prepare(
    members: &Members,
    graph: &mut Graph,
    selected: &mut BTreeSet<RootId>,
    options: &Options,
    review: Option<&Review>,
    analysis: Option<&Analysis>,
) -> Result<Bases> {
    if options.command != Command::Output {
        // A root that is not affected has not been built, but a copy of it may still share its state.
        graph.other_states = analysis.map(|analysis| analysis.states.clone()).unwrap_or_default();
        preflight::check(members, graph, selected, Unknown::IsResolved)?;
        let destroys = options.applies() && options.destroys();
        let command = if destroys { "destroy".to_owned() } else { options.name() };
        preflight::leave_out_excluded(graph, selected, &command);
    }
    if let Some(review) = review {
        review.refuse_differences(members, graph, selected, options)?;
        for root in &mut graph.roots {
            root.left_states = review.left_states(&root.label);
        }
    } else if let Some(analysis) = analysis
        && options.command != Command::Output
        && !options.destroys()
    {
        for root in &mut graph.roots {
            root.left_states = analysis.left_states.get(&root.label).cloned().unwrap_or_default();
        }
        new_state::forget_empty_states(members, graph, selected)?;
    }
    match &options.out {
        Some(dir) => making::record_bases(
            members,
            graph,
            selected,
            &members.launch.caller.join(dir),
            options,
        ),
        None => Ok(Bases::new()),
    }
}
