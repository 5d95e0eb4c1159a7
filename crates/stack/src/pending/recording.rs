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
}

impl Recording {
    /// Fails unless the record can be written, and this commit may be applied. `has_roots` is false for an empty run.
    pub fn start(workspace: &Path, planned: Planned, has_roots: bool) -> Result<Self> {
        let (branch, run) = (Branch::of(workspace)?, new_run_id());
        let mut recording = Self { branch, planned, run, expected: Record::default() };
        recording.expected = recording.update("Start", |record| {
            recording.refuse_newer(record.newest.iter())?;
            record.newest = Some(recording.planned.commit.clone());
            if has_roots {
                recording.require_earlier_waves(record)?;
            }
            recording.note_what_needs_no_run(record);
            Ok(())
        })?;
        Ok(recording)
    }

    /// Whether another run's apply of the root may have changed something after `time`, and has not finished.
    pub fn is_unfinished_since(&self, label: &Label, time: i64) -> bool {
        self.expected
            .of(label)
            .begun
            .is_some_and(|begun| begun.run != self.run && begun.time >= time)
    }

    /// For a root whose plan has changes, and is about to be applied.
    pub fn begin(&mut self, graph: &Graph, id: RootId) -> Result<()> {
        let (label, begun) = (&graph.roots[id].label, Some(self.begun(graph, id)));
        let downstream = graph.repo.downstream(&[id].into());
        let mark = |record: &mut Record| {
            record.set(label, Entry { begun: begun.clone(), excluded: None, ..record.of(label) });
            for label in downstream.keys().map(|&id| graph.repo.label(id)) {
                let mut entry = record.of(label);
                // A mark that another run has just made has to be there still when this one ends.
                if entry.upstream_begun == self.expected.of(label).upstream_begun {
                    entry.upstream_begun = Some(self.run.clone());
                }
                record.set(label, entry);
            }
        };
        self.update(&format!("Begin {label}"), |record| {
            self.refuse_newer(record.of(label).own_commits())?;
            mark(record);
            Ok(())
        })?;
        let mut expected = self.expected.clone();
        mark(&mut expected);
        self.expected = expected;
        Ok(())
    }

    /// `chosen` has the roots that were left out for a unit's `exclude` too.
    pub fn finish(&self, graph: &Graph, jobs: &Jobs, chosen: &BTreeSet<RootId>) -> Result<()> {
        // These may have been applying all the while, so that what was read of them is out of date.
        let is_busy = |&id: &RootId| {
            !chosen.contains(&id) && self.expected.of(graph.repo.label(id)).begun.is_some()
        };
        let outdated = graph.repo.downstream(&graph.repo.ids().filter(is_busy).collect());
        let written = self.update("Finish", |record| {
            for &id in chosen {
                let label = &graph.roots[id].label;
                let mut entry = self.entry_after_run(graph, jobs, id, record.of(label));
                let mark = record.of(label).upstream_begun;
                if mark != self.expected.of(label).upstream_begun {
                    entry.upstream_begun = mark;
                } else if outdated.contains_key(&id) {
                    entry.upstream_begun = Some(self.run.clone());
                }
                record.set(label, entry);
            }
            self.forget_gone_roots(record);
            Ok(())
        });
        let record = written.map_err(|problem| {
            problem.context("the roots of this run stay pending, whether or not they were applied")
        })?;
        for job in jobs.all.iter().filter(|job| job.outcome.as_ref().is_some_and(Outcome::is_done))
        {
            let label = &graph.roots[job.root].label;
            if self.planned.edited.contains(label) {
                console::note(format_args!(
                    "{label} stays pending, because files that are not committed affect it"
                ));
            } else if record.of(label).upstream_begun.is_some() {
                console::note(format_args!(
                    "{label} stays pending, because a root that it depends on was not finished before it"
                ));
            }
        }
        Ok(())
    }

