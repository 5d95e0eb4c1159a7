//! Finds the binaries whose result could differ between the working tree and the merge base.
//!
//! Bazel is only queried, so nothing is built and no provider is downloaded. If files have only been
//! edited, the targets are the same on both sides, and the running server tells all that is needed.
//! If the targets may differ, a second server is asked about a copy of the base.
//! Terragrunt is asked where a unit keeps its state, on each side, but only if that can matter.

mod base;
mod base_copy;
mod base_view;
mod changed_targets;
mod changes;
mod differences;
mod left_states;
mod links;
mod orphans;
mod sparse;
mod stack_files;
mod toolchains;

pub use base_copy::BaseCopy;
pub use changes::Changes;
pub use orphans::{Orphan, Resources};

use crate::{
    new_state::LeftState,
    options::{hide_exclusions, restore_exclusions},
};
use clap::Parser;
use serde_json::json;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    rc::Rc,
};
use tf_base::{
    Label, Problem, Result,
    console::{self, Stream},
    problem,
};
use tf_protocol::member::{StateAddress, StateRead};
use tf_repo::{Declared, ReleaseFiles, Repository, Root, Subject, Survey, Targets, Universe};
use tf_workspace::{Bazel, Launch};

/// Of what `-json` prints.
const FORMAT: u32 = 1;

#[derive(Default)]
pub struct Analysis {
    base: String,
    /// Each with its reasons.
    pub affected: BTreeMap<Label, Vec<String>>,
    /// The same for those that a wildcard leaves out.
    pub manual: BTreeMap<Label, Vec<String>>,
    pub orphaned: Vec<Orphan>,
    /// For each affected root, the states that it may have had at the base and that no root has now.
    pub left_states: BTreeMap<Label, Vec<LeftState>>,
    /// The directories that have changed and look like roots, but that no binary plans.
    pub without_target: Vec<String>,
    /// Of every binary in the working tree, where it is known. A unit that has not been asked about has none.
    pub states: BTreeMap<Label, StateAddress>,
    /// False if a package that cannot be loaded, or is not checked out, may hide a binary.
    pub is_whole: bool,
    /// Present if not all of the base can be loaded. Only `-affected` takes that to make it less than whole.
    pub gap_in_base: Option<Problem>,
    pub binaries_at_base: BTreeSet<Label>,
    /// One for each base that has a binary which is gone, the oldest first. Only `-pending` has several bases.
    pub removals: Vec<Removal>,
}

/// What it takes to destroy the binaries that a change deletes. The command's patterns do not narrow any of it.
pub struct Removal {
    pub changes: Rc<Changes>,
    /// The binaries that no longer exist.
    pub removed: BTreeSet<Label>,
    /// Those of them for which no later base counts.
    pub last_seen: BTreeSet<Label>,
    /// Those of the base that a wildcard leaves out.
    pub manual: BTreeSet<Label>,
    /// All roots of the base.
    pub before: Repository,
    pub affected: BTreeSet<Label>,
    /// The directories that have changed and look like roots, but that no binary plans.
    pub without_target: Vec<String>,
}

/// Prints the binaries that differ from the merge base, and those downstream of them.
#[derive(Parser)]
struct Flags {
    /// The branch or commit that the change is to be merged into
    #[arg(long, value_name = "REV")]
    base: String,
    /// Print one JSON object, with the reasons and the orphaned states
    #[arg(long)]
    json: bool,
    /// The Bazel to call [default: $BAZEL_REAL, else bazel or bazelisk on PATH]
    #[arg(long, value_name = "PATH")]
    bazel: Option<PathBuf>,
    /// Look only at these targets [default: //...]
    patterns: Vec<String>,
}

pub fn print(launch: &Launch, releases: &ReleaseFiles) -> Result<i32> {
    let mut flags = Flags::parse_from(hide_exclusions(launch.long_flags()));
    restore_exclusions(&mut flags.patterns);
    let bazel = Bazel::find(launch, flags.bazel.as_deref())?;
    let subject = Subject {
        bazel: &bazel,
        workspace: &launch.require_workspace()?,
        universe: &Universe::patterns(&flags.patterns),
        releases,
        variable_files: &[],
    };
    let (analysis, _) = analyse(&subject, &flags.base)?;
    analysis.orphaned.iter().for_each(Orphan::warn);
    note_manual(analysis.manual.keys());
    let text = if flags.json {
        let with_reasons = |roots: &BTreeMap<Label, Vec<String>>| {
            Vec::from_iter(
                roots.iter().map(|(label, reasons)| json!({"label": label, "reasons": reasons})),
            )
        };
        let answer = json!({
            "format": FORMAT,
            "base": analysis.base,
            "is_complete": analysis.is_whole,
            "affected": with_reasons(&analysis.affected),
            "manual": with_reasons(&analysis.manual),
            "orphaned": analysis.orphaned,
            "without_target": analysis.without_target,
        });
        format!("{answer:#}\n")
    } else {
        analysis.affected.keys().map(|label| format!("{label}\n")).collect()
    };
    console::write(Stream::Stdout, &text);
    Ok(i32::from(!analysis.is_whole))
}

