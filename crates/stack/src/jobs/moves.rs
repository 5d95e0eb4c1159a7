//! When an object moves between roots, the one that imports it goes first. A failure then leaves it with two
//! owners, and not with none.

use super::{JobId, Jobs};
use crate::graph::Graph;

impl Jobs {
    /// Whether `importer` can go before `giver`, whose plan is known. It can even if it reads that root, as
    /// long as the plan leaves alone the outputs that it uses.
    pub fn can_go_first(&self, graph: &Graph, importer: JobId, giver: JobId) -> bool {
        let wave_of = |id: JobId| graph.roots[self.all[id].root].wave;
        if wave_of(importer) > wave_of(giver) {
            return false;
        }
        let label = graph.repo.label(self.all[giver].root);
        self.held_up_by(importer, giver).into_iter().all(|id| {
            let (job, mut used) = (&self.all[id], self.taken(graph, id, giver));
            job.reads.get(&giver).into_iter().for_each(|read| used.add(read));
            let is_reader =
                job.reads.contains_key(&giver) || job.sources.values().any(|&it| it == giver);
            is_reader
                && !graph.repo.roots()[job.root].upstreams.after.contains(label)
                && !self.all[giver].may_change(&used)
        })
    }

    /// For jobs of which [`Self::can_go_first`] holds. Tells whether that is a new order.
    pub fn put_first(&mut self, importer: JobId, giver: JobId) -> bool {
        for id in self.held_up_by(importer, giver) {
            self.all[id].needs.remove(&giver);
            self.all[id].needs_in_cycle.insert(giver);
        }
        self.all[giver].needs.insert(importer)
    }

    /// Among `importer` and all that it needs, those that need `giver` themselves.
    fn held_up_by(&self, importer: JobId, giver: JobId) -> Vec<JobId> {
        let all = self.all_needs(importer).into_iter().chain([importer]);
        all.filter(|&id| self.all[id].needs.contains(&giver)).collect()
    }
}
