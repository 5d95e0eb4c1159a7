//! Whether a lock covers what a module tree requires. Needs no network and no engine.

use anyhow::Result;
use serde::Deserialize;
use tf_engine::{Runfiles, report};
use tf_graph::Needs;
use tf_lockfile::Lock;
use tf_manifest::{Manifest, Problems, source_path};

#[derive(Deserialize)]
pub struct Request {
    manifest: String,
    /// Absent if the lock does not exist yet.
    lock: Option<String>,
    /// The key that the committed lock has, or would have.
    lock_name: String,
    /// The updater's label, unless it has the usual name.
    updater: Option<String>,
}

pub fn run(runfiles: &Runfiles, request: &Request) -> Result<i32> {
    let manifest: Manifest = runfiles.read_json(&request.manifest)?;
    let name = source_path(&request.lock_name);
    let updater = tf_graph::update_command(name, request.updater.as_deref());
    let bytes = request
        .lock
        .as_ref()
        .map(|key| anyhow::Ok(fs_err::read(runfiles.path(key)?)?))
        .transpose()?;
    let lock =
        Lock::parse(name, bytes.unwrap_or_default()).map_err(|problem| problem.fix(&updater))?;
    let needs = Needs::new(&manifest.requirements)?;
    Problems::check(needs.drift(&lock, &updater))?;
    report::note(format_args!(
        "{name} covers the providers of {} ({})",
        manifest.label,
        needs.0.len()
    ));
    Ok(0)
}
