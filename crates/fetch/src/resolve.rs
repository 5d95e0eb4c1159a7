//! The extension's whole evaluation: tags and facts in, repositories and facts out.

use crate::{
    engines::{self, Checksums},
    facts::Facts,
    hubs::{HubProvider, Pool, Tag},
    modules::{self, Watched},
    net::Network,
    step::{Outcome, Step, Stop},
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use tf_manifest::{Engine, HubIndex, Problem};

#[derive(Deserialize)]
pub struct Request {
    engine: Engine,
    version: String,
    /// Present if the shipped table has this version.
    checksums: Option<Checksums>,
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
    providers: Vec<HubProvider>,
    is_lock_sound: bool,
    index: HubIndex,
    /// The repositories that `index` names.
    packages: BTreeSet<String>,
}

pub fn resolve(step: &Step, mut request: Request) -> Outcome<Plan> {
    let engine = request.engine;
    for tag in request.tags.iter_mut().filter(|tag| !tag.registry.is_empty()) {
        tag.registry = tf_address::normalize_host(&tag.registry).map_err(|why| {
            let problem =
                Problem::new(format!("the registry of {engine}.deps {:?}: {why}", tag.name));
            Stop::Lasting(problem.fix(format!("give a bare host, such as {:?}", engine.registry())))
        })?;
    }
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

    let mut facts = resolved.facts;
    if !is_shipped {
        facts.engines.insert(request.version, checksums.clone());
    }
    let mut providers = Pool::default();
    let hubs = request.tags.iter().zip(resolved.indexes).map(|(tag, index)| {
        let (providers, is_lock_sound) = providers.add_lock(engine, tag);
        let packages =
            index.modules.values().flatten().map(|fetched| fetched.package.clone()).collect();
        Hub { providers, is_lock_sound, index, packages }
    });
    let hubs = hubs.collect();
    Ok(Plan {
        checksums,
        providers,
        modules: resolved.repositories,
        hubs,
        watch: resolved.watched,
        facts: facts.stored(),
    })
}
