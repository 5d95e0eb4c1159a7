//! The directory that `plan -out` writes and `apply <dir>` applies.
//!
//! Beside the plans and the summary, `review.json` says what each root was planned from, and
//! `progress.json` how far applying has come.

use crate::{
    graph::{Graph, RootId},
    jobs::UsedOutputs,
    options::Options,
    summary::{RootStatus, Summary},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};
use tf_base::{Context, Label, Problem, Result, console, digest, files, problem};
use tf_deploy::{evidence, members::Members};
use tf_protocol::member::{Basis, Report, Task};

/// Users store reviews, so every later release has to read this format.
const FORMAT: u32 = 1;
const RECORD_FILE: &str = "review.json";
const PROGRESS_FILE: &str = "progress.json";

const PLAN_AGAIN: &str = "plan again with -out";

pub type Bases = BTreeMap<Label, Basis>;

pub struct Review {
    dir: PathBuf,
    record: Record,
    progress: BTreeMap<Label, Progress>,
    /// The same, as this run has found it.
    earlier_progress: BTreeMap<Label, Progress>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    /// A root that has no plan yet must be planned as the others were.
    destroy: bool,
    refresh: Option<bool>,
    refresh_only: bool,
    has_variable_files: bool,
    roots: BTreeMap<Label, RootRecord>,
}

#[derive(Serialize, Deserialize)]
struct RootRecord {
    status: RootStatus,
    plan_sha256: Option<String>,
    basis: Option<Basis>,
    used_outputs: UsedOutputs,
}

/// What a review has for one root.
#[derive(PartialEq)]
pub enum Reviewed {
    Saved(PathBuf),
    Unchanged,
    /// It was waiting or excluded, or its backend cannot save a plan.
    Unplanned,
    Failed,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Started,
    /// With the serial at which it has left the state.
    Failed {
        serial: u64,
    },
    Applied,
}

/// Where a root's plan is, from the review's directory.
pub fn plan_file(label: &Label) -> PathBuf {
    files::with_suffix(&label.to_directory(), ".tfplan")
}

/// An older review must not pass for that of a run which fails or is killed.
pub fn forget(dir: &Path) -> Result<()> {
    for name in [RECORD_FILE, PROGRESS_FILE, "summary.md", "summary.json"] {
        files::remove(&dir.join(name))?;
    }
    Ok(())
}

/// Nor may an older plan pass for that of a root which is now waiting, or has failed.
pub fn remove_old_plans(dir: &Path, graph: &Graph, selected: &BTreeSet<RootId>) -> Result<()> {
    Ok(selected
        .iter()
        .try_for_each(|&id| files::remove(&dir.join(plan_file(&graph.roots[id].label))))?)
}

/// A root that cannot say is left out. It cannot be planned either, and will tell why then.
pub fn record_bases(
    members: &Members,
    graph: &Graph,
    selected: &BTreeSet<RootId>,
    dir: &Path,
    options: &Options,
) -> Result<Bases> {
    let roots: Vec<_> =
        selected.iter().map(|&id| &graph.roots[id]).filter(|root| !root.is_unbuilt).collect();
    let ignored = written_by_stack(members, dir, options);
    let executables: Vec<_> = roots.iter().map(|root| &root.executable).collect();
    let answers = members.ask(&executables, |_| Task::RecordBasis { ignored: ignored.clone() })?;
    let mut bases = Bases::new();
    for (root, answer) in roots.into_iter().zip(answers) {
        if let Ok(Some(Report::Basis(basis))) = answer.result {
            bases.insert(root.label.clone(), basis);
        }
    }
    Ok(bases)
}

/// These may lie in a module's directory.
fn written_by_stack(members: &Members, dir: &Path, options: &Options) -> Vec<PathBuf> {
    let written = options.summary.iter().cloned().chain(evidence::wanted_in());
    written.map(|path| members.launch.caller.join(path)).chain([dir.to_owned()]).collect()
}

