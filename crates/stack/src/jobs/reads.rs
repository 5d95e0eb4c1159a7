//! Keeps a root from ending a run with what it has read of another being out of date.
//!
//! - A root whose reads are not all known holds back while others can run. Its plan then tells what it has read.
//! - A plan that has read a root which is still to come is dropped, and made again after that root.
//! - In a cycle that cannot be done. So once all jobs have ended, there is a second round for those whose
//!   reads have changed. A third only looks whether anything is left.

use super::{Goal, JobId, Jobs, Outcome};
use crate::graph::{Graph, RootId};
use std::collections::BTreeSet;
use tf_protocol::member::{OutputNames, Outputs};
use tf_repo::Repository;

const LAST_ROUND: usize = 3;

impl Jobs {
    /// The needs that the order gives must be there already.
    pub(super) fn add_reads(&mut self, repo: &Repository) {
        let planning = self.planning.clone();
        let jobs_of = |roots: &mut dyn Iterator<Item = &RootId>| {
            BTreeSet::from_iter(roots.filter_map(|root| planning.get(root).copied()))
        };
        for (&root, &id) in &planning {
            let reads = repo.reads(root);
            let (known, possible) =
                (jobs_of(&mut reads.known.keys()), jobs_of(&mut reads.possible.iter()));
            if self.goal == Goal::Destroy {
                // No plan can be waited for here: by the time that it tells, the state would be gone.
                let earlier = self.all_needs(id);
                for writer in &known | &possible {
                    let job = &mut self.all[writer];
                    if earlier.contains(&writer) {
                        &mut job.needs_in_cycle
                    } else {
                        &mut job.needs
                    }
                    .insert(id);
                }
                continue;
            }
            for writer in known {
                let used = reads.known[&self.all[writer].root].clone();
                let job = &mut self.all[id];
                job.reads.insert(writer, used);
                if !job.needs.contains(&writer) {
                    job.needs_in_cycle.insert(writer);
                }
            }
            if self.goal != Goal::Drift {
                (self.all[id].is_holding_back, self.all[id].may_read) =
                    (!possible.is_empty(), possible);
            }
        }
    }

    /// Takes note that a plan has read the states of these roots. `None` stands for all that it may.
    pub fn learn(&mut self, graph: &Graph, id: JobId, writers: Option<&BTreeSet<RootId>>) {
        let is_removed = graph.roots[self.all[id].root].removed_at.is_some();
        if is_removed || !matches!(self.goal, Goal::Plan | Goal::Apply) {
            return;
        }
        let writers = match writers {
            Some(roots) => roots.iter().filter_map(|&root| self.of_root(root)).collect(),
            None => self.all[id].may_read.clone(),
        };
        self.all[id].is_holding_back = false;
        for writer in writers.into_iter().filter(|&writer| writer != id) {
            let job = &self.all[id];
            let used = if job.may_read.contains(&writer) {
                &graph.repo.reads(job.root).possible_outputs
            } else if job.reads.contains_key(&writer) {
                continue;
            } else {
                &OutputNames::Any
            };
            let is_cycle = self.all_needs(writer).contains(&id);
            let job = &mut self.all[id];
            job.reads.entry(writer).or_default().add(used);
            if is_cycle { &mut job.needs_in_cycle } else { &mut job.needs }.insert(writer);
        }
    }

    /// The selected roots whose states a job is known to read.
    pub fn writers(&self, id: JobId) -> impl Iterator<Item = RootId> {
        self.all[id].reads.keys().map(|&writer| self.all[writer].root)
    }

    /// Whether only its plan can tell what it reads.
    pub fn is_in_doubt(&self, id: JobId) -> bool {
        !self.all[id].may_read.is_empty()
    }

    /// The roots because of which a job's plan must be dropped: each is still to come, has not succeeded, or has
    /// changed while the plan was made.
    pub fn reasons_to_drop_plan(&self, graph: &Graph, id: JobId) -> BTreeSet<RootId> {
        let to_come = self.all[id].needs.iter().copied().filter(|&need| !self.has_ended(need));
        let jobs = to_come.chain(self.changed_writers(graph, id));
        let mut roots = BTreeSet::from_iter(jobs.map(|job| self.all[job].root));
        match self.obstacle(graph, id) {
            Some(Outcome::Skipped(cause)) => roots.extend([cause]),
            Some(Outcome::Waiting(awaited)) => {
                roots.extend(&awaited - &self.all[id].previewed_after)
            }
            _ => {}
        }
        roots
    }

    /// Puts a job that has ended back among the pending ones.
    pub fn repeat(&mut self, id: JobId) {
        (self.all[id].has_started, self.all[id].planned) = (false, None);
    }

    /// For a job whose plan has failed. It may lack a state that this run is yet to write, and is then tried again.
    pub fn defer_failure(&mut self, id: JobId) -> bool {
        let may_come = self.all[id].may_read.iter().any(|&writer| !self.has_ended(writer));
        if self.goal != Goal::Apply || !(may_come || self.may_read_has_changed(id)) {
            return false;
        }
        self.repeat(id);
        (self.all[id].earlier, self.all[id].is_holding_back) = (Some(Outcome::Failed), true);
        true
    }

