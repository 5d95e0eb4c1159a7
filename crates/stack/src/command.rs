//! One command of a stack, from choosing its roots to its exit code.

use crate::{
    affected::Orphan,
    choice::{self, Choice, Stack},
    destroying, diagram,
    jobs::Jobs,
    new_state,
    options::{Command, Options},
    pending::Recording,
    preflight,
    review::{
        self, Review, across,
        carrying::Covers,
        making::{self, Bases},
        store,
        summary::Summary,
    },
    run, table, waiting,
};
use std::path::PathBuf;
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
    for file in &options.summary {
        files::remove(&files::behind_links(&launch.caller.join(file)))?;
    }
    let open = |dir: &PathBuf| Review::open(&launch.caller.join(dir));
    let review = options.review.as_ref().map(open).transpose()?;
    if let Some(review) = &review {
        review.restore_options(&mut options)?;
    }
    let approved = options.approved.as_ref().map(open).transpose()?;
    if let Some(dir) = &options.out {
        store::forget(&launch.caller.join(dir))?;
    }

    // Every member reads the same `TF_CLI_ARGS`, so a pipe in them would serve only the first.
    let (mut piped_inputs, mut env) = (PipedInputs::default(), EngineEnv::default());
    piped_inputs.capture(&[options.name()], &mut env, &launch.caller)?;
    tf_stage::seal::check_variables()?;
    review::pass_on_sealing(&mut env, review.as_ref().or(approved.as_ref()))?;
    let variable_files = options.read_variable_files(&launch.caller)?;
    let mut members = Members { env, variable_files, ..Members::of(launch) };

    let mut choice = choice::choose(&mut members, stack, &options, review.as_ref(), releases)?;
    let Choice { graph, selected, is_whole, .. } = &mut choice;
    match options.command {
        Command::Check => preflight::check_offline(&members, graph, selected)?,
        Command::Graph => {
            preflight::describe(&members, graph).unwrap_or_else(console::warn);
            preflight::tell_of_doubts(graph, selected.iter().copied());
            let draw = if options.json { diagram::json } else { diagram::mermaid };
            console::write(Stream::Stdout, &draw(&graph.repo, selected));
        }
        // A mistyped exclusion would exclude nothing, and a missing root may have to go first.
        _ if !*is_whole && options.applies() => {
            let done = if options.destroys() { "destroyed" } else { "applied" };
            return Err(problem!("nothing is {done}, because it is not known which roots are meant")
                .fix("correct the patterns, or leave out the packages that cannot be loaded with -//dir/..."));
        }
        _ => return run_roots(&members, choice, &options, review, approved.as_ref()),
    }
    Ok(i32::from(!*is_whole))
}

/// `review` is the one to apply, and `approved` the one that `-approved` names.
fn run_roots(
    members: &Members,
    mut choice: Choice,
    options: &Options,
    mut review: Option<Review>,
    approved: Option<&Review>,
) -> Result<i32> {
    let caller = &members.launch.caller;
    let out = options.out.as_ref().map(|dir| caller.join(dir));
    let mut summary = Summary::new(members.launch, options, &choice);
    if let Some(dir) = &out {
        for &id in &choice.selected {
            store::remove_plan(dir, &choice.graph.roots[id].label)?;
        }
    }
    let chosen = choice.selected.clone();
    let Prepared { bases, mut recording } =
        match prepare(members, &mut choice, options, review.as_ref()) {
            Ok(prepared) => prepared,
            Err(problem) => {
                run::record_that_none_started(members, &choice.graph, &choice.selected, options);
                summary.note_failure(&problem);
                summary.write(caller, options)?;
                return Err(problem);
            }
        };

    let Choice { graph, selected, pending, .. } = &mut choice;
    let covers = match (&review, approved) {
        (Some(review), _) => review.previews(),
        (_, Some(approved)) => {
            approved.carry_over(members, graph, selected, options, pending.as_ref())?
        }
        _ => Covers::new(),
    };
    let mut jobs =
        run::all(members, graph, selected, options, review.as_mut(), covers, recording.as_mut())?;
    let recorded = recording.map_or(Ok(()), |recording| recording.finish(graph, &jobs, &chosen));
    if options.command != Command::Output && !options.destroys() {
        summary.across_roots = across::find(graph, &jobs);
    }
    if options.command == Command::Plan {
        across::report(&summary.across_roots, graph, &mut jobs, out.as_deref())?;
    }
    for (id, warning) in jobs.cycle_warnings(graph) {
        console::warn(format_args!("{}: {warning}", graph.roots[id].label));
        graph.roots[id].warnings.push(warning);
    }
    if options.command == Command::Output {
        console::write(Stream::Stdout, &table::outputs(graph, &jobs, options.json));
    }
    if selected.is_empty() {
        console::note("there is no root to run");
    } else {
        console::print(table::table(graph, &jobs));
    }

    summary.add_roots(graph, &jobs, out.as_deref())?;
    match &recorded {
        Ok(()) => summary.exit_code = exit_code(&jobs, &choice, options),
        Err(problem) => summary.note_failure(problem),
    }
    summary.write(caller, options)?;
    if let Some(dir) = &out {
        making::finish(members, &choice, &jobs, &summary, bases, dir, options)?;
    }
    recorded.map(|()| summary.exit_code)
}

fn exit_code(jobs: &Jobs, choice: &Choice, options: &Options) -> i32 {
    if !choice.is_whole {
        return 1;
    }
    let abandons =
        choice.analysis.iter().flat_map(|analysis| &analysis.orphaned).any(Orphan::is_abandoned);
    match table::exit_code(jobs, options.detailed_exitcode) {
        0 if abandons && options.detailed_exitcode => EXIT_HAS_CHANGES,
        code => code,
    }
}

#[derive(Default)]
struct Prepared {
    /// With `-out`, what each root is planned from.
    bases: Bases,
    /// Present if pending roots are applied.
    recording: Option<Recording>,
}

/// All that is checked before any root starts.
fn prepare(
    members: &Members,
    choice: &mut Choice,
    options: &Options,
    review: Option<&Review>,
) -> Result<Prepared> {
    let Choice { graph, selected, analysis, pending, .. } = choice;
    if options.command != Command::Output {
        preflight::check_before_run(members, graph, selected, options)?;
        for command in options.counts_as(options.destroys()) {
            preflight::leave_out_excluded(graph, selected, &command);
        }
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
    let mut prepared = Prepared::default();
    if let Some(dir) = &options.out {
        let dir = members.launch.caller.join(dir);
        prepared.bases = making::record_bases(members, graph, selected, &dir, options)?;
    }
    if let Some(planned) = pending.clone().filter(|_| options.applies()) {
        let workspace = members.launch.require_workspace()?;
        prepared.recording = Some(Recording::start(&workspace, planned, !selected.is_empty())?);
    }
    Ok(prepared)
}
