//! Keeps an apply from destroying what another root imports, and from forgetting it too early.

use super::Run;
use crate::{
    graph::RootId,
    jobs::{JobId, Outcome},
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
        for object in
            planned.objects.iter().filter(|it| it.fate.destroys() || it.fate == Fate::Forgotten)
        {
            for other in self.possible_importers(id, object)? {
                let (root, importer) = (self.jobs.all[other].root, self.label(other));
                if self.jobs.can_go_first(self.graph, other, id) {
                    let is_done =
                        self.jobs.all[other].outcome.as_ref().is_some_and(Outcome::is_done);
                    if self.jobs.put_first(other, id) && !is_done {
                        first.insert(root);
                    }
                } else if object.fate.destroys()
                    && !(self.is_shown_in_review(id) && self.is_shown_in_review(other))
                {
                    return Err(problem!(
                        "its plan destroys {}, and {importer} imports objects of that type, but cannot be planned yet to tell which",
                        object.address
                    )
                    .fix(format!("review both with plan -out, or remove the import blocks of {importer} that are done")));
                }
            }
        }
        Ok(first)
    }

    /// The job that is yet to import an object which leaves the job `id`. If none is known to have it, all that
    /// cannot tell. Fails if the object is imported, but is to be destroyed.
    fn possible_importers(&mut self, id: JobId, object: &Object) -> Result<Vec<JobId>> {
        let mut unknown = Vec::new();
        for other in (0..self.jobs.all.len()).filter(|&other| other != id) {
            let job = &self.jobs.all[other];
            if job.only_reads
                || !across::imported_types(self.graph, job.root).contains(object.kind.as_str())
            {
                continue;
            }
            let importer = self.root_label(other);
            match self
                .objects_of(self.jobs.all[other].root)
                .map(|objects| across::import_of(object, objects))
            {
                None => unknown.push(other),
                Some(None) => {}
                Some(Some(taken)) if object.fate.destroys() => {
                    return Err(across::refusal(&object.address, importer, &taken.address));
                }
                Some(Some(taken)) => {
                    return Ok(Vec::from_iter(taken.fate.imports().then_some(other)));
                }
            }
        }
        Ok(unknown)
    }

    /// Fails if the plan destroys what a root outside the run imports, as it may have done in an earlier change.
    /// If such a root cannot tell, a person has to approve the plan.
    pub(super) fn check_outside_importers(&mut self, id: JobId, planned: &Planned) -> Result<()> {
        if self.options.destroys() {
            return Ok(());
        }
        let graph = self.graph;
        for object in planned.objects.iter().filter(|object| object.fate.destroys()) {
            for root in across::outside_importers(graph, &self.jobs, object) {
                if let Some(taken) =
                    self.objects_of(root).and_then(|all| across::import_of(object, all))
                {
                    return Err(across::refusal(
                        &object.address,
                        &graph.roots[root].label,
                        &taken.address,
                    ));
                }
            }
        }
        let is_unseen = self.options.auto_approve && !self.is_shown_in_review(id);
        match self.doubt_about_importers(planned).filter(|_| is_unseen) {
            Some(doubt) => Err(problem!("nothing is applied, because {doubt}").fix(
                "approve it without -auto-approve or in a review, or remove that root's import blocks if they are done",
            )),
            None => Ok(()),
        }
    }

    /// Present if the plan destroys something, and a root outside the run could not tell whether it imports that.
    pub(super) fn doubt_about_importers(&self, planned: &Planned) -> Option<String> {
        let mut destroyed = planned
            .objects
            .iter()
            .filter(|object| object.fate.destroys() && !self.options.destroys());
        destroyed.find_map(|object| {
            let importer = &self.graph.roots[across::silent_importer(self.graph, &self.jobs, object)?].label;
            Some(format!(
                "this plan destroys {}, and {importer} imports objects of that type, but cannot be planned to tell which",
                object.address
            ))
        })
    }

    /// Those of its plan in this run. If it has none, it is asked to look ahead.
    fn objects_of(&mut self, root: RootId) -> Option<&[Object]> {
        if let Some(planned) =
            self.jobs.of_root(root).and_then(|id| self.jobs.all[id].planned.as_ref())
        {
            return Some(&planned.objects);
        }
        let look_ahead = || {
            let executable = self.graph.roots[root].executable.as_ref()?;
            match self.members.ask(&[executable], |_| Task::FindObjects).ok()?.pop()?.result {
                Ok(Some(Report::Objects(objects))) => Some(objects),
                _ => None,
            }
        };
        self.jobs.objects_ahead.entry(root).or_insert_with(look_ahead).as_deref()
    }

    /// Whether a review has its plan or its preview, and so has held that against the others.
    fn is_shown_in_review(&self, id: JobId) -> bool {
        let label = self.root_label(id);
        let reviewed = self.review.as_ref().map(|review| review.of(label));
        matches!(self.covers.get(label), Some(Ok(_)))
            || matches!(reviewed, Some(Reviewed::Saved { .. }))
    }
}
