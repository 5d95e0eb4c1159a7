//! The roots of one run of a stack: the model of the repository, and what it takes to run each.

use crate::{new_state::LeftState, retiring::OldCheckout};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, Problem, Result, problem};
use tf_protocol::{
    RunfilesKey,
    member::{Description, StateAddress},
};
use tf_repo::{Repository, Upstreams, Wave};

pub use tf_repo::RootId;

pub struct Graph {
    pub repo: Repository,
    /// In the order of the repository's.
    pub roots: Vec<Root>,
    /// What the removed roots run in. It lasts as long as the graph.
    pub old_checkout: Option<OldCheckout>,
}

#[derive(Default)]
pub struct Root {
    pub label: Label,
    /// Absent unless it has been built.
    pub executable: Option<RunfilesKey>,
    /// Why it fails without being started.
    pub fault: Option<Problem>,
    /// The outputs that it no longer declares and another root needs, each with what to say of that.
    pub owed_outputs: BTreeMap<String, Problem>,
    /// Known with `-affected`, and from a review that was made with it.
    pub left_states: Vec<LeftState>,
    /// What somebody who approves its plan should know.
    pub warnings: Vec<String>,
    /// Present if the change deletes it, and it is to be destroyed. This is the commit that it is built from.
    pub removed_at: Option<String>,
    /// The roots that must end before it, besides those that the repository tells of. They form no cycle with those.
    pub goes_after: BTreeSet<RootId>,
    /// That of its binary, except that a removed root may have to wait for a later one.
    pub wave: Wave,
}

/// What a `terraform_stack` says of one of its roots, or of an upstream of those.
#[derive(Deserialize)]
pub struct ListedRoot {
    pub label: Label,
    executable: RunfilesKey,
    /// False for an upstream that the stack does not list, and so never changes.
    pub is_listed: bool,
    #[serde(flatten)]
    upstreams: Upstreams,
}

/// Fails if a pattern of `-only` matches none of the stack's roots.
pub fn require_matches(patterns: &[String], roots: &BTreeSet<Label>) -> Result<()> {
    const MOST_NAMED: usize = 20;
    let is_idle = |pattern: &&String| !roots.iter().any(|label| label.matches(pattern));
    let Some(pattern) = patterns.iter().find(is_idle) else { return Ok(()) };
    let named = Vec::from_iter(roots.iter().take(MOST_NAMED).map(|label| label.as_str()));
    let more = if roots.len() > MOST_NAMED { " and so on" } else { "" };
    Err(problem!("-only={pattern} matches no root of the stack")
        .fix(format!("give //dir/... or one of {}{more}", named.join(", "))))
}

impl Graph {
    /// None of its roots has been built.
    pub fn new(repo: Repository) -> Self {
        let root = |root: &tf_repo::Root| Root {
            label: root.label.clone(),
            wave: root.upstreams.wave,
            ..Root::default()
        };
        Self { roots: repo.roots().iter().map(root).collect(), repo, old_checkout: None }
    }

    /// Adds a root that is to be destroyed, and that was last there at `commit`.
    pub fn add_removed(&mut self, label: &Label, commit: &str, description: Description) -> RootId {
        let id = self.repo.add_removed(label, description);
        self.roots.resize_with(self.repo.roots().len(), Root::default);
        let removed_at = Some(commit.to_owned());
        self.roots[id] = Root { label: label.clone(), removed_at, ..Root::default() };
        id
    }

    /// The `listed` roots have yet to describe themselves. `others` are the rest of the repository, if that is known.
    pub fn of_listed(listed: &[ListedRoot], others: Option<&Repository>) -> Self {
        let undescribed = |root: &ListedRoot| tf_repo::Root {
            label: root.label.clone(),
            upstreams: root.upstreams.clone(),
            description: Description::unknown(problem!("it has not described itself")),
        };
        let mut roots = Vec::from_iter(listed.iter().map(undescribed));
        let labels = BTreeSet::from_iter(listed.iter().map(|root| &root.label));
        let known = others.iter().flat_map(|repo| repo.roots());
        roots.extend(known.filter(|root| !labels.contains(&root.label)).cloned());
        let mut graph = Self::new(Repository::new(roots, others.is_some_and(Repository::is_whole)));
        for (root, listed) in graph.roots.iter_mut().zip(listed) {
            root.executable = Some(listed.executable.clone());
        }
        graph
    }

    /// Those among `ids` that have been built, with their executables.
    pub fn built(&self, ids: impl IntoIterator<Item = RootId>) -> (Vec<RootId>, Vec<&RunfilesKey>) {
        ids.into_iter().filter_map(|id| Some((id, self.roots[id].executable.as_ref()?))).unzip()
    }

    /// For each root, its state's address if that is known.
    pub fn states(&self) -> Vec<Option<StateAddress>> {
        self.repo.roots().iter().map(|root| root.state().cloned()).collect()
    }
}

/// From pairs of a label and its upstreams. One marked `~` gives order alone, one marked `<` is a state that
/// it reads, and `<?` is an unknown one. The others give an output `id`.
#[cfg(test)]
pub fn example(roots: &[(&str, &[&str])]) -> Graph {
    use tf_protocol::member::StateRead;
    let state = |name: &str| StateAddress { identity: name.to_owned(), shown: name.to_owned() };
    let root = |(label, named): &(&str, &[&str])| {
        let mut upstreams = Upstreams::default();
        let mut description = Description::unknown(problem!("it is an example"));
        let unknown = description.reads.remove(0);
        description.state = Ok(Some(state(label)));
        for (index, name) in named.iter().enumerate() {
            match name.split_at(1) {
                ("~", name) => upstreams.after.push(Label::new(name)),
                ("<", "?") => description.reads.push(unknown.clone()),
                ("<", name) => {
                    description.reads.push(StateRead { state: Ok(state(name)), ..unknown.clone() })
                }
                _ => {
                    let taken =
                        tf_repo::TakenOutput { binary: Label::new(*name), output: "id".to_owned() };
                    upstreams.inputs_from.insert(format!("v{index}"), taken);
                }
            }
        }
        tf_repo::Root { label: Label::new(*label), upstreams, description }
    };
    Graph::new(Repository::new(roots.iter().map(root).collect(), true))
}
