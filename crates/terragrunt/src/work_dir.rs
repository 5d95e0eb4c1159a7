//! Makes Terragrunt's copy of a unit into an initialised module, and has the root describe that module.

use crate::calls::Call;
use std::path::Path;
use tf_address::path;
use tf_base::{Result, files};
use tf_config::{DiskTree, file_names, unit::is_template_call};
use tf_deploy::{Root, install};
use tf_engine::EngineEnv;
use tf_protocol::{
    Backend, Manifest, SourceDir, Unit,
    names::{MODULES_DIR, UNIT_SOURCE_CALL, UNIT_TEMPLATE_CALL},
};
use tf_root::AddedFile;
use tf_stage::Stage;

pub(crate) use tf_units::Files;

/// The calls of the modules that Terragrunt lays over each other in its copy, the lowest first.
const LAYERS: [&str; 2] = [UNIT_SOURCE_CALL, UNIT_TEMPLATE_CALL];

/// Installs the modules that the unit's source calls where a native `init` would put them.
pub(crate) fn install_modules(root: &Root, unit: &Unit, stage: &Stage) -> Result<()> {
    let (mut manifest, work_dir) = (root.manifest.clone(), unit.work_dir());
    let installed = path::child(&unit.dir, MODULES_DIR);
    let in_work_dir = |name: &str| {
        let rest = path::below(&installed, name)?;
        let (key, inside) = rest.split_once('/').unwrap_or((rest, ""));
        Some(path::child(&format!("{work_dir}/{MODULES_DIR}/{}", key_in_copy(key)?), inside))
    };
    for (key, call) in &mut manifest.calls {
        let layer = key.split('.').next().filter(|first| LAYERS.contains(first));
        let layer = layer.and_then(|layer| root.manifest.calls.get(layer));
        let from = layer.map_or(&unit.dir, |layer| &layer.dir);
        let copied = || path::join(&work_dir, &path::relative(from, &call.dir));
        call.dir = in_work_dir(&call.dir).or_else(copied).unwrap_or_default();
    }
    manifest
        .packages
        .retain_mut(|package| in_work_dir(&package.dir).map(|dir| package.dir = dir).is_some());
    manifest.files = manifest
        .files
        .into_iter()
        .filter_map(|(name, key)| Some((in_work_dir(&name)?, key)))
        .collect();
    enter_source(&mut manifest, unit);
    install::modules(&manifest, &root.launch.runfiles, &stage.work_dir)
}

/// The key that a call has in the copy. `None` for one that only stands for a source or a template.
fn key_in_copy(key: &str) -> Option<&str> {
    let (first, rest) = key.split_once('.').unwrap_or((key, ""));
    if LAYERS.contains(&first) {
        Some(rest).filter(|rest| !rest.is_empty())
    } else if is_template_call(first) {
        None
    } else {
        Some(key)
    }
}

/// Makes the unit's source the root module, so that its calls are no longer one level down.
fn enter_source(manifest: &mut Manifest, unit: &Unit) {
    manifest.root = unit.work_dir();
    let calls = std::mem::take(&mut manifest.calls).into_iter();
    manifest.calls =
        calls.filter_map(|(key, call)| Some((key_in_copy(&key)?.to_owned(), call))).collect();
}

/// The files of a directory that the engine loads by itself.
pub(crate) fn read_files(dir: &Path) -> Result<Files> {
    tf_units::read_files(&DiskTree(dir.to_owned()), "")
}

/// A file that a flag names. It lies in the unit or in its source, unless its path is whole.
pub(crate) fn read_file(root: &Root, unit: &Unit, stage: &Stage, name: &str) -> Result<Vec<u8>> {
    let module = root.manifest.calls.get(UNIT_SOURCE_CALL).map_or(&unit.dir, |call| &call.dir);
    let read_in = |dir: &str| fs_err::read(stage.top.join(dir).join(name));
    Ok(read_in(&unit.dir).or_else(|_| read_in(module))?)
}

/// Those of the unit's source, and then its own.
pub(crate) fn read_sources(root: &Root, unit: &Unit, stage: &Stage) -> Result<Files> {
    let mut files = Files::new();
    for layer in LAYERS.iter().filter_map(|layer| root.manifest.calls.get(*layer)) {
        files.extend(read_files(&stage.top.join(&layer.dir))?);
    }
    files.extend(read_files(&stage.top.join(&unit.dir))?);
    Ok(files)
}

/// `init` is for a directory that holds only the backend. That beats any block of the module's own.
pub(crate) fn add_backend(files: &mut Files, init: &Call) -> Result<()> {
    for (name, content) in read_files(&init.asked.dir)? {
        let name = file_names::sorting_last(&name.replacen('.', "_override.", 1), files.keys());
        files.insert(name, content);
    }
    Ok(())
}

/// What messages call a file of the copy. A generated one counts as the unit's own.
fn origin_of(name: &str, declared: &Root, unit: &Unit, stage: &Stage) -> String {
    let manifest = &declared.manifest;
    let is_in = |dir: &str| stage.top.join(dir).join(name).exists();
    let mut layers = LAYERS.iter().rev().filter_map(|layer| manifest.calls.get(*layer));
    match layers.find(|layer| is_in(&layer.dir)) {
        Some(layer) if unit.generation.is_some() || !is_in(&unit.dir) => {
            tf_root::source_of(manifest, &path::child(&layer.dir, name))
        }
        _ => path::child(&declared.dir, name),
    }
}

/// The root as the module that `files` make, with `added` in its environment.
pub(crate) fn root_of_copy<'a>(
    declared: &Root<'a>,
    unit: &Unit,
    stage: &Stage,
    files: Files,
    added: &EngineEnv,
) -> Root<'a> {
    // A generated file may name local state by its path in the stage. We know it by that in the checkout.
    let repository = stage.repository_top();
    let original = stage.original_of(repository).unwrap_or(repository.to_owned());
    let original = declared.launch.lasting_path(&original);
    let (from, to) = (files::slashed(repository), files::slashed(&original));
    let files = files.into_iter().map(|(name, content)| AddedFile {
        origin: origin_of(&name, declared, unit, stage),
        content: String::from_utf8_lossy(&content).replace(&from, &to).into(),
        name,
    });
    let mut manifest = declared.manifest.clone();
    enter_source(&mut manifest, unit);
    let mut root = declared.with_module(manifest, files.collect());
    root.env.extend(added);

    let (module, manifest) = (root.module(), &mut root.manifest);
    let own = manifest.sources.iter().find(|dir| dir.stage == unit.dir);
    manifest.sources.extend(own.map(|dir| SourceDir { stage: unit.work_dir(), ..dir.clone() }));
    manifest.backend = module
        .backend
        .as_ref()
        .map(|block| Backend { kind: block.kind.clone(), place: block.place.clone() });
    manifest.disposable_state &= manifest.backend.is_none();
    manifest.variables = module.variables.keys().cloned().collect();
    manifest.sensitive_variables = module.sensitive_variables();
    manifest.early_variables = module.early_variables();
    manifest.has_const_variables = !module.variables_with("const").is_empty();
    manifest.has_ephemeral_variables = !module.variables_with("ephemeral").is_empty();
    manifest.reads_state |= module.reads_state();
    root
}
