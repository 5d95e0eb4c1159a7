//! Finds the Terragrunt units of a checkout, and has each evaluated.

mod copied;
mod dependencies;
mod evaluation;
mod files;
mod generated;
mod stacks;
mod templates;
mod unit;

pub use copied::Home;
pub use unit::Unit;

use super::modules::Scan;
use evaluation::Evaluated;
use generated::Partial;
use stacks::Stacks;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};
use tf_address::path;
use tf_base::{Problem, Result, parallel};
use tf_config::unit::{is_for_terragrunt, module_of};
use tf_protocol::{
    Engine, Template,
    names::{STACK_FILE, UNIT_FILE},
};
use tf_units::{Listed, Overlay, Terragrunt};
use tf_workspace::DeclaredUnit;

/// A unit goes by the directory that it runs in, which is not in the checkout if it is generated.
#[derive(Default)]
pub struct Units {
    pub evaluated: BTreeMap<String, Unit>,
    /// The directories of the others, whose targets stay as they are.
    pub unknown: BTreeSet<String>,
    /// For those of both kinds that stack files generate.
    pub homes: BTreeMap<String, Home>,
    /// The directories that stack files generate.
    pub copies: BTreeSet<String>,
    /// The directories that look like units or stacks, but are only copied.
    pub templates: BTreeSet<String>,
    /// Those of them that are not marked yet, and that Terragrunt could also run where they lie.
    pub guessed_templates: Vec<String>,
    /// The directories of the modules that are some unit's source, or part of a template.
    pub source_dirs: Vec<String>,
    /// Those of them that are validated through their units.
    pub partial_modules: BTreeMap<String, Partial>,
    /// The path and the text of each lock that is to be copied from a remote template.
    pub locks: Vec<(String, String)>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl Units {
    /// `program` gives Terragrunt, and is called only if there is a unit or a stack.
    pub fn of(
        scan: &Scan,
        default: Engine,
        program: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<Self> {
        let (checkout, mut units, mut dirs) = (&scan.checkout, Self::default(), Vec::new());
        for (dir, directory) in &checkout.directories {
            if directory.directives.excludes(dir) || !is_for_terragrunt(&directory.files) {
                continue;
            }
            if templates::is_one_by_itself(scan, dir)? {
                units.templates.insert(dir.clone());
            } else {
                dirs.push(dir.as_str());
            }
        }
        let has =
            |dir: &str, file: &str| checkout.directories[dir].files.contains(&file.to_owned());
        let stack_dirs = Vec::from_iter(dirs.iter().copied().filter(|dir| has(dir, STACK_FILE)));
        if !dirs.is_empty() {
            let overlay = stack_dirs.first().map(|_| Overlay::of(&checkout.top)).transpose()?;
            let top = overlay.as_ref().map_or(&checkout.top, |overlay| &overlay.top);
            let (terragrunt, mut stacks) = (Terragrunt::new(program()?, top)?, Stacks::default());
            if let Some(overlay) = &overlay {
                stacks = Stacks::of(scan, &stack_dirs, overlay, &terragrunt)?;
                units.add_stacks(scan, &mut stacks, &mut dirs);
                dirs.iter().try_for_each(|dir| overlay.make_real(dir))?;
            }
            dirs.retain(|dir| has(dir, UNIT_FILE) || has(dir, &format!("{UNIT_FILE}.json")));
            units.evaluate(scan, default, &terragrunt, &stacks, dirs)?;
        }
        units.source_dirs = units.find_source_dirs(scan);
        dependencies::choose(scan, &mut units);
        let mut warnings = Vec::new();
        units.partial_modules = generated::partial_modules(scan, &units, &mut warnings);
        units.warnings.extend(warnings);
        Ok(units)
    }

    /// For when Terragrunt cannot be asked. The target of every unit stays as it is.
    pub fn unknown(scan: &Scan, why: Problem) -> Self {
        let mut units = Self { problems: vec![why], ..Self::default() };
        for (dir, directory) in &scan.checkout.directories {
            units.unknown.extend(scan.checkout.declared_unit(dir).map(|_| dir.clone()));
            units.keep_generated_units(scan, dir);
            if directory.calls(crate::rule::TEMPLATE_RULE) {
                units.templates.insert(dir.clone());
            }
        }
        units.source_dirs = units.find_source_dirs(scan);
        units
    }

    /// The package that has the target of the unit in `dir`.
    pub fn package_of<'a>(&'a self, dir: &'a str) -> &'a str {
        self.homes.get(dir).map_or(dir, |home| &home.package)
    }

    /// Whether the package has, or should have, a unit that could not be evaluated.
    pub fn has_unknown_in(&self, package: &str) -> bool {
        self.unknown.iter().any(|dir| self.package_of(dir) == package)
    }

    /// The target that the unit in `dir` has now.
    fn declared(&self, scan: &Scan, dir: &str) -> Option<DeclaredUnit> {
        declared(scan, self.package_of(dir), dir)
    }

    fn keep_generated_units(&mut self, scan: &Scan, package: &str) {
        for (unit, generation) in scan.checkout.generated_units(package) {
            let home = Home { package: package.to_owned(), name: unit.name };
            self.homes.insert(generation.unit_dir(), home);
            self.unknown.insert(generation.unit_dir());
            self.copies.extend(generation.templates().map(|(dir, _)| dir));
        }
    }

    /// Takes the templates and the copies out of `dirs`, and the stacks among them out of `stacks`.
    fn add_stacks(&mut self, scan: &Scan, stacks: &mut Stacks, dirs: &mut Vec<&str>) {
        let copied = stacks.local_templates(scan);
        let templates = dirs.extract_if(.., |dir| templates::is_one_beside(scan, dir, &copied));
        self.guessed_templates = templates.map(str::to_owned).collect();
        self.templates.extend(self.guessed_templates.iter().cloned());
        stacks.generated.retain(|dir, _| !self.templates.contains(dir));
        stacks.failed.retain(|dir, _| !self.templates.contains(dir));
        for stack in stacks.generated.values() {
            self.homes.extend(copied::homes(scan, &stack.generated));
            self.copies.extend(stack.generated.templates.keys().cloned());
        }
        for (dir, problem) in &stacks.failed {
            self.keep_generated_units(scan, dir);
            // Somebody with the credentials has generated its targets.
            let has_targets = self.has_unknown_in(dir);
            if has_targets { &mut self.warnings } else { &mut self.problems }.push(problem.clone());
        }
        let is_generated = |dir: &str| self.copies.iter().any(|copy| path::contains(copy, dir));
        dirs.retain(|dir| !is_generated(dir));
        self.templates.retain(|dir| !is_generated(dir));
        self.guessed_templates.retain(|dir| !is_generated(dir));
    }

    /// `dirs` are the units of the checkout itself.
    fn evaluate<'d>(
        &mut self,
        scan: &Scan,
        default: Engine,
        terragrunt: &Terragrunt,
        stacks: &'d Stacks,
        mut dirs: Vec<&'d str>,
    ) -> Result<()> {
        let generated = stacks.generated.values().flat_map(|stack| &stack.generated.units);
        dirs.extend(generated.map(String::as_str));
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
            parallel::map(&dirs, cores, |dir| Evaluated::of(terragrunt, dir, listed_at(dir)));
        let in_checkout = scan.checkout.directories.keys();
        let known =
            in_checkout.filter(|dir| !self.templates.contains(*dir)).chain(self.homes.keys());
        let known = BTreeSet::from_iter(known.map(String::as_str));
        for (dir, outcome) in BTreeMap::from_iter(dirs.into_iter().zip(outcomes)) {
            let unit = outcome.and_then(|one| {
                let unit = Unit::new(scan, top, dir, default, &known, &one, stacks.of_unit(dir))?;
                if let Some((copied, home)) = unit.copied.as_ref().zip(self.homes.get(dir)) {
                    self.locks.extend(copied.lock_to_copy(scan, top, home)?);
                }
                Ok(unit)
            });
            match unit {
                Ok(unit) => drop(self.evaluated.insert(dir.to_owned(), unit)),
                Err(problem) => {
                    self.unknown.insert(dir.to_owned());
                    // Somebody with the credentials has generated its target.
                    if self.declared(scan, dir).is_some() {
                        warnings.push((dir, problem))
                    } else {
                        problems.push((dir, problem))
                    }
                }
            }
        }
        self.problems.extend(one_for_each_cause(problems));
        self.warnings.extend(one_for_each_cause(warnings));
        Ok(())
    }

    fn find_source_dirs(&self, scan: &Scan) -> Vec<String> {
        let mut modules = Vec::from_iter(self.templates.iter().cloned().map(Template::Local));
        for (dir, unit) in &self.evaluated {
            let generation = unit.copied.as_ref().map(|copied| &copied.generation);
            modules.extend(module_of(&unit.source, dir, generation));
            modules.extend(generation.and_then(|generation| generation.original_of(dir)));
        }
        for dir in &self.unknown {
            let Some(unit) = self.declared(scan, dir) else { continue };
            modules.extend(module_of(&unit.source, dir, unit.generation.as_ref()));
        }
        modules.iter().filter_map(Template::local_dir).map(str::to_owned).collect()
    }
}

/// The target in `package` for the unit in `dir`.
fn declared(scan: &Scan, package: &str, dir: &str) -> Option<DeclaredUnit> {
    if package == dir {
        return scan.checkout.declared_unit(dir);
    }
    let mut units = scan.checkout.generated_units(package).into_iter();
    units.find(|(_, generation)| generation.unit_dir() == dir).map(|(unit, _)| unit)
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
