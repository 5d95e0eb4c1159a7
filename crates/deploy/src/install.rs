//! Writes what a manifest describes, as a native `init` would have left it.

use crate::{Purpose, Root};
use serde::Serialize;
use std::path::Path;
use tf_address::path;
use tf_base::{Result, files, os};
use tf_config::PackageTree;
use tf_protocol::{
    Manifest, Provider,
    names::{LOCK_FILE, MODULES_DIR, PROVIDERS_DIR},
};
use tf_stage::{Stage, copy_files};
use tf_workspace::Runfiles;

/// One entry of `.terraform/modules/modules.json`.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct ModuleRecord<'a> {
    key: &'a str,
    source: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<&'a str>,
    dir: String,
}

/// Installs them where the engine runs.
pub fn providers_and_lock(root: &Root, stage: &Stage) -> Result<()> {
    let (manifest, runfiles) = (&root.manifest, &root.launch.runfiles);

    let (installed, is_check) = (&manifest.installed, root.purpose == Purpose::Check);
    let needed = installed.providers.iter().filter(|provider| provider.required || !is_check);
    providers(needed, runfiles, &stage.work_dir)?;
    let lock = if is_check { &installed.check_lock } else { &installed.run_lock };
    Ok(files::write(&stage.work_dir.join(LOCK_FILE), lock.as_bytes(), false)?)
}

/// Writes the declared files and all modules below `top`.
pub fn sources(manifest: &Manifest, runfiles: &Runfiles, top: &Path) -> Result<()> {
    let modules_dir = path::child(&manifest.root, MODULES_DIR);
    let mut copies = Vec::new();
    for (name, key) in &manifest.files {
        if path::below(&modules_dir, name).is_none() {
            copies.push((runfiles.path(key)?, top.join(name)));
        }
    }
    copy_files(&copies)?;
    modules(manifest, runfiles, &top.join(&manifest.root))
}

/// Windows allows links only in Developer Mode.
pub fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    files::create_parent(to)?;
    os::symlink(from, to).or_else(|_| files::copy(from, to))
}

/// Fills `.terraform/modules` in `module_dir`.
pub fn modules(manifest: &Manifest, runfiles: &Runfiles, module_dir: &Path) -> Result<()> {
    let modules_dir = module_dir.join(MODULES_DIR);
    for (name, key) in
        path::entries_below(&manifest.files, &path::child(&manifest.root, MODULES_DIR))
    {
        files::copy(&runfiles.path(key)?, &modules_dir.join(name))?;
    }
    for package in &manifest.packages {
        let dir = module_dir.join(path::relative(&manifest.root, &package.dir));
        PackageTree::open(&runfiles.path(&package.archive)?, "")?.unpack(&dir)?;
    }

    let mut records =
        vec![ModuleRecord { key: "", source: "", version: None, dir: ".".to_owned() }];
    for (key, call) in &manifest.calls {
        records.push(ModuleRecord {
            key,
            source: call.source.expose(),
            version: call.version.as_deref(),
            dir: path::relative(&manifest.root, &call.dir),
        });
    }
    let listing = serde_json::to_vec(&serde_json::json!({ "Modules": records }))?;
    Ok(files::write(&modules_dir.join("modules.json"), &listing[..], false)?)
}

/// Fills `.terraform/providers` in `module_dir`.
fn providers<'a>(
    providers: impl IntoIterator<Item = &'a Provider>,
    runfiles: &Runfiles,
    module_dir: &Path,
) -> Result<()> {
    let dir = module_dir.join(PROVIDERS_DIR);
    fs_err::create_dir_all(&dir)?;
    for provider in providers {
        for (name, key) in &provider.files {
            // A build may relink the runfiles while the engine runs.
            let real = fs_err::canonicalize(runfiles.path(key)?)?;
            link_or_copy(&real, &dir.join(provider.dir()).join(name))?;
        }
    }
    Ok(())
}
