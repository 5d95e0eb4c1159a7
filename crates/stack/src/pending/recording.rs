//! Keeps the record true while roots are applied, however the run ends and whoever else is applying.
//!
//! A root is marked as begun right before its plan is applied, and as applied once the run is over. So a run
//! that is killed leaves it pending. Of two runs that apply one root, the later mark is that of the later apply,
//! because the engine refuses a plan that was made before another apply.

use super::{
    Planned,
    branch::Branch,
    record::{Begun, Entry, Record},
};
use crate::{
    graph::{Graph, RootId},
    jobs::{Jobs, Outcome},
    waves,
};
use std::{collections::BTreeSet, path::Path};
use tf_base::{Label, Result, console, problem};
use tf_stage::new_run_id;

pub struct Recording {
    branch: Branch,
    planned: Planned,
    run: String,
    /// What the record would be if no other run had written it since this one started.
    expected: Record,
    /// The roots that this run has marked as begun.
    begun: BTreeSet<Label>,
}

impl Recording {
    /// Fails unless the record can be written, and the `selected` roots may be applied.
    pub fn start(
        workspace: &Path,
        planned: Planned,
        graph: &Graph,
        selected: &BTreeSet<RootId>,
    ) -> Result<Self> {
        let (branch, run) = (Branch::of(workspace)?, new_run_id());
        let mut recording =
            Self { branch, planned, run, expected: Record::default(), begun: BTreeSet::new() };
        let labels = Vec::from_iter(selected.iter().map(|&id| &graph.roots[id].label));
        recording.expected = recording.update("Start", |record| {
            recording.refuse_older_commit(record, &labels)?;
            if !labels.is_empty() {
                recording.require_earlier_waves(record)?;
            }
            recording.move_up_to_date_roots(record);
            Ok(())
        })?;
        Ok(recording)
    }

    /// For a root whose plan has changes, and is about to be applied.
    pub fn begin(&mut self, graph: &Graph, id: RootId) -> Result<()> {
        let (root, commit) = (&graph.roots[id], &self.planned.commit);
        let downstream = graph.repo.downstream(&[id].into());
        let mark_downstream = |record: &mut Record| {
            for label in downstream.keys().map(|&id| graph.repo.label(id)) {
                record
                    .set(label, Entry { upstream_begun: Some(commit.clone()), ..record.of(label) });
            }
        };
        let written = self.update(&format!("Begin {}", root.label), |record| {
            self.refuse_older_commit(record, &[&root.label])?;
            record.set(&root.label, self.as_begun(graph, id, record));
            mark_downstream(record);
            Ok(())
        })?;
        mark_downstream(&mut self.expected);
        self.expected.set(&root.label, written.of(&root.label));
        self.begun.insert(root.label.clone());
        Ok(())
    }

    /// `chosen` has the roots that were left out for a unit's `exclude` too.
    pub fn finish(&self, graph: &Graph, jobs: &Jobs, chosen: &BTreeSet<RootId>) -> Result<()> {
        for label in chosen.iter().map(|&id| &graph.roots[id].label) {
            if self.planned.edited.contains(label) {
                console::note(format_args!(
                    "{label} stays pending, because files that are not committed affect it"
                ));
            }
        }
        let written = self.update("Finish", |record| {
            for &id in chosen {
                record.set(&graph.roots[id].label, self.entry_after_run(graph, jobs, id, record));
            }
            self.forget_gone_roots(record);
            Ok(())
        });
        written.map(drop).map_err(|problem| {
            problem.context("the roots of this run stay pending, whether or not they were applied")
        })
    }

