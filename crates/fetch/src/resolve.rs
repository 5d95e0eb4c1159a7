//! The extension's whole evaluation: tags and pins in, repositories and pins out.

use crate::{
    dirs,
    engines::{self, Checksums},
    hubs::{HubProvider, Pool, SourcePath, Tag},
    modules::{self, Failures, Watched},
    net::Network,
    pins::{Facts, PinStore, Pins, Purpose},
    step::{Step, StepResult, Stop},
    tools::{self, TOOLS, Tool},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};
use tf_address::normalize_host;
use tf_base::{Problem, Result, console, files};
use tf_protocol::{
    Engine, HubIndex,
    pins::{self, Action, Report},
};
use tf_workspace::Checkout;

#[derive(Deserialize)]
pub struct Request {
    engine: Engine,
    version: String,
    /// Present if the shipped table has this version.
    checksums: Option<Checksums>,
    /// The versions that `tool` tags give, by the tool's name.
    #[serde(default)]
    tools: BTreeMap<String, String>,
    workspace: PathBuf,
    tags: Vec<Tag>,
    facts: Option<serde_json::Value>,
    upgrade: bool,
    /// The directory through which `//terraform:lock` talks to us, if it started this command.
    lock_request: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Plan {
    checksums: Checksums,
    /// Why there are no checksums. It fails only the targets that need the engine.
    engine_problem: Option<Problem>,
    tools: Vec<tools::Spec>,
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
    let (mut watch, mut warnings) = (Watched::default(), Vec::new());
    request.tags = expand(engine, &request.workspace, request.tags, &mut watch, &mut warnings)?;
    let purpose = match &request.lock_request {
        Some(dir) => Purpose::Lock(files::read_json(&dir.join(pins::ACTION_FILE))?),
        None if request.upgrade => Purpose::Upgrade,
        None => Purpose::Build,
    };
    let store = PinStore::open(engine, &request.workspace, request.facts, purpose)?;
    let known = store.known();
    let mut network = Network::new(step, engine);
    network.is_patient = purpose != Purpose::Build;

    // All start before any is checked, so that their downloads share a round.
    let fetch_checksums = || engines::checksums(&network, &request.version);
    let release = release(&request.version, request.checksums, &known, fetch_checksums);
    let tools = tool_releases(&network, &request.tools, &known);
    let upgrade = matches!(purpose, Purpose::Upgrade | Purpose::Lock(Action::Upgrade));
    let resolved = modules::resolve(&network, &request.tags, &known, upgrade);
    let (release, mut resolved) = match (release, resolved) {
        (Err(Stop::Pending), Err(stop)) | (Err(stop), _) | (_, Err(stop)) => return Err(stop),
        (Ok(release), Ok(resolved)) => (release, resolved),
    };

    let tools = tools?;

    // The calls in a directory that was not found may be the ones that some pins belong to.
    if let Ok(known) = &known
        && !warnings.is_empty()
    {
        resolved.pins.fill_from(known);
    }
    // Only the last step comes this far, so each is printed once.
    for warning in warnings {
        console::print(format_args!("warning: {warning}"));
    }
    watch.directories.merge(resolved.watched.directories);
    watch.files.extend(resolved.watched.files);
    watch.files.insert(store.path());

    resolved.pins.engines.clear();
    if release.needs_pin {
        resolved.pins.engines.insert(request.version, release.checksums.clone());
    }
    let mut failures = resolved.failures;
    failures.transient.extend(release.problem.clone());
    for tool in &tools {
        failures.transient.extend(tool.problem.clone());
        if !tool.checksums.is_empty() {
            resolved
                .pins
                .engines
                .insert(format!("{} {}", tool.name, tool.version), tool.checksums.clone());
        }
    }
    let must_retry = !failures.transient.is_empty() || purpose != Purpose::Build;
    let mut report = match known {
        Ok(_) => report_of(failures, purpose),
        Err(problem) if purpose != Purpose::Build => {
            Report { problems: vec![problem], ..Report::default() }
        }
        Err(_) => Report::default(),
    };
    let facts = store.save(resolved.pins, &mut report)?;
    match &request.lock_request {
        Some(dir) => files::write_json(&dir.join(pins::report_file(engine)), &report)?,
        None => {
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
            package: tag.package.clone(),
            lock: tag.lock.clone(),
            providers,
            is_lock_sound,
            index,
            packages,
        }
    });
    let hubs = hubs.collect();
    Ok(Plan {
        checksums: release.checksums,
        engine_problem: release.problem,
        tools,
        providers,
        modules: resolved.repositories,
        hubs,
        watch,
        facts,
        must_retry,
    })
}