    fn entry_after_run(&self, graph: &Graph, jobs: &Jobs, id: RootId, entry: Entry) -> Entry {
        let (root, commit) = (&graph.roots[id], &self.planned.commit);
        let expected = self.expected.of(&root.label);
        let has_begun = expected.begun.as_ref().is_some_and(|begun| begun.run == self.run);
        let mut unfinished = entry.clone();
        if has_begun {
            unfinished.begun = Some(self.begun(graph, id));
        }
        if entry.begun != expected.begun || (!has_begun && entry.applied != expected.applied) {
            // Another run has dealt with it too. If that one is over, nothing tells which has had the last word.
            return if entry.begun.is_none() { unfinished } else { entry };
        }
        let job = jobs.of_root(id);
        match job.and_then(|job| Some((job, jobs.all[job].outcome.as_ref()?))) {
            None | Some((_, Outcome::Excluded)) => {
                Entry { excluded: Some(commit.clone()), ..entry }
            }
            Some((_, outcome)) if root.removed_at.is_some() => {
                let is_gone = *outcome == Outcome::Destroyed || outcome.is_done();
                if is_gone { Entry::default() } else { unfinished }
            }
            _ if self.planned.edited.contains(&root.label) => unfinished,
            Some((job, _)) if jobs.is_settled(graph, job) => Entry::applied_at(commit),
            _ => unfinished,
        }
    }

    fn begun(&self, graph: &Graph, id: RootId) -> Begun {
        Begun {
            commit: graph.roots[id].removed_at.as_ref().unwrap_or(&self.planned.commit).clone(),
            run: self.run.clone(),
            time: jiff::Timestamp::now().as_millisecond(),
        }
    }

    fn note_what_needs_no_run(&self, record: &mut Record) {
        let Planned { commit, edited, up_to_date, successors, .. } = &self.planned;
        // They are the same at both commits, and so the next run has one commit fewer to compare with.
        for (label, recorded) in up_to_date.iter().filter(|(label, _)| !edited.contains(label)) {
            if record.of(label) == Entry::applied_at(recorded) {
                record.set(label, Entry::applied_at(commit));
            }
        }
        for (label, found) in successors {
            if let Some(entry) = record.roots.get_mut(label) {
                entry.successors.get_or_insert_with(|| found.clone());
            }
        }
    }

    fn forget_gone_roots(&self, record: &mut Record) {
        for (label, heir) in &self.planned.gone {
            // Until then, only this entry says that the heir is pending.
            let is_applied = |heir| record.of(heir).finished_at() == Some(&self.planned.commit);
            let is_handed_over = heir.as_ref().is_none_or(is_applied);
            if is_handed_over && record.of(label).begun == self.expected.of(label).begun {
                record.roots.remove(label);
            }
        }
    }

    /// A job that is run again days later would otherwise undo all that has been merged since.
    fn refuse_newer<'a>(&self, commits: impl Iterator<Item = &'a String>) -> Result<()> {
        let (remote, own) = (&self.branch.remote, &self.planned.commit);
        for commit in commits.filter(|commit| *commit != own) {
            if remote.can_provide(commit)?
                && remote.can_provide(own)?
                && remote.git.is_ancestor(own, commit)?
            {
                return Err(problem!(
                    "an apply of the commit {commit} has started, and this is the older {own}"
                )
                .fix("plan again from the newest commit. To go back, use git revert"));
            }
        }
        Ok(())
    }

    fn require_earlier_waves(&self, record: &Record) -> Result<()> {
        let mut unfinished = Vec::new();
        for (label, &is_removed) in &self.planned.earlier_waves {
            let entry = record.of(label);
            let is_destroyed = is_removed && entry.own_commits().next().is_none();
            if !is_destroyed && entry.finished_at() != Some(&self.planned.commit) {
                unfinished.push(label);
            }
        }
        waves::refuse_before(unfinished.into_iter())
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
