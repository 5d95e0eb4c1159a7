//! Finds the pending roots. The checkout is compared with each commit that the record names, and each root
//! takes the answer for its own.
//!
//! Every apply moves the roots that are up to date on to its commit, so there are few of those.

use super::{
    Planned,
    branch::Branch,
    left_behind,
    record::{Entry, Record},
};
use crate::affected::{self, Analysis, Changes};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, Result, console, problem};
use tf_repo::{Subject, Survey};
use tf_workspace::Git;

/// How the checkout differs from each commit. One that cannot be fetched is absent.
pub type Comparisons = BTreeMap<String, Analysis>;

/// `wanted` are the roots that run if they are pending. The answer is like that for `-affected`.
pub fn find(
    subject: &Subject,
    survey: &Survey,
    wanted: &BTreeSet<Label>,
) -> Result<(Analysis, Planned)> {
    let (workspace, mut planned) = (subject.workspace, Planned::default());
    let branch = Branch::of(workspace)?;
    let Some(head) = branch.remote.git.head()? else {
        return Err(problem!("this repository has no commit yet").fix("commit the roots"));
    };
    let compare = |commit: &str| {
        let changes = Changes::from_commit(Git::find(workspace)?, workspace, commit.to_owned())?;
        affected::compare(subject, survey, changes)
    };
    let mut compared = Comparisons::from([(head.clone(), compare(&head)?)]);
    let record = match branch.read()? {
        Some(record) => record,
        None => {
            let first = first_record(&branch, &mut compared, compare)?;
            planned.first_record.insert(first).clone()
        }
    };

    let existing = BTreeSet::from_iter(survey.roots.iter().map(|root| &root.label));
    for (label, entry) in &record.roots {
        let is_concerned = wanted.contains(label) || !existing.contains(label);
        for commit in entry.own_commits().filter(|_| is_concerned) {
            if !compared.contains_key(commit) && branch.remote.can_provide(commit)? {
                compared.insert(commit.clone(), compare(commit)?);
            }
        }
    }

    // A package that cannot be loaded at an earlier commit hides no root, since the record names them all.
    let mut analysis = Analysis::default();
    analysis.is_whole = compared[&head].is_whole;
    analysis.note_states(survey);
    left_behind::add_states(&mut analysis, &record, &compared, &existing);
    for label in wanted {
        let reasons = reasons_of(label, &record.of(label), &compared, &analysis);
        if !reasons.is_empty() {
            analysis.affected.insert(label.clone(), reasons);
        }
    }
    analysis.add_downstream(&survey.repository());
    analysis.affected.retain(|label, _| wanted.contains(label));
    let manual = survey.targets.manual.difference(wanted);
    analysis.manual = manual.map(|label| (label.clone(), Vec::new())).collect();

    for label in wanted {
        if compared[&head].reasons(label).is_some() {
            planned.edited.insert(label.clone());
        }
        if !analysis.affected.contains_key(label) {
            planned.up_to_date.extend(record.of(label).applied.map(|at| (label.clone(), at)));
        }
    }
    for (label, entry) in &record.roots {
        planned.unfinished.extend(entry.begun.clone().map(|begun| (label.clone(), begun)));
    }
    planned.commit = head;
    left_behind::add_removals(&mut analysis, &record, compared, wanted, &branch.remote.git)?;
    Ok((analysis, planned))
}

fn first_record(
    branch: &Branch,
    compared: &mut Comparisons,
    compare: impl Fn(&str) -> Result<Analysis>,
) -> Result<Record> {
    let mut record = Record::default();
    let Some(tagged) = branch.tagged_as_applied()? else {
        console::note("there is no record of what is applied yet, so every root is pending");
        return Ok(record);
    };
    console::note(
        "there is no record of what is applied yet, so it starts from the tag applied. Delete that after the first apply",
    );
    let analysis = compare(&tagged)?;
    if let Some(gap) = analysis.gap_in_base {
        return Err(gap.fix_instead("move the tag applied to a commit that loads, or delete it"));
    }
    for label in &analysis.binaries_at_base {
        record.set(label, Entry::applied_at(&tagged));
    }
    compared.insert(tagged, analysis);
    Ok(record)
}

/// Why a root is pending. It is not if there is no reason. `analysis` has the orphaned states already.
fn reasons_of(
    label: &Label,
    entry: &Entry,
    compared: &Comparisons,
    analysis: &Analysis,
) -> Vec<String> {
    let Some(applied) = &entry.applied else {
        return vec!["it has never been recorded as applied".to_owned()];
    };
    let mut reasons = Vec::new();
    if let Some(begun) = &entry.begun {
        reasons.push(format!("an apply of the commit {} has not finished", begun.commit));
    } else if entry.upstream_begun.is_some() {
        reasons.push("a root that it depends on has been applied since".to_owned());
    } else if entry.successors.is_some() {
        reasons.push("it has been deleted and added again".to_owned());
    }
    for orphan in &analysis.orphaned {
        if orphan.taken_over_by.as_ref() == Some(label) {
            reasons.push(format!("it takes over the state of {}", orphan.label));
        }
    }
    if !compared.contains_key(applied) {
        reasons.push(format!("it was applied at the commit {applied}, which cannot be fetched"));
    }
    // The checkout does not show these.
    for reason in &reasons {
        console::note(format_args!("{label} is pending, because {reason}"));
    }
    if let Some(changes) = compared.get(applied).and_then(|then| then.reasons(label)) {
        reasons.extend_from_slice(changes);
    }
    reasons
}
