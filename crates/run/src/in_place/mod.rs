//! `init` installs what the build made into the module's source directory, so that the native CLI
//! works there with no network.

mod lock;
mod migration;
mod providers;

use lock::{KeptLock, LockChange};
use std::path::Path;
use tf_address::path;
use tf_base::{Result, console, files, problem};
use tf_deploy::{
    OlderState, Root, Target, backend, install,
    owner::{self, Owner},
    unused_state,
};
use tf_engine::{Argument, BackendSettings, Invocation, LocalPaths};
use tf_protocol::{
    Manifest,
    names::{LOCK_FILE, MODULES_DIR},
};
use tf_workspace::ignore_state_in_git;

pub fn init(target: &mut Target, mut invocation: Invocation) -> Result<i32> {
    target.root.choose_modules(&invocation)?;
    let root = &target.root.clone();
    refuse_flags(&root.manifest, &invocation)?;
    if std::env::var_os("TF_DATA_DIR").is_some_and(|dir| !dir.is_empty()) {
        return Err(problem!("init installs into .terraform, where the native CLI will not look while TF_DATA_DIR is set")
            .fix("unset TF_DATA_DIR"));
    }
    if !root.manifest.early_variables.is_empty() {
        root.require_local_variable_files()?;
    }
    // The source directory is the user's, so the target's own files go elsewhere and are passed as flags.
    let scratch = tempfile::tempdir()?;
    let mut flags = backend::NO_DOWNLOADS.map(str::to_owned).to_vec();
    flags.extend(backend::init_flags(root, scratch.path())?);
    let dir = root.source_dir()?;
    let lock_file = dir.join(LOCK_FILE);
    let is_read_only = invocation.values("lockfile").last() == Some("readonly");
    let lock_change = LockChange::needed(&root.manifest, &lock_file, is_read_only)?;
    for file in root.write_variables(scratch.path(), &invocation)? {
        flags.push(format!("-var-file={}", file.display()));
    }
    invocation.resolve_files(&dir, &root.launch.caller);
    let configures_backend =
        ["backend", "cloud"].iter().all(|flag| !invocation.has(flag) || invocation.is_on(flag));
    let mut address = None;
    if configures_backend {
        // The engine migrates only the state that it finds in the directory.
        if !root.manifest.disposable_state {
            OlderState::of(root, &dir, &LocalPaths::default()).take_up(&root.env.workspace())?;
        }
        let mut typed = invocation.clone();
        for file in typed.arguments_mut().iter_mut().filter_map(Argument::input_file) {
            *file = dir.join(&*file).to_string_lossy().into_owned();
        }
        address = Some(migration::Init { root, dir: &dir, invocation: typed }.prepare(target)?);
        // That is done by now, and the engine would do it again.
        invocation.remove_flag("reconfigure");
    }
    invocation.prepend(&flags);

    providers::install(root, &dir)?;
    install_modules(root, &dir)?;
    if let Some(LockChange { content, notes }) = lock_change {
        files::replace(&lock_file, &content)?;
        notes.iter().for_each(console::note);
    }
    let lock = KeptLock::take(lock_file)?;
    let backend_before = owner::backend_fingerprint(&dir)?;
    let code = crate::run_in(&dir, target, &invocation);
    lock.restore()?;
    let code = code?;
    // `init` can fail after it has configured the backend.
    if let Some(address) = address
        && (code == 0 || owner::backend_fingerprint(&dir)? != backend_before)
    {
        Owner::record(&dir, &root.label, &address)?;
        protect_local_states(root, &dir)?;
        warn_of_unused_state(root, &dir)?;
    }
    warn_of_differences(root, &dir);
    Ok(code)
}

