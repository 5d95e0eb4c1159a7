//! One summary of all roots' plans. `summary.json` is these types, so their fields must keep their names.

mod commit;
mod headline;
mod markdown;
mod root;

pub use root::{RootStatus, RootSummary};

use crate::{
    affected::Orphan, choice::Choice, graph::Graph, jobs::Jobs, options::Options,
    review::across::Finding,
};
use commit::Commit;
use serde::Serialize;
use std::path::Path;
use tf_base::{Label, Problem, Result, files};
use tf_protocol::overview::Counts;
use tf_secrets::Secrets;
use tf_workspace::Launch;

pub const FORMAT: u32 = 1;

const MISSING_ROOTS: &str = "Some roots may be missing, because not all packages can be loaded.";

#[derive(Serialize)]
pub struct Summary {
    format: u32,
    /// `plan`, `destroy` or `drift`. It is `apply` if this tells what has happened.
    mode: &'static str,
    /// Absent outside git.
    commit: Option<Commit>,
    /// What has gone wrong with the stack as a whole.
    error: Option<String>,
    /// The command's own.
    pub exit_code: i32,
    /// With the previews. After an apply, only what has been applied.
    totals: Counts,
    /// Those that destroy or replace something come first.
    pub roots: Vec<RootSummary>,
    pub across_roots: Vec<Finding>,
    /// With `-affected`, the states that no root will manage any more.
    orphaned: Vec<Orphan>,
    /// With `-affected`, the directories that have changed and look like roots, but have no binary.
    without_target: Vec<String>,
    /// The roots that `-wave` has left out.
    other_waves: Vec<Label>,
}

impl Summary {
    pub fn new(launch: &Launch, options: &Options, choice: &Choice) -> Self {
        let analysis = choice.analysis.as_ref();
        let mode = match options.destroys() {
            _ if options.applies() => "apply",
            true => "destroy",
            false if options.engine.refresh_only => "drift",
            false => "plan",
        };
        let orphaned = analysis.map(|analysis| analysis.orphaned.clone()).unwrap_or_default();
        Self {
            format: FORMAT,
            mode,
            commit: Commit::of(launch, options),
            error: (!choice.is_whole).then(|| MISSING_ROOTS.to_owned()),
            exit_code: 1,
            across_roots: Vec::new(),
            totals: Counts::default(),
            roots: Vec::new(),
            orphaned,
            other_waves: choice.other_waves.clone(),
            without_target: analysis
                .map(|analysis| analysis.without_target.clone())
                .unwrap_or_default(),
        }
    }

    /// `plans` is the directory in which they were saved.
    pub fn add_roots(&mut self, graph: &Graph, jobs: &Jobs, plans: Option<&Path>) -> Result<()> {
        for job in jobs.all.iter().filter(|job| job.is_asked_for) {
            let root = RootSummary::of(graph, job, plans)?;
            if self.mode != "apply" || root.status == RootStatus::Applied {
                self.totals += root.shown().counts.unwrap_or_default();
            }
            self.totals += job.applied_in_earlier_round().unwrap_or_default();
            self.roots.push(root);
        }
        self.note_what_became_of_removed_roots();
        self.roots.sort_by_key(|root| {
            (root.shown().counts.is_none_or(|counts| counts.destroyed == 0), root.status)
        });
        Ok(())
    }

    fn note_what_became_of_removed_roots(&mut self) {
        let status_of = |orphan: &Orphan| {
            self.roots.iter().find(|root| root.label == orphan.label).map(|root| root.status)
        };
        self.orphaned.retain(|orphan| {
            !orphan.is_being_destroyed || status_of(orphan) != Some(RootStatus::Applied)
        });
        for orphan in &mut self.orphaned {
            orphan.is_being_destroyed &= matches!(
                status_of(orphan),
                Some(RootStatus::Changes | RootStatus::NoChanges | RootStatus::NeedsApproval)
            );
        }
    }

    /// A pipeline that publishes the summary must find one that tells of it.
    pub fn note_failure(&mut self, problem: &Problem) {
        self.error = Some(without_credentials(&problem.to_string()));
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

/// A root masks its own secrets. But the stack's errors may quote Bazel or git, which know its environment.
fn without_credentials(text: &str) -> String {
    let mut secrets = Secrets::default();
    secrets.add_environment(&tf_engine::EngineEnv::default().variables());
    secrets.mask(text)
}
