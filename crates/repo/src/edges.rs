//! Whose states a root reads.

use crate::{Repository, RootId};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};
use tf_base::{Place, Problem, problem};
use tf_protocol::member::{OutputNames, StateRead};

#[derive(Default)]
pub struct Reads {
    /// The roots whose state it reads, each with the outputs that it uses.
    pub known: BTreeMap<RootId, OutputNames>,
    /// Its reads that cannot be matched with a root.
    pub doubts: Vec<Doubt>,
    /// All roots that those can mean.
    pub possible: BTreeSet<RootId>,
    /// The outputs that they use.
    pub possible_outputs: OutputNames,
}

pub struct Doubt {
    /// Absent for a read that may lie in configuration which cannot be seen.
    pub place: Option<Place>,
    /// Why its address is not known. If it is known, no root is known to keep its state there, but one may.
    pub cause: Option<Problem>,
}

impl Reads {
    pub(crate) fn of(repository: &Repository, reader: RootId) -> Self {
        let (root, mut reads) = (&repository.roots()[reader], Self::default());
        if repository.is_removed(reader) {
            return reads;
        }
        for label in &root.upstreams.dependencies {
            reads.add(repository.id(label), &OutputNames::Any);
        }
        let mut unmatched = Vec::new();
        for read in &root.description.reads {
            match read.state.as_ref().map(|state| repository.owners(state)) {
                Ok([]) | Err(_) => unmatched.push(read),
                Ok(owners) => owners.iter().for_each(|&owner| reads.add(owner, &read.outputs)),
            }
        }

        let mut outputs =
            if unmatched.is_empty() { OutputNames::Any } else { OutputNames::default() };
        unmatched.iter().for_each(|read| outputs.add(&read.outputs));
        let named = &root.upstreams.reads;
        for writer in named.iter().filter_map(|label| repository.find(label)) {
            reads.add(writer, &outputs);
        }
        // A label that names no root may be a typo, and then the list cannot be trusted.
        let mistyped =
            named.iter().find(|label| repository.is_whole() && repository.find(label).is_none());
        if let Some(label) = mistyped {
            let why = problem!("its reads name {label}, which is no binary");
            reads.doubt(repository, &StateRead::hidden_by(why));
        } else if named.is_empty() {
            unmatched.into_iter().for_each(|read| reads.doubt(repository, read));
        }
        reads.known.remove(&reader);
        // A plan that does read a later wave is refused.
        reads.possible.retain(|&id| id != reader && repository.wave(id) <= repository.wave(reader));
        reads
    }

    fn add(&mut self, writer: RootId, outputs: &OutputNames) {
        self.known.entry(writer).or_default().add(outputs);
    }

    fn doubt(&mut self, repository: &Repository, read: &StateRead) {
        let is_candidate = |&id: &RootId| {
            let root = &repository.roots()[id];
            if read.state.is_ok() { root.description.state.is_err() } else { root.may_keep_state() }
        };
        let candidates = Vec::from_iter(repository.ids().filter(is_candidate));
        // Otherwise it is the state of something outside this repository.
        if read.state.is_err() || !candidates.is_empty() {
            self.possible.extend(candidates);
            self.possible_outputs.add(&read.outputs);
            let doubt = Doubt { place: read.place.clone(), cause: read.state.clone().err() };
            if self
                .doubts
                .last()
                .is_none_or(|last| (&last.place, &last.cause) != (&doubt.place, &doubt.cause))
            {
                self.doubts.push(doubt);
            }
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.place, &self.cause) {
            (Some(place), Some(cause)) => {
                write!(
                    f,
                    "{place} reads a state whose address cannot be worked out, because {}",
                    cause.text()
                )
            }
            (None, Some(cause)) => write!(f, "it may read any state, because {}", cause.text()),
            (Some(place), None) => {
                write!(f, "{place} may read the state of a root whose address is not known")
            }
            (None, None) => {
                f.write_str("it may read the state of a root whose address is not known")
            }
        }
    }
}
