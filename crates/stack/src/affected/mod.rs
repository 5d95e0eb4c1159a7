//! Finds the binaries whose result could differ between the working tree and the merge base.
//!
//! Bazel is only queried, so nothing is built and no provider is downloaded. If files have only been
//! edited, the targets are the same on both sides, and the running server tells all that is needed.
//! If the targets may differ, a second server is asked about a copy of the base.

mod base;
mod changed_targets;
mod changes;
mod differences;
mod left_states;

use crate::{
    new_state::LeftState,
    options::{hide_exclusions, restore_exclusions},
};
use changes::Changes;
use clap::Parser;
use serde::Serialize;
use serde_json::json;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    rc::Rc,
};
use tf_base::{
    Label, Place, Result,
    console::{self, Stream},
    problem,
};
use tf_protocol::member::{StateAddress, StateRead};
use tf_repo::{Declared, Reader, ReleaseFiles, RootFiles, Targets, Universe};
use tf_workspace::{Bazel, Launch};

/// Of what `-json` prints.
const FORMAT: u32 = 1;

/// Stands for the identity of a state whose address cannot be worked out, as a Terragrunt unit's cannot.
const UNKNOWN_STATE: &str = "";

pub struct Analysis {
    base: String,
    /// Each with its reasons.
    pub affected: BTreeMap<Label, Vec<String>>,
    pub orphaned: Vec<Orphan>,
    /// For each affected root, the states that it may have had at the base and that no root has now.
    pub left_states: BTreeMap<Label, Vec<LeftState>>,
    /// The directories that have changed and look like roots, but that no binary plans.
    pub without_target: Vec<String>,
    /// Of every binary in the working tree, where it is known.
    pub states: BTreeMap<Label, StateAddress>,
    /// False if a package that cannot be loaded may hide a binary.
    pub is_whole: bool,
}

