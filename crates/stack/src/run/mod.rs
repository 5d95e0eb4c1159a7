//! Starts the members in order and relays what they say.

mod approval;
mod events;

use crate::{
    graph::{Graph, RootId},
    jobs::{Goal, JobId, Jobs, Next, Outcome},
    options::{Command, Options},
    preflight::{self, Unknown},
    screen::Screen,
    summary,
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
    Result,
    console::{self, Stream},
    files,
    os::{self, Interrupt},
    problem,
};
use tf_deploy::{
    evidence,
    members::{self, Answer, Members},
};
use tf_protocol::member::{Change, Report, StateAddress, Task};
use tf_stage::new_run_id;

const REDRAW: Duration = Duration::from_millis(250);

struct Run<'a> {
    members: &'a Members<'a>,
    graph: &'a Graph,
    options: &'a Options,
    run_id: String,
    jobs: Jobs,
    states: Vec<Option<StateAddress>>,
    running: BTreeMap<JobId, Running>,
    /// The jobs whose plans await an answer. The first is being asked about.
    asking: VecDeque<JobId>,
    is_stopping: bool,
    screen: Screen,
    events: Sender<Event>,
}

struct Running {
    child: Child,
    since: Instant,
    is_applying: bool,
    /// Whether it has reported the outputs that its state has now.
    has_current_outputs: bool,
    has_reported_failure: bool,
    /// Its outcome, if the stack has turned its plan down.
    refusal: Option<Outcome>,
    /// Its output so far, which has to come right before the question about it.
    unshown: Option<Vec<(Stream, String)>>,
}

pub fn all(
    members: &Members,
    graph: &Graph,
    selected: &BTreeSet<RootId>,
    options: &Options,
) -> Result<Jobs> {
    let goal = match options.command {
        _ if options.destroys() => Goal::Destroy,
        Command::Plan => Goal::Plan,
        Command::Apply => Goal::Apply,
        _ => Goal::Output,
    };
    let (events, inbox) = mpsc::channel();
    let mut run = Run {
        members,
        graph,
        options,
        run_id: new_run_id(),
        jobs: Jobs::new(graph, selected, goal),
        states: Vec::new(),
        running: BTreeMap::new(),
        asking: VecDeque::new(),
        is_stopping: false,
        screen: Screen::new(selected.iter().map(|&id| graph.roots[id].label.as_str())),
        events: events.clone(),
    };
    // An older plan must not pass for that of a root which is now waiting, or has failed.
    selected
        .iter()
        .filter_map(|&root| run.plan_file(root))
        .try_for_each(|file| files::remove(&file))?;
    if goal != Goal::Output {
        run.states = preflight::check(members, graph, selected, Unknown::IsResolved)
            .inspect_err(|_| run.skip_the_rest())?;
    }
    if goal == Goal::Destroy {
        warn_of_dependents(graph, selected);
    }

    os::Supervisor::start()?.watch(move |interrupt| drop(events.send(Event::Interrupt(interrupt))));
    loop {
        inbox.try_iter().for_each(|event| run.handle(event));
        if !run.is_stopping && run.advance() {
            continue;
        }
        if run.running.is_empty() {
            run.skip_the_rest();
            return Ok(run.jobs);
        }
        run.show_progress();
        if let Ok(event) = inbox.recv_timeout(REDRAW) {
            run.handle(event);
        }
    }
}

fn warn_of_dependents(graph: &Graph, selected: &BTreeSet<RootId>) {
    for id in (0..graph.roots.len()).filter(|id| !selected.contains(id)) {
        if let Some(&upstream) = graph.upstreams(id).intersection(selected).next() {
            console::note(format_args!(
                "warning: {} depends on {}, and is not being destroyed",
                graph.roots[id].label, graph.roots[upstream].label
            ));
        }
    }
}

