//! What a unit's `generate` blocks add to its module, and the modules that make no sense without that.

use super::{Units, evaluation::Evaluated, unit::Unit};
use crate::scan::modules::Scan;
use std::collections::{BTreeMap, BTreeSet};
use tf_address::{ProviderAddress, path};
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
    /// Of the files, from the module's directory.
    paths: BTreeSet<String>,
}

impl Generated {
    pub fn of(engine: Engine, evaluated: &Evaluated) -> Self {
        let mut generated = Self::default();
        for rendered in evaluated.renderings() {
            generated.paths.extend(rendered.generated_files().map(|file| file.path.clone()));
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
        let missing = missing_paths(scan, &dir);
        lacks_names |= users.iter().any(|user| {
            let Some(unit) = units.evaluated.get(*user) else { return false };
            missing.iter().any(|name| supplies(scan, user, unit, &dir, name))
        });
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

/// The files that the module in `dir` reads and the modules that it calls, if the checkout has none there.
fn missing_paths(scan: &Scan, dir: &str) -> Vec<String> {
    let module = &scan.modules[dir];
    let reads = module.reaches.iter().filter(|reach| reach.is_read && reach.is_exact);
    let files = reads.filter(|reach| reach.pattern.is_none());
    let files = files.filter_map(|reach| path::join(dir, reach.path.as_ref()?));
    let sources = module.source.calls.iter().filter_map(|call| call.source.plain_string());
    let local = sources.filter(|source| source.starts_with("./") || source.starts_with("../"));
    let called = local.filter_map(|source| path::join(dir, source));
    let is_module = |called: &String| {
        scan.checkout.real_path(called).is_some_and(|real| scan.modules.contains_key(&real))
    };
    let files = files.filter(|file| !scan.checkout.top.join(file).exists());
    files.chain(called.filter(|called| !is_module(called))).collect()
}

/// Whether the unit in `unit_dir` puts something at `name` in its copy of the module in `dir`.
fn supplies(scan: &Scan, unit_dir: &str, unit: &Unit, dir: &str, name: &str) -> bool {
    let mut generated = unit.generated.paths.iter().filter_map(|file| path::join(dir, file));
    let own_dir = unit.copied.as_ref().and_then(|it| it.template.as_deref()).unwrap_or(unit_dir);
    let is_own_file = path::below(dir, name)
        .is_some_and(|below| scan.checkout.top.join(own_dir).join(below).exists());
    is_own_file || generated.any(|file| path::contains(name, &file))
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
