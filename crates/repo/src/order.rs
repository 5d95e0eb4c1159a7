//! Which roots come before which, with no cycle.

use crate::{Repository, RootId};
use std::collections::BTreeSet;

/// Where reads go round in a cycle, one of them gives no order. Which one depends only on the order of the
/// roots and on what they declare, so `after` can choose it.
pub struct Order {
    /// For each root, those that come directly before it.
    before: Vec<BTreeSet<RootId>>,
}

impl Order {
    /// The reads among `selected` count first, so that a cycle through other roots breaks none of them.
    pub fn of(repository: &Repository, selected: &BTreeSet<RootId>) -> Self {
        let mut order = Self { before: vec![BTreeSet::new(); repository.roots().len()] };
        let (mut firm, mut inner, mut outer) = (Vec::new(), Vec::new(), Vec::new());
        // From the last, so that of two roots which read each other, the first goes first.
        for id in repository.ids().rev() {
            firm.extend(repository.firm_upstreams(id).into_iter().map(|upstream| (upstream, id)));
            for &writer in repository.reads(id).known.keys() {
                let is_inner = selected.contains(&id) && selected.contains(&writer);
                if is_inner { &mut inner } else { &mut outer }.push((writer, id));
            }
        }
        for (first, second) in [firm, inner, outer].concat() {
            if !order.reaches(first, second) {
                order.before[second].insert(first);
            }
        }
        order
    }

    /// The selected roots, each after its upstreams, and otherwise as they are given.
    pub fn sorted(&self, selected: &[RootId]) -> Vec<RootId> {
        let (mut ordered, mut seen) = (Vec::new(), BTreeSet::new());
        // The flag says that the root's upstreams have been dealt with.
        let mut pending: Vec<_> = selected.iter().rev().map(|&id| (id, false)).collect();
        while let Some((id, is_ready)) = pending.pop() {
            if is_ready {
                ordered.push(id);
            } else if seen.insert(id) {
                pending.push((id, true));
                pending.extend(self.before[id].iter().rev().map(|&upstream| (upstream, false)));
            }
        }
        let selected = BTreeSet::from_iter(selected);
        ordered.retain(|id| selected.contains(id));
        ordered
    }

    /// The nearest upstreams among `selected`. Order holds through the roots that are left out.
    pub fn upstreams_among(&self, root: RootId, selected: &BTreeSet<RootId>) -> BTreeSet<RootId> {
        let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(&self.before[root]));
        while let Some(&next) = pending.pop() {
            if seen.insert(next) && !selected.contains(&next) {
                pending.extend(&self.before[next]);
            }
        }
        &seen & selected
    }

    /// Whether `upstream` comes directly before `root`.
    pub fn has_edge(&self, upstream: RootId, root: RootId) -> bool {
        self.before[root].contains(&upstream)
    }

    /// Whether `upstream` is `root`, or comes before it.
    fn reaches(&self, root: RootId, upstream: RootId) -> bool {
        let (mut seen, mut pending) = (vec![false; self.before.len()], vec![root]);
        while let Some(next) = pending.pop() {
            if !std::mem::replace(&mut seen[next], true) {
                pending.extend(&self.before[next]);
            }
        }
        seen[upstream]
    }
}
