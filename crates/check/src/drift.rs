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
    lock: String,
    /// The updater's label, unless it has the usual name.
    updater: Option<String>,
}

pub fn run(runfiles: &Runfiles, request: &Request) -> Result<i32> {
    let manifest: Manifest = runfiles.read_json(&request.manifest)?;
    let name = source_path(&request.lock);
    let updater = request.updater.as_ref().map_or_else(
        || tf_graph::updater_beside(name),
        |label| format!("bazel run {}", report::word(label)),
    );
    let lock = Lock::parse(name, fs_err::read(runfiles.path(&request.lock)?)?)
        .map_err(|problem| problem.fix(&updater))?;
    let needs = Needs::new(&manifest.requirements)?;
    Problems::check(needs.drift(&lock, &updater))?;
    report::note(format_args!(
        "{name} covers the providers of {} ({})",
        manifest.label,
        needs.0.len()
    ));
    Ok(0)
}
