//! All roots, with what each declares and says. No I/O.

use crate::{Declared, Reads};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, problem};
use tf_protocol::member::{Description, StateAddress};

/// A position in [`Repository::roots`].
pub type RootId = usize;

pub type Wave = i64;

#[derive(Clone)]
pub struct Root {
    pub label: Label,
    pub upstreams: Upstreams,
    pub description: Description,
}

/// What a binary's attributes say of the roots that come before it.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Upstreams {
    pub after: Vec<Label>,
    /// Those whose outputs a Terragrunt unit reads.
    pub dependencies: Vec<Label>,
    /// By the variable that takes it.
    pub inputs_from: BTreeMap<String, TakenOutput>,
    /// All the roots whose states its unknown reads can mean. Unlike the others, these may form a cycle.
    pub reads: Vec<Label>,
    /// The roots of lower waves are applied first, although it does not depend on them.
    pub wave: Wave,
}

#[derive(Clone, Deserialize)]
pub struct TakenOutput {
    pub binary: Label,
    pub output: String,
}

pub struct Repository {
    roots: Vec<Root>,
    /// False if there may be more roots, because a package cannot be loaded or only one stack is known.
    is_whole: bool,
    ids: BTreeMap<Label, RootId>,
    /// By the identity of a state.
    owners: BTreeMap<String, Vec<RootId>>,
    /// For each root.
    reads: Vec<Reads>,
    /// Those that [`Self::add_removed`] has added.
    removed: BTreeSet<RootId>,
}

impl Root {
    pub fn new(declared: &Declared, description: Description) -> Self {
        Self { label: declared.label.clone(), upstreams: declared.upstreams.clone(), description }
    }

    /// `None` if it keeps no state, or if that is not known.
    pub fn state(&self) -> Option<&StateAddress> {
        self.description.state.as_ref().ok()?.as_ref()
    }

    pub fn may_keep_state(&self) -> bool {
        !matches!(self.description.state, Ok(None))
    }
}

impl Upstreams {
    /// Those that always come first. Bazel refuses a cycle among them once it builds them.
    pub fn firm(&self) -> impl Iterator<Item = &Label> {
        let sources = self.inputs_from.values().map(|taken| &taken.binary);
        self.after.iter().chain(&self.dependencies).chain(sources)
    }
}

impl Repository {
    /// An upstream that is not among `roots` is added, as a root of which nothing is known.
    pub fn new(mut roots: Vec<Root>, is_whole: bool) -> Self {
        let known = BTreeSet::from_iter(roots.iter().map(|root| &root.label));
        let named = roots.iter().flat_map(|root| root.upstreams.firm());
        for label in BTreeSet::from_iter(named.filter(|label| !known.contains(label)).cloned()) {
            let description = Description::unknown(problem!("it is no binary that can be loaded"));
            roots.push(Root { label, upstreams: Upstreams::default(), description });
        }
        let ids = roots.iter().enumerate().map(|(id, root)| (root.label.clone(), id)).collect();
        let (owners, reads, removed) = Default::default();
        let mut repository = Self { roots, is_whole, ids, owners, reads, removed };
        repository.update([]);
        repository
    }

    /// Adds a root that the checkout no longer has, and that is to be destroyed. What it reads gives no
    /// edges, since it must not come after those roots.
    pub fn add_removed(&mut self, label: &Label, description: Description) -> RootId {
        // It is there already if another root still names it.
        let id = *self.ids.entry(label.clone()).or_insert(self.roots.len());
        if id == self.roots.len() {
            let (label, description) = (label.clone(), description.clone());
            self.roots.push(Root { label, upstreams: Upstreams::default(), description });
        }
        self.removed.insert(id);
        self.update([(id, description)]);
        id
    }

    pub fn is_removed(&self, id: RootId) -> bool {
        self.removed.contains(&id)
    }

    /// Takes what has become known of some roots, and works out all edges again.
    pub fn update(&mut self, descriptions: impl IntoIterator<Item = (RootId, Description)>) {
        for (id, description) in descriptions {
            let Upstreams { after, dependencies, .. } = &mut self.roots[id].upstreams;
            for labels in [after, dependencies] {
                labels.retain(|label| !description.disabled_dependencies.contains(label));
            }
            self.roots[id].description = description;
        }
        self.owners.clear();
        for (id, root) in self.roots.iter().enumerate() {
            if let Some(state) = root.state() {
                self.owners.entry(state.identity.clone()).or_default().push(id);
            }
        }
        self.reads = self.ids().map(|id| Reads::of(self, id)).collect();
    }

    pub fn roots(&self) -> &[Root] {
        &self.roots
    }

    pub fn ids(&self) -> std::ops::Range<RootId> {
        0..self.roots.len()
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub fn find(&self, label: &Label) -> Option<RootId> {
        self.ids.get(label).copied()
    }

    /// For the label of a root, or of a firm upstream.
    pub fn id(&self, label: &Label) -> RootId {
        self.ids[label]
    }

    pub fn label(&self, id: RootId) -> &Label {
        &self.roots[id].label
    }

    /// The roots that keep their state there. More than one is a mistake.
    pub fn owners(&self, state: &StateAddress) -> &[RootId] {
        self.owners.get(&state.identity).map_or(&[], Vec::as_slice)
    }

    pub fn wave(&self, id: RootId) -> Wave {
        self.roots[id].upstreams.wave
    }

    pub fn reads(&self, id: RootId) -> &Reads {
        &self.reads[id]
    }

    /// The roots whose outputs this one takes as inputs.
    pub fn sources(&self, id: RootId) -> BTreeSet<RootId> {
        self.roots[id].upstreams.inputs_from.values().map(|taken| self.id(&taken.binary)).collect()
    }

    pub fn firm_upstreams(&self, id: RootId) -> BTreeSet<RootId> {
        self.roots[id].upstreams.firm().map(|label| self.id(label)).collect()
    }

    /// All that it is known to depend on.
    pub fn upstreams(&self, id: RootId) -> BTreeSet<RootId> {
        self.firm_upstreams(id).into_iter().chain(self.reads[id].known.keys().copied()).collect()
    }
}
