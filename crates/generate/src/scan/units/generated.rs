//! What a unit's `generate` blocks add to its module, and the modules that make no sense without that.

use super::{Units, evaluation::Evaluated};
use crate::scan::modules::Scan;
use std::collections::{BTreeMap, BTreeSet};
use tf_address::ProviderAddress;
use tf_base::{Problem, problem};
use tf_config::{Loader, MemoryTree, Module, unit};
use tf_protocol::Engine;
use tf_workspace::DeclaredUnit;

#[derive(Default)]
pub struct Generated {
    /// The constraint of each provider that the files require.
    pub providers: BTreeMap<String, String>,
    addresses: Vec<ProviderAddress>,
    /// As [`Module::declared_names`].
    names: BTreeSet<String>,
}

impl Generated {
    pub fn of(engine: Engine, evaluated: &Evaluated) -> Self {
        let mut generated = Self::default();
        for rendered in evaluated.renderings() {
            let files = rendered.generated_files();
            let tree = MemoryTree::from_iter(
                files.map(|file| (file.path.as_str(), file.contents.as_str())),
            );
            let module = Loader::new(engine, tree).module("");
            generated.names.extend(module.declared_names());
            for need in &module.requirements {
                let is_usual = need.address.host == engine.registry();
                let source = if is_usual { need.address.short() } else { need.address.to_string() };
                let constraint = generated.providers.entry(source).or_default();
                if let Some(given) = &need.constraint {
                    *constraint = given.to_string();
                }
                generated.addresses.push(need.address.clone());
            }
        }
        generated
    }

    /// Whether the module by itself would take some provider for HashiCorp's of that name.
    fn names_a_provider_of(&self, module: &Module) -> bool {
        let is_declared = |address: &ProviderAddress| {
            module.requirements.iter().any(|need| need.address == *address)
        };
        module.requirements.iter().filter(|need| need.constraint.is_none()).any(|need| {
            self.addresses
                .iter()
                .any(|given| given.name == need.address.name && !is_declared(given))
        })
    }
}

/// A module that is whole only with the files that its units generate.
pub struct Partial {
    /// Whether those files also tell where its providers come from.
    pub lacks_providers: bool,
}

/// By their directories. A warning names each that no test will validate.
pub fn partial_modules(
    scan: &Scan,
    units: &Units,
    warnings: &mut Vec<Problem>,
) -> BTreeMap<String, Partial> {
    let mut users = BTreeMap::<String, Vec<&String>>::new();
    for dir in units.evaluated.keys().chain(&units.unknown) {
        users
            .entry(module_of(scan, units, dir).unwrap_or_else(|| dir.clone()))
            .or_default()
            .push(dir);
    }
    let (mut partial, mut unchecked) = (BTreeMap::new(), Vec::new());
    for (dir, users) in users {
        let Some(module) = scan.modules.get(&dir).map(|module| &module.source) else { continue };
        let known = Vec::from_iter(users.iter().filter_map(|user| units.evaluated.get(*user)));
        let undeclared = module.undeclared_names();
        let mut lacks_providers =
            known.iter().any(|unit| unit.generated.names_a_provider_of(module));
        let mut lacks_names =
            known.iter().any(|unit| !unit.generated.names.is_disjoint(&undeclared));
        // What a colleague with the credentials has found stays.
        if known.len() < users.len() {
            lacks_names |= is_skipped(scan, &dir, "validate");
            lacks_providers |= is_skipped(scan, &dir, "validate") && !has_lock_test(scan, &dir);
        }
        if !lacks_names && !lacks_providers {
            continue;
        }
        let is_validated = |user: &&String| match units.evaluated.get(*user) {
            Some(unit) => unit.works_offline && !is_waived(scan, units.package_of(user)),
            None => !is_skipped(scan, units.package_of(user), "validate"),
        };
        if !users.iter().any(is_validated) && !is_waived(scan, &dir) {
            unchecked.push(format!("\n  //{}, which //{} runs", dir, users[0]));
        }
        partial.insert(dir, Partial { lacks_providers });
    }
    if !unchecked.is_empty() {
        warnings.push(
            problem!("no test validates these modules, because they need the files that a unit generates, and that unit has no validate test{}", unchecked.concat())
                .fix("give the unit's variables defaults, and its dependencies mocks that validate may use. Or run validate with its binary, and put `# gazelle:tf_skip_checks validate` in the module's BUILD file"),
        );
    }
    partial
}

/// `None` if the unit has no source in the checkout, so that only its own directory can be a module.
fn module_of(scan: &Scan, units: &Units, dir: &str) -> Option<String> {
    if let Some(unit) = units.evaluated.get(dir) {
        return unit.source_dir.clone().or_else(|| unit.copied.as_ref()?.template.clone());
    }
    let DeclaredUnit { source, generation, .. } = units.declared(scan, dir)?;
    let module = unit::module_of(&source, dir, generation.as_ref());
    scan.checkout.real_path(module.or_else(|| generation?.original_of(dir))?.local_dir()?)
}

fn is_waived(scan: &Scan, dir: &str) -> bool {
    let directory = scan.checkout.directories.get(dir);
    directory.is_some_and(|directory| {
        directory.directives.skipped_checks.iter().any(|name| name == "validate")
    })
}

fn has_lock_test(scan: &Scan, dir: &str) -> bool {
    let statements = scan.checkout.directories[dir].statements();
    statements.iter().any(|call| call.argument("hub").or(call.argument("lock")).is_some())
}

/// Whether the BUILD file in `dir` has a check among those that its macro skips.
fn is_skipped(scan: &Scan, dir: &str, check: &str) -> bool {
    let statements = scan.checkout.directories.get(dir).map(|directory| directory.statements());
    let mut lists = statements.iter().flatten().filter_map(|statement| statement.argument("skip"));
    lists.any(|list| list.contains(&format!("\"{check}\"")))
}
