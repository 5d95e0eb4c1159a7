//! Where the removed roots go among the others. No I/O.
//!
//! A removed root goes after all that have depended on it, so that they have stopped using it or are gone. It goes
//! before those that it has depended on, so that it is destroyed with what it was made from. The two can conflict,
//! as when a root now takes directly what a removed one has passed on to it. Then the first counts.

use std::collections::{BTreeMap, BTreeSet};
use tf_base::Label;

/// For each root, those that come directly before it.
pub type Edges = BTreeMap<Label, BTreeSet<Label>>;

/// How the roots of the base depend on each other.
pub struct Dependencies {
    pub known: Edges,
    /// All that the reads can mean whose addresses are not known.
    pub possible: Edges,
}

#[derive(Default)]
pub struct Order {
    /// They form no cycle with the edges of the working tree.
    pub goes_after: Edges,
    /// Each is a removed root, and one that it has depended on but that has to go first.
    pub too_early: Vec<(Label, Label)>,
}

impl Dependencies {
    /// The roots that have depended on this one at any distance, or may have read it.
    pub fn all_dependents(&self, root: &Label) -> BTreeSet<Label> {
        let (known, possible) = (reversed(&self.known), reversed(&self.possible));
        let mut found = all_before(&known, root);
        found.extend(possible.get(root).into_iter().flatten().cloned());
        found
    }
}

/// `now` are the edges of the working tree. `in_run` has the `removed` roots too.
pub fn of(
    then: &Dependencies,
    now: Edges,
    removed: &BTreeSet<Label>,
    in_run: &BTreeSet<Label>,
) -> Order {
    // Each list has pairs of the root that should go first and the one that should follow.
    let [mut dependents, mut possible_dependents, mut upstreams, mut possible_upstreams] =
        [const { Vec::new() }; 4];
    for root in removed {
        let (before, after) = (all_before(&then.known, root), then.all_dependents(root));
        for other in in_run.iter().filter(|other| *other != root) {
            if after.contains(other) && all_before(&then.known, other).contains(root) {
                dependents.push((other, root));
            } else if after.contains(other) && !before.contains(other) {
                possible_dependents.push((other, root));
            }
            if before.contains(other) {
                upstreams.push((root, other));
            } else if then.possible.get(root).is_some_and(|may_read| may_read.contains(other)) {
                possible_upstreams.push((root, other));
            }
        }
    }

    let (mut all, mut order) = (now, Order::default());
    for &(first, second) in
        dependents.iter().chain(&possible_dependents).chain(&upstreams).chain(&possible_upstreams)
    {
        if !all_before(&all, first).contains(second) {
            all.entry(second.clone()).or_default().insert(first.clone());
            order.goes_after.entry(second.clone()).or_default().insert(first.clone());
        }
    }
    for (root, upstream) in upstreams {
        if all_before(&all, root).contains(upstream) {
            order.too_early.push((root.clone(), upstream.clone()));
        }
    }
    order
}

/// At any distance.
fn all_before(edges: &Edges, root: &Label) -> BTreeSet<Label> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![root]);
    while let Some(next) = pending.pop() {
        for earlier in edges.get(next).into_iter().flatten() {
            if found.insert(earlier.clone()) {
                pending.push(earlier);
            }
        }
    }
    found
}

fn reversed(edges: &Edges) -> Edges {
    let mut reversed = Edges::new();
    for (root, upstreams) in edges {
        for upstream in upstreams {
            reversed.entry(upstream.clone()).or_default().insert(root.clone());
        }
    }
    reversed
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each root is one letter. `ab` says that `a` depends on `b`.
    fn edges(pairs: &str) -> Edges {
        let mut edges = Edges::new();
        for (root, upstream) in pairs.split_whitespace().map(|pair| pair.split_at(1)) {
            edges.entry(Label::new(root)).or_default().insert(Label::new(upstream));
        }
        edges
    }

    #[test]
    fn a_removed_root_goes_between_its_dependents_and_its_upstreams() {
        // The capitals are removed. `x` is not in the run.
        for (case, known, possible, now, expected, too_early) in [
            ("unrelated", "ab", "", "ab", "", ""),
            ("a dependent", "aR", "", "", "Ra", ""),
            ("an upstream", "Rb", "", "", "bR", ""),
            ("a chain", "aR RS Sb", "", "", "Ra SR Sa bR bS", ""),
            ("through a root that is left out", "ax xR", "", "ax", "Ra", ""),
            ("its dependent now needs its upstream", "aR Rb", "", "ab", "Ra", "Rb"),
            ("the same, through a root that is left out", "aR Rb", "", "ax xb", "Ra", "Rb"),
            ("a cycle with a root that remains", "aR Ra", "", "", "Ra", "Ra"),
            ("a cycle of removed roots", "RS SR", "", "", "RS", "RS"),
            ("a root that may have read it", "", "aR", "", "Ra", ""),
            ("what is known beats what may be", "Ra", "aR", "", "aR", ""),
            ("it may have read any", "aR", "Ra Rb", "", "Ra bR", ""),
        ] {
            let then = Dependencies { known: edges(known), possible: edges(possible) };
            let removed = ["R", "S"].map(Label::new).into();
            let in_run = ["a", "b", "R", "S"].map(Label::new).into();
            let order = of(&then, edges(now), &removed, &in_run);
            assert_eq!(order.goes_after, edges(expected), "{case}");
            let pairs = order.too_early.iter().map(|(root, upstream)| format!("{root}{upstream}"));
            assert_eq!(String::from_iter(pairs), too_early, "{case}");
        }
    }
}