/// Such as one that a run with disposable state has kept aside, of which the engine knows nothing.
fn warn_of_unused_state(root: &Root, dir: &Path) -> Result<()> {
    if let Some(backend) = &root.manifest.backend {
        let settings = BackendSettings::from_record(&owner::backend_record(dir)?);
        let paths = settings.address(&backend.kind, &root.env)?.local_paths();
        let in_use = paths.map(|paths| dir.join(paths.file_of(&root.env.workspace())));
        unused_state::warn_of_local_states(root, in_use.as_deref())?;
    }
    Ok(())
}

/// A migration writes local state, or leaves a backup of it.
fn protect_local_states(root: &Root, dir: &Path) -> Result<()> {
    let record = owner::backend_record(dir)?;
    let kind = record["backend"]["type"].as_str().unwrap_or("local");
    let own = BackendSettings::from_record(&record).address(kind, &root.env)?.local_paths();
    for paths in own.into_iter().chain([LocalPaths::default()]) {
        let mut workspaces = vec!["default".to_owned()];
        if dir.join(&paths.workspace_dir).is_dir() {
            for entry in fs_err::read_dir(dir.join(&paths.workspace_dir))? {
                workspaces.push(entry?.file_name().to_string_lossy().into_owned());
            }
        }
        for state in workspaces.iter().map(|workspace| dir.join(paths.file_of(workspace))) {
            if state.exists() || files::with_suffix(&state, ".backup").exists() {
                ignore_state_in_git(&state);
            }
        }
    }
    Ok(())
}

fn refuse_flags(manifest: &Manifest, invocation: &Invocation) -> Result<()> {
    let updater = &manifest.installed.updater;
    let upgrade = format!(
        "for providers, {updater} -- -upgrade\nfor modules, RULES_TERRAFORM_UPGRADE=1 bazel fetch //..."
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
        if invocation.has(flag) {
            return Err(problem!("init -{flag} cannot be used, because {why}").fix(remedy));
        }
    }
    Ok(())
}

/// The manifest says where modules are in a stage. In the checkout, a module that the stage moves is
/// at its own path, and one from another repository is absent and has to be copied in.
fn install_modules(root: &Root, dir: &Path) -> Result<()> {
    let (staged, mut in_checkout) = (&root.manifest, root.manifest.clone());
    let modules_dir = path::child(&staged.root, MODULES_DIR);
    for (call_key, call) in &mut in_checkout.calls {
        if path::below(&modules_dir, &call.dir).is_some() {
            continue;
        }
        if let Some(source_dir) =
            staged.sources.iter().find(|source_dir| source_dir.stage == call.dir)
        {
            call.dir.clone_from(&source_dir.source);
            continue;
        }
        let copy = path::child(&modules_dir, call_key);
        for (name, key) in path::entries_below(&staged.files, &call.dir) {
            in_checkout.files.insert(path::child(&copy, name), key.clone());
        }
        call.dir = copy;
    }
    files::remove(&dir.join(MODULES_DIR))?;
    install::modules(&in_checkout, &root.launch.runfiles, dir)
}

fn warn_of_differences(root: &Root, dir: &Path) {
    let Root { manifest, settings, environment, .. } = root;
    let mut unseen = path::names_in(&manifest.files, &manifest.root);
    unseen.retain(|name| !dir.join(name).exists());
    for (is_set, what) in [
        (!environment.workspace.is_empty(), "the target's workspace"),
        (!environment.env.is_empty(), "the target's env"),
        (settings.env_from.is_some(), "the variables of the target's env_from"),
        (!settings.inputs.is_empty(), "the target's inputs"),
        (!settings.var_files.is_empty(), "the target's var_files"),
        (!settings.local_var_files.is_empty(), "the target's local_var_files"),
        (!settings.plan_checks.is_empty(), "the target's plan_checks"),
        (!manifest.vars.is_empty(), "the hub's vars"),
    ] {
        if is_set {
            unseen.push(what.to_owned());
        }
    }
    if !unseen.is_empty() {
        console::note(format_args!("the native CLI will not see {}", unseen.join(", ")));
    }
}
