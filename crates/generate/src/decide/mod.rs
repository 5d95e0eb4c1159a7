//! Chooses the targets of every directory from what `scan` has found. It reads no file and no BUILD text.

pub mod binary_settings;
#[cfg(test)]
mod cases;
mod collected;
mod data;
pub mod globs;
mod module_rules;
pub mod packages;
pub mod targets;
mod unit_rules;

use crate::{
    rule::{Writer, is_package_name},
    scan::{
        Findings,
        modules::Scan,
        units::{Unit, Units},
    },
};
use module_rules::NamedPaths;
use packages::Packages;
use std::collections::{BTreeMap, BTreeSet};
use targets::Targets;
use tf_base::problem;

pub fn targets(findings: &Findings, writer: Writer) -> Targets<'_> {
    let Findings { scan, units, .. } = findings;
    let mut targets = Targets {
        findings,
        scan,
        packages: Packages::of(findings, writer),
        binary_settings: BTreeMap::new(),
        problems: scan.checkout.problems(),
        unknown_versions: BTreeMap::new(),
        warnings: findings.warnings.clone(),
        unsure: scan
            .checkout
            .directories
            .keys()
            .filter(|dir| is_unsure(scan, units, dir))
            .cloned()
            .collect(),
    };
    targets.problems.extend_from_slice(&units.problems);
    targets.warnings.extend_from_slice(&units.warnings);
    let (unit_dirs, unnamed): (Vec<_>, Vec<_>) =
        units.evaluated.keys().partition(|dir| is_package_name(units.package_of(dir)));
    let mut unnamed = BTreeSet::from_iter(unnamed.into_iter().map(|dir| units.package_of(dir)));
    for dir in &unit_dirs {
        targets.packages.rules.entry(units.package_of(dir).to_owned()).or_default();
    }
    for dir in units.templates.iter().filter(|dir| is_package_name(dir)) {
        targets.packages.rules.entry(dir.clone()).or_default().push(unit_rules::template_rule());
    }
    let mut needs = BTreeMap::new();
    for (dir, module) in &scan.modules {
        targets.problems.extend_from_slice(&module.problems);
        targets.warnings.extend_from_slice(&module.warnings);
        if is_package_name(dir) {
            needs.insert(dir.as_str(), targets.named_paths(dir, writer));
        } else {
            unnamed.insert(dir);
        }
    }
    targets.problems.extend(unnamed.iter().map(|dir| {
        problem!("{dir} cannot be a Bazel package").fix("give it an ASCII name without : or \\")
    }));
    for needed in needs.values().flat_map(NamedPaths::all).chain(&findings.binary_files) {
        targets.packages.make_room_for(needed);
    }
    // A BUILD file that stays as it is still needs what it takes from other packages.
    let mut staying = targets.unsure.clone();
    staying.extend(units.unknown.iter().map(|dir| units.package_of(dir).to_owned()));
    let imports = Vec::from_iter(staying.iter().map(|dir| (dir, &findings.existing[dir].imports)));
    let imported = imports.iter().flat_map(|(_, paths)| *paths);
    for needed in units.evaluated.values().flat_map(Unit::needed_paths).chain(imported) {
        targets.packages.make_room_for(needed);
    }
    for (dir, paths) in imports {
        targets.labels(dir, paths);
    }
    for dir in unit_dirs.into_iter().rev() {
        let rules = targets.unit_rules(dir, &units.evaluated[dir], units);
        let package = units.package_of(dir).to_owned();
        targets.packages.rules.entry(package).or_default().splice(..0, rules);
    }
    for home in units.unknown.iter().filter_map(|dir| units.homes.get(dir)) {
        if findings.existing[&home.package].unit_names.contains(&home.name) {
            let rules = targets.packages.rules.entry(home.package.clone()).or_default();
            rules.extend(unit_rules::unchanged_rules(&home.name));
        }
    }
    let children = scan.modules.values().flat_map(|module| module.children.clone());
    let called: BTreeSet<_> = children.chain(units.source_dirs.iter().cloned()).collect();
    for (dir, needs) in needs {
        let rules = targets.module_rules(dir, needs, called.contains(dir));
        targets.packages.rules.entry(dir.to_owned()).or_default().splice(..0, rules);
    }
    targets.choose_binary_settings();
    targets
}

fn is_unsure(scan: &Scan, units: &Units, dir: &str) -> bool {
    let directory = &scan.checkout.directories[dir];
    !directory.problems.is_empty()
        || directory.directives.has_errors
        || units.unknown.contains(dir)
        || scan.modules.get(dir).is_some_and(|module| !module.is_whole)
}
