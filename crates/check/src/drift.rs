//! Whether a lock covers what a module tree requires. Needs no network and no engine.

use serde::Deserialize;
use tf_base::{Context, Label, Problem, Result, console};
use tf_lockfile::{Lock, Needs, update_command};
use tf_protocol::{Manifest, RunfilesKey};
use tf_workspace::Runfiles;

#[derive(Deserialize)]
pub struct Request {
    manifest: RunfilesKey,
    /// Absent if the lock does not exist yet.
    lock: Option<RunfilesKey>,
    /// The key that the committed lock has, or would have.
    lock_name: RunfilesKey,
    /// The updater's label, unless it has the usual name.
    updater: Option<Label>,
}

pub fn run(runfiles: &Runfiles, request: &Request) -> Result<i32> {
    let manifest = runfiles.read_json::<Manifest>(&request.manifest)?.checked()?;
    let name = request.lock_name.source_path();
    let updater = update_command(name, request.updater.as_ref());
    let content = match &request.lock {
        Some(key) => runfiles.read(key)?,
        None => Vec::new(),
    };
    let lock = Lock::parse(name, content).fix(&updater)?;
    let needs = Needs::new(manifest.all_requirements());
    Problem::check(needs.drift(&lock, &updater))?;
    console::note(format_args!(
        "{name} covers the providers of {} ({})",
        manifest.label,
        needs.0.len()
    ));
    Ok(0)
}
