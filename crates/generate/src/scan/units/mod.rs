//! Finds the Terragrunt units of a checkout, and has each evaluated.

mod dependencies;
mod evaluation;
mod files;
mod generated;
mod unit;

pub use unit::Unit;

use super::modules::Scan;
use evaluation::Evaluated;
use generated::Partial;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};
use tf_address::path;
use tf_base::{Problem, Result, parallel, problem};
use tf_config::unit::local_directories;
use tf_protocol::{Engine, names::UNIT_FILE};
use tf_units::{Listed, Terragrunt};
use tf_workspace::Checkout;

const STACK_FILE: &str = "terragrunt.stack.hcl";

#[derive(Default)]
pub struct Units {
    pub evaluated: BTreeMap<String, Unit>,
    /// The directories of the others, whose targets stay as they are.
    pub unknown: BTreeSet<String>,
    /// The directories of the modules that are some unit's source.
    pub source_dirs: Vec<String>,
    /// Those of them that are validated through their units.
    pub partial_modules: BTreeMap<String, Partial>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl Units {
    /// `program` gives Terragrunt, and is called only if there is a unit.
    pub fn of(
        scan: &Scan,
        default: Engine,
        program: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<Self> {
        let (checkout, mut units, mut dirs) = (&scan.checkout, Self::default(), Vec::new());
        for (dir, directory) in checkout
            .directories
            .iter()
            .filter(|(dir, directory)| !directory.directives.excludes(dir))
        {
            let has = |wanted: &str| directory.files.iter().any(|name| name == wanted);
            if has(STACK_FILE) {
                units.warnings.push(
                    problem!("the units that {} generates are not supported, and get no targets", path::child(dir, STACK_FILE))
                        .fix("run them with Terragrunt itself, or give each a directory with a terragrunt.hcl"),
                );
            }
            if has(UNIT_FILE) || has(&format!("{UNIT_FILE}.json")) {
                dirs.push(dir.as_str());
            }
        }
        if dirs.is_empty() {
            return Ok(units);
        }

        let terragrunt = Terragrunt::new(program()?, &checkout.top)?;
        let listed = terragrunt.find()?;
        // Older repositories call the file that all units include terragrunt.hcl too.
        let included: BTreeSet<_> = listed.iter().flat_map(|unit| unit.include.values()).collect();
        dirs.retain(|dir| !included.contains(&path::child(dir, UNIT_FILE)));

        let (none, top) = (Listed::default(), terragrunt.top());
        let listed_at = |dir: &str| {
            listed
                .iter()
                .find(|unit| path::join("", &unit.path).as_deref() == Some(dir))
                .unwrap_or(&none)
        };
        let (mut problems, mut warnings) = (Vec::new(), Vec::new());
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        let outcomes =
            parallel::map(&dirs, cores, |dir| Evaluated::of(&terragrunt, dir, listed_at(dir)));
        let known = BTreeSet::from_iter(checkout.directories.keys().map(String::as_str));
        for (dir, outcome) in BTreeMap::from_iter(dirs.into_iter().zip(outcomes)) {
            match outcome.and_then(|one| Unit::new(scan, top, dir, default, &known, &one)) {
                Ok(unit) => drop(units.evaluated.insert(dir.to_owned(), unit)),
                Err(problem) => {
                    units.unknown.insert(dir.to_owned());
                    // Somebody with the credentials has generated its target.
                    if checkout.declared_unit(dir).is_some() {
                        warnings.push((dir, problem))
                    } else {
                        problems.push((dir, problem))
                    }
                }
            }
        }
        units.problems.extend(one_for_each_cause(problems));
        units.warnings.extend(one_for_each_cause(warnings));
        units.source_dirs = units.find_source_dirs(checkout);
        dependencies::choose(scan, &mut units);
        let mut warnings = Vec::new();
        units.partial_modules = generated::partial_modules(scan, &units, &mut warnings);
        units.warnings.extend(warnings);
        Ok(units)
    }

    /// For when Terragrunt cannot be asked. The target of every unit stays as it is.
    pub fn unknown(checkout: &Checkout, why: Problem) -> Self {
        let is_unit = |dir: &&String| checkout.declared_unit(dir).is_some();
        let unknown = checkout.directories.keys().filter(is_unit).cloned().collect();
        let mut units = Self { unknown, problems: vec![why], ..Self::default() };
        units.source_dirs = units.find_source_dirs(checkout);
        units
    }

    fn find_source_dirs(&self, checkout: &Checkout) -> Vec<String> {
        let evaluated = self.evaluated.iter().map(|(dir, unit)| (dir, unit.source.clone()));
        let declared =
            self.unknown.iter().filter_map(|dir| Some((dir, checkout.declared_unit(dir)?.source)));
        evaluated
            .chain(declared)
            .filter_map(|(dir, source)| Some(local_directories(&source, dir)?.1))
            .collect()
    }
}

/// One problem for each cause. A file that all units include would otherwise be reported for each.
fn one_for_each_cause(failures: Vec<(&str, Problem)>) -> Vec<Problem> {
    let mut groups = BTreeMap::<_, (Problem, Vec<&str>)>::new();
    for (dir, problem) in failures {
        let cause = problem.text().replace(&format!("{dir}/"), "");
        match groups.get_mut(&cause) {
            Some((_, others)) => others.push(dir),
            None => drop(groups.insert(cause, (problem, Vec::new()))),
        }
    }
    let with_others = |(problem, others): (Problem, Vec<&str>)| {
        if others.is_empty() {
            return problem;
        }
        problem.reword(|text| format!("{text}\n  The same holds for {}", others.join(", ")))
    };
    groups.into_values().map(with_others).collect()
}