    /// `outputs` are those of the root once it has been applied.
    pub fn note_applied(&mut self, id: JobId, outputs: &Outputs) {
        let none = Outputs::new();
        let before = self.all[id].outputs.as_ref().unwrap_or(&none);
        let value = |outputs: &Outputs, name| {
            outputs.get(name).map(|output| (output.kind.clone(), output.value.clone()))
        };
        let names = before.keys().chain(outputs.keys());
        let changed =
            names.filter(|&name| value(before, name) != value(outputs, name)).cloned().collect();
        self.clock += 1;
        self.all[id].changes.push((self.clock, changed));
    }

    /// To be called when nothing runs and nothing can start. Tells whether something can now.
    pub fn go_on(&mut self, graph: &Graph) -> bool {
        let held = Vec::from_iter(self.pending().filter(|&id| self.is_ready(id)));
        let mut released = held.clone();
        released.retain(|&id| self.standing_outcome(graph, id).is_none());
        // A failure is given up on only when there is nothing else left to try.
        if released.is_empty() {
            released.extend(held.first());
        }
        released.iter().for_each(|&id| self.all[id].is_holding_back = false);
        if !released.is_empty() {
            return true;
        }

        let done = Vec::from_iter(self.planning.values().copied().filter(|&id| self.is_done(id)));
        if self.round == LAST_ROUND || done.iter().all(|&id| self.is_current(graph, id)) {
            return self.start_next_wave();
        }
        self.round += 1;
        for id in done {
            let job = &mut self.all[id];
            (job.earlier, job.has_started) = (job.outcome.take(), false);
        }
        true
    }

    /// Whether it has been done before in this run, and is about to be planned again.
    pub fn is_repeated(&self, id: JobId) -> bool {
        self.all[id].earlier.as_ref().is_some_and(Outcome::is_done)
    }

    /// Whether a plan that has changes is no longer to be applied.
    pub fn is_last_round(&self) -> bool {
        self.round == LAST_ROUND
    }

    /// Whether a job is done, and nothing that it reads has changed since or is still to come.
    pub fn is_settled(&self, graph: &Graph, id: JobId) -> bool {
        let is_over = |&writer: &JobId| {
            self.is_done(writer)
                || matches!(
                    self.all[writer].outcome,
                    Some(Outcome::Excluded | Outcome::FailureIgnored)
                )
        };
        self.is_done(id)
            && self.is_current(graph, id)
            && self.all[id].needs_in_cycle.iter().all(is_over)
    }

    /// The outcome of a pending job's last attempt, if that still holds.
    pub fn standing_outcome(&self, graph: &Graph, id: JobId) -> Option<Outcome> {
        let earlier = self.all[id].earlier.clone()?;
        let holds = if earlier.is_done() {
            self.is_current(graph, id)
        } else {
            !self.may_read_has_changed(id)
        };
        holds.then_some(earlier)
    }

    /// After a `plan`: the roots whose plans an apply would have to make again, each with what to say of that.
    pub fn cycle_warnings(&self, graph: &Graph) -> Vec<(RootId, String)> {
        let mut warnings = Vec::new();
        for job in self.all.iter().filter(|job| self.goal == Goal::Plan && job.planned.is_some()) {
            for (writer, used) in
                job.reads.iter().filter(|(writer, _)| job.needs_in_cycle.contains(writer))
            {
                if self.all[*writer].may_change(used) {
                    let label = graph.repo.label(self.all[*writer].root);
                    let text = format!(
                        "it reads the state of {label}, which comes after it in a cycle and is about to change. So an apply plans it once more"
                    );
                    warnings.push((job.root, text));
                }
            }
        }
        warnings
    }

    pub(super) fn is_held_back(&self, id: JobId) -> bool {
        let job = &self.all[id];
        job.is_holding_back && !job.may_read.iter().all(|&writer| self.has_ended(writer))
    }

    fn is_done(&self, id: JobId) -> bool {
        self.all[id].outcome.as_ref().is_some_and(Outcome::is_done)
    }

    fn is_current(&self, graph: &Graph, id: JobId) -> bool {
        self.changed_writers(graph, id).is_empty()
    }

    /// The jobs that have changed an output which this one uses, since it has read that.
    fn changed_writers(&self, graph: &Graph, id: JobId) -> Vec<JobId> {
        let job = &self.all[id];
        let has_changed = |&writer: &JobId| {
            let mut used = self.taken(graph, id, writer);
            job.reads.get(&writer).into_iter().for_each(|read| used.add(read));
            let since = self.all[writer].changes.iter().filter(|(time, _)| *time > job.read_at);
            since.flat_map(|(_, names)| names).any(|name| used.contains(name))
        };
        job.reads.keys().chain(job.sources.values()).copied().filter(has_changed).collect()
    }

    fn may_read_has_changed(&self, id: JobId) -> bool {
        let job = &self.all[id];
        let mut changes = job.may_read.iter().flat_map(|&writer| &self.all[writer].changes);
        changes.any(|(time, _)| *time > job.read_at)
    }

    /// All that must end before a job, at any distance.
    pub(super) fn all_needs(&self, id: JobId) -> BTreeSet<JobId> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(&self.all[id].needs));
        while let Some(&next) = pending.pop() {
            if found.insert(next) {
                pending.extend(&self.all[next].needs);
            }
        }
        found
    }
}
