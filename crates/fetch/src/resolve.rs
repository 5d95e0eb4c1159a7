//! The extension's whole evaluation: tags and pins in, repositories and pins out.

use crate::{
    dirs,
    hubs::{HubProvider, Pool, SourcePath, Tag},
    modules::{self, Binaries, Failures, Upgrade, Watched},
    net::Network,
    outdated,
    pins::{Facts, PinStore, Pins, Purpose},
    releases::{Lookup, Releases, ToolTag},
    step::{Step, StepResult, Stop},
    tools::Checksums,
    tools::configs::Findings,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};
use tf_address::normalize_host;
use tf_base::{Problem, console, files};
use tf_protocol::{
    Engine, HubIndex,
    pins::{self, Action, Report, Usage},
};
use tf_workspace::{Checkout, hub_package, own_lock_of_generated};

#[derive(Deserialize)]
pub struct Request {
    engine: Engine,
    /// The default.
    version: String,
    #[serde(default)]
    has_toolchain_tag: bool,
    /// The versions that `release` tags give.
    #[serde(default)]
    releases: BTreeSet<String>,
    /// The shipped table, by version.
    checksums: BTreeMap<String, Checksums>,
    #[serde(default)]
    tools: BTreeMap<String, ToolTag>,
    workspace: PathBuf,
    tags: Vec<Tag>,
    facts: Option<serde_json::Value>,
    upgrade: bool,
    /// The directory through which `//terraform:lock` talks to us, if it started this command.
    lock_request: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Plan {
    #[serde(flatten)]
    releases: Releases,
    providers: Pool,
    modules: BTreeMap<String, modules::Spec>,
    hubs: Vec<Hub>,
    watch: Watched,
    facts: Option<Facts>,
    /// Whether the next command must evaluate the extension again.
    must_retry: bool,
}

#[derive(Serialize)]
struct Hub {
    /// The name of the tag.
    name: String,
    package: String,
    lock: Option<SourcePath>,
    providers: Vec<HubProvider>,
    is_lock_sound: bool,
    index: HubIndex,
    /// The repositories that `index` names.
    packages: BTreeSet<String>,
}

/// What keeps a `discover` tag from seeing all that the workspace needs.
#[derive(Default)]
struct Gaps {
    /// These may be meant, as a missing directory is in a sparse checkout.
    warnings: Vec<Problem>,
    problems: Vec<Problem>,
    has_unknown_version: bool,
}

pub fn resolve(step: &Step, mut request: Request) -> StepResult<Plan> {
    let engine = request.engine;
    for tag in request.tags.iter_mut().filter(|tag| !tag.registry.is_empty()) {
        tag.registry = normalize_host(&tag.registry).map_err(|why| {
            let problem = why.context(format!("the registry of {engine}.deps {:?}", tag.name));
            Stop::Permanent(
                problem.fix(format!("give a bare host, such as {:?}", engine.registry())),
            )
        })?;
    }
    let (mut watch, mut gaps) = (Watched::default(), Gaps::default());
    let mut findings = survey(&mut request, &mut watch, &mut gaps)?;
    // So far these are the ones that the workspace names itself.
    let declared = request.releases.clone();
    request.releases.insert(request.version.clone());
    let purpose = match &request.lock_request {
        Some(dir) => Purpose::Lock(files::read_json(&dir.join(pins::ACTION_FILE))?),
        None if request.upgrade => Purpose::Upgrade,
        None => Purpose::Build,
    };
    let store = PinStore::open(engine, &request.workspace, request.facts, purpose)?;
    let known = store.known();
    let usage = match &request.lock_request {
        Some(dir) => files::read_json(&dir.join(pins::USAGE_FILE))?,
        None => Usage::default(),
    };
    // Once `lock` has asked Bazel which tools and variables are used, nothing is guessed.
    let may_guess = request.lock_request.is_none() && !store.has_file();
    if !may_guess {
        findings.build_files.clear();
    }
    let mut network = Network::new(step, engine);
    network.is_patient = purpose != Purpose::Build;

    // All start before any is checked, so that their downloads share a round.
    let mut lookup = Lookup::new(&network, &known);
    lookup.add_engines(&request.releases, &request.checksums)?;
    lookup.add_tools(&request.tools, findings, &usage)?;
    let at_hand = lookup.newest_engine(&declared).or(lookup.newest_engine(&request.releases));
    if let Some(release) = at_hand {
        network.engine_release.get_or_init(|| release.clone());
    }
    let upgrade = upgrade_for(purpose, request.lock_request.as_deref())?;
    let lists_newer = purpose == Purpose::Lock(Action::Outdated);
    let binaries = Binaries::new(&usage, &known, may_guess);
    let mut resolved =
        modules::resolve(&network, &request.tags, &known, &binaries, &upgrade, lists_newer)?;
    let mut newer = Default::default();
    if lists_newer {
        newer = outdated::findings(
            &network,
            resolved.outdated,
            &lookup.tools_in_use,
            declared,
            &usage,
        )?;
    }
    let Lookup { releases, pins: release_pins, failures: failed_releases, is_pending, .. } = lookup;
    if is_pending {
        return Err(Stop::Pending);
    }

    resolved.pins.engines = release_pins;
    // What could not be found or read may be what some pins belong to.
    if let Ok(known) = &known {
        let has_unseen_targets = request.lock_request.is_some() && !usage.is_whole;
        if !gaps.warnings.is_empty() || !gaps.problems.is_empty() || has_unseen_targets {
            resolved.pins.fill_from(known);
        } else if gaps.has_unknown_version {
            resolved.pins.fill_from(&Pins { engines: known.engines.clone(), ..Pins::default() });
        }
    }
    // Only the last step comes this far, so each is printed once.
    gaps.warnings.iter().for_each(console::warn);
    watch.directories.merge(resolved.watched.directories);
    watch.files.extend(resolved.watched.files);
    watch.files.insert(store.path());

    let mut failures = resolved.failures;
    failures.transient.extend(failed_releases);
    let must_retry = !failures.transient.is_empty() || purpose != Purpose::Build;
    let mut report = match known {
        Ok(_) => report_of(failures, purpose),
        Err(problem) if purpose != Purpose::Build => {
            Report { problems: vec![problem], ..Report::default() }
        }
        Err(_) => Report::default(),
    };
    report.problems.extend(gaps.problems);
    report.matched = upgrade.matched();
    report.modules = resolved.pins.module_names();
    report.outdated = newer;
    let facts = store.save(resolved.pins, &mut report)?;
    match &request.lock_request {
        Some(dir) => files::write_json(&dir.join(pins::report_file(engine)), &report)?,
        None => {
            report.warnings.iter().for_each(console::warn);
            report.notes.iter().for_each(console::note);
            report.problems.iter().for_each(console::error);
        }
    }

    let mut providers = Pool::default();
    let hubs = request.tags.iter().zip(resolved.indexes).map(|(tag, index)| {
        let (providers, is_lock_sound) =
            providers.add_lock(engine, tag, index.backend_host.as_deref());
        let packages =
            index.modules.values().flatten().map(|fetched| fetched.package.clone()).collect();
        Hub {
            name: tag.name.clone(),
            package: hub_package(&tag.package),
            lock: tag.lock.clone(),
            providers,
            is_lock_sound,
            index,
            packages,
        }
    });
    let hubs = hubs.collect();
    Ok(Plan { releases, providers, modules: resolved.repositories, hubs, watch, facts, must_retry })
}

fn upgrade_for(purpose: Purpose, lock_request: Option<&Path>) -> StepResult<Upgrade> {
    if matches!(purpose, Purpose::Upgrade | Purpose::Lock(Action::Upgrade)) {
        return Ok(Upgrade::of_all());
    }
    match lock_request.map(|dir| dir.join(pins::NAMES_FILE)).filter(|file| file.exists()) {
        Some(file) => {
            Ok(Upgrade::of_named(files::read_json(&file)?, purpose != Purpose::Lock(Action::Write)))
        }
        None => Ok(Upgrade::default()),
    }
}

/// What to say now. In a build, the targets that need a module report its failure themselves.
fn report_of(Failures { permanent, transient }: Failures, purpose: Purpose) -> Report {
    let mut report = Report::default();
    match purpose {
        Purpose::Build if transient.is_empty() => {}
        Purpose::Build => report.notes.push(format!(
            "{} of the downloads failed; building a target that needs one tells why",
            transient.len()
        )),
        Purpose::Lock(Action::Check | Action::Outdated) => {
            report.problems.extend(permanent.into_iter().chain(transient))
        }
        Purpose::Upgrade | Purpose::Lock(_) => {
            // An external module may supply such a call, and then nothing is wrong.
            report.warnings.extend(permanent);
            report.problems.extend(transient);
        }
    }
    report
}

/// Replaces each `discover` tag by the tags of its directories, and adds the releases that those
/// ask for. Gives what the workspace has for the other tools.
fn survey(request: &mut Request, watch: &mut Watched, gaps: &mut Gaps) -> StepResult<Findings> {
    let (engine, mut findings) = (request.engine, Findings::default());
    if request.has_toolchain_tag {
        request.releases.insert(request.version.clone());
    }
    let sources = request.tags.iter().flat_map(|tag| tag.roots.iter().chain(&tag.lock));
    let named_dirs = sources.filter_map(SourcePath::workspace_dir).collect();
    findings.add_directories(&request.workspace, &named_dirs, watch)?;

    for tag in std::mem::take(&mut request.tags) {
        let Some(written) = &tag.dirs else {
            request.tags.push(tag);
            continue;
        };
        let what = format!("{engine}.discover {:?}", tag.name);
        let dirs: Vec<_> =
            written.iter().map(|dir| dirs::clean(&what, dir)).collect::<StepResult<_>>()?;
        let checkout =
            Checkout::scan_with(&request.workspace, &dirs, |dir| watch.directories.add(dir));
        gaps.warnings.extend(dirs.iter().filter_map(|dir| dirs::warning(&what, &checkout, dir)));
        gaps.warnings.extend(checkout.unreadable_units());
        gaps.problems.extend(checkout.problems());
        for discovered in tag.discover(&checkout, &dirs, engine) {
            let mut dir = &discovered.package;
            if let Some(unit) = &discovered.unit
                && let Some(generation) = &unit.generation
            {
                dir = &generation.stack_dir;
                // No listing shows when this lock appears.
                watch.files.insert(checkout.top.join(own_lock_of_generated(dir, &unit.name)));
            }
            if discovered.engine == Some(engine) {
                match checkout.engine_version(dir, engine, request.has_toolchain_tag) {
                    Ok(version) => request.releases.extend(version),
                    // `generate` reports it, unless the module has a version of its own.
                    Err(_) => gaps.has_unknown_version = true,
                }
            }
            let checked_on = checkout.directories[dir].directives.check_engines.iter();
            let own = checked_on.filter(|(other, _)| *other == engine);
            request.releases.extend(own.filter_map(|(_, version)| version.clone()));
            request.tags.push(discovered);
        }
        checkout.check_git()?;
        findings.add_checkout(&checkout);
        checkout.listed.into_iter().for_each(|dir| watch.directories.add(dir));
        watch.files.extend(checkout.read);
    }
    for file in request.tools.values().flat_map(|tag| &tag.configs) {
        findings.add_lint_config(file, watch)?;
    }
    Ok(findings)
}
