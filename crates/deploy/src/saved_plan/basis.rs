//! What a plan was made from, so that the run which applies it can tell what has changed since.
//!
//! A plan holds the configuration and the variables' values, but not the files that are read while
//! applying, such as a provisioner's script. It also keeps its backend's settings, whatever the
//! target says by then.

use crate::{Access, Deployment, Driver, Prompting, Root, Target, stage_to_inspect};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use tf_address::path;
use tf_base::{Problem, Result, console, digest, problem};
use tf_engine::{EngineCommand, Invocation, ShownAddress};
use tf_protocol::{
    Manifest, SourceDir,
    member::Basis,
    names::{
        IGNORE_FILE, LOCK_FILE, STACK_DIR, TERRAGRUNT_CACHE, VALUES_FILE, is_named_like_state,
    },
};
use tf_root::source_of;
use tf_stage::{Snapshot, Stage, WrittenFiles, seal::Recipients};
use tf_workspace::Git;

const MOST_NAMES_SHOWN: usize = 10;

/// A stack records the bases before its `-timeout` counts, so a login that waits needs a limit of its own there.
const TIME_FOR_LOGIN: Duration = Duration::from_secs(10);

/// Stands for an address that depends on another root's outputs, or on what only the engine can evaluate.
const UNKNOWN_ADDRESS: &str = "an address that only the engine can work out";

/// `before` is the stage before planning, and `written` is what the plan has changed in it.
pub(crate) fn of_plan(
    deployment: &mut Deployment,
    plan: &Path,
    before: &Snapshot,
    written: &[String],
) -> Result<Basis> {
    let (root, stage) = (deployment.root, &deployment.stage);
    // An older plan may lie in the module's directory.
    let ignored = [plan.to_owned(), super::side_file(plan)];
    // A whole copy does not tell which of its files the root has to do with.
    let mut files = if stage.is_whole_copy() {
        inspect(deployment.declared, deployment.driver, &ignored, |files, _| Ok(files))?
    } else {
        digests(root, stage, before, &ignored)?
    };
    for name in written {
        files.entry(name.clone()).and_modify(String::clear);
    }
    Ok(Basis { files, settings: settings_of(root)?, address: current_address(deployment)? })
}

/// For a review, which also covers the roots that have no plan yet.
pub fn of_root(target: &mut Target, typed: &Invocation, ignored: &[PathBuf]) -> Result<Basis> {
    let files = inspect(&target.root, &*target.driver, ignored, |files, _| Ok(files))?;
    let settings = settings_of(&target.root)?;
    let mut basis = Basis { files, settings, address: address_or_unknown(target, typed) };
    // The review lies beside the plans, which hold the same secrets unless they are elsewhere or encrypted.
    let root = target.current_root();
    if root.manifest.backend_traits().may_run_remotely
        || root.has_encryption()
        || login_may_encrypt(&basis, target, typed)
    {
        forget_undeclared_files(&mut basis, target.current_root());
    }
    Ok(basis)
}

/// Only a login can tell whether it sets `TF_ENCRYPTION`. It runs only if the basis has a digest to forget,
/// and the review is not sealed.
fn login_may_encrypt(basis: &Basis, target: &mut Target, typed: &Invocation) -> bool {
    let manifest = &target.current_root().manifest;
    let is_undeclared = |(name, digest): (&String, &String)| {
        !digest.is_empty() && !manifest.files.contains_key(name)
    };
    manifest.engine.dialect().state_needs_variables
        && basis.files.iter().any(is_undeclared)
        && !matches!(Recipients::from_environment(), Ok(Some(_)))
        && (target
            .log_in_until(
                Some(Instant::now() + TIME_FOR_LOGIN),
                Access::Plan,
                Prompting::Denied,
                typed,
            )
            .is_err()
            || target.root.has_encryption())
}

/// Gives `work` the digests of the files in a stage as `plan` would have it, and that stage.
fn inspect<T>(
    root: &Root,
    driver: &dyn Driver,
    ignored: &[PathBuf],
    work: impl FnOnce(BTreeMap<String, String>, &Stage) -> Result<T>,
) -> Result<T> {
    let stage = stage_to_inspect(root, &driver.work_dir(root), false)?;
    let files =
        Snapshot::take(&stage.top).and_then(|staged| digests(root, &stage, &staged, ignored));
    Problem::of_both(files.and_then(|files| work(files, &stage)), stage.close())
}

