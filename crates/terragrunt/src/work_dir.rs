//! Makes Terragrunt's copy of a unit into an initialised module, and has the root describe that module.

use crate::{calls::Call, copy::is_fetched};
use std::path::Path;
use tf_address::path;
use tf_base::{Result, files};
use tf_config::{DiskTree, file_names};
use tf_deploy::{Root, install};
use tf_engine::EngineEnv;
use tf_protocol::{
    Backend, Manifest, SourceDir, Unit,
    names::{MODULES_DIR, UNIT_SOURCE_CALL},
};
use tf_root::AddedFile;
use tf_stage::Stage;

pub(crate) use tf_units::Files;

/// Installs the modules that the unit's source calls where a native `init` would put them.
pub(crate) fn install_modules(root: &Root, unit: &Unit, stage: &Stage) -> Result<()> {
    let (mut manifest, work_dir) = (root.manifest.clone(), unit.work_dir());
    let installed = path::child(&unit.dir, MODULES_DIR);
    let in_work_dir = |name: &str| {
        let rest = path::below(&installed, name)
            .filter(|_| !(is_fetched(unit) && path::contains(&unit.package, name)))?;
        Some(format!("{work_dir}/{MODULES_DIR}/{}", without_source_call(rest)))
    };
    for (key, call) in &mut manifest.calls {
        let (from, to) = if key.starts_with(UNIT_SOURCE_CALL) {
            (&unit.package, unit.copy_dir())
        } else {
            (&unit.dir, work_dir.clone())
        };
        let copied = || path::join(&to, &path::relative(from, &call.dir));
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

fn without_source_call(key: &str) -> &str {
    key.strip_prefix(UNIT_SOURCE_CALL).and_then(|rest| rest.strip_prefix('.')).unwrap_or(key)
}

/// Makes the unit's source the root module, so that its calls are no longer one level down.
fn enter_source(manifest: &mut Manifest, unit: &Unit) {
    manifest.root = unit.work_dir();
    manifest.calls.remove(UNIT_SOURCE_CALL);
    let calls = std::mem::take(&mut manifest.calls).into_iter();
    manifest.calls =
        calls.map(|(key, call)| (without_source_call(&key).to_owned(), call)).collect();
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
    let module = root.manifest.calls.get(UNIT_SOURCE_CALL).map_or(&unit.dir, |call| &call.dir);
    let mut files = read_files(&stage.top.join(module))?;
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
    match manifest.calls.get(UNIT_SOURCE_CALL) {
        Some(source) if is_in(&source.dir) && !is_in(&unit.dir) => {
            tf_root::source_of(manifest, &path::child(&source.dir, name))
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
