//! The directory that `plan -out` writes and `apply <dir>` applies.

pub mod across;
pub mod carrying;
pub mod making;
mod staleness;
pub mod store;
pub mod summary;

pub use staleness::NewPlan;

use crate::{jobs::UsedOutputs, new_state::LeftState, options::Options};
use staleness::ReviewedState;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};
use store::{PLAN_AGAIN, Progress, Record, Store};
use summary::RootStatus;
use tf_base::{Label, Result, console, problem, seal_key};
use tf_engine::EngineEnv;
use tf_member::Members;
use tf_protocol::member::{OutputNames, StateVersion};
use tf_stage::seal::{RECIPIENTS_VARIABLE, Recipients};

/// A review that is being applied.
pub struct Review {
    store: Store,
}

/// What a review has for one root.
#[derive(PartialEq)]
pub enum Reviewed {
    Saved {
        file: PathBuf,
        has_changes: bool,
    },
    /// Its plan had no changes, and was a remote run that could not be kept.
    Unchanged,
    /// It was waiting or excluded, or its backend cannot save a plan.
    Unplanned,
    Failed,
}

/// These may lie in a module's directory.
fn written_by_stack(members: &Members, dir: &Path, options: &Options) -> Vec<PathBuf> {
    let written = options.summary.iter().cloned().chain(tf_member::evidence_dir());
    written.map(|path| members.launch.caller.join(path)).chain([dir.to_owned()]).collect()
}

/// Gives the members the key, which each hides from its engine in turn. If a sealed review is applied, they
/// seal the state that they rescue for its recipients, unless the user names others.
pub fn pass_on_sealing(members_env: &mut EngineEnv, review: Option<&Review>) -> Result<()> {
    if let Some(key) = seal_key::get() {
        members_env.set(seal_key::VARIABLE, key);
    }
    let of_review = || review?.store.record.sealed_to.clone();
    if let Some(recipients) = Recipients::from_environment()?.or_else(of_review) {
        members_env.set(RECIPIENTS_VARIABLE, recipients.to_variable());
    }
    Ok(())
}

impl Review {
    pub fn open(dir: &Path) -> Result<Self> {
        let store = Store::open(dir)?;
        // Such a review would destroy some roots, and leave those under a broken one half way.
        let unknown = store.record.roots.iter().find(|(_, root)| root.basis.is_none());
        if let Some((label, _)) = unknown.filter(|_| store.record.destroy) {
            return Err(problem!(
                "nothing is destroyed, because {label} could not be built for the review, and it may need the other roots"
            )
            .fix(format!("mend it, and {PLAN_AGAIN}")));
        }
        Ok(Self { store })
    }

    pub fn restore_options(&self, options: &mut Options) -> Result<()> {
        let Record { destroy, refresh, refresh_only, has_variable_files, .. } = self.store.record;
        (options.destroy, options.engine.refresh, options.engine.refresh_only) =
            (destroy, refresh, refresh_only);
        let may_plan = |label: &Label| {
            (matches!(self.of(label), Reviewed::Unplanned | Reviewed::Unchanged)
                && !self.is_applied(label))
                || matches!(self.store.progress.get(label), Some(Progress::Unfinished(_)))
        };
        if has_variable_files
            && options.var_file.is_empty()
            && self.store.record.roots.keys().any(may_plan)
        {
            return Err(problem!(
                "the review was planned with -var-file, and a root of it has yet to be planned"
            )
            .fix("give the same files again"));
        }
        if !has_variable_files && !options.var_file.is_empty() {
            return Err(problem!(
                "the review was planned without -var-file, which cannot change a saved plan"
            )
            .fix("leave the flag out, or plan again with it"));
        }
        Ok(())
    }

    pub fn pending(&self) -> Option<&crate::pending::Planned> {
        self.store.record.pending.as_ref()
    }

    /// In milliseconds since 1970.
    pub fn planned_at(&self) -> i64 {
        self.store.record.planned_at
    }

    pub fn labels(&self) -> BTreeSet<Label> {
        self.store.record.roots.keys().cloned().collect()
    }

    /// The commit from which a root is built, if the review is to destroy it because the change deletes it.
    pub fn removed_at(&self, label: &Label) -> Option<&str> {
        self.store.record.roots.get(label)?.removed_at.as_deref()
    }

    /// As [`crate::graph::Root::goes_after`].
    pub fn goes_after(&self, label: &Label) -> &[Label] {
        self.store.record.roots.get(label).map_or(&[], |root| &root.goes_after)
    }

    /// Whether it has been applied, or the review has nothing to apply to it.
    pub fn has_nothing_left_for(&self, label: &Label) -> bool {
        let status = self.store.record.roots.get(label).map(|root| root.status);
        self.is_applied(label)
            || matches!(status, Some(RootStatus::NoChanges | RootStatus::Excluded))
    }

    pub fn wave(&self, label: &Label) -> tf_repo::Wave {
        self.store.record.roots.get(label).map_or(0, |root| root.wave)
    }