/// One line for each way in which the root differs from what [`of_root`] has recorded.
pub fn differences(
    basis: &Basis,
    target: &mut Target,
    typed: &Invocation,
    ignored: &[PathBuf],
) -> Result<Vec<String>> {
    let root = &target.root;
    let mut lines = inspect(&target.root, &*target.driver, ignored, |staged, stage| {
        changes(&with_files_of(basis, &staged, root), root, stage)
    })?;
    let now = address_or_unknown(target, typed);
    if !is_same_address(basis, now.as_deref(), target.current_root()) {
        let [then, now] =
            [&basis.address, &now].map(|address| address.as_deref().unwrap_or("no backend"));
        lines.push(format!("the state address, which was {then} and is {now}"));
    }
    Ok(lines)
}

/// Releases up to 8c1a7e4 gave a module with no backend no address, or named it by its label. Its state
/// has moved since, and the engine refuses a plan that was not made from it.
fn is_same_address(basis: &Basis, now: Option<&str>, root: &Root) -> bool {
    let then = basis.address.as_deref();
    let had_no_backend = then.is_none_or(|then| {
        let (module, workspace) = (&root.manifest.label, root.env.workspace());
        then == format!("the lasting local state of {module}, workspace {workspace}")
    });
    then == now || (had_no_backend && now.is_some() && root.manifest.backend.is_none())
}

/// Stands for the digest of a file that was not there.
const ABSENT: &str = "absent";

/// Makes an undeclared file that is new in a module's directory count as a change, since a command may
/// take it in by a wildcard. A file that git ignores may come and go, as it does between checkouts.
fn with_files_of(basis: &Basis, staged: &BTreeMap<String, String>, root: &Root) -> Basis {
    let (manifest, mut basis) = (&root.manifest, basis.clone());
    let is_in_module =
        |name: &str| manifest.sources.iter().any(|module| path::contains(&module.stage, name));
    let mut unmatched =
        Vec::from_iter(basis.files.keys().filter(|name| !staged.contains_key(*name)).cloned());
    for (name, digest) in staged {
        if digest.is_empty() {
            // It does not count, like the review itself in a module's directory, though a glob declares it.
            basis.files.entry(name.clone()).or_default();
        } else if is_in_module(name)
            && !is_named_like_state(name)
            && !basis.files.contains_key(name)
        {
            basis.files.insert(name.clone(), ABSENT.to_owned());
            unmatched.push(name.clone());
        }
    }
    unmatched.retain(|name| !manifest.files.contains_key(name));
    if !unmatched.is_empty()
        && let Some(Ok(git)) = root.launch.workspace().map(|checkout| Git::find(&checkout))
    {
        let sources = Vec::from_iter(unmatched.iter().map(|name| source_of(manifest, name)));
        let ignored = BTreeSet::from_iter(git.ignored_among(&sources));
        for (name, source) in unmatched.iter().zip(&sources) {
            if ignored.contains(source) {
                basis.files.remove(name);
            }
        }
    }
    basis
}

/// For a record that is less well guarded than a plan. A file that Bazel does not know may
/// hold a secret, and a short secret can be guessed from its digest.
pub(super) fn forget_undeclared_files(basis: &mut Basis, root: &Root) {
    for (name, digest) in &mut basis.files {
        if !root.manifest.files.contains_key(name) {
            digest.clear();
        }
    }
}

pub(super) fn warn_of_changes(basis: &Basis, deployment: &mut Deployment) -> Result<()> {
    let changes = changes(basis, deployment.root, &deployment.stage)?;
    if !changes.is_empty() {
        console::warn(
            problem!("these differ from when the plan was made\n    {}", changes.join("\n    "))
                .fix("the plan keeps its configuration and variables, but a provisioner or a provider reads a file as it is now. If that matters, plan again"),
        );
    }
    match current_address(deployment) {
        Ok(now) if is_same_address(basis, now.as_deref(), deployment.root) => {}
        Ok(now) => warn_of_address(basis.address.as_deref(), now.as_deref()),
        Err(_) => console::warn(
            "the target's state address cannot be worked out here, so it was not compared with the plan's",
        ),
    }
    Ok(())
}