    fn entry_after_run(&self, graph: &Graph, jobs: &Jobs, id: RootId, record: &Record) -> Entry {
        let (root, commit) = (&graph.roots[id], &self.planned.commit);
        let entry = record.of(&root.label);
        if entry != self.expected.of(&root.label) {
            // Another run has dealt with it too. If that one is over, nothing tells which has had the last word.
            let is_in_doubt = self.begun.contains(&root.label) && entry.begun.is_none();
            return if is_in_doubt { self.as_begun(graph, id, record) } else { entry };
        }
        let job = jobs.of_root(id);
        match job.and_then(|job| Some((job, jobs.all[job].outcome.as_ref()?))) {
            None | Some((_, Outcome::Excluded)) => {
                Entry { excluded: Some(commit.clone()), ..entry }
            }
            Some((_, outcome)) if root.removed_at.is_some() => {
                let is_gone = *outcome == Outcome::Destroyed || outcome.is_done();
                if is_gone { Entry::default() } else { entry }
            }
            _ if self.planned.edited.contains(&root.label) => entry,
            Some((job, _)) if jobs.is_settled(graph, job) => Entry::applied_at(commit),
            _ => entry,
        }
    }

    fn as_begun(&self, graph: &Graph, id: RootId, record: &Record) -> Entry {
        let root = &graph.roots[id];
        let commit = root.removed_at.as_ref().unwrap_or(&self.planned.commit).clone();
        let begun = Some(Begun { commit, run: self.run.clone() });
        Entry { begun, excluded: None, ..record.of(&root.label) }
    }

    /// They are the same at both commits, and so the next run has one commit fewer to compare with.
    fn move_up_to_date_roots(&self, record: &mut Record) {
        let Planned { commit, edited, up_to_date, .. } = &self.planned;
        for (label, recorded) in up_to_date.iter().filter(|(label, _)| !edited.contains(label)) {
            if record.of(label) == Entry::applied_at(recorded) {
                record.set(label, Entry::applied_at(commit));
            }
        }
    }

    fn forget_gone_roots(&self, record: &mut Record) {
        for (label, heir) in &self.planned.gone {
            // Until the heir is in the record, only this entry leads to their state.
            let is_handed_over =
                heir.as_ref().is_none_or(|heir| record.of(heir).own_commits().next().is_some());
            if is_handed_over && record.of(label) == self.expected.of(label) {
                record.roots.remove(label);
            }
        }
    }

    /// A job that is run again days later would otherwise undo all that has been merged since.
    fn refuse_older_commit(&self, record: &Record, labels: &[&Label]) -> Result<()> {
        let (own, mut seen) = (&self.planned.commit, BTreeSet::new());
        for label in labels {
            for commit in record.of(label).all_commits() {
                if seen.insert(commit.clone()) && self.is_newer(commit)? {
                    return Err(problem!(
                        "an apply of the commit {commit} has reached {label}, and this is the older {own}"
                    )
                    .fix("plan again from the newest commit. To go back, use git revert"));
                }
            }
        }
        Ok(())
    }

    fn require_earlier_waves(&self, record: &Record) -> Result<()> {
        let mut unfinished = Vec::new();
        for (label, &is_removed) in &self.planned.earlier_waves {
            let is_done = match record.of(label).finished_at() {
                Some(commit) => *commit == self.planned.commit || self.is_newer(commit)?,
                None => is_removed && !record.roots.contains_key(label),
            };
            if !is_done {
                unfinished.push(label);
            }
        }
        waves::refuse_before(unfinished.into_iter())
    }

    /// Whether it was made on top of the commit that this run applies.
    fn is_newer(&self, commit: &str) -> Result<bool> {
        let (remote, own) = (&self.branch.remote, &self.planned.commit);
        Ok(commit != own
            && remote.can_provide(commit)?
            && remote.can_provide(own)?
            && remote.git.is_ancestor(own, commit)?)
    }

    fn update(&self, what: &str, change: impl Fn(&mut Record) -> Result<()>) -> Result<Record> {
        let Planned { commit, first_record, .. } = &self.planned;
        self.branch.update(&format!("{what}\n\nCommit: {commit}\nRun: {}", self.run), |record| {
            let mut record = record.or(first_record.clone()).unwrap_or_default();
            change(&mut record)?;
            Ok(record)
        })
    }
}
