//! `init` installs what the build made into the module's source directory, so that the native CLI
//! works there with no network.

use crate::{Target, file_arguments, invocation::Invocation};
use anyhow::{Result, bail, ensure};
use std::path::{Path, PathBuf};
use tf_address::{ProviderAddress, path};
use tf_engine::{files, os, report::note};
use tf_lockfile::Lock;
use tf_manifest::{Environment, LOCK_COPY_MARK, LOCK_FILE, Manifest};

pub fn init(target: &Target, mut invocation: Invocation) -> Result<i32> {
    let Target { launch, manifest, settings, environment, env, .. } = target;
    refuse_flags(manifest, &invocation)?;
    ensure!(
        std::env::var_os("TF_DATA_DIR").is_none_or(|dir| dir.is_empty()),
        "init installs into .terraform, where the native CLI will not look while TF_DATA_DIR is set\n  fix: unset TF_DATA_DIR"
    );
    tf_engine::refuse_backend_settings(manifest, settings)?;
    let dir = launch.source_dir(manifest)?;
    let is_read_only = invocation.values("lockfile").last() == Some("readonly");
    let new_lock = plan_lock(manifest, &dir.join(LOCK_FILE), is_read_only)?;

    let scratch = tempfile::tempdir()?;
    let mut flags = vec!["-get=false".to_owned(), "-plugin-dir=.terraform/providers".to_owned()];
    flags.extend(tf_engine::backend_arguments(settings, &launch.runfiles, scratch.path())?);
    tf_engine::check_inputs(manifest, settings, &launch.runfiles)?;
    for (name, content) in tf_engine::variable_files(settings, &launch.runfiles)? {
        fs_err::write(scratch.path().join(&name), content)?;
        flags.push(format!("-var-file={}", scratch.path().join(name).display()));
    }
    file_arguments::resolve(&mut invocation, &dir, &launch.caller)?;
    invocation.prepend(&flags);

    install_providers(target, &dir)?;
    install_modules(target, &dir)?;
    if let Some((content, notes)) = new_lock {
        files::replace(&dir.join(LOCK_FILE), &content)?;
        notes.iter().for_each(note);
    }
    let lock = KeptLock::take(dir.join(LOCK_FILE));
    let code = target.supervise(invocation.apply_to(&mut env.command(&target.engine()?, &dir)));
    lock.restore()?;
    warn_of_differences(target, environment, &dir);
    code
}

fn refuse_flags(manifest: &Manifest, invocation: &Invocation) -> Result<()> {
    let updater = &manifest.installed.updater;
    let upgrade = format!(
        "for providers, {updater} -- -upgrade\n       for modules, RULES_TERRAFORM_UPGRADE=1 bazel fetch //..."
    );
    for (flag, why, remedy) in [
        ("upgrade", "the build fixes all versions", upgrade.as_str()),
        ("get", "the build installs the modules", "leave it out"),
        (
            "plugin-dir",
            "the build installs the providers",
            "leave it out, and configure a mirror in provider_installation",
        ),
        (
            "from-module",
            "the target names the root module",
            "declare a module target for those sources",
        ),
    ] {
        ensure!(
            !invocation.has(flag),
            "init -{flag} cannot be used, because {why}\n  fix: {remedy}"
        );
    }
    Ok(())
}

/// The lock's new content and what to say about it, if it has to change.
fn plan_lock(
    manifest: &Manifest,
    file: &Path,
    is_read_only: bool,
) -> Result<Option<(Vec<u8>, Vec<String>)>> {
    let installed = &manifest.installed;
    let (name, updater) = (path::child(&manifest.root, LOCK_FILE), &installed.updater);
    if installed.providers.is_empty() {
        return Ok(None);
    }
    let existing = file.exists().then(|| fs_err::read(file)).transpose()?;
    let Some(bytes) =
        existing.clone().filter(|bytes| !bytes.starts_with(LOCK_COPY_MARK.as_bytes()))
    else {
        let copy = format!("{LOCK_COPY_MARK}\n{}", installed.run_lock).into_bytes();
        if existing.as_ref() == Some(&copy) {
            return Ok(None);
        }
        ensure!(
            !is_read_only,
            "-lockfile=readonly forbids writing {name}, which the native CLI needs\n  fix: run init without it"
        );
        return Ok(Some((
            copy,
            vec![format!("wrote {name}, a copy of the shared lock for the native CLI")],
        )));
    };

    let mut lock = Lock::parse(&name, bytes).map_err(|problem| problem.fix(updater))?;
    let built = Lock::parse("the build's lock", installed.run_lock.clone().into())?;
    let mut notes = Vec::new();
    for provider in &installed.providers {
        let address = ProviderAddress::parse_full(&provider.address)?;
        match lock.get(&address) {
            None if !provider.required => {}
            Some(entry)
                if Some(&entry.version) == built.get(&address).map(|entry| &entry.version) =>
            {
                if !entry.hashes.contains(&provider.h1) {
                    ensure!(
                        !is_read_only,
                        "{name} lacks this platform's h1: hash for {address}, and -lockfile=readonly forbids adding it\n  fix: {updater}"
                    );
                    lock.add_hash(&address, &provider.h1)?;
                    notes.push(format!("added this platform's h1: hash for {address} to {name}; commit it, or run {updater}"));
                }
            }
            _ => bail!(
                "{name} disagrees on {address} with the lock that the build uses\n  fix: delete {name}, and init will write a copy of the other"
            ),
        }
    }
    Ok((!notes.is_empty()).then(|| (lock.bytes().to_vec(), notes)))
}

