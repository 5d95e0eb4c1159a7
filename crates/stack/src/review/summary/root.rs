//! What a summary says of one root. `summary.json` is these types, so their fields must keep their names.

use super::without_credentials;
use crate::{
    graph::Graph,
    jobs::{Job, Outcome},
    new_state,
    review::store,
    table,
};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use tf_base::{Label, Result, files};
use tf_protocol::{
    member::Planned,
    overview::{CheckResult, Counts, PlannedChange},
};

#[derive(Serialize)]
pub struct RootSummary {
    pub label: Label,
    pub status: RootStatus,
    /// Why it is waiting or was skipped, or what has failed.
    pub(super) reason: Option<String>,
    pub(super) state: Option<String>,
    pub(super) empty_state: bool,
    /// It is empty if the root has no plan.
    #[serde(flatten)]
    pub(super) contents: Contents,
    pub(super) warnings: Vec<String>,
    /// As [`Planned::mocked_dependencies`].
    pub(super) mocked_dependencies: Vec<String>,
    pub plan: Option<SavedFile>,
    pub preview: Option<Preview>,
    /// Why a waiting root has none.
    pub(super) no_preview: Option<String>,
    /// After an apply, the ways in which its plan has gone beyond the review.
    pub(super) differences: Vec<String>,
}

/// What a plan or a preview shows.
#[derive(Default, Serialize)]
pub(super) struct Contents {
    /// Absent if a remote run has not told them.
    pub counts: Option<Counts>,
    pub changes: Vec<PlannedChange>,
    pub checks: Vec<CheckResult>,
    pub text: String,
}

#[derive(Serialize)]
pub struct Preview {
    #[serde(flatten)]
    contents: Contents,
    pub saved: Option<SavedFile>,
}

/// Reviews store these names too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RootStatus {
    Vetoed,
    Failed,
    /// Only after an apply.
    NeedsApproval,
    /// Only after an apply.
    Applied,
    Changes,
    Waiting,
    Skipped,
    Excluded,
    NoChanges,
}

#[derive(Serialize)]
pub struct SavedFile {
    /// From the review's directory.
    file: String,
    pub sha256: String,
}

impl RootSummary {
    /// `plans` is the directory in which they were saved.
    pub(super) fn of(graph: &Graph, job: &Job, plans: Option<&Path>) -> Result<Self> {
        let (root, outcome) =
            (&graph.roots[job.root], job.outcome.as_ref().unwrap_or(&Outcome::NotStarted));
        let status = RootStatus::of(outcome);
        let has_plan = !matches!(
            status,
            RootStatus::Failed | RootStatus::Waiting | RootStatus::Skipped | RootStatus::Excluded
        );
        let own = job.planned.as_ref().filter(|_| has_plan);
        let planned = own.or(job.preview()).cloned().unwrap_or_default();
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
        let plan = SavedFile::find(plans.filter(|_| has_plan), store::plan_file(&root.label))?;
        if plans.is_some() && has_plan && plan.is_none() && planned.has_changes {
            warnings.push(
                "Its backend cannot save this plan, so it is planned again before it is applied"
                    .to_owned(),
            );
        }
        let saved = SavedFile::find(plans, store::preview_file(&root.label))?;
        let differences = job.planned.as_ref().and_then(|planned| planned.beyond_approval.clone());
        Ok(Self {
            label: root.label.clone(),
            status,
            reason,
            state: (planned.state.or(graph.repo.roots()[job.root].state().cloned()))
                .map(|state| state.shown),
            empty_state: planned.has_empty_state && status != RootStatus::Applied,
            contents: own.map(Contents::of).unwrap_or_default(),
            warnings,
            mocked_dependencies: planned.mocked_dependencies,
            plan,
            preview: job
                .preview()
                .map(|preview| Preview { contents: Contents::of(preview), saved }),
            no_preview: job.no_preview.as_deref().map(|why| without_credentials(why.trim())),
            differences: differences.unwrap_or_default(),
        })
    }

    /// Its preview if it has one, and otherwise its plan.
    pub(super) fn shown(&self) -> &Contents {
        self.preview.as_ref().map_or(&self.contents, |preview| &preview.contents)
    }
}

impl RootStatus {
    fn of(outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Unchanged => Self::NoChanges,
            Outcome::Planned => Self::Changes,
            Outcome::Vetoed => Self::Vetoed,
            Outcome::Applied | Outcome::AppliedBefore | Outcome::Destroyed => Self::Applied,
            Outcome::Left | Outcome::Unsettled | Outcome::Declined => Self::NeedsApproval,
            Outcome::Waiting(_) => Self::Waiting,
            Outcome::Skipped(_) | Outcome::NotStarted => Self::Skipped,
            Outcome::Excluded => Self::Excluded,
            _ => Self::Failed,
        }
    }
}

impl Contents {
    fn of(planned: &Planned) -> Self {
        Self {
            counts: planned.overview.as_ref().map(|overview| overview.counts),
            changes: planned.overview.clone().unwrap_or_default().changes,
            checks: planned.checks.clone(),
            text: planned.text.clone(),
        }
    }
}

impl SavedFile {
    fn find(dir: Option<&Path>, name: PathBuf) -> Result<Option<Self>> {
        let Some(dir) = dir else { return Ok(None) };
        Ok(store::digest_of(&dir.join(&name))?
            .map(|sha256| Self { file: files::slashed(&name), sha256 }))
    }
}