/// The checksums of a release, or why there are none.
#[derive(Default)]
struct Release {
    checksums: Checksums,
    needs_pin: bool,
    problem: Option<Problem>,
}

/// Every tool. Only one that a tag names is pinned, so that nobody looks up a tool they do not use.
fn tool_releases(
    network: &Network,
    chosen: &BTreeMap<String, String>,
    known: &Result<Pins>,
) -> StepResult<Vec<tools::Spec>> {
    let engine = network.engine;
    chosen.keys().try_for_each(|name| Tool::named(engine, name).map(drop))?;
    let spec = |tool: &Tool| {
        let name = tool.name.to_owned();
        let (version, Release { checksums, problem, .. }) = match chosen.get(&name) {
            Some(version) => {
                let fetch = || tool.checksums(network, version);
                (version.clone(), release(&format!("{name} {version}"), None, known, fetch)?)
            }
            None => (tool.default_version.to_owned(), Release::default()),
        };
        Ok(tools::Spec { engine, name, version, checksums, problem })
    };
    let specs: Vec<StepResult<_>> = TOOLS.iter().map(spec).collect();
    specs.into_iter().collect()
}

/// `key` is the release's among the pins.
fn release(
    key: &str,
    shipped: Option<Checksums>,
    known: &Result<Pins>,
    fetch: impl FnOnce() -> StepResult<Checksums>,
) -> StepResult<Release> {
    let pinned = known.as_ref().map(|pins| pins.engines.get(key));
    let found = match (pinned, shipped) {
        // The pin stays when the rules come to ship this release, so that upgrading them changes no file.
        (Ok(Some(checksums)), _) => Ok(checksums.clone()),
        (_, Some(checksums)) => return Ok(Release { checksums, ..Release::default() }),
        (Ok(None), None) => fetch(),
        (Err(problem), None) => Err(Stop::Transient(problem.clone())),
    };
    match found {
        Ok(checksums) => Ok(Release { checksums, needs_pin: true, problem: None }),
        Err(Stop::Transient(problem)) => {
            Ok(Release { problem: Some(problem), ..Release::default() })
        }
        Err(other) => Err(other),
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
        Purpose::Lock(Action::Check) => {
            report.problems.extend(permanent.into_iter().chain(transient))
        }
        Purpose::Upgrade | Purpose::Lock(_) => {
            // An external module may supply such a call, and then nothing is wrong.
            report.notes.extend(permanent.iter().map(|problem| format!("warning: {problem}")));
            report.problems.extend(transient);
        }
    }
    report
}

/// Replaces each `discover` tag by the tags of its directories.
fn expand(
    engine: Engine,
    workspace: &Path,
    tags: Vec<Tag>,
    watch: &mut Watched,
    warnings: &mut Vec<Problem>,
) -> StepResult<Vec<Tag>> {
    let mut expanded = Vec::new();
    for tag in tags {
        let Some(written) = &tag.dirs else {
            expanded.push(tag);
            continue;
        };
        let what = format!("{engine}.discover {:?}", tag.name);
        let dirs: Vec<_> =
            written.iter().map(|dir| dirs::clean(&what, dir)).collect::<StepResult<_>>()?;
        let checkout = Checkout::scan_with(workspace, &dirs, |dir| watch.directories.add(dir));
        warnings.extend(dirs.iter().filter_map(|dir| dirs::warning(&what, &checkout, dir)));
        expanded.extend(tag.discover(&checkout, &dirs, engine));
        watch.files.extend(checkout.read);
    }
    Ok(expanded)
}
