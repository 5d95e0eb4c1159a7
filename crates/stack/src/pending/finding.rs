//! Finds the pending roots. The checkout is compared with each commit that the record names, and each root
//! takes the answer for its own.
//!
//! Every apply moves the roots that are up to date on to its commit, so there are few of those.

use super::{
    Planned,
    branch::Branch,
    record::{Entry, Record},
};
use crate::{
    affected::{self, Analysis, Changes, Orphan},
    new_state::LeftState,
};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, Result, console, problem};
use tf_repo::{Subject, Survey};
use tf_workspace::Git;

/// How the checkout differs from each commit. One that cannot be fetched is absent.
type Comparisons = BTreeMap<String, Analysis>;

/// `wanted` are the roots that run if they are pending. The answer is like that for `-affected`.
pub fn find(
    subject: &Subject,
    survey: &Survey,
    wanted: &BTreeSet<Label>,
) -> Result<(Analysis, Planned)> {
    let branch = Branch::of(subject.workspace)?;
    let git = &branch.remote.git;
    let Some(head) = git.head()? else {
        return Err(problem!("this repository has no commit yet").fix("commit the roots"));
    };
    let compare = |commit: &str| {
        let changes = Changes::from_commit(
            Git::find(subject.workspace)?,
            subject.workspace,
            commit.to_owned(),
        )?;
        affected::compare(subject, survey, changes)
    };
    let existing = BTreeSet::from_iter(survey.roots.iter().map(|root| &root.label));
    let mut compared = Comparisons::from([(head.clone(), compare(&head)?)]);

    let mut first_record = None;
    let record = match branch.read()? {
        Some(record) => record,
        None => {
            let mut record = Record::default();
            if let Some(tagged) = branch.tagged_as_applied()? {
                let analysis = compare(&tagged)?;
                let removed = analysis.removal.iter().flat_map(|removal| &removal.removed);
                for label in existing.iter().copied().chain(removed) {
                    record.set(label, Entry::applied_at(&tagged));
                }
                compared.insert(tagged, analysis);
            }
            first_record.insert(record).clone()
        }
    };
    let concerned = record
        .roots
        .iter()
        .filter(|(label, _)| wanted.contains(label) || !existing.contains(label));
    for commit in BTreeSet::from_iter(concerned.flat_map(|(_, entry)| entry.own_commits())) {
        if !compared.contains_key(commit) && branch.remote.can_provide(commit)? {
            compared.insert(commit.clone(), compare(commit)?);
        }
    }

    let mut analysis = Analysis::default();
    analysis.states.clone_from(&compared[&head].states);
    analysis.is_whole = compared.values().all(|analysis| analysis.is_whole);
    for label in wanted {
        let reasons = reasons_of(label, &record.of(label), &compared);
        if !reasons.is_empty() {
            analysis.affected.insert(label.clone(), reasons);
        }
    }
    analysis.add_downstream(&survey.repository());
    analysis.affected.retain(|label, _| wanted.contains(label));
    let manual = survey.targets.manual.difference(wanted);
    analysis.manual = manual.map(|label| (label.clone(), Vec::new())).collect();
    add_what_is_left_behind(&mut analysis, &record, &compared, &existing);

    let up_to_date = wanted.iter().filter(|label| !analysis.affected.contains_key(label));
    let planned = Planned {
        edited: wanted
            .iter()
            .filter(|label| compared[&head].reasons(label).is_some())
            .cloned()
            .collect(),
        up_to_date: up_to_date
            .filter_map(|label| Some((label.clone(), record.of(label).applied?)))
            .collect(),
        commit: head,
        gone: BTreeMap::new(),
        first_record,
        earlier_waves: BTreeMap::new(),
    };
    add_removal(&mut analysis, &record, compared, wanted, git)?;
    Ok((analysis, planned))
}

