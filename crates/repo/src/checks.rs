//! What can be found wrong between roots from their files alone.

use crate::{Repository, RootId};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Place, Problem, console, problem};
use tf_protocol::member::{StateAddress, StateRead};

/// An output that one root needs, and that the other does not declare.
pub struct MissingOutput {
    pub reader: RootId,
    pub writer: RootId,
    pub output: String,
    /// Absent if `inputs_from` takes it.
    pub place: Option<Place>,
}

impl Repository {
    /// One problem for each address that a root in `concerned` shares with another. `states` has each root's.
    pub fn shared_states(
        &self,
        states: &[Option<StateAddress>],
        concerned: &BTreeSet<RootId>,
    ) -> Vec<Problem> {
        let mut users: BTreeMap<&str, (&str, Vec<RootId>)> = BTreeMap::new();
        for (id, state) in states.iter().enumerate() {
            if let Some(StateAddress { identity, shown }) = state {
                users.entry(identity).or_insert((shown, Vec::new())).1.push(id);
            }
        }
        let shared = users
            .into_values()
            .filter(|(_, ids)| ids.len() > 1 && ids.iter().any(|id| concerned.contains(id)));
        let problem = |(shown, ids): (&str, Vec<RootId>)| {
            let labels: Vec<_> = ids.iter().map(|&id| self.label(id).as_str()).collect();
            Problem::new(format!("{} keep their state in the same place ({shown}), so each would destroy what another made", labels.join(" and ")))
                .fix("give each its own address, in its backend block or backend_config, or its own workspace")
        };
        shared.map(problem).collect()
    }

    /// All that any root lacks. A root whose files are not all known may declare anything.
    pub fn missing_outputs(&self) -> Vec<MissingOutput> {
        let mut needed = BTreeSet::new();
        for (reader, root) in self.roots().iter().enumerate() {
            if self.is_removed(reader) {
                continue;
            }
            for taken in root.upstreams.inputs_from.values() {
                needed.insert((reader, self.id(&taken.binary), &taken.output, None));
            }
            for read in &root.description.reads {
                let Some(writer) = self.only_writer(reader, read) else { continue };
                needed.extend(
                    read.required.iter().map(|(name, place)| (reader, writer, name, Some(place))),
                );
            }
        }
        let mut missing = Vec::new();
        for (reader, writer, output, place) in needed {
            let offered = &self.roots()[writer].description;
            if offered.is_whole && !offered.outputs.contains_key(output) {
                missing.push(MissingOutput {
                    reader,
                    writer,
                    output: output.clone(),
                    place: place.cloned(),
                });
            }
        }
        missing
    }

    /// The labels in a root's `reads` that name no binary.
    pub fn mistyped_reads(&self, id: RootId) -> Vec<Problem> {
        let named = self.roots()[id].upstreams.reads.iter();
        let unknown = named.filter(|label| self.is_whole() && self.find(label).is_none());
        let problem = |label| {
            problem!("the reads of {} name {label}, which is no binary", self.label(id))
                .fix("name the binary of each root whose state it can read")
        };
        unknown.map(problem).collect()
    }

    /// One problem for each dependency on a later wave, of the `concerned` roots and of all upstream of them.
    pub fn edges_against_waves(&self, concerned: &BTreeSet<RootId>) -> Vec<Problem> {
        let (mut seen, mut pending) =
            (concerned.clone(), Vec::from_iter(concerned.iter().copied()));
        let mut problems = Vec::new();
        while let Some(id) = pending.pop() {
            for upstream in self.upstreams(id) {
                problems.extend(self.edge_against_waves(id, upstream));
                if seen.insert(upstream) {
                    pending.push(upstream);
                }
            }
        }
        problems
    }

    /// Present if `id` must not depend on `upstream`.
    pub fn edge_against_waves(&self, id: RootId, upstream: RootId) -> Option<Problem> {
        let (label, other) = (self.label(id), self.label(upstream));
        let (wave, later) = (self.wave(id), self.wave(upstream));
        (later > wave).then(|| {
            problem!("{label} is in wave {wave}, but depends on {other}, which is in wave {later}")
                .fix(format!("give {label} wave = {later}, or {other} wave = {wave}"))
        })
    }

    fn only_writer(&self, reader: RootId, read: &StateRead) -> Option<RootId> {
        match (&read.state, &self.roots()[reader].upstreams.reads[..]) {
            (Ok(state), _) => match self.owners(state) {
                [only] => Some(*only),
                _ => None,
            },
            (Err(_), [only]) => self.find(only),
            (Err(_), _) => None,
        }
    }
}

impl MissingOutput {
    pub fn problem(&self, repository: &Repository) -> Problem {
        let (reader, writer, output) =
            (repository.label(self.reader), repository.label(self.writer), &self.output);
        let names = repository.roots()[self.writer].description.outputs.keys();
        let declared = Vec::from_iter(names.map(|name| console::shell_word(name))).join(", ");
        match &self.place {
            Some(place) => problem!(
                "{reader} reads the output {output:?} of {writer}, which declares [{declared}]"
            )
            .at(place.clone())
            .fix("declare it until no root reads it, or cover the read with try() or defaults"),
            None => problem!(
                "{reader} takes the output {output:?} of {writer}, which declares [{declared}]"
            )
            .fix("declare it, or correct the output target"),
        }
    }
}
