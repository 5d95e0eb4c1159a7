//! Which roots may have left a state behind, so that applying them would create everything again.
//!
//! A root that keeps its label is compared with itself at the base. One that is moved or renamed looks
//! like a removed root and a new one, and is known by the names of its resources.

use super::{Analysis, changes::Changes};
use crate::new_state::LeftState;
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, files};
use tf_protocol::member::OtherState;
use tf_repo::{Declared, Reader, RootFiles, Targets, local_file};

/// The merge base.
pub struct Before<'a> {
    pub changes: &'a Changes,
    pub targets: &'a Targets,
    pub reader: &'a Reader,
    /// Its binaries that no longer exist.
    pub removed: &'a BTreeSet<Label>,
    /// False if a package that cannot be loaded may hide a binary.
    pub is_whole: bool,
}

impl Before<'_> {
    pub fn left_states(
        &self,
        analysis: &Analysis,
        roots: &[Declared],
        files: &[RootFiles],
    ) -> BTreeMap<Label, Vec<LeftState>> {
        let read = |label| self.reader.read(&Declared::read(self.targets, label));
        let removed = Vec::from_iter(self.removed.iter().map(|label| (label, read(label))));
        let in_use = BTreeSet::from_iter(analysis.states.values().map(|state| &*state.identity));

        let mut found = BTreeMap::new();
        for (Declared { label, .. }, now) in roots.iter().zip(files) {
            if !analysis.affected.contains_key(label) {
                continue;
            }
            let own = self.targets.rule(label).map(|_| read(label));
            let mut left = Vec::new();
            match &own {
                Some(own) => left.extend(self.left_by(label, own, &in_use)),
                None if !self.is_whole => left.push(LeftState::unknown(label)),
                None => {}
            }
            for (old_label, old) in &removed {
                if takes_resources_of(old, own.as_ref(), now) {
                    left.extend(self.left_by(old_label, old, &in_use));
                }
            }
            if !left.is_empty() {
                found.insert(label.clone(), left);
            }
        }
        found
    }

    /// The state that a root had at the base, unless it had none or some root still has it.
    fn left_by(
        &self,
        label: &Label,
        old: &RootFiles,
        in_use: &BTreeSet<&str>,
    ) -> Option<LeftState> {
        match &old.description.state {
            Ok(Some(state)) if !in_use.contains(&*state.identity) => Some(LeftState {
                root: label.clone(),
                address: Some(state.shown.clone()),
                access: old.state_for_others.clone().filter(|state| !self.is_changed_file(state)),
            }),
            Ok(_) => None,
            Err(_) if old.names_in_state.as_ref().is_some_and(BTreeSet::is_empty) => None,
            Err(_) => Some(LeftState::unknown(label)),
        }
    }

    /// Local state may be in git, and the change may have deleted it. That it is gone then proves nothing.
    fn is_changed_file(&self, state: &OtherState) -> bool {
        let file = local_file(state).unwrap_or_default();
        file.strip_prefix(&self.reader.workspace)
            .is_ok_and(|file| self.changes.has(&files::slashed(file)))
    }
}

impl Analysis {
    /// The roots that seem to take the resources of a removed one, but not its state.
    pub fn successors_of<'a>(&'a self, removed: &'a Label) -> impl Iterator<Item = &'a Label> {
        let all = self.left_states.iter();
        let found = all.filter(|(_, states)| states.iter().any(|left| left.root == *removed));
        found.map(|(label, _)| label)
    }
}

/// Whether a root has gained a resource or a module call that `removed` had. `then` is absent if it is new.
fn takes_resources_of(removed: &RootFiles, then: Option<&RootFiles>, now: &RootFiles) -> bool {
    let (Some(lost), Some(has)) = (&removed.names_in_state, &now.names_in_state) else {
        return true;
    };
    let had = then.and_then(|then| then.names_in_state.as_ref());
    lost.intersection(has).any(|name| had.is_none_or(|had| !had.contains(name)))
}
