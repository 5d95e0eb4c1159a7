//! Holds the roots as they are now against a review, to tell how far its approval carries.

use super::{
    Review, Reviewed,
    store::{self, PLAN_AGAIN},
    written_by_stack,
};
use crate::{
    graph::{Graph, Root, RootId},
    options::Options,
    pending::Planned,
};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, Problem, Result, problem};
use tf_member::Members;
use tf_protocol::{
    member::{Report, Task},
    preview::Approved,
};

/// For each root, what its new plan has to be within. Or else why no plan of it can be.
pub type Covers = BTreeMap<Label, Result<Approved, Vec<String>>>;

impl Review {
    /// For `apply <dir>`. Fails unless every root that has yet to be applied is as it was planned.
    pub fn refuse_differences(
        &self,
        members: &Members,
        graph: &Graph,
        selected: &BTreeSet<RootId>,
        options: &Options,
    ) -> Result<()> {
        // Such a root is not built, since nothing is done with it.
        let is_refused_removal =
            |root: &Root| root.removed_at.is_some() && self.of(&root.label) == Reviewed::Failed;
        let roots = selected.iter().map(|&id| &graph.roots[id]);
        let roots = Vec::from_iter(
            roots.filter(|root| !self.is_applied(&root.label) && !is_refused_removal(root)),
        );
        let mut problems = Vec::new();
        for (label, differences) in self.compare(members, &roots, options)? {
            if self.of(label) != Reviewed::Failed {
                problems.extend(self.shown_file(label).err());
            }
            match differences {
                Ok(lines) if lines.is_empty() => {}
                Ok(lines) => problems.push(
                    problem!("{label} is not as it was planned. These differ:\n    {}", lines.join("\n    "))
                        .fix("check out the commit that was planned, or plan again. A file that does not matter can go in the module's exclude"),
                ),
                Err(problem) => problems.push(problem),
            }
        }
        Problem::check(problems)
    }

    /// For `apply <dir>`, once [`Self::refuse_differences`] has passed.
    pub fn previews(&self) -> Covers {
        let previewed =
            self.store.record.roots.iter().filter(|(_, root)| root.preview_sha256.is_some());
        let file = |label| Approved::Preview(self.store.preview_file(label));
        previewed.map(|(label, _)| (label.clone(), Ok(file(label)))).collect()
    }

    /// For `-approved`, which plans every root anew.
    pub fn carry_over(
        &self,
        members: &Members,
        graph: &Graph,
        selected: &BTreeSet<RootId>,
        options: &Options,
        pending: Option<&Planned>,
    ) -> Result<Covers> {
        let roots = Vec::from_iter(selected.iter().map(|&id| &graph.roots[id]));
        let mut compared = self.compare(members, &roots, options)?;
        let mut covers = Covers::new();
        for Root { label, .. } in roots {
            let cover = match (self.shown_file(label), compared.remove(label)) {
                (Ok(None), _) | (_, None) => {
                    Err(vec!["the review has no plan or preview of it".to_owned()])
                }
                (Err(problem), _) | (_, Some(Err(problem))) => Err(vec![problem.text()]),
                (Ok(Some(file)), Some(Ok(lines))) if lines.is_empty() => Ok(file),
                (_, Some(Ok(lines))) => Err(lines
                    .iter()
                    .map(|line| format!("{line} is not as it was reviewed"))
                    .collect()),
            };
            covers.insert(label.clone(), cover);
        }
        // If that apply has lost its state, the same plan again would create its objects twice.
        for label in pending.iter().flat_map(|pending| pending.unfinished_since(self.planned_at()))
        {
            let why = "an apply of it has begun since the review, and has not finished";
            covers.insert(label.clone(), Err(vec![why.to_owned()]));
        }
        Ok(covers)
    }

    /// The plan or the preview that the summary shows. Fails if another file has taken its place.
    fn shown_file(&self, label: &Label) -> Result<Option<Approved>> {
        let Some(record) = self.store.record.roots.get(label) else { return Ok(None) };
        let (file, digest) = match (&record.plan_sha256, &record.preview_sha256) {
            (Some(digest), _) => (self.store.plan_file(label), digest),
            (_, Some(digest)) => (self.store.preview_file(label), digest),
            _ => return Ok(None),
        };
        if store::digest_of(&file)?.as_ref() != Some(digest) {
            return Err(problem!(
                "{} is missing, or is not the plan that the summary shows",
                file.display()
            )
            .fix(PLAN_AGAIN));
        }
        Ok(Some(if record.plan_sha256.is_some() {
            Approved::Plan(file)
        } else {
            Approved::Preview(file)
        }))
    }

    /// The files and settings that differ, for each of the roots of which the review has noted them.
    fn compare<'a>(
        &self,
        members: &Members,
        roots: &[&'a Root],
        options: &Options,
    ) -> Result<BTreeMap<&'a Label, Result<Vec<String>>>> {
        let (mut found, mut asked, mut executables) = (BTreeMap::new(), Vec::new(), Vec::new());
        for Root { label, executable, .. } in roots {
            let record = self.store.record.roots.get(label);
            let Some(basis) = record.and_then(|record| record.basis.as_ref()) else { continue };
            if let Some(executable) = executable {
                asked.push((label, basis));
                executables.push(executable);
            } else {
                let problem = problem!("{label} cannot be built")
                    .fix("check out the commit that was planned, or see Bazel's messages");
                found.insert(label, Err(problem));
            }
        }
        let ignored = written_by_stack(members, &self.store.dir, options);
        let answers = members.ask(&executables, |position| Task::CompareBasis {
            planned: asked[position].1.clone(),
            ignored: ignored.clone(),
        })?;
        for ((label, _), answer) in asked.into_iter().zip(answers) {
            let differences = match answer.result {
                Ok(Some(Report::Differences(lines))) => Ok(lines),
                Ok(_) => Err(problem!("{label} did not compare itself with the review")),
                Err(cause) => Err(Problem::new(label.as_str()).caused_by(cause)),
            };
            found.insert(label, differences);
        }
        Ok(found)
    }
}
