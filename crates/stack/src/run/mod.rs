//! Starts the members in order and relays what they say.

mod approval;
mod ending;
mod events;
mod further;
mod moves;
mod previews;
mod reads;
mod stopping;
mod tasks;

use crate::{
    graph::{Graph, RootId},
    jobs::{Goal, JobId, Jobs, Next, Outcome},
    options::{Command, Options},
    pending::Recording,
    review::{Review, carrying::Covers},
    screen::Screen,
    table,
};
use events::Event;
use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::PathBuf,
    process::Child,
    sync::mpsc::{self, Sender},
    time::{Duration, Instant},
};
use tf_base::{
    Label, Result,
    console::{self, Stream},
    files,
    os::{self, Interrupt},
    problem, random,
};
use tf_member::{Answer, Members};
use tf_protocol::member::{self, FurtherChange, Planned, Report, StateAddress, Task};
use tf_stage::new_run_id;

const REDRAW: Duration = Duration::from_millis(250);

struct Run<'a> {
    members: &'a Members<'a>,
    graph: &'a Graph,
    options: &'a Options,
    run_id: String,
    /// As [`member::Change::shared_schemas`].
    shared_schemas: Option<PathBuf>,
    jobs: Jobs,
    /// The saved plans that are being applied.
    review: Option<&'a mut Review>,
    /// What a review has approved for the roots that are planned anew.
    covers: Covers,
    /// Present while pending roots are applied.
    recording: Option<&'a mut Recording>,
    states: Vec<Option<StateAddress>>,
    running: BTreeMap<JobId, Running>,
    /// The jobs whose plans await an answer. The first is being asked about.
    asking: VecDeque<JobId>,
    is_stopping: bool,
    /// Whether the members have been given a signal that was sent to the stack alone.
    has_passed_on_interrupt: bool,
    screen: Screen,
    events: Sender<Event>,
}

struct Running {
    child: Child,
    since: Instant,
    /// How long it has waited for a person, and since when it is waiting now.
    waited: Duration,
    is_waiting_since: Option<Instant>,
    /// What it is doing now.
    step: String,
    /// Whether its plan is one that has been reviewed.
    has_saved_plan: bool,
    has_stale_plan: bool,
    /// Whether it has to start again after some other roots.
    is_too_early: bool,
    is_excluded: bool,
    is_failure_ignored: bool,
    /// Whether its own plan, or any further change, has been approved.
    has_begun: bool,
    /// The further change that awaits an answer.
    further: Option<FurtherChange>,
    /// Its outcome if it fails, after the stack has turned down a further change.
    further_refusal: Option<Outcome>,
    is_applying: bool,
    /// Whether it has reported the outputs that its state has now.
    has_current_outputs: bool,
    has_reported_failure: bool,
    /// Whether it has been interrupted because of `-timeout`.
    has_overrun: bool,
    /// Its outcome, if the stack has turned its plan down.
    refusal: Option<Outcome>,
    /// Its output so far. That has to come right before the question about it, and not at all if its plan is dropped.
    unshown: Option<Vec<(Stream, String)>>,
}

impl Running {
    fn working_time(&self) -> Duration {
        let waiting = self.is_waiting_since.map_or(Duration::ZERO, |since| since.elapsed());
        self.since.elapsed().saturating_sub(self.waited + waiting)
    }
}

/// Leaves the evidence of a stack that was refused before any root could start.
pub fn record_that_none_started(
    members: &Members,
    graph: &Graph,
    selected: &BTreeSet<RootId>,
    options: &Options,
) {
    Run::new(members, graph, selected, options, mpsc::channel().0).skip_the_rest();
}

/// Nobody can guess it, and so nobody can have prepared it.
fn path_for_shared_schemas() -> Result<PathBuf> {
    Ok(std::path::absolute(std::env::temp_dir())?.join(format!("schemas-{}", random::hex(16)?)))
}

pub fn all<'a>(
    members: &'a Members,
    graph: &'a Graph,
    selected: &BTreeSet<RootId>,
    options: &'a Options,
    review: Option<&'a mut Review>,
    covers: Covers,
    recording: Option<&'a mut Recording>,
) -> Result<Jobs> {
    let (events, inbox) = mpsc::channel();
    let mut run = Run {
        review,
        covers,
        recording,
        ..Run::new(members, graph, selected, options, events.clone())
    };
    run.learn_reads_of_saved_plans();

    os::Supervisor::start()?.watch(move |interrupt| drop(events.send(Event::Interrupt(interrupt))));
    loop {
        inbox.try_iter().for_each(|event| run.handle(event));
        if !run.is_stopping && run.advance() {
            continue;
        }
        if run.running.is_empty() {
            if !run.is_stopping && run.jobs.go_on(graph) {
                continue;
            }
            run.skip_the_rest();
            run.note_settled_in_review();
            if let Some(dir) = &run.shared_schemas {
                // It is only a cache, among the temporary files.
                let _ = files::remove(dir);
            }
            return Ok(run.jobs);
        }
        run.interrupt_overrunning();
        run.show_progress();
        if let Ok(event) = inbox.recv_timeout(REDRAW) {
            run.handle(event);
        }
    }
}

