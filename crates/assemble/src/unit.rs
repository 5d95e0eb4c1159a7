//! What is particular to the layout of a Terragrunt unit.

use crate::layout::Layout;
use tf_address::{ProviderAddress, ProviderConstraint, path};
use tf_base::{Place, Problem, Result};
use tf_config::unit::local_directories;
use tf_protocol::{
    Engine, Requirement, Unit,
    names::{MODULES_DIR, STACK_DIR, UNIT_FILE, UNIT_SOURCE_CALL},
};

/// Notes where the unit's source has been put, and adds what its generated files require.
pub fn complete(declared: &Unit, engine: Engine, layout: &mut Layout) -> Result<Unit> {
    let dir = layout.root.clone();
    let place = Place { file: path::child(&dir, UNIT_FILE), line: 1 };
    for (source, constraint) in &declared.providers {
        let bad = |problem: Problem| {
            problem.at(place.clone()).fix("correct the providers of the unit's target")
        };
        let address = ProviderAddress::parse(source, engine.registry()).map_err(bad)?;
        // Without the generated file, a resource seems to belong to HashiCorp's provider of its name.
        let implied = ProviderAddress::parse(&address.name, engine.registry()).map_err(bad)?;
        layout.requirements.retain(|need| need.address != implied || need.constraint.is_some());
        let constraint = Some(constraint).filter(|text| !text.is_empty());
        let constraint =
            constraint.map(|text| text.parse::<ProviderConstraint>()).transpose().map_err(bad)?;
        layout.requirements.push(Requirement { address, constraint, place: place.clone() });
    }

    if declared.generation.is_some() {
        hide_earlier_copies(engine, layout);
    }
    let called = layout.calls.get(UNIT_SOURCE_CALL).map_or(&dir, |call| &call.dir);
    let is_copy = |module: &str| {
        declared.generation.as_ref().is_some_and(|is| is.original_of(module).is_some())
    };
    let (package, module) = match local_directories(&declared.source, &dir) {
        // The call leads to the original.
        Some((package, module)) if is_copy(&module) => (package, module),
        Some((package, _)) => (package, called.clone()),
        None if declared.source.is_empty() => (dir.clone(), dir.clone()),
        None => (path::child(&dir, &format!("{MODULES_DIR}/{UNIT_SOURCE_CALL}")), called.clone()),
    };
    let subdir = path::below(&package, &module).unwrap_or("").to_owned();
    Ok(Unit { dir, package, subdir, ..declared.clone() })
}

/// Terragrunt itself may have generated the unit in the checkout. A run takes those files from the template.
fn hide_earlier_copies(engine: Engine, layout: &mut Layout) {
    let mut suffixes = engine.dialect().source_suffixes.to_vec();
    if layout.root.split('/').any(|part| part == STACK_DIR) {
        suffixes.extend([".tfvars", ".tfvars.json"]);
    }
    let own = layout.sources.iter().find(|dir| dir.stage == layout.root).cloned();
    if let Some(mut own) = own.and_then(|own| layout.sources.take(&own)) {
        own.exclude.extend(suffixes.iter().map(|suffix| format!("./*{suffix}")));
        layout.sources.insert(own);
    }
}