pub fn missing_roots(errors: &str) -> Problem {
    problem!("some roots may be missing, because not all targets can be loaded\n{errors}")
}

pub fn note_manual<'a>(labels: impl Iterator<Item = &'a Label>) {
    let labels = Vec::from_iter(labels.map(Label::as_str));
    if !labels.is_empty() {
        console::note(format_args!(
            "left out, because they are tagged manual: {}",
            labels.join(", ")
        ));
    }
}

/// Compares the working tree with the commit at which it has left `revision`.
pub fn analyse(subject: &Subject, revision: &str) -> Result<(Analysis, Survey)> {
    let changes = Changes::since(subject.workspace, revision)?;
    let survey = Survey::take(subject)?;
    let mut analysis = compare(subject, &survey, changes)?;
    if let Some(gap) = &analysis.gap_in_base {
        console::error(gap);
        analysis.is_whole = false;
    }
    Ok((analysis, survey))
}

/// Also warns of all that it could not find out about the working tree.
pub fn compare(subject: &Subject, survey: &Survey, changes: Changes) -> Result<Analysis> {
    let Subject { bazel, workspace, universe, .. } = *subject;
    let changes = Rc::new(changes);
    let Survey { targets: now, reader, roots, files, side } = survey;
    let repo = survey.repository();
    let base = base::targets(subject, &changes, now)?;
    let then = base.as_ref().map(|base| &base.targets);
    let errors = now.errors.as_ref().filter(|_| !names_only_deleted(universe, now, then));
    if let Some(errors) = errors {
        console::error(&missing_roots(errors));
    }

    let hidden = sparse::HiddenDirs::find(&changes)?;
    let gap_in_checkout = hidden.gap_in(universe).inspect(console::error);

    let of_toolchains = toolchains::differences(now, then, &changes);
    let old_targets = then.unwrap_or(now).without_built_files();
    let (old_reader, of_base) =
        (subject.reader(changes.base_tree(), &old_targets), changes.clone());
    let old_side = side.other(old_reader, move || base_view::make(&of_base));
    let mut stacks = stack_files::Sides {
        changes: &changes,
        now: side,
        then: &old_side,
        without_target: BTreeSet::new(),
    };
    let mut affected = BTreeMap::new();
    for (root, files) in roots.iter().zip(files) {
        let mut reasons = changes.among_files_of(root, files, reader);
        reasons.extend(stacks.differences(root, files));
        if !root.has_engine_version {
            reasons.extend_from_slice(&of_toolchains[&root.engine]);
        }
        reasons.extend(
            then.iter().flat_map(|then| differences::differences(root, now, then, &changes)),
        );
        reasons
            .extend(root.inputs.unloaded.iter().map(|label| format!("{label} cannot be loaded")));
        let is_unmatched = |read: &StateRead| {
            read.state.as_ref().is_ok_and(|state| repo.owners(state).is_empty())
                || read.state.is_err()
        };
        if (now.may_lack_roots || !hidden.is_empty())
            && files.description.reads.iter().any(is_unmatched)
        {
            reasons.push("it may read the state of a root that cannot be loaded".to_owned());
        }
        if !reasons.is_empty() {
            affected.insert(root.label.clone(), reasons);
        }
    }

    let mut analysis = Analysis {
        base: changes.base.clone(),
        affected,
        manual: BTreeMap::new(),
        orphaned: Vec::new(),
        left_states: BTreeMap::new(),
        without_target: Vec::new(),
        states: BTreeMap::new(),
        is_whole: errors.is_none() && gap_in_checkout.is_none(),
        gap_in_base: then.and_then(base::gap_in),
        binaries_at_base: then.unwrap_or(now).binaries().cloned().collect(),
        removals: Vec::new(),
    };
    let mut without_target = dirs_without_target(&changes, survey);
    // A pin that has moved may bring a nested stack with another unit.
    let changed = roots.iter().filter(|root| analysis.affected.contains_key(&root.label));
    without_target.extend(&stacks.without_target | &side.generated_without_target(changed));
    if universe.is_everything() {
        analysis.without_target.clone_from(&without_target);
        for dir in &analysis.without_target {
            console::warn(
                problem!("{dir} has changed and looks like a root, but has no target")
                    .fix("bazel run @rules_terraform//terraform:generate"),
            );
        }
    }
    let then = then.unwrap_or(now);
    let old_reader = &*old_side.reader;
    let gone = &analysis.binaries_at_base - &now.binaries().cloned().collect();
    let removed = tf_repo::those_that_do_not_exist(bazel, gone, workspace)?;
    let old_states = analysis.find_orphans(&removed, &old_side, survey);
    analysis.ask_and_add_downstream(survey);
    analysis.add_readers_of(&old_states, &survey.repository());
    analysis.ask_and_add_downstream(survey);
    old_side.ask_about(analysis.affected.keys());
    analysis.manual = analysis.affected.clone();
    analysis.manual.retain(|label, _| now.manual.contains(label));
    let before = left_states::Before {
        changes: &changes,
        targets: then,
        reader: old_reader,
        removed: &removed,
        is_whole: analysis.gap_in_base.is_none(),
    };
    analysis.left_states = before.left_states(&analysis, roots, files);
    if !removed.is_empty() {
        let old_root = |label| {
            let declared = Declared::read(then, label);
            Root::new(&declared, old_reader.read(&declared).description)
        };
        analysis.removals.push(Removal {
            changes: changes.clone(),
            last_seen: removed.clone(),
            removed,
            manual: then.manual.clone(),
            before: Repository::new(then.binaries().map(old_root).collect(), !then.may_lack_roots),
            affected: analysis.affected.keys().cloned().collect(),
            without_target,
        });
    }
    analysis.affected.retain(|label, _| now.asked_for.contains(label));
    Ok(analysis)
}

