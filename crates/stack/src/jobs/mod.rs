//! What has to be done for each root, and what may start next. No I/O.

mod moves;
mod outputs;
mod previews;
mod reads;
#[cfg(test)]
mod tests;
mod waves;

pub use outputs::UsedOutputs;

use crate::graph::{Graph, RootId};
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};
use tf_protocol::{
    member::{OutputNames, Outputs, Planned, StateVersion},
    objects::Object,
    overview::Counts,
};
use tf_repo::Order;

/// A position in `Jobs::all`.
pub type JobId = usize;

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Plan,
    /// A plan that only refreshes. It changes no output, so no root need wait for another.
    Drift,
    Apply,
    /// Planned or applied, in reverse order.
    Destroy,
    Output,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Read,
    Unchanged,
    Planned,
    Applied,
    Destroyed,
    /// On these roots' outputs. If the job has a plan, that is a preview.
    Waiting(BTreeSet<RootId>),
    /// Because of this root.
    Skipped(RootId),
    /// By its own `exclude` block, as a Terragrunt unit.
    Excluded,
    Declined,
    Vetoed,
    /// An earlier `apply` of the same review has done it.
    AppliedBefore,
    /// It has a new plan that nobody has reviewed, and nobody is there to approve it.
    Left,
    /// It still has changes, although it has been applied again after a root that it reads in a cycle.
    Unsettled,
    /// Its state has changed since the review, and not provably by the review's own apply.
    Stale,
    SharesState,
    /// It would start from an empty state while it has left another behind, and nobody has confirmed that.
    LeavesState,
    Failed,
    /// It has failed, and its `errors` block says to go on. It is neither done nor in anybody's way.
    FailureIgnored,
    Interrupted,
    /// It was interrupted because of `-timeout`.
    TimedOut,
    NotStarted,
}

impl Outcome {
    /// Whether the root is as its configuration says, given what it has read.
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Unchanged | Self::Applied | Self::AppliedBefore)
    }

    /// Whether an apply has left the root for a later run, although nothing has failed.
    fn is_put_off(&self) -> bool {
        matches!(self, Self::Left | Self::Unsettled | Self::Waiting(_))
    }

    pub fn is_failure(&self) -> bool {
        matches!(
            self,
            Self::Skipped(_)
                | Self::Declined
                | Self::Vetoed
                | Self::Stale
                | Self::SharesState
                | Self::LeavesState
                | Self::Failed
                | Self::Interrupted
                | Self::TimedOut
                | Self::NotStarted
        )
    }
}

#[derive(Default)]
pub struct Job {
    pub root: RootId,
    /// Whether it only reads outputs.
    pub only_reads: bool,
    /// False if it is only done for the sake of other jobs.
    pub is_asked_for: bool,
    pub has_started: bool,
    pub outcome: Option<Outcome>,
    /// Present once it has reported them.
    pub outputs: Option<Outputs>,
    /// The version of the state that its plan is about.
    pub state_version: Option<StateVersion>,
    /// Why it has failed, fit to be published.
    pub failure: Option<String>,
    /// Whether a saved plan has turned out to be stale, so that it is planned again.
    pub is_planned_again: bool,
    pub planned: Option<Planned>,
    /// If its plan is a preview, the roots that it waits on.
    pub previewed_after: BTreeSet<RootId>,
    /// Why it has no preview, if it is waiting and one was wanted.
    pub no_preview: Option<String>,
    /// Without the time spent waiting for a person.
    pub time: Option<Duration>,
    /// How often it has been started.
    pub attempts: usize,
    /// What earlier attempts have applied.
    pub applied: Option<Counts>,
    /// How many waves of this run go before its own. It is 0 for all, unless they are applied.
    waves_before: usize,
    /// The outcome that it keeps, unless a state that it reads turns out to have changed.
    earlier: Option<Outcome>,
    /// The jobs that give its inputs, by their root.
    sources: BTreeMap<RootId, JobId>,
    /// All jobs that must end first.
    needs: BTreeSet<JobId>,
    /// Those that it would need too, but for a cycle. It is still skipped if one has failed.
    needs_in_cycle: BTreeSet<JobId>,
    /// The jobs whose states it reads, each with the outputs that it uses.
    reads: BTreeMap<JobId, OutputNames>,
    /// Those that only its plan can rule out.
    may_read: BTreeSet<JobId>,
    /// Whether it lets those go first, for as long as anything else can run.
    is_holding_back: bool,
    /// When it has read other states, by [`Jobs::clock`].
    read_at: u64,
    /// When it has been applied, and which outputs that has changed.
    changes: Vec<(u64, BTreeSet<String>)>,
}

