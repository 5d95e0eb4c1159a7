//! What only the plans of several roots together show: objects that move from one root to another.

use super::store;
use crate::{
    graph::{Graph, RootId},
    jobs::{JobId, Jobs, Outcome},
};
use serde::Serialize;
use std::{collections::BTreeSet, path::Path};
use tf_base::{Label, Problem, Result, console, problem};
use tf_protocol::objects::{Fate, Object};

/// `summary.json` holds these, so their fields and kinds must keep their names.
#[derive(Serialize)]
pub struct Finding {
    kind: Kind,
    from: Side,
    /// The resource in the other root, if there is one.
    to: Option<Side>,
}

/// The gravest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    DestroyedAndImported,
    DestroyedAndMaybeImported,
    ImportedAndReplaced,
    DestroyedAndCreated,
    OwnedTwice,
    ForgottenOnly,
    ForgottenAndMaybeImported,
    MovedWithImporterLast,
    Moved,
}

#[derive(Serialize)]
struct Side {
    root: Label,
    address: String,
}

/// The resource types that a root's `import` blocks name.
pub fn imported_types(graph: &Graph, root: RootId) -> BTreeSet<&str> {
    let targets = &graph.repo.roots()[root].description.import_targets;
    targets.iter().filter_map(|address| address.rsplit('.').nth(1)).collect()
}

/// The roots that the run does not plan, and that import objects of this one's type.
pub fn outside_importers(graph: &Graph, jobs: &Jobs, object: &Object) -> Vec<RootId> {
    let outside = graph.repo.ids().filter(|&root| jobs.of_root(root).is_none());
    outside.filter(|&root| imported_types(graph, root).contains(object.kind.as_str())).collect()
}

/// One of those that has not told which objects it imports.
pub fn silent_importer(graph: &Graph, jobs: &Jobs, object: &Object) -> Option<RootId> {
    let has_told = |root: &RootId| matches!(jobs.objects_ahead.get(root), Some(Some(_)));
    outside_importers(graph, jobs, object).into_iter().find(|root| !has_told(root))
}

/// The resource among `others` that imports the same object, or has done so before.
pub fn import_of<'a>(object: &Object, others: &'a [Object]) -> Option<&'a Object> {
    let is_import = |other: &&Object| other.fate.imports() || other.fate == Fate::ImportedBefore;
    others.iter().filter(is_import).find(|other| other.is_same_as(object))
}

pub fn refusal(address: &str, importer: &Label, imported_as: &str) -> Problem {
    problem!("its plan destroys {address}, which {importer} imports as {imported_as}").fix(
        "to hand the object over, replace its block with a removed block that has lifecycle { destroy = false }. Delete a whole root only once that is applied",
    )
}

pub fn find(graph: &Graph, jobs: &Jobs) -> Vec<Finding> {
    let (search, mut findings) = (Search { graph, jobs }, Vec::new());
    for id in 0..jobs.all.len() {
        for object in search.objects(id) {
            let mut add = |kind, other: Option<(JobId, &Object)>| {
                let to = other.map(|(id, object)| search.side(id, object));
                findings.push(Finding { kind, from: search.side(id, object), to });
            };
            if object.fate == Fate::ImportedAndReplaced {
                add(Kind::ImportedAndReplaced, None);
            }
            if let Some((kind, other)) = search.counterpart(id, object) {
                add(kind, other);
            }
        }
    }
    findings.sort_by_key(|finding| finding.kind);
    findings
}

/// After a `plan`. A root that destroys what another imports fails, and loses its plan in `out`.
pub fn report(
    findings: &[Finding],
    graph: &Graph,
    jobs: &mut Jobs,
    out: Option<&Path>,
) -> Result<()> {
    for finding in findings {
        let Finding { kind, from, to } = finding;
        match (kind, to, jobs.of_root(graph.repo.id(&from.root))) {
            (Kind::DestroyedAndImported, Some(to), Some(id)) => {
                let problem = refusal(&from.address, &to.root, &to.address);
                (jobs.all[id].outcome, jobs.all[id].failure) =
                    (Some(Outcome::Failed), Some(problem.to_string()));
                console::error(&problem.context(format!("{} is refused", from.root)));
                out.map(|dir| store::remove_plan(dir, &from.root)).transpose()?;
            }
            (Kind::Moved, ..) => console::note(finding.describe(str::to_owned)),
            _ => console::warn(finding.describe(str::to_owned)),
        }
    }
    Ok(())
}

struct Search<'a> {
    graph: &'a Graph,
    jobs: &'a Jobs,
}