impl<'a> Run<'a> {
    fn new(
        members: &'a Members,
        graph: &'a Graph,
        selected: &BTreeSet<RootId>,
        options: &'a Options,
        events: Sender<Event>,
    ) -> Self {
        let goal = match options.command {
            _ if options.destroys() => Goal::Destroy,
            Command::Plan if options.engine.refresh_only => Goal::Drift,
            Command::Plan => Goal::Plan,
            Command::Apply => Goal::Apply,
            _ => Goal::Output,
        };
        let mut jobs = Jobs::new(graph, selected, goal);
        if options.applies() {
            jobs.split_into_waves(graph);
        }
        Self {
            members,
            graph,
            options,
            run_id: new_run_id(),
            shared_schemas: path_for_shared_schemas().ok(),
            jobs,
            review: None,
            recording: None,
            covers: Covers::new(),
            states: graph.states(),
            running: BTreeMap::new(),
            asking: VecDeque::new(),
            is_stopping: false,
            has_passed_on_interrupt: false,
            screen: Screen::new(selected.iter().map(|&id| graph.roots[id].label.as_str())),
            events,
        }
    }

    fn root_label(&self, id: JobId) -> &'a Label {
        &self.graph.roots[self.jobs.all[id].root].label
    }

    fn label(&self, id: JobId) -> &'a str {
        self.root_label(id).as_str()
    }

    fn destroys(&self, id: JobId) -> bool {
        self.options.destroys() || self.graph.roots[self.jobs.all[id].root].removed_at.is_some()
    }

    /// Where the plans are saved.
    fn out_dir(&self) -> Option<PathBuf> {
        Some(self.members.launch.caller.join(self.options.out.as_ref()?))
    }

    /// Deals with one pending job, and tells whether there was one.
    fn advance(&mut self) -> bool {
        match self.jobs.next(self.graph, self.running.len() < self.options.jobs.get()) {
            Some(Next::Start(id)) => self.start(id),
            Some(Next::Preview(id, awaited)) => self.start_preview(id, awaited),
            Some(Next::Skip(id, outcome)) => {
                self.screen.say(
                    self.label(id),
                    Stream::Stderr,
                    &table::describe(self.graph, &outcome),
                );
                if let Outcome::Waiting(awaited) = &outcome
                    && let Some(why) = self.jobs.why_no_preview(self.graph, awaited)
                {
                    self.note_no_preview(id, why);
                }
                self.skip(id, outcome);
            }
            Some(Next::Keep(id, outcome)) => self.jobs.all[id].outcome = Some(outcome),
            None => return false,
        }
        true
    }

    fn start(&mut self, id: JobId) {
        if let Err(problem) = self.try_to_start(id) {
            self.screen.error(self.label(id), &problem);
            let job = &mut self.jobs.all[id];
            (job.outcome, job.failure) = (Some(Outcome::Failed), Some(problem.to_string()));
        }
    }

    fn try_to_start(&mut self, id: JobId) -> Result<()> {
        if self.jobs.is_repeated(id) {
            self.announce_repeat(id);
        }
        let (task, run_id) = (self.task(id)?, self.evidence_id(id));
        let job = &self.jobs.all[id];
        let change = if let Task::Change(change) = &task { Some(change) } else { None };
        let has_saved_plan =
            change.is_some_and(|change| matches!(change.goal, member::Goal::ApplySaved { .. }));
        let may_ask = self.options.applies() && !self.options.auto_approve;
        let holds_output = !has_saved_plan && (may_ask || self.jobs.is_in_doubt(id));
        // A review's refresh has waited for nothing, and was approved like that.
        let is_planned_already =
            (has_saved_plan || change.is_none()) && !self.options.engine.refresh_only;
        let leaves_evidence = job.is_asked_for && !matches!(task, Task::ReadOutputs { .. });
        let step = if change.is_some() { "staging" } else { "reading" }.to_owned();

        let executable = self.graph.roots[job.root].executable.as_ref();
        let executable = executable.ok_or_else(|| problem!("it has not been built"))?;
        let mut child =
            self.members.start(executable, task, Some(&*run_id).filter(|_| leaves_evidence))?;
        events::listen_to_member(id, &mut child, self.events.clone());
        let running = Running {
            child,
            since: Instant::now(),
            waited: Duration::ZERO,
            is_waiting_since: None,
            step,
            has_saved_plan,
            has_stale_plan: false,
            is_too_early: false,
            is_excluded: false,
            is_failure_ignored: false,
            has_begun: false,
            further: None,
            further_refusal: None,
            is_applying: false,
            has_current_outputs: false,
            has_reported_failure: false,
            has_overrun: false,
            refusal: None,
            unshown: holds_output.then(Vec::new),
        };
        self.running.insert(id, running);
        self.jobs.start(id, is_planned_already);
        Ok(())
    }

    /// Each attempt leaves evidence of its own.
    fn evidence_id(&self, id: JobId) -> String {
        match self.jobs.all[id].attempts {
            0 => self.run_id.clone(),
            earlier => format!("{}-{}", self.run_id, earlier + 1),
        }
    }

    /// Ends a job without running it. Its root still leaves evidence of that.
    fn skip(&mut self, id: JobId, outcome: Outcome) {
        let job = &self.jobs.all[id];
        if job.is_asked_for
            && let Some(executable) = &self.graph.roots[job.root].executable
            && tf_member::evidence_dir().is_some()
        {
            let task = Task::RecordSkipped {
                command: self.options.name(),
                verdict: table::verdict(self.graph, &outcome),
            };
            let member = self.members.start(executable, task, Some(&self.evidence_id(id)));
            match member.and_then(|member| Ok(Answer::of(&member.wait_with_output()?))) {
                Ok(answer) => self.screen.say(self.label(id), Stream::Stderr, &answer.text()),
                Err(problem) => self.screen.error(self.label(id), &problem),
            }
        }
        self.jobs.all[id].outcome = Some(outcome);
    }

    fn skip_the_rest(&mut self) {
        for id in 0..self.jobs.all.len() {
            if self.jobs.all[id].outcome.is_some() {
                continue;
            }
            match self.jobs.standing_outcome(self.graph, id) {
                Some(outcome) => self.jobs.all[id].outcome = Some(outcome),
                None => self.skip(id, Outcome::NotStarted),
            }
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Report(id, report) => self.take_report(id, *report),
            Event::Ended(id) => self.end(id),
            Event::Answer(answer) => self.take_answer(answer.as_deref()),
            Event::Interrupt(Interrupt::Received) => self.stop(),
            Event::Interrupt(Interrupt::MissedChildren) => self.pass_on_interrupt(),
        }
    }

    fn take_report(&mut self, id: JobId, report: Report) {
        match report {
            Report::Output { stream, text } => self.pass_on(id, stream, text),
            Report::Failed(problem) => {
                if let Some(job) = self.running.get_mut(&id) {
                    job.has_reported_failure = true;
                }
                self.jobs.all[id].failure.get_or_insert_with(|| problem.to_string());
                if !self.is_preview(id) {
                    self.pass_on(id, Stream::Stderr, console::error_text(&problem));
                }
            }
            Report::LastResortState(state) => {
                self.screen.say(self.label(id), Stream::Stderr, "the new state could be stored nowhere. Save what follows in a file, and push it with state push");
                self.screen.write(Stream::Stderr, state + "\n");
            }
            Report::Outputs(outputs) => {
                if let Some(job) = self.running.get_mut(&id) {
                    job.has_current_outputs = true;
                    if job.is_applying {
                        self.jobs.note_applied(id, &outputs);
                    }
                }
                self.jobs.all[id].outputs = Some(outputs);
            }
            Report::Planned(planned) => {
                self.jobs.all[id].planned = Some(planned);
                self.consider_plan(id);
            }
            Report::Further(change) => self.consider_further_change(id, change),
            Report::FailureIgnored => {
                self.running.entry(id).and_modify(|job| job.is_failure_ignored = true);
            }
            Report::EngineFailed(said) => self.jobs.all[id].failure = Some(said),
            Report::Step(step) => {
                self.running.entry(id).and_modify(|job| job.step = step);
            }
            Report::Excluded => {
                self.running.entry(id).and_modify(|job| job.is_excluded = true);
            }
            Report::Stale => {
                self.running.entry(id).and_modify(|job| job.has_stale_plan = true);
            }
            Report::NothingToDestroy => {
                self.jobs.all[id].planned = Some(Planned::without_changes())
            }
            Report::StateVersion(version) => self.jobs.all[id].state_version = Some(version),
            Report::LeftState(version) => self.note_own_state(id, version),
            Report::Described(_)
            | Report::ChangingOutputs(_)
            | Report::Objects(_)
            | Report::StatesRead(_)
            | Report::HasResources(_)
            | Report::Basis(_)
            | Report::Differences(_) => {}
        }
    }

    fn pass_on(&mut self, id: JobId, stream: Stream, text: String) {
        match self.running.get_mut(&id).and_then(|job| job.unshown.as_mut()) {
            Some(unshown) => unshown.push((stream, text)),
            None => self.screen.say(self.label(id), stream, &text),
        }
    }

    fn show_progress(&self) {
        let done = self.jobs.all.iter().filter(|job| job.outcome.is_some()).count();
        let running = self.running.iter().map(|(&id, job)| {
            format!("{} {} ({}s)", job.step, self.label(id), job.working_time().as_secs())
        });
        self.screen.show_progress(format!(
            "{done} of {} done: {}",
            self.jobs.all.len(),
            running.collect::<Vec<_>>().join(", ")
        ));
    }
}
