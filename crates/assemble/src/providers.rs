//! Matches the lock's entries with provider packages, and writes the two staged locks.

use crate::request::{LockDep, ProviderDep, Request};
use tf_address::{ProviderAddress, path};
use tf_base::{Context, Problem, Result, files, problem};
use tf_lockfile::{Entry, Lock, Needs, render, update_command};
use tf_protocol::{
    Installed, Provider, ProviderOutcome, ProviderRecord, Requirement, names::LOCK_FILE,
};

/// With `needs_all`, any entry of the lock may be required by a file that does not exist yet.
pub fn install(
    request: &Request,
    root_dir: &str,
    requirements: &[Requirement],
    needs_all: bool,
) -> Result<Installed> {
    let needs = Needs::new(requirements);
    let Some(lock_dep) = &request.root.lock else {
        if let Some((address, need)) = needs.0.first_key_value() {
            return Err(need.blame(no_lock(request, address)));
        }
        let updater = update_command(&path::child(root_dir, LOCK_FILE), None);
        return Ok(Installed { updater, ..Installed::default() });
    };
    let updater = update_command(lock_dep.name.source_path(), lock_dep.updater.as_ref());
    let lock = read_lock(lock_dep, &needs).fix(&updater)?;

    let mut problems = needs.drift(&lock, &updater);
    let (mut providers, mut for_runs, mut for_checks) = (Vec::new(), Vec::new(), Vec::new());
    for entry in lock.entries() {
        let required = needs.0.contains_key(&entry.address);
        match find_package(request, entry, &updater)? {
            ProviderPackage::Ready { provider, is_built } => {
                let locked =
                    if is_built { Vec::new() } else { entry.hashes.iter().cloned().collect() };
                let hashes = locked.into_iter().chain([provider.h1.clone()]).collect();
                for_runs.push(Entry { constraints: None, hashes, ..entry.clone() });
                let required = required || needs_all;
                if required {
                    for_checks.push(Entry {
                        constraints: None,
                        hashes: [].into(),
                        ..entry.clone()
                    });
                }
                providers.push(Provider { required, ..provider });
            }
            ProviderPackage::Absent(_) if !required => {}
            ProviderPackage::Absent(problem) | ProviderPackage::Refused(problem) => {
                problems.push(problem.at(lock.place_of(&entry.address)))
            }
        }
    }
    Problem::check(problems)?;
    let without_hashes = |entry: &Entry| Entry { hashes: [].into(), ..entry.clone() };
    Ok(Installed {
        providers,
        quick_lock: render(
            request.root.engine,
            &Vec::from_iter(for_runs.iter().map(without_hashes)),
        ),
        run_lock: render(request.root.engine, &for_runs),
        check_lock: render(request.root.engine, &for_checks),
        updater,
    })
}

/// A lock that does not exist yet is empty, as long as nothing needs it.
fn read_lock(lock_dep: &LockDep, needs: &Needs) -> Result<Lock> {
    let name = lock_dep.name.source_path();
    match (&lock_dep.file, needs.0.first_key_value()) {
        (Some(file), _) => Lock::parse(name, fs_err::read(&file.path)?),
        (None, Some((address, need))) => {
            Err(need
                .blame(problem!("provider {address} is required here, but {name} does not exist")))
        }
        (None, None) => Lock::parse(name, Vec::new()),
    }
}

enum ProviderPackage {
    Ready {
        provider: Provider,
        is_built: bool,
    },
    /// An error only if the sources need the provider.
    Absent(Problem),
    Refused(Problem),
}

fn find_package(request: &Request, entry: &Entry, updater: &str) -> Result<ProviderPackage> {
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
            return Ok(ProviderPackage::Refused(
                Problem::new(message).fix("make the two versions agree"),
            ));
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
            ProviderOutcome::Failed(problem) => return Ok(ProviderPackage::Absent(problem)),
            ProviderOutcome::Built { h1 } => (h1, true),
            // The package is shared, so it may have been admitted by another root's lock.
            ProviderOutcome::Fetched { h1, zh, origin } => match entry.verify(zh.as_deref(), &h1) {
                Ok(()) => (h1, false),
                Err(mismatch) => {
                    return Ok(ProviderPackage::Refused(
                        mismatch.explain(&format!("{address} {version} for {platform}"), &origin),
                    ));
                }
            },
        };

        let provider = Provider {
            address: address.clone(),
            version: version.clone(),
            platform,
            files: dep.files.clone(),
            h1,
            required: false,
        };
        return Ok(ProviderPackage::Ready { provider, is_built });
    }
    Ok(ProviderPackage::Absent(absence.unwrap_or_else(|| {
        Problem::new(format!("no dep of {} supplies the provider {address}", request.root.label))
            .fix(format!(
                "name this lock in a {}.deps tag in MODULE.bazel, and put that hub in deps",
                request.root.engine
            ))
    })))
}

fn no_lock(request: &Request, address: &ProviderAddress) -> Problem {
    let (engine, label) = (request.root.engine, &request.root.label);
    let lock = label.sibling(LOCK_FILE);
    Problem::new(format!("provider {address} is required here, but {label} has no hub or lock")).fix(format!(
        "add a hub whose lock lists it to the module's deps. To make one, declare in MODULE.bazel\n    \
         {engine}.deps(name = \"my_deps\", lock = \"{lock}\")\n    \
         use_repo({engine}, \"my_deps\")\n\
         then add \"@my_deps\" to deps, and run a {engine}_providers_lock target for the module"
    ))
}
