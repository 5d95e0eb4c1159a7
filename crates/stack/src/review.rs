//! The directory that `plan -out` writes and `apply <dir>` applies.
//!
//! Beside the plans and the summary, `review.json` says what each root was planned from, and
//! `progress.json` how far applying has come.

use crate::{
    graph::{Graph, RootId},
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
}

/// What a review has for one root.
#[derive(PartialEq)]
pub enum Reviewed {
    Saved(PathBuf),
    Unchanged,
    /// It was waiting, or its backend cannot save a plan.
    Unplanned,
    Failed,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Started,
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
    // What the stack itself writes may lie in a module's directory.
    let written = options.summary.iter().cloned().chain(evidence::wanted_in());
    let ignored: Vec<_> =
        written.map(|path| members.launch.caller.join(path)).chain([dir.to_owned()]).collect();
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

impl Review {
    pub fn write(dir: &Path, options: &Options, summary: &Summary, mut bases: Bases) -> Result<()> {
        let mut roots = BTreeMap::new();
        for root in &summary.roots {
            let plan_sha256 = root.plan.as_ref().map(|plan| plan.sha256.clone());
            roots.insert(
                root.label.clone(),
                RootRecord { status: root.status, plan_sha256, basis: bases.remove(&root.label) },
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
        let may_plan =
            |label: &Label| self.of(label) == Reviewed::Unplanned || self.was_started(label);
        if has_variable_files
            && options.var_file.is_empty()
            && self.record.roots.keys().any(may_plan)
        {
            return Err(problem!(
                "the review was planned with -var-file, and a root of it has yet to be planned"
            )
            .fix("give the same files again"));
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
            RootStatus::Changes | RootStatus::Vetoed | RootStatus::Waiting => Reviewed::Unplanned,
            RootStatus::Failed | RootStatus::Skipped => Reviewed::Failed,
        }
    }

    /// Fails unless every root that has yet to be applied is as it was planned.
    pub fn refuse_differences(
        &self,
        members: &Members,
        graph: &Graph,
        selected: &BTreeSet<RootId>,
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
                problems.push(problem!("{label} cannot be built").fix("see Bazel's messages"));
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
        let answers = members
            .ask(&executables, |position| Task::CompareBasis(compared[position].1.clone()))?;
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

    /// Whether an earlier run has begun to apply the root, and has not finished.
    pub fn was_started(&self, label: &Label) -> bool {
        self.earlier_progress.get(label) == Some(&Progress::Started)
    }

    pub fn note(&mut self, label: &Label, progress: Progress) {
        self.progress.insert(label.clone(), progress);
        self.save_progress();
    }

    /// For a plan that the engine has refused untouched.
    pub fn take_back_start(&mut self, label: &Label) {
        if !self.was_started(label) {
            self.progress.remove(label);
            self.save_progress();
        }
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