impl<'a> Run<'a> {
    fn label(&self, id: JobId) -> &'a str {
        self.graph.roots[self.jobs.all[id].root].label.as_str()
    }

    fn plan_file(&self, root: RootId) -> Option<PathBuf> {
        let dir = self.members.launch.caller.join(self.options.out.as_ref()?);
        Some(files::with_suffix(&dir.join(self.graph.roots[root].label.to_directory()), ".tfplan"))
    }

    /// Deals with one pending job, and tells whether there was one.
    fn advance(&mut self) -> bool {
        match self.jobs.next(self.graph, self.running.len() < self.options.jobs.get()) {
            Some(Next::Start(id)) => self.start(id),
            Some(Next::Skip(id, outcome)) => {
                self.screen.say(
                    self.label(id),
                    Stream::Stderr,
                    &summary::describe(self.graph, &outcome),
                );
                self.skip(id, outcome);
            }
            None => return false,
        }
        true
    }

    fn start(&mut self, id: JobId) {
        let (job, options) = (&self.jobs.all[id], self.options);
        let task = match job.only_reads {
            true if job.is_asked_for => Task::ShowOutputs,
            true => Task::ReadOutputs,
            false => Task::Change(Change {
                destroy: options.destroys(),
                plan_flags: options.plan_flags(),
                apply_flags: options.applies().then(|| options.apply_flags()),
                save_as: self.plan_file(job.root),
                upstream: self.jobs.inputs(self.graph, id),
            }),
        };
        let unshown = (options.applies() && !options.auto_approve).then(Vec::new);
        let run_id = job.is_asked_for.then_some(&*self.run_id);
        match self.members.start(&self.graph.roots[job.root].executable, task, run_id) {
            Ok(mut child) => {
                events::listen_to_member(id, &mut child, self.events.clone());
                self.running.insert(
                    id,
                    Running {
                        child,
                        since: Instant::now(),
                        is_applying: false,
                        has_current_outputs: false,
                        has_reported_failure: false,
                        refusal: None,
                        unshown,
                    },
                );
                self.jobs.all[id].has_started = true;
            }
            Err(problem) => {
                self.screen.error(self.label(id), &problem);
                self.jobs.all[id].outcome = Some(Outcome::Failed);
            }
        }
    }

    /// Ends a job without running it. Its root still leaves evidence of that.
    fn skip(&mut self, id: JobId, outcome: Outcome) {
        let job = &self.jobs.all[id];
        if job.is_asked_for && evidence::wanted_in().is_some() {
            let task = Task::RecordSkipped {
                command: self.options.name(),
                verdict: summary::verdict(self.graph, &outcome),
            };
            let member = self.members.start(
                &self.graph.roots[job.root].executable,
                task,
                Some(&self.run_id),
            );
            match member.and_then(|member| Ok(Answer::of(&member.wait_with_output()?))) {
                Ok(answer) => self.screen.say(self.label(id), Stream::Stderr, &answer.text()),
                Err(problem) => self.screen.error(self.label(id), &problem),
            }
        }
        self.jobs.all[id].outcome = Some(outcome);
    }

    fn skip_the_rest(&mut self) {
        for id in 0..self.jobs.all.len() {
            if self.jobs.all[id].outcome.is_none() {
                self.skip(id, Outcome::NotStarted);
            }
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Report(id, Report::Output { stream, text }) => self.pass_on(id, stream, text),
            Event::Report(id, Report::Failed(problem)) => {
                if let Some(job) = self.running.get_mut(&id) {
                    job.has_reported_failure = true;
                }
                self.pass_on(id, Stream::Stderr, console::error_text(&problem))
            }
            Event::Report(id, Report::LastResortState(state)) => {
                self.screen.say(self.label(id), Stream::Stderr, "the new state could be stored nowhere. Save what follows in a file, and push it with state push");
                self.screen.write(Stream::Stderr, state + "\n");
            }
            Event::Report(id, Report::Outputs(outputs)) => {
                if let Some(job) = self.running.get_mut(&id) {
                    job.has_current_outputs = true;
                }
                self.jobs.all[id].outputs = outputs;
            }
            Event::Report(id, Report::Planned(planned)) => {
                self.jobs.all[id].planned = Some(planned);
                self.consider_plan(id);
            }
            Event::Report(_, Report::Described(_)) => {}
            Event::Ended(id) => self.end(id),
            Event::Answer(answer) => self.take_answer(answer.as_deref()),
            Event::Interrupt(Interrupt::Received) => self.stop(),
            Event::Interrupt(Interrupt::MissedChildren) => {
                self.running.values_mut().for_each(|job| os::interrupt(&mut job.child))
            }
        }
    }

    fn pass_on(&mut self, id: JobId, stream: Stream, text: String) {
        match self.running.get_mut(&id).and_then(|job| job.unshown.as_mut()) {
            Some(unshown) => unshown.push((stream, text)),
            None => self.screen.say(self.label(id), stream, &text),
        }
    }

    fn end(&mut self, id: JobId) {
        self.show_unshown(id);
        let Some(mut running) = self.running.remove(&id) else { return };
        let has_succeeded = self.wait_for(id, &mut running).unwrap_or_else(|problem| {
            self.screen.error(self.label(id), &problem);
            false
        });
        let (Running { since, is_applying, refusal, .. }, job) = (running, &mut self.jobs.all[id]);
        job.time = Some(since.elapsed());
        job.outcome = refusal.or(Some(match (has_succeeded, &job.planned) {
            (false, _) if self.is_stopping => Outcome::Interrupted,
            (false, _) => Outcome::Failed,
            (true, None) => Outcome::Read,
            (true, Some(planned)) if !planned.has_changes => Outcome::Unchanged,
            (true, Some(_)) if !is_applying => Outcome::Planned,
            (true, Some(_)) if self.options.destroys() => Outcome::Destroyed,
            (true, Some(_)) => Outcome::Applied,
        }));
    }

    /// Tells whether the member did all that it was asked. Fails if it did not, and has not said why.
    fn wait_for(&self, id: JobId, running: &mut Running) -> Result<bool> {
        let (status, job) = (running.child.wait()?, &self.jobs.all[id]);
        if os::exit_of(status).killed_by.is_some() && !self.is_stopping {
            return Err(members::cause_of_death(status));
        }
        if !status.success() || running.has_reported_failure {
            return Ok(false);
        }
        let has_answered = match &job.planned {
            Some(_) if !running.is_applying => true,
            Some(_) => running.has_current_outputs,
            None => job.only_reads && running.has_current_outputs,
        };
        if !has_answered {
            return Err(problem!("it ended without reporting its result")
                .fix("run that root's own binary to see its state"));
        }
        Ok(true)
    }

    fn show_progress(&self) {
        let done = self.jobs.all.iter().filter(|job| job.outcome.is_some()).count();
        let running = self.running.iter().map(|(&id, job)| {
            let doing = match (job.is_applying, self.jobs.all[id].only_reads) {
                (true, _) => "applying",
                (_, true) => "reading",
                _ => "planning",
            };
            format!("{doing} {} ({}s)", self.label(id), job.since.elapsed().as_secs())
        });
        self.screen.show_progress(format!(
            "{done} of {} done: {}",
            self.jobs.all.len(),
            running.collect::<Vec<_>>().join(", ")
        ));
    }
}