    pub fn left_states(&self, label: &Label) -> Vec<LeftState> {
        self.store.record.roots.get(label).map(|root| root.left_states.clone()).unwrap_or_default()
    }

    /// The version of the root's state when the review was made.
    pub fn state_of(&self, label: &Label) -> Option<&StateVersion> {
        self.store.record.roots.get(label)?.state.as_ref()
    }

    pub fn of(&self, label: &Label) -> Reviewed {
        let Some(root) = self.store.record.roots.get(label).filter(|root| root.basis.is_some())
        else {
            return Reviewed::Failed;
        };
        match root.status {
            _ if self.is_outdated(label) => Reviewed::Unplanned,
            RootStatus::NoChanges | RootStatus::Changes | RootStatus::Vetoed
                if root.plan_sha256.is_some() =>
            {
                let has_changes = root.status != RootStatus::NoChanges;
                Reviewed::Saved { file: self.store.plan_file(label), has_changes }
            }
            RootStatus::NoChanges => Reviewed::Unchanged,
            RootStatus::Changes
            | RootStatus::Vetoed
            | RootStatus::Waiting
            | RootStatus::Excluded => Reviewed::Unplanned,
            RootStatus::Failed
            | RootStatus::Skipped
            | RootStatus::NeedsApproval
            | RootStatus::Applied => Reviewed::Failed,
        }
    }

    /// Whether this run or an earlier one has done all that the review has for the root.
    pub fn is_applied(&self, label: &Label) -> bool {
        self.store.progress.get(label) == Some(&Progress::Applied)
    }

    fn is_outdated(&self, label: &Label) -> bool {
        matches!(self.store.progress.get(label), Some(Progress::Outdated(_)))
    }

    /// The roots of the review whose states the root's plan has read, if the review tells.
    pub fn reads_of(&self, label: &Label) -> Option<&[Label]> {
        self.store.record.roots.get(label)?.reads.as_deref()
    }

    pub fn has_no_changes(&self, label: &Label) -> bool {
        self.store.record.roots.get(label).is_some_and(|root| root.status == RootStatus::NoChanges)
    }

    /// Fails if what the review shows of a root was worked out from outputs that are no more.
    /// `now` gives the digests of the outputs that it uses, or of the given ones of each state that it reads.
    pub fn refuse_changed_outputs(
        &self,
        label: &Label,
        now: impl Fn(Option<&OutputNames>) -> UsedOutputs,
    ) -> Result<()> {
        // A refresh waits for nothing, so it may itself have changed them.
        let is_due = matches!(self.of(label), Reviewed::Saved { .. } | Reviewed::Unchanged)
            && !self.is_applied(label)
            && !self.store.record.refresh_only;
        let then =
            self.store.record.roots.get(label).filter(|_| is_due).map(|root| &root.used_outputs);
        let mut fitting = vec![now(None)];
        if self.reads_of(label).is_none() {
            // An older review has all outputs of a state where it could not tell which are used, and none
            // where it did not see the read.
            fitting.extend([now(Some(&OutputNames::Any)), now(Some(&OutputNames::default()))]);
        }
        for (upstream, digest) in then.into_iter().flatten() {
            if fitting.iter().all(|now| now.get(upstream).is_some_and(|now| now != digest)) {
                return Err(problem!(
                    "an output that it uses of {upstream} has changed since the review"
                )
                .fix(PLAN_AGAIN));
            }
        }
        Ok(())
    }

    /// Whether a plan that was made just now may be applied once it is approved.
    pub fn admit(&mut self, label: &Label, plan: &NewPlan) -> bool {
        let then = match self.state_of(label) {
            Some(state) => ReviewedState::Known(state),
            None if self.store.notes_states => ReviewedState::Unreadable,
            None => ReviewedState::NotNoted,
        };
        let is_covered =
            staleness::is_covered(plan, &self.of(label), &then, self.store.progress.get(label));
        // A plan without changes is covered whoever has made the state, so it proves nothing.
        if is_covered && plan.has_changes {
            self.note_own_state(label, plan.state.clone());
        }
        is_covered
    }

    /// `state` holds nobody's work but what was reviewed, and what we have applied of it.
    pub fn note_own_state(&mut self, label: &Label, state: StateVersion) {
        if self.is_outdated(label) {
            self.note_outdated(label, Some(state));
        } else {
            self.note(label, Progress::Unfinished(Some(state)));
        }
    }

    /// The root needs a new plan, and approval for that. `state` is as for [`Self::note_own_state`].
    pub fn note_outdated(&mut self, label: &Label, state: Option<StateVersion>) {
        self.note(label, Progress::Outdated(state));
    }

    pub fn note_applied(&mut self, label: &Label) {
        self.note(label, Progress::Applied);
    }

    /// Without the note, a later run takes our work for another's and stops. So a failure need not stop this one.
    fn note(&mut self, label: &Label, progress: Progress) {
        self.store.progress.insert(label.clone(), progress);
        if let Err(problem) = self.store.save_progress() {
            console::warn(problem.context("the progress of this apply cannot be noted"));
        }
    }
}
