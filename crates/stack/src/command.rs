//! One command of a stack, from choosing its roots to its exit code.

use crate::{
    affected::{Analysis, Orphan},
    choice::{self, Choice, Stack},
    destroying, diagram,
    graph::{Graph, RootId},
    jobs::Jobs,
    new_state,
    options::{Command, Options},
    pending::Recording,
    preflight,
    review::{
        Review, across,
        carrying::Covers,
        making::{self, Bases},
        store,
        summary::Summary,
    },
    run, table, waiting,
};
use std::collections::BTreeSet;
use tf_base::{
    Result,
    console::{self, Stream},
    files, problem,
};
use tf_engine::{EXIT_HAS_CHANGES, EngineEnv};
use tf_member::{Members, PipedInputs};
use tf_repo::ReleaseFiles;
use tf_workspace::Launch;

pub fn run(launch: &Launch, stack: &Stack, releases: &ReleaseFiles) -> Result<i32> {
    let takes_patterns = matches!(stack, Stack::Unlisted { .. });
    let Some(mut options) = Options::read(launch, takes_patterns)? else { return Ok(0) };
    if options.command == Command::Wait {
        return waiting::wait(launch, options.timeout);
    }
    // An older summary must not pass for that of a run which stops before it has one.
    options
        .summary
        .iter()
        .try_for_each(|file| files::remove(&files::behind_links(&launch.caller.join(file))))?;
    let mut review =
        options.review.as_ref().map(|dir| Review::open(&launch.caller.join(dir))).transpose()?;
    if let Some(review) = &review {
        review.restore_options(&mut options)?;
    }
    let approved =
        options.approved.as_ref().map(|dir| Review::open(&launch.caller.join(dir))).transpose()?;
    let out = options.out.as_ref().map(|dir| launch.caller.join(dir));
    if let Some(dir) = &out {
        store::forget(dir)?;
    }

    // Every member reads the same `TF_CLI_ARGS`, so a pipe in them would serve only the first.
    let (mut piped_inputs, mut env) = (PipedInputs::default(), EngineEnv::default());
    piped_inputs.capture(&[options.name()], &mut env, &launch.caller)?;
    tf_stage::seal::check_variables()?;
    crate::review::pass_on_sealing(&mut env, review.as_ref().or(approved.as_ref()))?;
    let variable_files = options.read_variable_files(&launch.caller)?;
    let mut members = Members { env, variable_files, ..Members::of(launch) };

    let Choice { mut graph, mut selected, analysis, pending, other_waves, is_whole } =
        choice::choose(&mut members, stack, &options, review.as_ref(), releases)?;
    if options.command == Command::Check {
        preflight::check_offline(&members, &mut graph, &selected)?;
        return Ok(i32::from(!is_whole));
    }
    if options.command == Command::Graph {
        preflight::describe(&members, &mut graph).unwrap_or_else(console::warn);
        preflight::tell_of_doubts(&graph, selected.iter().copied());
        let draw = if options.json { diagram::json } else { diagram::mermaid };
        console::write(Stream::Stdout, &draw(&graph.repo, &selected));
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
    let mut summary = Summary::new(launch, &options, analysis.as_ref());
    summary.other_waves = other_waves;
    if !is_whole {
        summary.note_missing_roots();
    }
    if let Some(dir) = &out {
        selected.iter().try_for_each(|&id| store::remove_plan(dir, &graph.roots[id].label))?;
    }
    let chosen = selected.clone();
    let prepared =
        prepare(&members, &mut graph, &mut selected, &options, review.as_ref(), analysis.as_ref());
    let prepared = prepared.and_then(|bases| {
        let recorded = pending.clone().filter(|_| options.applies());
        let start =
            |planned| Recording::start(&launch.require_workspace()?, planned, &graph, &selected);
        Ok((bases, recorded.map(start).transpose()?))
    });
    summary.pending = pending;
    let (bases, mut recording) = match prepared {
        Ok(prepared) => prepared,
        Err(problem) => {
            run::record_that_none_started(&members, &graph, &selected, &options);
            summary.write_failure(&launch.caller, &options, &problem)?;
            return Err(problem);
        }
    };

    let covers = match (&review, &approved) {
        (Some(review), _) => review.previews(),
        (_, Some(approved)) => approved.carry_over(&members, &graph, &selected, &options)?,
        _ => Covers::new(),
    };
    let mut jobs = run::all(
        &members,
        &graph,
        &selected,
        &options,
        review.as_mut(),
        covers,
        recording.as_mut(),
    )?;
    let recorded = recording.map_or(Ok(()), |recording| recording.finish(&graph, &jobs, &chosen));
    if options.command != Command::Output && !options.destroys() {
        summary.across_roots = across::find(&graph, &jobs);
    }
    if options.command == Command::Plan {
        across::report(&summary.across_roots, &graph, &mut jobs, out.as_deref())?;
    }
    for (id, warning) in jobs.cycle_warnings(&graph) {
        console::warn(format_args!("{}: {warning}", graph.roots[id].label));
        graph.roots[id].warnings.push(warning);
    }
    if options.command == Command::Output {
        console::write(Stream::Stdout, &table::outputs(&graph, &jobs, options.json));
    }
    if selected.is_empty() {
        console::note("there is no root to run");
    } else {
        console::print(table::table(&graph, &jobs));
    }
    summary.add_roots(&graph, &jobs, out.as_deref())?;
    match &recorded {
        Ok(()) => summary.exit_code = exit_code(&jobs, analysis.as_ref(), is_whole, &options),
        Err(problem) => summary.note_failure(problem),
    }
    summary.write(&launch.caller, &options)?;
    if let Some(dir) = &out {
        making::finish(&members, &graph, &jobs, &summary, bases, dir, &options)?;
    }
    recorded.map(|()| summary.exit_code)
}

fn exit_code(jobs: &Jobs, analysis: Option<&Analysis>, is_whole: bool, options: &Options) -> i32 {
    if !is_whole {
        return 1;
    }
    let abandons =
        analysis.iter().flat_map(|analysis| &analysis.orphaned).any(Orphan::is_abandoned);
    match table::exit_code(jobs, options.detailed_exitcode) {
        0 if abandons && options.detailed_exitcode => EXIT_HAS_CHANGES,
        code => code,
    }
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
        preflight::check_before_run(members, graph, selected, options)?;
        let destroys = options.applies() && options.destroys();
        let command = if destroys { "destroy".to_owned() } else { options.name() };
        preflight::leave_out_excluded(graph, selected, &command);
        if options.destroys() {
            destroying::prepare(members, graph, selected)?;
        }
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
