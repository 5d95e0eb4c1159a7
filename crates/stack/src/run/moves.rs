//! Keeps an apply from destroying what another root imports, and from forgetting it too early.

use super::Run;
use crate::{
    graph::RootId,
    jobs::JobId,
    review::{Reviewed, across},
};
use std::collections::BTreeSet;
use tf_base::{Result, problem};
use tf_protocol::{
    member::{Planned, Report, Task},
    objects::{Fate, Object},
};

impl Run<'_> {
    /// Whether some root of the run has `import` blocks, and there is another.
    pub(super) fn may_move_objects(&self) -> bool {
        let roots = Vec::from_iter(self.jobs.all.iter().filter(|job| !job.only_reads));
        let imports = |root: RootId| !across::imported_types(self.graph, root).is_empty();
        !self.options.destroys() && roots.len() > 1 && roots.iter().any(|job| imports(job.root))
    }

    /// For a plan that is about to be applied. Gives the roots that have to go first, if they have not yet.
    pub(super) fn find_importers(
        &mut self,
        id: JobId,
        planned: &Planned,
    ) -> Result<BTreeSet<RootId>> {
        let mut first = BTreeSet::new();
        if !self.options.applies() || !self.may_move_objects() {
            return Ok(first);
        }
        for other in (0..self.jobs.all.len()).filter(|&other| other != id) {
            let (root, types) = (
                self.jobs.all[other].root,
                across::imported_types(self.graph, self.jobs.all[other].root),
            );
            let is_leaving = |object: &&Object| {
                (object.fate.destroys() || object.fate == Fate::Forgotten)
                    && types.contains(object.kind.as_str())
            };
            let leaving = Vec::from_iter(planned.objects.iter().filter(is_leaving));
            if leaving.is_empty()
                || self.jobs.all[other].only_reads
                || !self.may_import(other, &leaving)?
            {
                continue;
            }
            if self.jobs.can_go_first(self.graph, other, id) {
                let is_done =
                    self.jobs.all[other].outcome.as_ref().is_some_and(|outcome| outcome.is_done());
                if self.jobs.put_first(other, id) && !is_done {
                    first.insert(root);
                }
            } else if let Some(object) = leaving.iter().find(|object| object.fate.destroys())
                && self.objects_of(other).is_none()
                && !(self.is_shown_in_review(id) && self.is_shown_in_review(other))
            {
                let importer = self.label(other);
                return Err(problem!(
                    "its plan destroys {}, and {importer} imports objects of that type, but cannot be planned yet to tell which",
                    object.address
                )
                .fix(format!("review both with plan -out, or remove the import blocks of {importer} that are done")));
            }
        }
        Ok(first)
    }

    /// Whether `other` imports one of the objects that are leaving a root, or cannot tell. Fails if that
    /// object is to be destroyed.
    fn may_import(&mut self, other: JobId, leaving: &[&Object]) -> Result<bool> {
        let Some(objects) = self.objects_of(other) else { return Ok(true) };
        let mut imports = false;
        for object in leaving {
            let Some(taken) = across::import_of(object, &objects) else { continue };
            if object.fate.destroys() {
                return Err(across::refusal(
                    &object.address,
                    self.root_label(other),
                    &taken.address,
                ));
            }
            imports |= taken.fate.imports();
        }
        Ok(imports)
    }

    /// Those of its plan in this run. If it has none yet, it is asked to look ahead.
    fn objects_of(&mut self, id: JobId) -> Option<Vec<Object>> {
        let job = &self.jobs.all[id];
        if let Some(planned) = &job.planned {
            return Some(planned.objects.clone());
        }
        let look_ahead = || {
            let executable = self.graph.roots[job.root].executable.as_ref()?;
            match self.members.ask(&[executable], |_| Task::FindObjects).ok()?.pop()?.result {
                Ok(Some(Report::Objects(objects))) => Some(objects),
                _ => None,
            }
        };
        self.objects_ahead.entry(id).or_insert_with(look_ahead).clone()
    }

    /// Whether a review has its plan or its preview, and so has held that against the others.
    fn is_shown_in_review(&self, id: JobId) -> bool {
        let label = self.root_label(id);
        let reviewed = self.review.as_ref().map(|review| review.of(label));
        matches!(self.covers.get(label), Some(Ok(_)))
            || matches!(reviewed, Some(Reviewed::Saved { .. }))
    }
}