impl Job {
    /// Present if its last plan, which is the one that is counted, has not been applied.
    pub fn applied_in_earlier_round(&self) -> Option<Counts> {
        self.applied.filter(|_| self.outcome != Some(Outcome::Applied))
    }
}

pub enum Next {
    Start(JobId),
    /// It waits on these roots, whose plans tell what their outputs will be.
    Preview(JobId, BTreeSet<RootId>),
    Skip(JobId, Outcome),
    /// Nothing has changed for it, so its last attempt stands.
    Keep(JobId, Outcome),
}

pub struct Jobs {
    pub all: Vec<Job>,
    /// What roots with `import` blocks have told ahead of their turn, or from outside the run. `None` if one could not.
    pub objects_ahead: BTreeMap<RootId, Option<Vec<Object>>>,
    goal: Goal,
    /// The job that plans each selected root.
    planning: BTreeMap<RootId, JobId>,
    /// Counts starts and applies, to tell which came first.
    clock: u64,
    /// Above 1 while roots are planned again, because a state that they read has changed after they did.
    round: usize,
    /// How many waves are over. The jobs of the next one may start.
    waves_over: usize,
}

impl Jobs {
    pub fn new(graph: &Graph, selected: &BTreeSet<RootId>, goal: Goal) -> Self {
        let (repo, mut jobs) = (
            &graph.repo,
            Self {
                all: Vec::new(),
                objects_ahead: BTreeMap::new(),
                goal,
                planning: BTreeMap::new(),
                clock: 0,
                round: 1,
                waves_over: 0,
            },
        );
        let reading =
            |root, is_asked_for| Job { root, only_reads: true, is_asked_for, ..Job::default() };
        if goal == Goal::Output {
            jobs.all.extend(selected.iter().map(|&root| reading(root, true)));
            return jobs;
        }
        let is_reversed = goal == Goal::Destroy;
        let sources = selected.iter().flat_map(|&root| repo.sources(root));
        let to_read: BTreeSet<_> =
            sources.filter(|root| is_reversed || !selected.contains(root)).collect();
        jobs.all.extend(to_read.iter().map(|&root| reading(root, false)));
        let read: BTreeMap<_, _> = to_read.into_iter().zip(0..).collect();

        let (order, mut roots) =
            (Order::of(repo, selected), Vec::from_iter(selected.iter().copied()));
        roots.sort_by_key(|&root| !repo.reads(root).possible.is_disjoint(selected));
        roots = order.sorted(&roots);
        if is_reversed {
            roots.reverse();
        }
        jobs.planning = roots.iter().copied().zip(jobs.all.len()..).collect();
        for &root in &roots {
            let giver = |source| {
                (source, read.get(&source).copied().unwrap_or_else(|| jobs.planning[&source]))
            };
            let sources: BTreeMap<_, _> = repo.sources(root).into_iter().map(giver).collect();
            let needs = sources.values().copied().collect();
            jobs.all.push(Job { root, is_asked_for: true, needs, sources, ..Job::default() });
        }
        for &root in &roots {
            for upstream in order.upstreams_among(root, selected) {
                let (first, second) = if is_reversed { (root, upstream) } else { (upstream, root) };
                jobs.all[jobs.planning[&second]].needs.insert(jobs.planning[&first]);
            }
        }
        for &root in &roots {
            let earlier =
                graph.roots[root].goes_after.iter().filter_map(|&root| jobs.of_root(root));
            let earlier = Vec::from_iter(earlier);
            jobs.all[jobs.planning[&root]].needs.extend(earlier);
        }
        jobs.add_reads(repo);
        jobs
    }