impl Review {
    pub fn write(
        dir: &Path,
        options: &Options,
        summary: &Summary,
        mut bases: Bases,
        mut used_outputs: BTreeMap<Label, UsedOutputs>,
    ) -> Result<()> {
        let mut roots = BTreeMap::new();
        for root in &summary.roots {
            let plan_sha256 = root.plan.as_ref().map(|plan| plan.sha256.clone());
            roots.insert(
                root.label.clone(),
                RootRecord {
                    status: root.status,
                    plan_sha256,
                    basis: bases.remove(&root.label),
                    used_outputs: used_outputs.remove(&root.label).unwrap_or_default(),
                },
            );
        }
        let record = Record {
            format: FORMAT,
            destroy: options.destroys(),
            refresh: options.engine.refresh,
            refresh_only: options.engine.refresh_only,
            has_variable_files: !options.var_file.is_empty(),
            roots,
        };
        files::replace(&dir.join(RECORD_FILE), &serde_json::to_vec(&record)?)
    }

    pub fn open(dir: &Path) -> Result<Self> {
        let shown = dir.display();
        let Some(text) = files::read_text_if_present(&dir.join(RECORD_FILE))? else {
            return Err(problem!(
                "{shown} is not a directory that a stack's plan -out has finished"
            )
            .fix("check the path. Give a single saved plan to its root's own binary"));
        };
        let damaged = || format!("{RECORD_FILE} in {shown} is damaged");
        let record: serde_json::Value =
            serde_json::from_str(&text).with_context(damaged).fix(PLAN_AGAIN)?;
        if record["format"].as_u64() > Some(FORMAT.into()) {
            return Err(problem!("{shown} was written by a newer rules_terraform")
                .fix(format!("upgrade, or {PLAN_AGAIN}")));
        }
        let record = serde_json::from_value(record).with_context(damaged).fix(PLAN_AGAIN)?;
        let progress: BTreeMap<_, _> = match files::read_text_if_present(&dir.join(PROGRESS_FILE))?
        {
            Some(text) => serde_json::from_str(&text)
                .with_context(|| format!("{PROGRESS_FILE} in {shown} is damaged"))
                .fix("remove it")?,
            None => BTreeMap::new(),
        };
        Ok(Self { dir: dir.to_owned(), record, earlier_progress: progress.clone(), progress })
    }

    pub fn restore_options(&self, options: &mut Options) -> Result<()> {
        let Record { destroy, refresh, refresh_only, has_variable_files, .. } = self.record;
        (options.destroy, options.engine.refresh, options.engine.refresh_only) =
            (destroy, refresh, refresh_only);
        let may_plan = |label: &Label| {
            self.of(label) == Reviewed::Unplanned
                || matches!(self.progress(label), Some(Progress::Started | Progress::Failed { .. }))
        };
        if has_variable_files
            && options.var_file.is_empty()
            && self.record.roots.keys().any(may_plan)
        {
            return Err(problem!(
                "the review was planned with -var-file, and a root of it has yet to be planned"
            )
            .fix("give the same files again"));
        }
        if !has_variable_files && !options.var_file.is_empty() {
            console::note(
                "warning: -var-file does not change a saved plan, and these were made without it",
            );
        }
        Ok(())
    }

    pub fn labels(&self) -> BTreeSet<Label> {
        self.record.roots.keys().cloned().collect()
    }

    pub fn of(&self, label: &Label) -> Reviewed {
        let Some(root) = self.record.roots.get(label).filter(|root| root.basis.is_some()) else {
            return Reviewed::Failed;
        };
        match root.status {
            RootStatus::NoChanges => Reviewed::Unchanged,
            RootStatus::Changes | RootStatus::Vetoed if root.plan_sha256.is_some() => {
                Reviewed::Saved(self.dir.join(plan_file(label)))
            }
            RootStatus::Changes
            | RootStatus::Vetoed
            | RootStatus::Waiting
            | RootStatus::Excluded => Reviewed::Unplanned,
            RootStatus::Failed | RootStatus::Skipped => Reviewed::Failed,
        }
    }

