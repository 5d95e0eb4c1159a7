//! Matches the lock's entries with provider packages, and writes the two staged locks.

use crate::request::{ProviderDep, Request};
use anyhow::Result;
use tf_engine::files;
use tf_graph::Needs;
use tf_lockfile::{Entry, Lock, render};
use tf_manifest::{
    Installed, Problem, Problems, Provider, ProviderOutcome, ProviderRecord, Requirement,
    source_path,
};

pub fn install(
    request: &Request,
    root_dir: &str,
    requirements: &[Requirement],
) -> Result<Installed> {
    let needs = Needs::new(requirements)?;
    let Some(lock_dep) = &request.root.lock else {
        Problems::check(
            needs
                .0
                .iter()
                .take(1)
                .map(|(address, need)| need.blame(no_lock(request, &address.to_string())))
                .collect(),
        )?;
        let updater = tf_graph::update_command(
            &tf_address::path::child(root_dir, tf_manifest::LOCK_FILE),
            None,
        );
        return Ok(Installed { updater, ..Installed::default() });
    };
    let name = source_path(&lock_dep.name);
    let updater = tf_graph::update_command(name, lock_dep.updater.as_deref());
    let lock = match &lock_dep.file {
        Some(file) => {
            Lock::parse(name, fs_err::read(&file.path)?).map_err(|problem| problem.fix(&updater))?
        }
        None => {
            let missing = |address| {
                Problem::new(format!(
                    "provider {address} is required here, but {name} does not exist"
                ))
                .fix(&updater)
            };
            Problems::check(
                needs
                    .0
                    .iter()
                    .take(1)
                    .map(|(address, need)| need.blame(missing(address)))
                    .collect(),
            )?;
            Lock::parse(name, Vec::new())?
        }
    };

    let mut problems = needs.drift(&lock, &updater);
    let (mut providers, mut for_runs, mut for_checks) = (Vec::new(), Vec::new(), Vec::new());
    for entry in lock.entries() {
        let required = needs.0.contains_key(&entry.address);
        match find_package(request, entry, &updater)? {
            Package::Ready { provider, is_built } => {
                let locked =
                    if is_built { Vec::new() } else { entry.hashes.iter().cloned().collect() };
                let hashes = locked.into_iter().chain([provider.h1.clone()]).collect();
                for_runs.push(Entry { constraints: None, hashes, ..entry.clone() });
                for_checks.extend(required.then(|| Entry {
                    constraints: None,
                    hashes: [].into(),
                    ..entry.clone()
                }));
                providers.push(Provider { required, ..provider });
            }
            Package::Absent(_) if !required => {}
            Package::Absent(problem) | Package::Refused(problem) => {
                problems.push(problem.at(lock.place_of(&entry.address)))
            }
        }
    }
    Problems::check(problems)?;
    Ok(Installed {
        providers,
        run_lock: render(request.root.engine, &for_runs),
        check_lock: render(request.root.engine, &for_checks),
        updater,
    })
}

enum Package {
    Ready {
        provider: Provider,
        is_built: bool,
    },
    /// An error only if the sources need the provider.
    Absent(Problem),
    Refused(Problem),
}

fn find_package(request: &Request, entry: &Entry, updater: &str) -> Result<Package> {
    let Entry { address, version, .. } = entry;
    let supplies = |dep: &&ProviderDep| {
        dep.source.eq_ignore_ascii_case(&address.short())
            && dep.host.as_ref().is_none_or(|host| *host == address.host)
    };
    let mut absence = None;
    // A hub's providers come first, and win over one built in the repository if they can be had.
    for dep in request.providers.iter().filter(supplies) {
        if dep.version.parse().as_ref() != Ok(version) {
            let message = format!(
                "the lock has {address} {version}, but {} is version {}",
                dep.label, dep.version
            );
            return Ok(Package::Refused(Problem::new(message).fix("make the two versions agree")));
        }
        let Some(record) = &dep.record else {
            let message = format!("the entry for {address} has no hash to verify a download with");
            absence = Some(Problem::new(message).fix(format!(
                "{updater}\nor, if it is built here, add its provider target to deps"
            )));
            continue;
        };
        let ProviderRecord { platform, outcome } = files::read_json(&record.path)?;
        let (h1, is_built) = match outcome {
            ProviderOutcome::Unavailable(problem) => {
                absence = Some(problem);
                continue;
            }
            ProviderOutcome::Built { h1 } => (h1, true),
            // The package is shared, so it may have been admitted by another root's lock.
            ProviderOutcome::Fetched { h1, zh, origin } => match entry.verify(zh.as_deref(), &h1) {
                Ok(()) => (h1, false),
                Err(mismatch) => {
                    return Ok(Package::Refused(
                        mismatch.explain(&format!("{address} {version} for {platform}"), &origin),
                    ));
                }
            },
        };
        let dir = format!("{address}/{version}/{platform}");
        let provider = Provider {
            address: address.to_string(),
            dir,
            files: dep.files.clone(),
            h1,
            required: false,
        };
        return Ok(Package::Ready { provider, is_built });
    }
    Ok(Package::Absent(absence.unwrap_or_else(|| {
        Problem::new(format!("no dep of {} supplies the provider {address}", request.root.label))
            .fix(format!(
                "name this lock in a {}.deps tag in MODULE.bazel, and put that hub in deps",
                request.root.engine
            ))
    })))
}

fn no_lock(request: &Request, address: &str) -> Problem {
    let (engine, label) = (request.root.engine, &request.root.label);
    let package = label.split(':').next().unwrap_or(label);
    Problem::new(format!("provider {address} is required here, but {label} has no hub or lock")).fix(format!(
        "add a hub whose lock lists it to the module's deps. To make one, declare in MODULE.bazel\n    \
         {engine}.deps(name = \"my_deps\", lock = \"{package}:.terraform.lock.hcl\")\n    \
         use_repo({engine}, \"my_deps\")\n\
         then add \"@my_deps\" to deps, and run a {engine}_providers_lock target for the module"
    ))
}