fn digests(
    root: &Root,
    stage: &Stage,
    staged: &Snapshot,
    ignored: &[PathBuf],
) -> Result<BTreeMap<String, String>> {
    let checkout = root.launch.workspace().unwrap_or_default();
    let mut files = BTreeMap::new();
    // Most links are the mirror's, and lead to the rest of the checkout.
    let is_users_link = |name: &&str| {
        let is_in_module =
            root.manifest.sources.iter().any(|module| path::contains(&module.stage, name));
        root.manifest.files.contains_key(*name)
            || (is_in_module && checkout.join(source_of(&root.manifest, name)).is_symlink())
    };
    // What runs have written follows from the other files.
    let written = WrittenFiles::of_checkout(&checkout);
    let own_state = own_state_file(root);
    let is_own_state = |name: &str| {
        let rest = own_state.as_ref().and_then(|state| name.strip_prefix(state));
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with(".backup"))
    };
    let names = staged.names_in(|_| true);
    let names = names.iter().map(String::as_str).filter(|name| !is_named_like_state(name));
    for name in
        names.filter(|name| (staged.has_file(name) || is_users_link(name)) && is_users(root, name))
    {
        let source = source_of(&root.manifest, name);
        let is_ignored = name.contains(".tfplan")
            || is_own_state(name)
            || written.contains(&checkout.join(&source))
            || root.settings.local_var_files.contains(&source)
            || ignored.iter().any(|ignored| checkout.join(&source).starts_with(ignored));
        let digest = if is_ignored { None } else { digest_of(&stage.top.join(name))? };
        files.insert(name.to_owned(), digest.unwrap_or_default());
    }
    Ok(files)
}

/// The stage path of the local backend's file, which may have any name.
fn own_state_file(root: &Root) -> Option<String> {
    root.manifest.backend.as_ref().filter(|backend| backend.is_local())?;
    let address =
        root.model(&Invocation::internal(EngineCommand::Plan)).backend_address().ok()??;
    path::join(&root.manifest.root, &address.local_paths()?.path)
}

/// By workspace path, and no more of them than anyone would read.
fn changes(basis: &Basis, root: &Root, stage: &Stage) -> Result<Vec<String>> {
    let manifest = &root.manifest;
    let workspace_path = |name: &str| match manifest.files.get(name) {
        Some(key) => key.source_path().to_owned(),
        None => source_of(manifest, name),
    };
    let mut changes = BTreeSet::new();
    for (name, planned) in basis.files.iter().filter(|(_, planned)| !planned.is_empty()) {
        match digest_of(&stage.top.join(name))? {
            Some(now) if now == *planned => false,
            Some(_) if planned == ABSENT => {
                changes.insert(format!("{} (new)", workspace_path(name)))
            }
            Some(_) => changes.insert(workspace_path(name)),
            None => changes.insert(format!("{} (gone)", workspace_path(name))),
        };
    }
    for name in manifest.files.keys().filter(|name| is_users(root, name)) {
        let is_known = path::ancestors(name).any(|part| basis.files.contains_key(part))
            || is_named_like_state(name);
        if !is_known && stage.top.join(name).is_file() {
            changes.insert(format!("{} (new)", workspace_path(name)));
        }
    }
    let now = settings_of(root)?;
    let names = now.keys().chain(basis.settings.keys());
    changes.extend(names.filter(|name| basis.settings.get(*name) != now.get(*name)).cloned());

    let more = changes.len().saturating_sub(MOST_NAMES_SHOWN);
    let mut lines = Vec::from_iter(changes.into_iter().take(MOST_NAMES_SHOWN));
    if more > 0 {
        lines.push(format!("and {more} more"));
    }
    Ok(lines)
}

/// For a plan that has no basis, and so only the address that it prints before an apply.
pub(super) fn compare_printed_address(deployment: &Deployment, planned: Option<&ShownAddress>) {
    let Ok(now) = deployment.root.model(&deployment.invocation).backend_address() else { return };
    let now = now.map(|address| address.shown());
    let differs = match (planned, &now) {
        (Some(planned), Some(now)) => planned.contradicts(now),
        (planned, now) => planned.is_some() != now.is_some(),
    };
    if differs {
        let [planned, now] =
            [planned, now.as_ref()].map(|address| address.map(ToString::to_string));
        warn_of_address(planned.as_deref(), now.as_deref());
    }
}

fn warn_of_address(planned: Option<&str>, now: Option<&str>) {
    let [planned, now] = [planned, now].map(|address| address.unwrap_or("no backend"));
    console::warn(
        problem!("the target's state address has changed since the plan was made\n    then: {planned}\n    now:  {now}")
            .fix("the plan keeps the backend settings that it was made with. To use the new ones, plan again"),
    );
}