/// Why a root is pending. It is not if there is no reason.
fn reasons_of(label: &Label, entry: &Entry, compared: &Comparisons) -> Vec<String> {
    let Some(applied) = &entry.applied else {
        return vec!["it has never been recorded as applied".to_owned()];
    };
    let mut reasons = Vec::new();
    if let Some(begun) = &entry.begun {
        reasons.push(format!("an apply of the commit {} has not finished", begun.commit));
    } else if entry.upstream_begun.is_some() {
        reasons.push("a root that it depends on has been applied since".to_owned());
    }
    if !compared.contains_key(applied) {
        reasons.push(format!("it was applied at the commit {applied}, which cannot be fetched"));
    }
    // The checkout does not show these.
    for reason in &reasons {
        console::note(format_args!("{label} is pending, because {reason}"));
    }
    reasons.extend(
        compared.get(applied).and_then(|it| it.reasons(label)).into_iter().flatten().cloned(),
    );
    reasons
}

/// The states that roots have had at their own commits, and no longer have.
fn add_what_is_left_behind(
    analysis: &mut Analysis,
    record: &Record,
    compared: &Comparisons,
    existing: &BTreeSet<&Label>,
) {
    for (label, entry) in &record.roots {
        let mut commits = Vec::from_iter(entry.own_commits());
        commits.dedup();
        // The newest goes first, since that is the one from which a removed root is destroyed.
        for commit in commits.into_iter().rev() {
            match compared.get(commit) {
                Some(then) => take_from(then, label, analysis),
                None if !existing.contains(label) => analysis.add_orphan(Orphan::unknown(
                    label,
                    &format!("the commit {commit} cannot be fetched"),
                )),
                None if analysis.affected.contains_key(label) => {
                    analysis.add_left_state(label, LeftState::unknown(label))
                }
                None => {}
            }
        }
    }
    let dirs = compared.values().flat_map(|then| then.without_target.iter().cloned());
    analysis.without_target = Vec::from_iter(BTreeSet::from_iter(dirs));
}

/// Takes what `then` says of the state that `owner` has had.
fn take_from(then: &Analysis, owner: &Label, analysis: &mut Analysis) {
    for orphan in then.orphaned.iter().filter(|orphan| orphan.label == *owner) {
        analysis.add_orphan(orphan.clone());
    }
    for (label, states) in &then.left_states {
        for state in states.iter().filter(|state| state.root == *owner) {
            analysis.add_left_state(label, state.clone());
        }
    }
}

/// One run builds removed roots from one commit. It takes the newest, and any that were deleted before that
/// are left for the next run.
fn add_removal(
    analysis: &mut Analysis,
    record: &Record,
    mut compared: Comparisons,
    wanted: &BTreeSet<Label>,
    git: &Git,
) -> Result<()> {
    let mut newest: Option<&String> = None;
    for orphan in analysis.orphaned.iter().filter(|orphan| orphan.is_abandoned()) {
        let last = record.roots.get(&orphan.label).and_then(|entry| entry.own_commits().last());
        let Some(commit) = last.filter(|commit| compared.contains_key(*commit)) else { continue };
        if newest.map_or(Ok(true), |newest| git.is_ancestor(newest, commit))? {
            newest = Some(commit);
        }
    }
    let Some(then) = newest.and_then(|commit| compared.remove(commit)) else { return Ok(()) };
    let Some(mut removal) = then.removal else { return Ok(()) };
    // The others have been destroyed, or are not as that commit has them.
    removal.removed.retain(|label| {
        let [ours, theirs] = [&analysis.orphaned, &then.orphaned].map(|orphans| {
            orphans.iter().find(|orphan| orphan.label == *label).map(|it| &it.state)
        });
        record.roots.contains_key(label) && ours == theirs
    });
    removal.affected.retain(|label| !wanted.contains(label));
    removal.affected.extend(analysis.affected.keys().cloned());
    analysis.removal = Some(removal);
    Ok(())
}

impl Planned {
    /// Once it is known what the removed roots have in their states.
    pub fn note_gone(&mut self, orphans: &[Orphan]) {
        let is_open = |orphan: &Orphan| orphan.is_abandoned() || orphan.is_being_destroyed;
        for orphan in orphans.iter().filter(|orphan| orphan.is_removed) {
            if !orphans.iter().any(|other| other.label == orphan.label && is_open(other)) {
                self.gone.insert(orphan.label.clone(), orphan.taken_over_by.clone());
            }
        }
    }
}
