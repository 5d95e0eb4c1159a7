//! Makes a root's manifest, with one variant for each other set of modules that its binaries choose.

use crate::{
    layout::Layout,
    providers,
    request::{Request, SourceFile},
    unit,
};
use std::collections::BTreeMap;
use tf_base::{Problem, Result};
use tf_protocol::{Backend, Installed, Manifest, Variant};

/// A variant that fails is left to the runs that choose it, as long as another one works.
pub fn of(request: &Request) -> Result<Manifest> {
    let plain = Layout::of(request, None)?;
    let mut layouts = Vec::new();
    for variant in &plain.variants {
        layouts.push((Layout::of(request, Some(variant))?, as_environment(variant)));
    }
    // With no value of its own, the module is only ever run with those of a binary.
    if !plain.lacks_value || layouts.is_empty() {
        layouts.insert(0, (plain, BTreeMap::new()));
    }
    check_deps_are_used(&Vec::from_iter(layouts.iter().map(|(layout, _)| layout)))?;

    let has_failed_fetch = layouts[0].0.has_failed_fetch;
    let mut manifests = Vec::<Manifest>::new();
    for (layout, chosen_by) in layouts {
        if !manifests.iter().any(|earlier| earlier.calls == layout.calls) {
            manifests.push(Manifest { chosen_by, ..of_layout(request, layout)? });
        }
    }
    manifests.sort_by_key(|manifest| manifest.failure.is_some());
    let first = manifests.remove(0);
    match first.failure {
        Some(problem) if request.root.install_providers || !has_failed_fetch => Err(problem),
        _ => Ok(Manifest { variants: manifests, ..first }),
    }
}

fn check_deps_are_used(layouts: &[&Layout]) -> Result<()> {
    // A call that failed may be the very one that was meant to use a dep.
    if layouts.iter().any(|layout| !layout.problems.is_empty()) {
        return Ok(());
    }
    let mut unused = layouts[0].unused_deps.clone();
    unused.retain(|problem| layouts.iter().all(|layout| layout.unused_deps.contains(problem)));
    Problem::check(unused)
}

/// The values as `TF_VAR_` variables spell them.
fn as_environment(variant: &Variant) -> BTreeMap<String, String> {
    let text = |json: &String| serde_json::from_str(json).unwrap_or_else(|_| json.clone());
    variant.values.iter().map(|(name, json)| (name.clone(), text(json))).collect()
}

fn of_layout(request: &Request, mut layout: Layout) -> Result<Manifest> {
    let root = &request.root;
    let declared_unit = request.modules.get(&root.label).and_then(|module| module.unit.as_ref());
    let unit =
        declared_unit.map(|unit| unit::complete(unit, root.engine, &mut layout)).transpose()?;
    let installed = Problem::check(layout.problems).and_then(|()| {
        if root.install_providers {
            providers::install(request, &layout.root, &layout.requirements, unit.is_some())
        } else {
            Ok(Installed::default())
        }
    });
    let (installed, failure) = match installed {
        Ok(installed) => (installed, None),
        Err(problem) => (Installed::default(), Some(problem)),
    };
    let built = request.providers.iter().filter(|provider| provider.host.is_none());
    Ok(Manifest {
        engine: root.engine,
        label: root.label.clone(),
        installed,
        built_providers: built
            .map(|provider| (provider.source.to_lowercase(), provider.version.clone()))
            .collect(),
        registry: root.registry.clone(),
        backend_host: layout.backend_host.clone(),
        backend: (layout.module.backend.as_ref())
            .map(|block| Backend { kind: block.kind.clone(), place: block.place.clone() }),
        hermetic: root.hermetic,
        disposable_state: root.disposable_state && layout.module.backend.is_none(),
        variables: layout.module.variables.keys().cloned().collect(),
        sensitive_variables: layout.module.sensitive_variables(),
        early_variables: layout.module.early_variables(),
        has_const_variables: !layout.module.variables_with("const").is_empty(),
        has_ephemeral_variables: !layout.module.variables_with("ephemeral").is_empty(),
        configuration_aliases: layout.module.configuration_aliases.clone(),
        files: layout
            .files
            .iter()
            .map(|(name, SourceFile { key, .. })| (name.clone(), key.clone()))
            .collect(),
        sources: layout.sources.into_iter().collect(),
        required_versions: layout.required_versions,
        test_directories: layout.test_directories,
        has_variable_calls: layout.has_variable_calls,
        names_paths: layout.names_paths,
        uses_absolute_path: layout.uses_absolute_path,
        runs_commands: layout.runs_commands,
        runs_commands_in_plans: layout.runs_commands_in_plans,
        reads_state: layout.reads_state,
        failure,
        variants: Vec::new(),
        chosen_by: BTreeMap::new(),
        packages: layout.packages,
        calls: layout.calls,
        requirements: layout.requirements,
        vars: layout.vars,
        root: layout.root,
        unit,
    })
}
