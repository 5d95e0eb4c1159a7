//! Which generated units a change to a stack file concerns.
//!
//! All units of a stack file depend on it, and on all that it reads. So if one of those files has changed,
//! the stack is generated on both sides, and only the units whose files differ are affected.

use super::Changes;
use std::collections::BTreeSet;
use tf_address::path;
use tf_protocol::names::{STACK_FILE, VALUES_FILE};
use tf_repo::{Declared, GeneratedStack, Reach, RootFiles, Side};

pub(super) struct Sides<'a> {
    pub changes: &'a Changes,
    pub now: &'a Side,
    pub then: &'a Side,
    /// The directories that the changed stack files generate for no target.
    pub without_target: BTreeSet<String>,
}

impl Sides<'_> {
    /// None for a root that no stack file generates.
    pub fn differences(&mut self, root: &Declared, files: &RootFiles) -> Vec<String> {
        let Some(generation) = root.generation() else { return Vec::new() };
        let reads = self.now.reader.stack_reads(generation, files, &self.changes.git.top);
        let mut changed = self.changes.among(&root.inputs.stack_files);
        changed.extend(self.changes.reached_by(&reads));
        let Some(cause) = self.changes.describe(&changed).into_iter().next() else {
            return Vec::new();
        };
        self.without_target.extend(self.now.generated_without_target([root].into_iter()));
        let before = Declared::read(self.then.targets(), &root.label);
        // Its target has changed, and that is a reason already.
        if before.generation() != Some(generation) {
            return Vec::new();
        }
        match (self.now.stack_of(root), self.then.stack_of(&before)) {
            (Ok(now), Ok(then)) => self.compare(root, files, &now, &then),
            (Err(why), _) | (_, Err(why)) => vec![format!("{cause}, and {}", why.text())],
        }
    }

    fn compare(
        &self,
        root: &Declared,
        files: &RootFiles,
        now: &GeneratedStack,
        then: &GeneratedStack,
    ) -> Vec<String> {
        let Some(generation) = root.generation() else { return Vec::new() };
        let (dir, file) = (generation.unit_dir(), path::child(&generation.stack_dir, STACK_FILE));
        if !now.generated.units.contains(&dir) {
            return vec![format!("{file} no longer generates it")];
        }
        let mut reasons = Vec::new();
        let has_moved = |(copy, _): (String, _)| {
            now.generated.templates.get(&copy) != then.generated.templates.get(&copy)
        };
        if generation.templates().any(has_moved) {
            reasons.push(format!("{file} takes it from another source"));
        }
        let (git, own) = (&self.changes.git, path::child(&dir, VALUES_FILE));
        let reads = self.now.reader.file_reads(root, files, &git.top, true);
        for name in BTreeSet::from_iter(now.values.keys().chain(then.values.keys())) {
            if now.values.get(name) == then.values.get(name) {
                continue;
            }
            if *name == own {
                reasons.push(format!("{file} gives it other values"));
            } else if reads.reach(&path::child(&git.workspace, name), false) == Some(Reach::Named) {
                reasons.push(format!("it reads {name}, which has changed"));
            }
        }
        reasons
    }
}
