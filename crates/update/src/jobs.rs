//! Takes over the work of many updaters, one job for each lock.

use crate::lock::LockJob;
use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};
use tf_base::{Label, Result, console, problem};
use tf_workspace::{Bazel, Launch};

/// What advice names in place of each updater.
const LABEL: &str = "@rules_terraform//terraform:lock";

/// Builds the updaters, and gives the job of each. One that lacks a module is reported and left out.
pub fn read_jobs(
    launch: &Launch,
    bazel: &Bazel,
    updaters: &BTreeSet<Label>,
) -> Result<BTreeMap<Label, LockJob>> {
    let mut jobs = BTreeMap::new();
    if updaters.is_empty() {
        return Ok(jobs);
    }
    for (label, executable) in bazel.executables(&bazel.build_what_it_can(updaters)?)? {
        let updater = launch.other(&executable);
        let crate::Request::Lock(request) = updater.request()? else {
            return Err(problem!("{label} is no lock updater"));
        };
        match LockJob::of(&updater, request) {
            Ok(job) => {
                drop(jobs.insert(label.clone(), LockJob { label: Label::new(LABEL), ..job }))
            }
            Err(problem) => console::error(&problem),
        }
    }
    Ok(jobs)
}

/// One job for each lock that a chosen updater writes, with the modules of all that write it.
pub fn merge_jobs(own_jobs: BTreeMap<Label, LockJob>, chosen: &BTreeSet<Label>) -> Vec<LockJob> {
    let (mut jobs, mut wanted) = (BTreeMap::<String, LockJob>::new(), BTreeSet::new());
    for (label, job) in own_jobs {
        if chosen.contains(&label) {
            wanted.insert(job.name.clone());
        }
        match jobs.entry(job.name.clone()) {
            Entry::Vacant(entry) => drop(entry.insert(job)),
            Entry::Occupied(mut entry) => {
                let shared = entry.get_mut();
                // A library that borrows a module's lock does not add to that module's platforms.
                if job.has_owner() && shared.is_borrowed && !shared.has_owner() {
                    shared.platforms.clear();
                }
                if !(shared.has_owner() && job.is_borrowed && !job.has_owner()) {
                    shared.platforms.extend(job.platforms);
                }
                shared.is_borrowed &= job.is_borrowed;
                shared.manifests.extend(job.manifests);
                shared.engines.extend(job.engines);
            }
        }
    }
    jobs.into_values().filter(|job| wanted.contains(&job.name)).collect()
}
