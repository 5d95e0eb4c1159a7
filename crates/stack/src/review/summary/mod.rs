//! One summary of all roots' plans. `summary.json` is these types, so their fields must keep their names.

mod markdown;

use crate::{
    affected::{Analysis, Orphan},
    graph::Graph,
    jobs::{Job, Jobs, Outcome},
    new_state,
    options::Options,
    review::store,
    table,
};
use serde::{Deserialize, Serialize};
use std::path::Path;
use tf_base::{Label, Problem, Result, files};
use tf_protocol::overview::{CheckResult, Counts, PlannedChange};
use tf_secrets::Secrets;

pub const FORMAT: u32 = 1;

#[derive(Serialize)]
pub struct Summary {
    format: u32,
    /// `plan`, `destroy` or `drift`.
    mode: &'static str,
    /// What has gone wrong with the stack as a whole.
    error: Option<String>,
    totals: Counts,
    /// Those that destroy or replace something come first.
    pub roots: Vec<RootSummary>,
    /// With `-affected`, the states that no root will manage any more.
    orphaned: Vec<Orphan>,
    /// With `-affected`, the directories that have changed and look like roots, but have no binary.
    without_target: Vec<String>,
}

#[derive(Serialize)]
pub struct RootSummary {
    pub label: Label,
    pub status: RootStatus,
    /// Why it is waiting or was skipped, or what has failed.
    reason: Option<String>,
    state: Option<String>,
    empty_state: bool,
    /// Absent if there is no plan, or if a remote run has not told them.
    counts: Option<Counts>,
    changes: Vec<PlannedChange>,
    checks: Vec<CheckResult>,
    warnings: Vec<String>,
    pub plan: Option<SavedPlan>,
    text: String,
}

/// Reviews store these names too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RootStatus {
    Vetoed,
    Failed,
    Changes,
    Waiting,
    Skipped,
    Excluded,
    NoChanges,
}

#[derive(Serialize)]
pub struct SavedPlan {
    /// From the review's directory.
    file: String,
    pub sha256: String,
}

impl Summary {
    pub fn new(options: &Options, analysis: Option<&Analysis>) -> Self {
        let mode = match options.destroys() {
            true => "destroy",
            false if options.engine.refresh_only => "drift",
            false => "plan",
        };
        let orphaned = analysis.map(|analysis| analysis.orphaned.clone()).unwrap_or_default();
        Self {
            format: FORMAT,
            mode,
            error: None,
            totals: Counts::default(),
            roots: Vec::new(),
            orphaned,
            without_target: analysis
                .map(|analysis| analysis.without_target.clone())
                .unwrap_or_default(),
        }
    }

    /// `plans` is the directory in which they were saved.
    pub fn add_roots(&mut self, graph: &Graph, jobs: &Jobs, plans: Option<&Path>) -> Result<()> {
        for job in jobs.all.iter().filter(|job| job.is_asked_for) {
            let root = RootSummary::of(graph, job, plans)?;
            self.totals += root.counts.unwrap_or_default();
            self.roots.push(root);
        }
        self.roots.sort_by_key(|root| {
            (root.counts.is_none_or(|counts| counts.destroyed == 0), root.status)
        });
        Ok(())
    }

    pub fn note_missing_roots(&mut self) {
        self.error =
            Some("Some roots may be missing, because not all packages can be loaded.".to_owned());
    }

    /// A pipeline that publishes the summary must not find none, or an older one.
    pub fn write_failure(
        &mut self,
        caller: &Path,
        options: &Options,
        problem: &Problem,
    ) -> Result<()> {
        self.error = Some(without_credentials(&problem.to_string()));
        self.write(caller, options)
    }

    pub fn write(&self, caller: &Path, options: &Options) -> Result<()> {
        for file in options.summary_files() {
            let is_json = file.extension().is_some_and(|ending| ending == "json");
            let text = if is_json {
                serde_json::to_string_pretty(self)? + "\n"
            } else {
                self.to_markdown()
            };
            files::replace(&caller.join(file), text.as_bytes())?;
        }
        Ok(())
    }
}

impl RootSummary {
    fn of(graph: &Graph, job: &Job, plans: Option<&Path>) -> Result<Self> {
        let (root, outcome) =
            (&graph.roots[job.root], job.outcome.as_ref().unwrap_or(&Outcome::NotStarted));
        let status = match outcome {
            Outcome::Unchanged => RootStatus::NoChanges,
            Outcome::Planned => RootStatus::Changes,
            Outcome::Vetoed => RootStatus::Vetoed,
            Outcome::Waiting(_) => RootStatus::Waiting,
            Outcome::Skipped(_) | Outcome::NotStarted => RootStatus::Skipped,
            Outcome::Excluded => RootStatus::Excluded,
            _ => RootStatus::Failed,
        };
        let has_plan =
            matches!(status, RootStatus::NoChanges | RootStatus::Changes | RootStatus::Vetoed);
        let planned = job.planned.clone().filter(|_| has_plan).unwrap_or_default();
        let reason = match &job.failure {
            _ if has_plan => None,
            Some(failure) => Some(without_credentials(failure.trim())),
            None => Some(table::describe(graph, outcome)),
        };

        let mut warnings = [&root.warnings[..], &planned.failed_checks].concat();
        if new_state::may_create_again(&planned, &root.left_states) {
            let notice = new_state::notice(&root.left_states);
            warnings.push(format!("It is applied only if somebody confirms it, because {notice}"));
        }
        let mut plan = None;
        if let Some(dir) = plans.filter(|_| has_plan) {
            match store::digest_of_plan(dir, &root.label)? {
                Some(sha256) => plan = Some(SavedPlan { file: files::slashed(&store::plan_file(&root.label)), sha256 }),
                None if planned.has_changes => {
                    warnings.push("Its backend cannot save this plan, so it is planned again before it is applied".to_owned())
                }
                None => {}
            }
        }
        Ok(Self {
            label: root.label.clone(),
            status,
            reason,
            state: planned
                .state
                .or(graph.repo.roots()[job.root].state().cloned())
                .map(|state| state.shown),
            empty_state: planned.has_empty_state,
            counts: planned.overview.as_ref().map(|overview| overview.counts),
            changes: planned.overview.unwrap_or_default().changes,
            checks: planned.checks,
            warnings,
            plan,
            text: planned.text,
        })
    }
}

/// A root masks its own secrets. But the stack's errors may quote Bazel or git, which know its environment.
fn without_credentials(text: &str) -> String {
    let mut secrets = Secrets::default();
    secrets.add_environment(&tf_engine::EngineEnv::default().variables());
    secrets.mask(text)
}
