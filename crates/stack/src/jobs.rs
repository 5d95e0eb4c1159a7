//! What has to be done for each root, and what may start next. No I/O.

use crate::graph::{Graph, RootId};
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};
use tf_base::{Label, digest};
use tf_protocol::member::{Absence, OutputValue, Outputs, Planned, StateVersion};

/// For each upstream, a digest of those of its outputs that a root uses.
pub type UsedOutputs = BTreeMap<Label, String>;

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
    /// On these roots' outputs.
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
    /// Its state has changed since the review, and not provably by the review's own apply.
    Stale,
    SharesState,
    /// It would start from an empty state while it has left another behind, and nobody has confirmed that.
    LeavesState,
    Failed,
    Interrupted,
    NotStarted,
}

impl Outcome {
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
    /// Without the time spent waiting for a person.
    pub time: Option<Duration>,
    /// The jobs that give its inputs, by their root.
    sources: BTreeMap<RootId, JobId>,
    /// All jobs that must end first. They come earlier in the list.
    needs: BTreeSet<JobId>,
}

pub enum Next {
    Start(JobId),
    Skip(JobId, Outcome),
}

pub struct Jobs {
    pub all: Vec<Job>,
    goal: Goal,
}

impl Jobs {
    pub fn new(graph: &Graph, selected: &BTreeSet<RootId>, goal: Goal) -> Self {
        let reading =
            |root, is_asked_for| Job { root, only_reads: true, is_asked_for, ..Job::default() };
        if goal == Goal::Output {
            return Self { all: selected.iter().map(|&root| reading(root, true)).collect(), goal };
        }
        let is_reversed = goal == Goal::Destroy;
        let sources = selected.iter().flat_map(|&root| graph.sources(root));
        let to_read: BTreeSet<_> =
            sources.filter(|root| is_reversed || !selected.contains(root)).collect();
        let mut all: Vec<_> = to_read.iter().map(|&root| reading(root, false)).collect();
        let read: BTreeMap<_, _> = to_read.into_iter().zip(0..).collect();

        let mut order = graph.in_order(selected);
        if is_reversed {
            order.reverse();
        }
        let changed: BTreeMap<_, _> = order.iter().copied().zip(all.len()..).collect();
        for &root in &order {
            let giver =
                |source| (source, read.get(&source).copied().unwrap_or_else(|| changed[&source]));
            let sources: BTreeMap<_, _> = graph.sources(root).into_iter().map(giver).collect();
            all.push(Job {
                root,
                is_asked_for: true,
                needs: sources.values().copied().collect(),
                sources,
                ..Job::default()
            });
        }
        for &root in &order {
            for upstream in graph.upstreams_among(root, selected) {
                let (first, second) = if is_reversed { (root, upstream) } else { (upstream, root) };
                all[changed[&second]].needs.insert(changed[&first]);
            }
        }
        Self { all, goal }
    }

