//! Applies one wave at a time. The next starts once all rounds of this one are over, and is held up as
//! a dependent would be.

use super::{Goal, Job, Jobs};
use crate::graph::Graph;
use std::collections::BTreeSet;

impl Jobs {
    /// For a run that applies. One that only plans takes all waves at once.
    pub fn split_into_waves(&mut self, graph: &Graph) {
        let waves = BTreeSet::from_iter(self.planning.keys().map(|&root| graph.roots[root].wave));
        for (&root, &id) in &self.planning {
            let own = graph.roots[root].wave;
            let goes_first =
                |&&wave: &&_| if self.goal == Goal::Destroy { wave > own } else { wave < own };
            self.all[id].waves_before = waves.iter().filter(goes_first).count();
        }
    }

    /// Tells whether there was one.
    pub(super) fn start_next_wave(&mut self) -> bool {
        if self.all.iter().all(|job| job.waves_before <= self.waves_over) {
            return false;
        }
        self.waves_over += 1;
        self.round = 1;
        true
    }

    pub(super) fn in_earlier_waves<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = &'a Job> {
        self.all.iter().filter(|other| other.is_asked_for && other.waves_before < job.waves_before)
    }
}