/// A root that is gone, or whose state address has changed.
#[derive(Clone, Serialize)]
pub struct Orphan {
    label: Label,
    is_removed: bool,
    /// Its address at the base. It is absent if it kept no state.
    state: Option<String>,
    new_state: Option<String>,
    /// The root that has that address now, so that the state is not lost after all.
    taken_over_by: Option<Label>,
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
    let analysis =
        analyse(launch, &bazel, &flags.base, &Universe::patterns(&flags.patterns), releases)?;
    let text = if flags.json {
        let affected = analysis
            .affected
            .iter()
            .map(|(label, reasons)| json!({"label": label, "reasons": reasons}));
        let answer = json!({
            "format": FORMAT,
            "base": analysis.base,
            "is_complete": analysis.is_whole,
            "affected": Vec::from_iter(affected),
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

/// Also warns of orphaned state, and of all that it could not find out.
pub fn analyse(
    launch: &Launch,
    bazel: &Bazel,
    revision: &str,
    universe: &Universe,
    releases: &ReleaseFiles,
) -> Result<Analysis> {
    let workspace = launch.require_workspace()?;
    let changes = Rc::new(Changes::since(&workspace, revision)?);
    let reader = Reader::new(&workspace, changes.working_tree());
    let mut now = Targets::query(bazel, universe, false, releases)?;
    // No target says whose state a root reads, so that may be any.
    let with_all = !universe.is_everything()
        && now.binaries().any(|label| !reader.read(&Declared::read(&now, label)).reads.is_empty());
    if with_all {
        now = Targets::query(bazel, universe, true, releases)?;
    }
    if let Some(errors) = &now.errors {
        console::error(&problem!(
            "some roots may be missing, because not all targets can be loaded\n{errors}"
        ));
    }
    let base = if changes.may_change_targets(&now) {
        // A root may have been moved here from anywhere.
        let with_all = with_all || (!universe.is_everything() && changes.deletes_configuration());
        Some(base::targets(bazel, &workspace, &changes, universe, with_all, releases)?)
    } else {
        None
    };

    let then = base.as_ref().map(|base| &base.targets);
    let gap_in_base = then.and_then(base::gap_in).inspect(console::error);

    let roots: Vec<_> = now.binaries().map(|label| Declared::read(&now, label)).collect();
    let files: Vec<_> = roots.iter().map(|root| reader.read(root)).collect();
    let mut affected = BTreeMap::new();
    for (root, files) in roots.iter().zip(&files) {
        let mut reasons = changes.among_files_of(root, files, &reader.file_reads(files));
        reasons.extend(
            then.iter().flat_map(|then| differences::differences(root, &now, then, &changes)),
        );
        reasons
            .extend(root.inputs.unloaded.iter().map(|label| format!("{label} cannot be loaded")));
        if now.may_lack_upstreams && !files.reads.is_empty() {
            reasons.push("it may read the state of a root that cannot be loaded".to_owned());
        }
        if !reasons.is_empty() {
            affected.insert(root.label.clone(), reasons);
        }
    }

    let states = roots
        .iter()
        .zip(&files)
        .filter_map(|(root, files)| Some((root.label.clone(), files.state.clone().ok()??)));
    let mut analysis = Analysis {
        base: changes.base.clone(),
        affected,
        orphaned: Vec::new(),
        left_states: BTreeMap::new(),
        without_target: Vec::new(),
        states: states.collect(),
        is_whole: now.errors.is_none() && gap_in_base.is_none(),
    };
    if universe.is_everything() {
        let modules = roots.iter().flat_map(|root| &root.inputs.modules);
        let known = BTreeSet::from_iter(modules.filter_map(|module| module.dir.as_deref()));
        for dir in changes.outside_packages() {
            if !known.contains(dir) && reader.is_root(dir) {
                console::warn(
                    problem!("{dir} has changed and looks like a root, but has no target")
                        .fix("bazel run @rules_terraform//terraform:generate"),
                );
                analysis.without_target.push(dir.to_owned());
            }
        }
    }
    let old_reader = Reader::new(&workspace, changes.base_tree());
    let then = then.unwrap_or(&now);
    let gone = &BTreeSet::from_iter(then.binaries().cloned()) - &now.binaries().cloned().collect();
    let removed = tf_repo::those_that_do_not_exist(bazel, gone, &workspace)?;
    let old_states = analysis.find_orphans(&removed, then, &old_reader);
    analysis.add_downstream(&roots, &files, old_states);
    analysis.affected.retain(|label, _| now.asked_for.contains(label));
    let before = left_states::Before {
        changes: &changes,
        targets: then,
        reader: &old_reader,
        removed: &removed,
        is_whole: gap_in_base.is_none(),
    };
    analysis.left_states = before.left_states(&analysis, &roots, &files);
    if changes.has_other_files_than_configuration() {
        let left_out = roots.iter().zip(&files).filter(|(root, _)| {
            now.asked_for.contains(&root.label) && !analysis.affected.contains_key(&root.label)
        });
        warn_of_unknown_reads(
            left_out.flat_map(|(_, files)| reader.file_reads(files).unknown).collect(),
        );
    }
    for orphan in
        analysis.orphaned.iter().filter(|orphan| orphan.state.is_some() || orphan.is_removed)
    {
        console::warn(format_args!("{}", orphan.describe(str::to_owned)));
    }
    Ok(analysis)
}

fn warn_of_unknown_reads(places: Vec<Place>) {
    let places = BTreeSet::from_iter(places.iter().map(ToString::to_string));
    if let Some(first) = places.first() {
        let more = if places.len() > 1 {
            format!(" and {} more", places.len() - 1)
        } else {
            String::new()
        };
        console::warn(
            problem!("a root that is left out reads a file whose path cannot be worked out, at {first}{more}")
                .fix("if that file lies outside the module's directory, name it in the module's data"),
        );
    }
}

impl Analysis {
    /// Gives the identity of each state that a root has left, with that root.
    fn find_orphans(
        &mut self,
        removed: &BTreeSet<Label>,
        then: &Targets,
        reader: &Reader,
    ) -> BTreeMap<String, Label> {
        let mut left = BTreeMap::new();
        for label in then
            .asked_for
            .iter()
            .filter(|label| removed.contains(label) || self.affected.contains_key(label))
        {
            let (is_removed, new) = (removed.contains(label), self.states.get(label));
            let old = match reader.read(&Declared::read(then, label)).state {
                Ok(old) => old,
                Err(cause) if is_removed => Some(StateAddress {
                    identity: UNKNOWN_STATE.to_owned(),
                    shown: format!("an unknown address ({})", cause.text()),
                }),
                Err(cause) => {
                    console::warn(format_args!(
                        "the state address of {label} may have changed unnoticed: {}",
                        cause.text()
                    ));
                    left.insert(UNKNOWN_STATE.to_owned(), label.clone());
                    continue;
                }
            };
            let identity = old.as_ref().map(|old| &old.identity);
            if !is_removed && (old.is_none() || identity == new.map(|new| &new.identity)) {
                continue;
            }
            let heir = self.states.iter().find(|(_, state)| Some(&state.identity) == identity);
            left.extend(identity.map(|identity| (identity.clone(), label.clone())));
            self.orphaned.push(Orphan {
                label: label.clone(),
                is_removed,
                taken_over_by: heir.map(|(label, _)| label.clone()),
                state: old.map(|old| old.shown),
                new_state: new.map(|new| new.shown.clone()),
            });
        }
        left
    }

    /// `changed_states` starts with the states that their roots have left.
    fn add_downstream(
        &mut self,
        roots: &[Declared],
        files: &[RootFiles],
        mut changed_states: BTreeMap<String, Label>,
    ) {
        let owned = BTreeSet::from_iter(self.states.values().map(|state| state.identity.as_str()));
        loop {
            for (root, files) in
                roots.iter().zip(files).filter(|(root, _)| self.affected.contains_key(&root.label))
            {
                let identity = match &files.state {
                    Ok(Some(state)) => state.identity.as_str(),
                    Ok(None) => continue,
                    Err(_) => UNKNOWN_STATE,
                };
                changed_states.insert(identity.to_owned(), root.label.clone());
            }
            let mut found = Vec::new();
            for (root, files) in
                roots.iter().zip(files).filter(|(root, _)| !self.affected.contains_key(&root.label))
            {
                let upstreams =
                    root.inputs.upstreams.iter().filter(|label| self.affected.contains_key(label));
                let mut reasons: BTreeSet<_> =
                    upstreams.map(|label| format!("it comes after {label}")).collect();
                reasons.extend(
                    files.reads.iter().filter_map(|read| why_read(read, &changed_states, &owned)),
                );
                if !reasons.is_empty() {
                    found.push((root.label.clone(), Vec::from_iter(reasons)));
                }
            }
            if found.is_empty() {
                return;
            }
            self.affected.extend(found);
        }
    }
}

/// Why a read may give other outputs than before. `owned` are the states whose roots are known.
fn why_read(
    read: &StateRead,
    changed_states: &BTreeMap<String, Label>,
    owned: &BTreeSet<&str>,
) -> Option<String> {
    let Ok(state) = &read.state else {
        if changed_states.is_empty() {
            return None;
        }
        return Some(format!("{} reads a state whose address cannot be worked out", read.place));
    };
    if let Some(label) = changed_states.get(&state.identity) {
        return Some(format!("it reads the state of {label}"));
    }
    if owned.contains(state.identity.as_str()) {
        return None;
    }
    let label = changed_states.get(UNKNOWN_STATE)?;
    Some(format!("{} may read the state of {label}, whose address is not known", read.place))
}

impl Orphan {
    /// `quote` is for the labels and the addresses.
    pub fn describe(&self, quote: fn(&str) -> String) -> String {
        let what = match (&self.new_state, self.is_removed) {
            (_, true) => "is removed".to_owned(),
            (Some(state), false) => format!("now keeps its state at {}", quote(state)),
            (None, false) => "no longer has a known state address".to_owned(),
        };
        let consequence = match (&self.state, &self.taken_over_by) {
            (None, _) => "It kept no state".to_owned(),
            (Some(state), Some(heir)) => {
                format!("{} takes over its state at {}", quote(heir.as_str()), quote(state))
            }
            (Some(state), None) => format!(
                "Its state at {} is orphaned: nothing destroys or moves what is in it",
                quote(state)
            ),
        };
        format!("{} {what}. {consequence}", quote(self.label.as_str()))
    }
}