    /// The job that plans a root, if it is selected.
    pub fn of_root(&self, root: RootId) -> Option<JobId> {
        self.planning.get(&root).copied()
    }

    /// The first job that can be dealt with. It is to be started only if `has_room`.
    pub fn next(&self, graph: &Graph, has_room: bool) -> Option<Next> {
        // These fail at once, which holds up even the roots that come before them in a cycle.
        let is_doomed = |&id: &JobId| {
            self.all[id].attempts == 0 && graph.roots[self.all[id].root].fault.is_some()
        };
        if let Some(id) = self.pending().find(is_doomed) {
            return Some(Next::Start(id));
        }
        self.pending().filter(|&id| self.is_ready(id) && !self.is_held_back(id)).find_map(|id| {
            if let Some(outcome) = self.standing_outcome(graph, id) {
                return Some(Next::Keep(id, outcome));
            }
            match self.obstacle(graph, id) {
                Some(Outcome::Waiting(awaited)) if self.can_preview_after(&awaited) => {
                    has_room.then_some(Next::Preview(id, awaited))
                }
                Some(outcome) => Some(Next::Skip(id, outcome)),
                None => has_room.then_some(Next::Start(id)),
            }
        })
    }

    /// `is_planned_already` is for a plan from before this run.
    pub fn start(&mut self, id: JobId, is_planned_already: bool) {
        self.clock += 1;
        let job = &mut self.all[id];
        job.read_at = if is_planned_already { 0 } else { self.clock };
        (job.has_started, job.attempts) = (true, job.attempts + 1);
        (job.earlier, job.planned, job.failure) = (None, None, None);
    }

    fn pending(&self) -> impl Iterator<Item = JobId> {
        (0..self.all.len()).filter(|&id| {
            let job = &self.all[id];
            !job.has_started && job.outcome.is_none() && job.waves_before <= self.waves_over
        })
    }

    fn has_ended(&self, id: JobId) -> bool {
        self.all[id].outcome.is_some()
    }

    fn is_ready(&self, id: JobId) -> bool {
        self.all[id].needs.iter().all(|&need| self.has_ended(need))
    }

    /// What becomes of a job that is ready, if it cannot start.
    fn obstacle(&self, graph: &Graph, id: JobId) -> Option<Outcome> {
        let job = &self.all[id];
        let others = job.needs.iter().chain(&job.needs_in_cycle).map(|&need| &self.all[need]);
        let others = others.chain(self.in_earlier_waves(job));
        let ended = Vec::from_iter(others.filter_map(|need| Some((need, need.outcome.as_ref()?))));
        match ended.iter().find(|(need, outcome)| self.stops(job, need, outcome)) {
            Some((_, Outcome::Skipped(cause))) => return Some(Outcome::Skipped(*cause)),
            Some((need, _)) => return Some(Outcome::Skipped(need.root)),
            None => {}
        }
        let mut awaited = self.awaited(graph, job);
        if matches!(self.goal, Goal::Apply | Goal::Destroy) {
            // A root that is left for later holds up all that come after it.
            let left = ended.iter().filter(|(_, outcome)| outcome.is_put_off());
            awaited.extend(left.map(|(need, _)| need.root));
        }
        (!awaited.is_empty()).then_some(Outcome::Waiting(awaited))
    }

    /// Whether `job` must be skipped because `need` has ended like this.
    fn stops(&self, job: &Job, need: &Job, outcome: &Outcome) -> bool {
        match self.goal {
            Goal::Drift => {
                outcome.is_failure()
                    && job.sources.contains_key(&need.root)
                    && need.outputs.is_none()
            }
            // The plan is made all the same, and the others' plans are as good as ever.
            Goal::Plan if *outcome == Outcome::Vetoed => false,
            _ => outcome.is_failure(),
        }
    }
}
