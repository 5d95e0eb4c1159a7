//! The dependencies that a unit's target declares: all that it may have in any environment. A run uses
//! only those that Terragrunt asks for.

use super::{Home, Units, evaluation::Evaluated};
use crate::scan::modules::Scan;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_base::{Label, Place, Problem, Result, problem};
use tf_config::unit;
use tf_engine::terragrunt::Rendered;
use tf_workspace::starlark;

/// By directory.
pub type Candidates = BTreeMap<String, Candidate>;

#[derive(Clone, Copy)]
pub struct Candidate {
    reads_outputs: bool,
    ground: Ground,
}

/// Why a directory may be a dependency, the strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ground {
    /// It is one in every environment.
    Certain,
    /// It is one with the variables of whoever runs us.
    Enabled,
    /// The unit names it.
    Named,
    /// It fits a path of which a variable gives a part.
    Fits,
}

/// `known` are the directories that a dependency may name. Terragrunt has worked at `top`.
pub fn candidates(
    evaluated: &Evaluated,
    top: &Path,
    dir: &str,
    known: &BTreeSet<&str>,
    place: &Place,
) -> Result<Candidates> {
    let mut found = Candidates::new();
    let mut add = |other: &str, reads_outputs, ground| {
        let old = found.entry(other.to_owned()).or_insert(Candidate { reads_outputs, ground });
        *old = Candidate {
            reads_outputs: old.reads_outputs || reads_outputs,
            ground: old.ground.min(ground),
        };
    };
    let directory_of = |written: &str| {
        unit::dependency_dir(written, top, dir).filter(|other| known.contains(other.as_str()))
    };
    let possible = &evaluated.outline.dependencies;
    for (written, reads_outputs) in paths_of(&evaluated.own) {
        let other = directory_of(written).ok_or_else(|| {
            problem!("the unit depends on {written:?}, which is no unit or root of the workspace")
                .at(place.clone())
                .fix("correct the path")
        })?;
        let is_certain = possible.iter().any(|one| one.is_certain && one.may_be(&other));
        add(&other, reads_outputs, if is_certain { Ground::Certain } else { Ground::Enabled });
    }
    for (written, reads_outputs) in evaluated.renderings().flat_map(paths_of) {
        directory_of(written).inspect(|other| add(other, reads_outputs, Ground::Named));
    }
    for one in possible {
        let ground = match (one.is_exact(), one.is_hidden && one.is_certain) {
            (true, true) => Ground::Enabled,
            (true, false) => Ground::Named,
            (false, _) => Ground::Fits,
        };
        for other in known.iter().filter(|other| **other != dir && one.may_be(other)) {
            add(other, one.reads_outputs, ground);
        }
    }
    Ok(found)
}

/// Each path, and whether its outputs are read.
fn paths_of(rendered: &Rendered) -> impl Iterator<Item = (&str, bool)> {
    let blocks =
        rendered.dependencies().map(|block| (block.config_path.as_str(), block.reads_outputs()));
    rendered.earlier_paths().map(|written| (written, false)).chain(blocks)
}

/// Fills in each unit's `dependencies` and `after`. Bazel allows no cycle among them, even if no run has it.
pub fn choose(scan: &Scan, units: &mut Units) {
    let mut chosen = BTreeMap::<String, BTreeSet<String>>::new();
    chosen.extend(units.unknown.iter().map(|dir| (dir.clone(), declared(scan, units, dir))));
    let mut offered = Vec::new();
    for (dir, unit) in &units.evaluated {
        let declared = declared(scan, units, dir);
        for (other, candidate) in &unit.candidates {
            // What is declared already stays, so that colleagues do not undo each other's choice.
            let rank =
                (candidate.ground != Ground::Certain, !declared.contains(other), candidate.ground);
            if candidate.ground <= Ground::Enabled || has_binary(scan, units, other) {
                offered.push((rank, dir.clone(), other.clone(), candidate.reads_outputs));
            }
        }
    }
    offered.sort();
    for ((_, _, ground), dir, other, reads_outputs) in offered {
        if ground != Ground::Certain && leads_to(&chosen, &other, &dir) {
            units.warnings.extend((ground != Ground::Fits).then(|| cycle(&dir, &other)));
            continue;
        }
        chosen.entry(dir.clone()).or_default().insert(other.clone());
        if let Some(unit) = units.evaluated.get_mut(&dir) {
            if reads_outputs { &mut unit.dependencies } else { &mut unit.after }.insert(other);
        }
    }
}

fn cycle(dir: &str, other: &str) -> Problem {
    problem!("//{dir} cannot run where its dependency on //{other} is enabled, because //{other} may depend on it too, and Bazel allows no cycle")
        .fix("to turn that round, take the other dependency out of its BUILD file, and run generate where this one is enabled")
}

fn has_binary(scan: &Scan, units: &Units, dir: &str) -> bool {
    if units.unknown.contains(dir) {
        return units.declared(scan, dir).is_some();
    }
    let is_source = units.source_dirs.iter().any(|source| source == dir);
    units.evaluated.contains_key(dir)
        || (!is_source && scan.modules.get(dir).is_some_and(|module| module.is_root))
}

/// The directories that the target of the unit in `dir` has as `dependencies` or `after`.
fn declared(scan: &Scan, units: &Units, dir: &str) -> BTreeSet<String> {
    let package = units.package_of(dir);
    let mut statements = scan.checkout.directories[package].statements();
    statements
        .retain(|call| units.homes.get(dir).is_none_or(|it| call.name() == Some(it.name.clone())));
    let lists = statements
        .iter()
        .flat_map(|call| ["dependencies", "after"].map(|name| call.argument(name)));
    let dir_of = |written: String| {
        let label = match written.strip_prefix(':') {
            Some(name) => Label::of(package, name),
            None => Label::new(written),
        };
        let is_meant = |home: &Home| home.package == label.package() && home.name == label.name();
        let generated = units.homes.iter().find(|(_, home)| is_meant(home));
        generated.map_or(label.package(), |(dir, _)| dir).to_owned()
    };
    let mut dirs = BTreeSet::new();
    for list in lists.flatten() {
        let labels = starlark::literals(&list).into_iter().filter_map(starlark::unquote);
        dirs.extend(labels.filter(|label| !label.starts_with('@')).map(dir_of));
    }
    dirs
}

fn leads_to(edges: &BTreeMap<String, BTreeSet<String>>, from: &str, to: &str) -> bool {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![from]);
    while let Some(dir) = pending.pop() {
        if seen.insert(dir) {
            pending.extend(edges.get(dir).into_iter().flatten().map(String::as_str));
        }
    }
    seen.contains(to)
}