fn address_or_unknown(target: &mut Target, command: &Invocation) -> Option<String> {
    let trusted = target.describe().and_then(|_| target.current_root().trust_address());
    match trusted.and_then(|()| target.current_root().model(command).state()) {
        Ok(address) => address.map(|address| address.shown),
        Err(_) => Some(UNKNOWN_ADDRESS.to_owned()),
    }
}

/// `None` if the target keeps no state. Asks the engine if the files alone do not tell.
fn current_address(deployment: &mut Deployment) -> Result<Option<String>> {
    let model = deployment.root.model(&deployment.invocation);
    let address = model.state().or_else(|_| {
        deployment.init_backend()?;
        model.state_with(&deployment.backend_settings()?, &model.workspace())
    });
    Ok(address?.map(|address| address.shown))
}

/// Nothing here is secret: it all comes from BUILD files, or is built by Bazel.
fn settings_of(root: &Root) -> Result<BTreeMap<String, String>> {
    let (manifest, given) = (&root.manifest, &root.settings);
    let mut own_inputs = given.inputs.clone();
    own_inputs.retain(|name, _| !given.inputs_from.contains_key(name));
    let sources =
        given.inputs_from.iter().map(|(name, source)| (name, &source.binary, &source.output));
    let providers =
        manifest.installed.providers.iter().map(|provider| (&provider.address, &provider.version));
    let attributes = [
        ("the target's inputs", serde_json::json!(own_inputs)),
        ("the target's inputs_from", serde_json::json!(Vec::from_iter(sources))),
        ("the target's env", serde_json::json!(root.environment.env)),
        ("the target's backend_config", serde_json::json!(given.backend_config)),
        (
            "the target's list of variable files",
            serde_json::json!((&given.var_files, &given.local_var_files)),
        ),
        ("the engine's version", serde_json::json!((manifest.engine, &root.engine_version))),
        ("the providers' versions", serde_json::json!(Vec::from_iter(providers))),
        ("the hub's vars", serde_json::json!(manifest.vars)),
    ];
    let mut settings = BTreeMap::new();
    for (name, value) in attributes {
        settings.insert(name.to_owned(), digest::fingerprint(&[&value.to_string()]));
    }
    for key in given.var_files.iter().chain(&given.backend_config_files) {
        settings.insert(
            key.source_path().to_owned(),
            digest::hex_of_bytes(&root.launch.runfiles.read(key)?),
        );
    }
    settings.extend(remote_modules(manifest));
    Ok(settings)
}

const REMOTE_MODULE: &str = "the remote module ";

fn remote_modules(manifest: &Manifest) -> BTreeMap<String, String> {
    let mut modules = BTreeMap::new();
    // The name of a package's repository follows from its pin.
    for package in &manifest.packages {
        let name = format!("{REMOTE_MODULE}{}", path::split(&package.dir).1);
        modules.insert(name, digest::fingerprint(&[package.archive.as_str()]));
    }
    modules
}

/// Whether the plan was made with the modules that `manifest` has.
pub(super) fn has_modules_of(basis: &Basis, manifest: &Manifest) -> bool {
    let recorded = basis.settings.iter().filter(|(name, _)| name.starts_with(REMOTE_MODULE));
    let has_local =
        |module: &SourceDir| path::entries_below(&basis.files, &module.stage).next().is_some();
    recorded.eq(&remote_modules(manifest)) && manifest.sources.iter().all(has_local)
}

/// Whether a staged file is neither ours, nor the engine's, nor what a stack file generates.
fn is_users(root: &Root, stage_path: &str) -> bool {
    let (dir, name) = path::split(stage_path);
    let is_added = dir == root.manifest.root
        && name.contains(".auto.tfvars")
        && root.added_files().iter().any(|file| file.name == name);
    let is_generated = name == VALUES_FILE && !root.manifest.files.contains_key(stage_path);
    !is_added
        && !is_generated
        && !stage_path.split('/').any(|part| {
            matches!(
                part,
                ".terraform" | ".git" | LOCK_FILE | IGNORE_FILE | STACK_DIR | TERRAGRUNT_CACHE
            )
        })
}

/// `None` if there is no such file.
fn digest_of(file: &Path) -> Result<Option<String>> {
    if !file.is_file() {
        return Ok(None);
    }
    Ok(Some(hex::encode(digest::of_file(file)?)))
}