/// Whether each pattern that finds nothing now has found something at the base, and so is no typo.
fn names_only_deleted(universe: &Universe, now: &Targets, then: Option<&Targets>) -> bool {
    let Universe::Patterns(patterns) = universe else { return false };
    // Only in the workspace is it known that all packages load.
    !now.may_lack_roots
        && !patterns.iter().any(|pattern| pattern.contains('@'))
        && base::gap_in(now).is_none()
        && then.is_some_and(|then| then.errors.is_none() && then.binaries().next().is_some())
}

/// Whether a sparse checkout leaves out a directory that may have a root.
pub fn hides_roots(changes: &Changes) -> Result<bool> {
    Ok(!sparse::HiddenDirs::find(changes)?.is_empty())
}

fn dirs_without_target(changes: &Changes, survey: &Survey) -> Vec<String> {
    let modules = survey.roots.iter().flat_map(|root| &root.inputs.modules);
    let known = BTreeSet::from_iter(modules.filter_map(|module| module.dir.as_deref()));
    let dirs = changes.outside_packages().into_iter();
    dirs.filter(|dir| !known.contains(dir) && survey.reader.is_root(dir))
        .map(str::to_owned)
        .collect()
}

impl Analysis {
    /// Present if the root is affected, whether or not it is tagged `manual`.
    pub fn reasons(&self, label: &Label) -> Option<&Vec<String>> {
        self.affected.get(label).or(self.manual.get(label))
    }

    /// Does nothing if it has that one already.
    pub fn add_orphan(&mut self, orphan: Orphan) {
        if !self.orphaned.iter().any(|it| it.label == orphan.label && it.state == orphan.state) {
            self.orphaned.push(orphan);
        }
    }

    /// The same for a state that the root `label` may have left.
    pub fn add_left_state(&mut self, label: &Label, state: LeftState) {
        let known = self.left_states.entry(label.clone()).or_default();
        if !known.iter().any(|it| it.root == state.root && it.address == state.address) {
            known.push(state);
        }
    }

    /// Takes the addresses that are known by now.
    pub fn note_states(&mut self, survey: &Survey) {
        let with_state = |root: Root| Some((root.label.clone(), root.state()?.clone()));
        self.states = survey.described_roots().filter_map(with_state).collect();
    }

    /// Any root might read a unit whose address is not known. So each unit that the change may reach is
    /// asked about first.
    fn ask_and_add_downstream(&mut self, survey: &Survey) {
        let mut reached = Self { affected: self.affected.clone(), ..Self::default() };
        reached.add_downstream(&survey.repository());
        survey.side.ask_about(reached.affected.keys());
        self.note_states(survey);
        self.add_downstream(&survey.repository());
    }

    /// Adds the roots that depend on an affected one.
    pub fn add_downstream(&mut self, repo: &Repository) {
        let changed = self.affected.keys().map(|label| repo.id(label)).collect();
        for (id, reasons) in repo.downstream(&changed) {
            self.affected.insert(repo.label(id).clone(), reasons);
        }
    }
}