    /// Fails unless every root that has yet to be applied is as it was planned.
    pub fn refuse_differences(
        &self,
        members: &Members,
        graph: &Graph,
        selected: &BTreeSet<RootId>,
        options: &Options,
    ) -> Result<()> {
        let (mut problems, mut compared) = (Vec::new(), Vec::new());
        for root in selected.iter().map(|&id| &graph.roots[id]) {
            let (label, record) = (&root.label, &self.record.roots[&root.label]);
            let Some(basis) =
                record.basis.as_ref().filter(|_| self.progress(label) != Some(Progress::Applied))
            else {
                continue;
            };
            if root.is_unbuilt {
                problems.push(
                    problem!("{label} cannot be built")
                        .fix("check out the commit that was planned, or see Bazel's messages"),
                );
                continue;
            }
            if let Reviewed::Saved(file) = self.of(label)
                && files::read_if_present(&file)?.map(|plan| digest::hex_of_bytes(&plan))
                    != record.plan_sha256
            {
                problems.push(
                    problem!(
                        "{} is missing, or is not the plan that the summary shows",
                        file.display()
                    )
                    .fix(PLAN_AGAIN),
                );
            }
            compared.push((root, basis));
        }

        let executables: Vec<_> = compared.iter().map(|(root, _)| &root.executable).collect();
        let ignored = written_by_stack(members, &self.dir, options);
        let answers = members.ask(&executables, |position| Task::CompareBasis {
            planned: compared[position].1.clone(),
            ignored: ignored.clone(),
        })?;
        for ((root, _), answer) in compared.iter().zip(answers) {
            let label = &root.label;
            match answer.result {
                Ok(Some(Report::Differences(lines))) if lines.is_empty() => {}
                Ok(Some(Report::Differences(lines))) => problems.push(
                    problem!("{label} is not as it was planned. These differ:\n    {}", lines.join("\n    "))
                        .fix("check out the commit that was planned, or plan again. A file that does not matter can go in the module's exclude"),
                ),
                Ok(_) => problems.push(problem!("{label} did not compare itself with the review")),
                Err(cause) => problems.push(Problem::new(label.as_str()).caused_by(cause)),
            }
        }
        Problem::check(problems)
    }

    pub fn progress(&self, label: &Label) -> Option<Progress> {
        self.progress.get(label).copied()
    }

    /// As it was before this run.
    pub fn earlier_progress(&self, label: &Label) -> Option<Progress> {
        self.earlier_progress.get(label).copied()
    }

    /// Fails if what the review shows of a root was worked out from outputs that are no more.
    pub fn refuse_changed_outputs(&self, label: &Label, now: &UsedOutputs) -> Result<()> {
        // A refresh waits for nothing, so it may itself have changed them.
        let is_due = matches!(self.of(label), Reviewed::Saved(_) | Reviewed::Unchanged)
            && self.progress(label) != Some(Progress::Applied)
            && !self.record.refresh_only;
        let then = self.record.roots.get(label).filter(|_| is_due).map(|root| &root.used_outputs);
        for (upstream, digest) in then.into_iter().flatten() {
            if now.get(upstream).is_some_and(|now| now != digest) {
                return Err(problem!(
                    "an output that it uses of {upstream} has changed since the review"
                )
                .fix(PLAN_AGAIN));
            }
        }
        Ok(())
    }

    pub fn note(&mut self, label: &Label, progress: Progress) {
        self.progress.insert(label.clone(), progress);
        self.save_progress();
    }

    /// For a plan that the engine has refused untouched.
    pub fn take_back_start(&mut self, label: &Label) {
        match self.earlier_progress(label) {
            Some(earlier) => self.progress.insert(label.clone(), earlier),
            None => self.progress.remove(label),
        };
        self.save_progress();
    }

    /// Without the file, a later run still finds out from the state. So a failure must not stop this one.
    fn save_progress(&self) {
        let saved = serde_json::to_vec(&self.progress)
            .map_err(Problem::from)
            .and_then(|json| files::replace(&self.dir.join(PROGRESS_FILE), &json));
        if let Err(problem) = saved {
            console::note(problem.context("warning: the progress of this apply cannot be noted"));
        }
    }
}
