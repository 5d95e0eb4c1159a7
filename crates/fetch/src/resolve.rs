//! The extension's whole evaluation: tags and facts in, repositories and facts out.

use crate::{
    dirs,
    engines::{self, Checksums},
    facts::Facts,
    hubs::{HubProvider, Pool, SourcePath, Tag},
    modules::{self, Watched},
    net::Network,
    step::{Step, StepResult, Stop},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};
use tf_address::normalize_host;
use tf_base::{Problem, console};
use tf_protocol::{Engine, HubIndex};
use tf_workspace::Checkout;

#[derive(Deserialize)]
pub struct Request {
    engine: Engine,
    version: String,
    /// Present if the shipped table has this version.
    checksums: Option<Checksums>,
    workspace: PathBuf,
    tags: Vec<Tag>,
    facts: Option<serde_json::Value>,
    upgrade: bool,
}

#[derive(Serialize)]
pub struct Plan {
    checksums: Checksums,
    providers: Pool,
    modules: BTreeMap<String, modules::Spec>,
    hubs: Vec<Hub>,
    watch: Watched,
    facts: Option<Facts>,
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
    let known = Facts::read(request.facts)?;
    let is_shipped = request.checksums.is_some();
    let checksums = request.checksums.or_else(|| known.engines.get(&request.version).cloned());
    let checksums =
        checksums.map_or_else(|| engines::checksums(step, engine, &request.version), Ok);
    // Both start before either is checked, so that their downloads share a round.
    let resolved =
        modules::resolve(&Network::new(step, engine), &request.tags, &known, request.upgrade);
    let (checksums, resolved) = match (checksums, resolved) {
        (Err(Stop::Pending), Err(stop)) | (Err(stop), _) | (_, Err(stop)) => return Err(stop),
        (Ok(checksums), Ok(resolved)) => (checksums, resolved),
    };

    // Only the last step comes this far, so each is printed once.
    for warning in warnings {
        console::print(format_args!("warning: {warning}"));
    }
    watch.directories.merge(resolved.watched.directories);
    watch.files.extend(resolved.watched.files);
    let mut facts = resolved.facts;
    if !is_shipped {
        facts.engines.insert(request.version, checksums.clone());
    }
    let mut providers = Pool::default();
    let hubs = request.tags.iter().zip(resolved.indexes).map(|(tag, index)| {
        let (providers, is_lock_sound) = providers.add_lock(engine, tag);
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
        checksums,
        providers,
        modules: resolved.repositories,
        hubs,
        watch,
        facts: facts.stored(),
    })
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