    /// The first job whose needs have ended. It is to be started only if `has_room`.
    pub fn next(&self, graph: &Graph, has_room: bool) -> Option<Next> {
        let mut pending = self
            .all
            .iter()
            .enumerate()
            .filter(|(_, job)| !job.has_started && job.outcome.is_none());
        pending.find_map(|(id, job)| {
            let needs = job
                .needs
                .iter()
                .map(|&need| Some((&self.all[need], self.all[need].outcome.as_ref()?)));
            let needs = needs.collect::<Option<Vec<_>>>()?;
            let failed = needs.iter().find(|(need, outcome)| self.stops(job, need, outcome));
            let mut awaited = self.awaited(graph, job);
            if self.goal != Goal::Plan {
                // A root that is left for later holds up all that come after it.
                let left = needs
                    .iter()
                    .filter(|(_, outcome)| matches!(outcome, Outcome::Left | Outcome::Waiting(_)));
                awaited
                    .extend(left.filter(|_| self.goal != Goal::Drift).map(|(need, _)| need.root));
            }
            match failed {
                Some((_, Outcome::Skipped(cause))) => {
                    Some(Next::Skip(id, Outcome::Skipped(*cause)))
                }
                Some((need, _)) => Some(Next::Skip(id, Outcome::Skipped(need.root))),
                None if !awaited.is_empty() => Some(Next::Skip(id, Outcome::Waiting(awaited))),
                None if has_room => Some(Next::Start(id)),
                None => None,
            }
        })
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

    /// The roots whose outputs are absent or about to change, so that a plan would be untrue.
    fn awaited(&self, graph: &Graph, job: &Job) -> BTreeSet<RootId> {
        let mut awaited = BTreeSet::new();
        if !matches!(self.goal, Goal::Plan | Goal::Drift) || job.only_reads {
            return awaited;
        }
        let root = &graph.roots[job.root];
        for (variable, source) in &root.inputs_from {
            let giver = &self.all[job.sources[&graph.id(&source.binary)]];
            let is_awaited = match &giver.planned {
                // An absent output that no plan would create is null or an error, which the root reports.
                Some(planned) if self.goal == Goal::Plan => {
                    planned.changing_outputs.contains(&source.output)
                }
                _ => giver.output(&source.output).is_none_or(|output| {
                    output.absence.is_some() && !root.optional_variables.contains(variable)
                }),
            };
            if is_awaited {
                awaited.insert(giver.root);
            }
        }
        for writer in
            job.needs.iter().map(|&need| &self.all[need]).filter(|_| self.goal == Goal::Plan)
        {
            let Some(used) = root.reads.get(&writer.root) else { continue };
            let is_used = |name: &String| used.as_ref().is_none_or(|used| used.contains(name));
            let will_change = writer
                .planned
                .as_ref()
                .is_some_and(|planned| planned.changing_outputs.iter().any(is_used));
            if will_change || matches!(writer.outcome, Some(Outcome::Waiting(_))) {
                awaited.insert(writer.root);
            }
        }
        awaited
    }

    /// It leaves out sensitive values, which could be guessed from their digest.
    pub fn used_outputs(&self, graph: &Graph, id: JobId) -> UsedOutputs {
        let (root, mut used) = (&graph.roots[self.all[id].root], UsedOutputs::new());
        for upstream in self.all[id].needs.iter().map(|&need| &self.all[need]) {
            let (label, read) = (&graph.roots[upstream.root].label, root.reads.get(&upstream.root));
            let is_used = |name: &String| {
                read.is_some_and(|names| names.as_ref().is_none_or(|names| names.contains(name)))
                    || root
                        .inputs_from
                        .values()
                        .any(|source| source.binary == *label && source.output == *name)
            };
            let Some(outputs) = &upstream.outputs else { continue };
            let mut parts = Vec::new();
            for (name, output) in outputs {
                if is_used(name) && output.absence.is_none() && !output.sensitive {
                    parts.extend([name.as_str(), output.value.as_str()]);
                }
            }
            used.insert(label.clone(), digest::fingerprint(&parts));
        }
        used
    }

    pub fn all_used_outputs(&self, graph: &Graph) -> BTreeMap<Label, UsedOutputs> {
        let changing = self.all.iter().enumerate().filter(|(_, job)| !job.only_reads);
        changing
            .map(|(id, job)| (graph.roots[job.root].label.clone(), self.used_outputs(graph, id)))
            .collect()
    }

    /// Whether another job takes outputs from this one.
    pub fn is_source(&self, id: JobId) -> bool {
        self.all.iter().any(|job| job.sources.values().any(|&source| source == id))
    }

    /// The outputs that a job takes and no others, by their root's label.
    pub fn inputs(&self, graph: &Graph, id: JobId) -> BTreeMap<Label, Outputs> {
        let (job, mut inputs) = (&self.all[id], BTreeMap::<_, Outputs>::new());
        for source in graph.roots[job.root].inputs_from.values() {
            let found = self.all[job.sources[&graph.id(&source.binary)]].output(&source.output);
            inputs
                .entry(source.binary.clone())
                .or_default()
                .extend(found.map(|output| (source.output.clone(), output)));
        }
        inputs
    }
}

impl Job {
    /// An output that the root declares.
    fn output(&self, name: &str) -> Option<OutputValue> {
        if let Some(output) = self.outputs.as_ref()?.get(name) {
            return Some(output.clone());
        }
        // State that is up to date lacks only what is null.
        let is_settled = self.outcome == Some(Outcome::Applied)
            || !self.planned.as_ref()?.changing_outputs.contains(name);
        if is_settled { Some(OutputValue::absent(Absence::IsNull)) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIAMOND: [(&str, &[&str]); 5] = [
        ("net", &[]),
        ("db", &["net"]),
        ("cache", &["net"]),
        ("app", &["db", "cache"]),
        ("dns", &["~app"]),
    ];

    /// Ends each job as soon as it starts, with an output `id`, and tells what happened in order.
    fn play(selected: &[RootId], goal: Goal, failing: &str, changing: &str) -> String {
        let graph = crate::graph::example(&DIAMOND);
        let (mut jobs, mut events) =
            (Jobs::new(&graph, &selected.iter().copied().collect(), goal), Vec::new());
        while let Some(next) = jobs.next(&graph, true) {
            let (Next::Start(id) | Next::Skip(id, _)) = next;
            let job = &mut jobs.all[id];
            let label = graph.roots[job.root].label.as_str();
            events.push(match &next {
                Next::Skip(_, outcome) => format!("{label}:{outcome:?}"),
                Next::Start(_) => format!("{}{label}", if job.only_reads { "?" } else { "" }),
            });
            if let Next::Skip(_, outcome) = next {
                job.outcome = Some(outcome);
                continue;
            }
            let output = OutputValue {
                sensitive: false,
                kind: String::new(),
                value: String::new(),
                absence: None,
                secrets: Vec::new(),
            };
            job.outputs = Some([("id".to_owned(), output)].into());
            let changing_outputs =
                (label == changing).then(|| "id".to_owned()).into_iter().collect();
            job.planned =
                (!job.only_reads).then(|| Planned { changing_outputs, ..Planned::default() });
            job.outcome = Some(if label == failing { Outcome::Failed } else { Outcome::Applied });
        }
        events.join(" ")
    }

    #[test]
    fn destroy_reads_all_inputs_first_and_reverses_the_order() {
        assert_eq!(play(&[0, 1, 2, 3, 4], Goal::Apply, "", ""), "net db cache app dns");
        assert_eq!(
            play(&[0, 1, 2, 3, 4], Goal::Destroy, "", ""),
            "?net ?db ?cache dns app cache db net"
        );
    }

    #[test]
    fn a_failure_skips_all_that_depends_on_it_and_nothing_else() {
        assert_eq!(
            play(&[0, 1, 2, 3, 4], Goal::Apply, "db", ""),
            "net db cache app:Skipped(1) dns:Skipped(1)"
        );
        assert_eq!(play(&[0, 4], Goal::Apply, "net", ""), "net dns:Skipped(0)");
        assert_eq!(play(&[0, 4], Goal::Destroy, "dns", ""), "dns net:Skipped(4)");
    }

    #[test]
    fn waiting_spreads_along_outputs_but_not_along_order() {
        assert_eq!(
            play(&[0, 1, 2, 3, 4], Goal::Plan, "", "net"),
            "net db:Waiting({0}) cache:Waiting({0}) app:Waiting({1, 2}) dns"
        );
        assert_eq!(play(&[1, 3], Goal::Plan, "", "db"), "?net ?cache db app:Waiting({1})");
    }
}