impl<'a> Search<'a> {
    fn objects(&self, id: JobId) -> &'a [Object] {
        self.jobs.all[id].planned.as_ref().map_or(&[], |planned| &planned.objects)
    }

    fn side(&self, id: JobId, object: &Object) -> Side {
        Side {
            root: self.graph.roots[self.jobs.all[id].root].label.clone(),
            address: object.address.clone(),
        }
    }

    /// The first that `pick` finds among the objects of another job than `id`.
    fn elsewhere(
        &self,
        id: JobId,
        pick: impl Fn(&'a [Object]) -> Option<&'a Object>,
    ) -> Option<(JobId, &'a Object)> {
        let mut others = (0..self.jobs.all.len()).filter(|&other| other != id);
        others.find_map(|other| Some((other, pick(self.objects(other))?)))
    }

    /// What there is to say of an object of the job `id`, with the same one in another root.
    fn counterpart(
        &self,
        id: JobId,
        object: &Object,
    ) -> Option<(Kind, Option<(JobId, &'a Object)>)> {
        let importer = || self.elsewhere(id, |others| import_of(object, others));
        let is_kept = |other: &&Object| {
            matches!(other.fate, Fate::Kept | Fate::ImportedBefore) && other.is_same_as(object)
        };
        let keeper = || self.elsewhere(id, |others| others.iter().find(is_kept));
        match object.fate {
            Fate::Imported | Fate::ImportedAndReplaced => Some((Kind::OwnedTwice, Some(keeper()?))),
            Fate::Dropped | Fate::Destroyed if importer().is_some() => {
                Some((Kind::DestroyedAndImported, importer()))
            }
            Fate::Dropped | Fate::Destroyed if self.may_be_imported_unseen(object) => {
                Some((Kind::DestroyedAndMaybeImported, None))
            }
            Fate::Dropped => {
                let is_like =
                    |other: &&Object| other.fate == Fate::Created && other.looks_like(object);
                Some((
                    Kind::DestroyedAndCreated,
                    Some(self.elsewhere(id, |others| others.iter().find(is_like))?),
                ))
            }
            Fate::Forgotten => Some(match importer().or_else(keeper) {
                Some((other, taken))
                    if taken.fate.imports() && !self.jobs.can_go_first(self.graph, other, id) =>
                {
                    (Kind::MovedWithImporterLast, Some((other, taken)))
                }
                Some(found) => (Kind::Moved, Some(found)),
                None if self.may_be_imported_unseen(object) => {
                    (Kind::ForgottenAndMaybeImported, None)
                }
                None => (Kind::ForgottenOnly, None),
            }),
            _ => None,
        }
    }

    fn may_be_imported_unseen(&self, object: &Object) -> bool {
        if silent_importer(self.graph, self.jobs, object).is_some() {
            return true;
        }
        let mut unplanned =
            self.jobs.all.iter().filter(|job| !job.only_reads && job.planned.is_none());
        unplanned.any(|job| imported_types(self.graph, job.root).contains(object.kind.as_str()))
    }
}

impl Finding {
    /// `quote` is for the labels and the addresses.
    pub fn describe(&self, quote: fn(&str) -> String) -> String {
        let name =
            |side: &Side| format!("{} in {}", quote(&side.address), quote(side.root.as_str()));
        let (from, to) = (name(&self.from), self.to.as_ref().map(name).unwrap_or_default());
        match self.kind {
            Kind::DestroyedAndImported => {
                format!("Refused: {from} would be destroyed, but is imported as {to}")
            }
            Kind::DestroyedAndMaybeImported => {
                format!("{from} is destroyed. A root that has no plan in this run may import it")
            }
            Kind::ImportedAndReplaced => {
                format!("{from} is imported and then replaced, which destroys what is imported")
            }
            Kind::DestroyedAndCreated => {
                format!(
                    "{from} is destroyed, and {to} is created with the same values. If it is to move, import it"
                )
            }
            Kind::OwnedTwice => {
                format!("{from} imports what stays as {to}, so two roots will own it")
            }
            Kind::ForgottenOnly => {
                format!("{from} is forgotten, and no root of this run imports it")
            }
            Kind::ForgottenAndMaybeImported => {
                format!("{from} is forgotten. A root that has no plan in this run may import it")
            }
            Kind::MovedWithImporterLast => {
                format!(
                    "{from} moves to {to}. That root has to come second, so if it fails, no root owns the object"
                )
            }
            Kind::Moved => format!("{from} moves to {to}"),
        }
    }
}
