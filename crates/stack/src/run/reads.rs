//! Holds the states that a plan has really read against the graph.

use super::Run;
use crate::{
    graph::RootId,
    jobs::JobId,
    review::{Reviewed, store},
};
use std::collections::BTreeSet;
use tf_base::{Problem, console::Stream, problem};
use tf_protocol::member::{Planned, StatesRead};

impl Run<'_> {
    /// A saved plan has told the review.
    pub(super) fn learn_reads_of_saved_plans(&mut self) {
        let Some(review) = &self.review else { return };
        for (id, root) in self.graph.roots.iter().enumerate() {
            if let (Some(job), Reviewed::Saved { .. }) =
                (self.jobs.of_root(id), review.of(&root.label))
            {
                let writers = review.reads_of(&root.label).map(|labels| {
                    labels.iter().filter_map(|label| self.graph.repo.find(label)).collect()
                });
                self.jobs.learn(self.graph, job, writers.as_ref());
            }
        }
    }

    /// For a new plan. Gives the roots because of which it must be dropped.
    pub(super) fn learn_reads(&mut self, id: JobId, read: &StatesRead) -> BTreeSet<RootId> {
        let possible = &self.graph.repo.reads(self.jobs.all[id].root).possible;
        let mut writers = BTreeSet::new();
        for state in &read.addresses {
            let owners = self.owners(&state.identity);
            if owners.is_empty() {
                writers.extend(possible.iter().filter(|&&root| self.states[root].is_none()));
            }
            writers.extend(owners);
        }
        if read.is_partial {
            writers.extend(possible);
        }
        self.jobs.learn(self.graph, id, Some(&writers));
        self.jobs.reasons_to_drop_plan(self.graph, id)
    }

    /// Present if the plan has read a root that the binary's `wave` or `reads` rule out, or removes an output
    /// that is read.
    pub(super) fn broken_promise(&self, id: JobId, planned: &Planned) -> Option<Problem> {
        let (repo, root) = (&self.graph.repo, self.jobs.all[id].root);
        let mut owed = self.graph.roots[root].owed_outputs.iter();
        if let Some((name, problem)) =
            owed.find(|(name, _)| planned.changing_outputs.contains(*name))
        {
            return Some(problem.clone().context(format!("its plan removes the output {name:?}")));
        }
        if self.destroys(id) {
            return None;
        }
        let mut writers =
            planned.states_read.addresses.iter().flat_map(|state| self.owners(&state.identity));
        let against_waves =
            writers.clone().find_map(|writer| repo.edge_against_waves(root, writer));
        if against_waves.is_some() || repo.roots()[root].upstreams.reads.is_empty() {
            return against_waves;
        }
        let other = writers
            .find(|writer| *writer != root && !repo.reads(root).known.contains_key(writer))?;
        Some(
            problem!(
                "its plan has read the state of {}, which is not among its reads",
                repo.label(other)
            )
            .fix(format!("add that to the reads of {}, or correct the address", repo.label(root))),
        )
    }

    /// For a root that has been done, and is about to be planned again.
    pub(super) fn announce_repeat(&mut self, id: JobId) {
        let label = self.root_label(id);
        self.screen.say(
            label.as_str(),
            Stream::Stderr,
            "an output that it uses has changed since its plan, so it is planned again",
        );
        if let Some(review) = &mut self.review {
            review.note_outdated(label, self.jobs.all[id].state_version.clone());
        }
    }

    /// Removes the plan that the job has saved in this run, if it has.
    pub(super) fn remove_saved_plan(&mut self, id: JobId) {
        if let Some(dir) = self.out_dir()
            && let Err(problem) = store::remove_plan(&dir, self.root_label(id))
        {
            self.screen
                .error(self.label(id), &problem.fix("remove that plan, and do not apply it"));
        }
    }

    /// Unlike the graph, this knows the addresses that the engines have resolved in this run.
    fn owners(&self, identity: &str) -> Vec<RootId> {
        let is_owner = |&root: &RootId| {
            self.states[root].as_ref().is_some_and(|state| state.identity == identity)
        };
        self.graph.repo.ids().filter(is_owner).collect()
    }
}
