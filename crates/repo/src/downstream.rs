//! The roots that a change to others can reach.

use crate::{Repository, RootId};
use std::collections::{BTreeMap, BTreeSet};

impl Repository {
    /// The roots that depend on those that have `changed`, or may, at any distance. Each has its reasons.
    pub fn downstream(&self, changed: &BTreeSet<RootId>) -> BTreeMap<RootId, Vec<String>> {
        let (mut found, mut newest) = (BTreeMap::new(), changed.clone());
        while !newest.is_empty() {
            let mut next = BTreeSet::new();
            for id in self.ids().filter(|id| !changed.contains(id)) {
                let reasons =
                    if found.contains_key(&id) { Vec::new() } else { self.reasons(id, &newest) };
                if !reasons.is_empty() {
                    found.insert(id, reasons);
                    next.insert(id);
                }
            }
            newest = next;
        }
        found
    }

    fn reasons(&self, id: RootId, changed: &BTreeSet<RootId>) -> Vec<String> {
        let (reads, firm, mut reasons) = (self.reads(id), self.firm_upstreams(id), Vec::new());
        for &upstream in firm.intersection(changed) {
            reasons.push(format!("it comes after {}", self.label(upstream)));
        }
        for &writer in reads.known.keys().filter(|id| changed.contains(id) && !firm.contains(id)) {
            reasons.push(format!("it reads the state of {}", self.label(writer)));
        }
        let possible = Vec::from_iter(reads.possible.intersection(changed).copied());
        let homeless = possible.iter().find(|&&id| self.roots()[id].description.state.is_err());
        for doubt in reads.doubts.iter().filter(|_| !possible.is_empty()) {
            match (&doubt.place, &doubt.cause, homeless) {
                (_, Some(_), _) => {
                    reasons.push(format!("{doubt}. Its binary's reads can narrow that"))
                }
                (Some(place), None, Some(&writer)) => reasons.push(format!(
                    "{place} may read the state of {}, whose address is not known",
                    self.label(writer)
                )),
                _ => {}
            }
        }
        reasons
    }
}