/// Copies, because a later native `init` would write through links into Bazel's files.
fn install_providers(target: &Target, dir: &Path) -> Result<()> {
    let providers = &target.manifest.installed.providers;
    let data = dir.join(".terraform");
    for package in providers.iter().map(|provider| data.join("providers").join(&provider.dir)) {
        // A link here leads into somebody's plugin cache.
        let parents: Vec<_> = package.ancestors().take_while(|parent| *parent != data).collect();
        if let Some(link) = parents.iter().rfind(|parent| parent.is_symlink()) {
            fs_err::remove_file(link)?;
        }
        files::remove(&package)?;
    }
    tf_engine::install_providers(dir, providers, &target.launch.runfiles, files::copy)
}

fn install_modules(target: &Target, dir: &Path) -> Result<()> {
    let (mut manifest, modules) =
        (target.manifest.clone(), path::child(&target.manifest.root, ".terraform/modules"));
    let mut listing: serde_json::Value = serde_json::from_str(&manifest.modules_json)?;
    // In the checkout a moved module is at its own path, and one from another repository is absent.
    for record in listing["Modules"].as_array_mut().into_iter().flatten() {
        let key = record["Key"].as_str().unwrap_or("").to_owned();
        let Some(stage) = target
            .manifest
            .module_dirs
            .get(&key)
            .filter(|stage| path::below(&modules, stage).is_none())
        else {
            continue;
        };
        let home = match manifest.sources.iter().find(|dir| dir.stage == *stage) {
            Some(dir) => dir.source.clone(),
            None => {
                let copy = path::child(&modules, &key);
                let files = path::entries_below(&target.manifest.files, stage);
                manifest
                    .files
                    .extend(files.map(|(name, key)| (path::child(&copy, name), key.clone())));
                copy
            }
        };
        record["Dir"] = path::relative(&manifest.root, &home).into();
    }
    manifest.modules_json = listing.to_string();
    files::remove(&dir.join(".terraform/modules"))?;
    tf_engine::install_modules(dir, &manifest, &target.launch.runfiles)
}

/// The engine's `init` drops the entries that this root does not need, and replaces a link by a file.
struct KeptLock {
    path: PathBuf,
    link: Option<PathBuf>,
    content: Option<Vec<u8>>,
}

impl KeptLock {
    fn take(path: PathBuf) -> Self {
        Self { link: path.read_link().ok(), content: fs_err::read(&path).ok(), path }
    }

    fn restore(self) -> Result<()> {
        if let Some(link) = self.link.filter(|_| !self.path.is_symlink()) {
            files::remove(&self.path)?;
            os::symlink(&link, &self.path)?;
        }
        match self.content {
            Some(content) if fs_err::read(&self.path).ok().as_ref() != Some(&content) => {
                files::replace(&self.path, &content)
            }
            _ => Ok(()),
        }
    }
}

fn warn_of_differences(target: &Target, environment: &Environment, dir: &Path) {
    let Target { manifest, settings, .. } = target;
    let mut unseen = path::names_in(&manifest.files, &manifest.root);
    unseen.retain(|name| !dir.join(name).exists());
    for (is_set, what) in [
        (!environment.workspace.is_empty(), "the target's workspace"),
        (!environment.env.is_empty(), "the target's env"),
        (!settings.inputs.is_empty(), "the target's inputs"),
        (!settings.var_files.is_empty(), "the target's var_files"),
        (!manifest.vars.is_empty(), "the hub's vars"),
        (!manifest.disposable_state, "the state kept in bazel-out"),
    ] {
        unseen.extend(is_set.then(|| what.to_owned()));
    }
    if !unseen.is_empty() {
        note(format_args!("the native CLI will not see {}", unseen.join(", ")));
    }
}
