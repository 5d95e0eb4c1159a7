//! Reads the workspace: all that the choice of targets depends on.

pub mod binary_calls;
mod binary_settings;
mod data;
pub mod environments;
pub mod existing;
pub mod files;
pub mod hints;
mod layouts;
mod links;
pub mod mentions;
pub mod modules;
mod shared_files;
pub mod units;

use environments::Environment;
use existing::Existing;
use modules::Scan;
use std::collections::{BTreeMap, BTreeSet};
use tf_base::Problem;
use tf_repo::directories;
use tf_workspace::{BinaryKey, BinarySetting, ConfiguredTool};
use units::Units;

pub struct Findings {
    pub scan: Scan,
    pub units: Units,
    /// For each module.
    pub needs: BTreeMap<String, Needs>,
    /// For each directory.
    pub existing: BTreeMap<String, Existing>,
    /// The paths of the files that `tf_binary` directives name.
    pub binary_files: BTreeSet<String>,
    /// The paths that lead, by a link, to state or to something that git ignores.
    pub links_to_secrets: BTreeSet<String>,
    pub warnings: Vec<Problem>,
}

/// The paths that the targets of one module need.
#[derive(Default)]
pub struct Needs {
    pub data: BTreeSet<String>,
    /// Present if the repository configures terraform-docs.
    pub docs: Option<BTreeSet<String>>,
    pub environments: Option<Vec<Environment>>,
    /// What is wrong with its environments.
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl Findings {
    pub fn of(mut scan: Scan, units: Units) -> Self {
        for dir in units.source_dirs.iter().chain(units.evaluated.keys()).chain(&units.unknown) {
            scan.leave_to_terragrunt(dir);
        }
        scan.modules.retain(|dir, _| {
            !units.copies.iter().any(|copy| tf_address::path::contains(copy, dir))
        });
        let binary_files = binary_settings::check(&mut scan);
        let needs = scan.modules.keys().map(|dir| (dir.clone(), Needs::of(&scan, dir)));
        let needs = BTreeMap::from_iter(needs);
        follow_environments(&mut scan, &needs);
        let directories = scan.checkout.directories.keys();
        Self {
            needs,
            binary_files,
            existing: directories.map(|dir| (dir.clone(), Existing::read(&scan, dir))).collect(),
            links_to_secrets: links::to_secrets(&scan.checkout),
            warnings: hints::unknown_directives(&scan),
            scan,
            units,
        }
    }
}

/// Where variables choose a module, a root needs the children that each binary's files lead to. It
/// is never run without those files, so only their warnings count.
fn follow_environments(scan: &mut Scan, needs: &BTreeMap<String, Needs>) {
    let engines = scan.modules.iter().map(|(dir, module)| (dir.clone(), module.engine)).collect();
    for (dir, module) in scan.modules.iter_mut().filter(|(_, module)| module.has_variable_calls) {
        let given = scan.checkout.directories[dir].directives.binaries.given.iter();
        let shared =
            given.filter(|one| one.key == BinaryKey::VarFile).filter_map(BinarySetting::path);
        let shared = Vec::from_iter(shared.map(str::to_owned));
        let plain = [Environment::default()];
        let environments = match &needs[dir].environments {
            Some(environments) => &environments[..],
            None if module.is_root && !shared.is_empty() => &plain,
            None => continue,
        };
        module.warnings.clear();
        for Environment { var_files, workspace, .. } in environments {
            let var_files = &[&shared[..], var_files].concat();
            let workspace = workspace.as_deref().unwrap_or("default");
            let (children, warnings) =
                directories::children_with(&scan.checkout, &engines, dir, var_files, workspace);
            module.children.extend(children);
            module.warnings.extend(warnings);
        }
    }
}

impl Needs {
    fn of(scan: &Scan, dir: &str) -> Self {
        let named_by = |tool| {
            let (_, config) = scan.checkout.tool_config(dir, tool)?;
            Some(data::named_by_tool(scan, dir, config))
        };
        let mut needs = Self { docs: named_by(ConfiguredTool::Docs), ..Self::default() };
        if scan.modules[dir].is_root {
            needs.environments = environments::of_root(scan, dir, &mut needs.problems);
        }
        needs.data = data::needed(scan, dir, &mut needs.warnings);
        let for_lint = named_by(ConfiguredTool::Lint).into_iter().flatten();
        needs.data.extend(for_lint.filter(|file| file.contains(".tfvars")));
        needs
    }
}
