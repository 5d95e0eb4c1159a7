//! Scans the roots of all hubs, has their calls followed, and gives each hub its index.

use super::{
    Spec, Upgrade,
    backend_host::BackendHosts,
    binaries::{Binaries, Candidate},
    closure::{Closure, Pass},
    outdated,
    pinner::Pinner,
    roots::{ScannedBinary, ScannedRoot},
    scan::{RootScan, Sources, Watched},
};
use crate::{
    hubs::Tag,
    net::Network,
    pins::Pins,
    step::{StepResult, Stop},
};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Problem, Result, digest};
use tf_protocol::{HubIndex, outdated::Row, pins::GivenVariables};

pub struct Resolved {
    /// In the order of the tags.
    pub indexes: Vec<HubIndex>,
    pub repositories: BTreeMap<String, Spec>,
    pub pins: Pins,
    pub watched: Watched,
    pub failures: Failures,
    /// Empty unless newer versions were asked for.
    pub outdated: Vec<Row>,
}

/// Why some calls have no pin. Each cause comes once, with the first block that met it.
#[derive(Default)]
pub struct Failures {
    pub permanent: BTreeSet<Problem>,
    pub transient: BTreeSet<Problem>,
}

pub fn resolve(
    network: &Network,
    tags: &[Tag],
    known: &Result<Pins>,
    binaries: &Binaries,
    upgrade: &Upgrade,
    lists_newer: bool,
) -> StepResult<Resolved> {
    let mut sources = Sources::new(network.engine);
    let mut roots = Vec::new();
    let (mut hosts, mut all_hosts) =
        (vec![BackendHosts::default(); tags.len()], BackendHosts::default());
    for (hub, tag) in tags.iter().enumerate() {
        for path in &tag.roots {
            let plain = sources.scan(tag, path, &GivenVariables::default());
            hosts[hub].extend(&plain.scan.backend_hosts);
            all_hosts.extend(&plain.scan.backend_hosts);
            roots.push(ScannedRoot { hub, path, plain, binaries: Vec::new() });
        }
    }

    let backend_hosts: Vec<_> = hosts.iter().map(|own| own.choose(&all_hosts)).collect();
    let mut closure = Closure::new(Pinner { network, known, upgrade }, tags, &backend_hosts);
    for (number, root) in roots.iter().enumerate() {
        closure.add_origins(number, root, &root.plain, false);
    }
    closure.follow_to_the_end()?;

    // Only now is it known which roots choose a module by a variable, since a remote module may do it.
    let varying = closure.roots_with_varying_packages();
    for (number, root) in roots.iter_mut().enumerate() {
        if root.plain.scan.is_literal && !varying.contains(&number) {
            continue;
        }
        let tag = &tags[root.hub];
        for Candidate { given, needs_record } in sources.candidates(tag, root.path, binaries) {
            let scan = sources.scan(tag, root.path, &given);
            closure.add_origins(number, root, &scan, true);
            root.binaries.push(ScannedBinary { scan, to_record: needs_record.then_some(given) });
        }
    }
    if roots.iter().any(|root| !root.binaries.is_empty()) {
        closure.follow_to_the_end()?;
    }
    closure.record_calls();
    let outdated =
        if lists_newer { outdated::rows(&closure.pinner, closure.users())? } else { Vec::new() };

    let Pass { mut indexes, repositories, mut pins, reached, private_roots, .. } = closure.pass;
    let (mut failures, mut has_problems) = (Failures::default(), false);
    for (number, root) in roots.iter().enumerate() {
        let index = &mut indexes[root.hub];
        has_problems |= root.binaries.iter().any(|binary| binary.scan.has_broken_file);
        for RootScan { scan, .. } in root.scans() {
            has_problems |= scan.has_problems || !scan.missing.is_empty();
            failures.permanent.extend(scan.problems.clone());
            index.links.extend(scan.links.clone());
        }
        let Some(dir) = root.path.workspace_dir() else { continue };
        let (variants, records) = (root.variants(), root.records(private_roots.contains(&number)));
        if !variants.is_empty() {
            index.variants.insert(dir.to_owned(), variants);
        }
        if !records.is_empty() {
            pins.variables.entry(dir.to_owned()).or_default().extend(records);
        }
    }
    for (hub, tag) in tags.iter().enumerate() {
        for dir in tag.roots.iter().filter_map(|root| root.workspace_dir()) {
            let answers = reached.get(&(hub, dir.to_owned())).into_iter().flatten();
            let digest = digest::fingerprint(&Vec::from_iter(answers.map(String::as_str)));
            indexes[hub].reached_from.insert(dir.to_owned(), digest);
        }
    }
    for (index, host) in indexes.iter_mut().zip(&backend_hosts) {
        index.backend_host.clone_from(host);
    }
    for failure in closure.pass.failures.into_values() {
        match failure {
            Stop::Permanent(problem) => failures.permanent.insert(problem),
            Stop::Transient(problem) => failures.transient.insert(problem),
            Stop::Pending => continue,
        };
    }
    if let Ok(known) = known {
        if upgrade.is_wanted() {
            upgrade.report_moves(known, &pins, failures.transient.is_empty());
        }
        // A call that could not be read may be the one that a pin belongs to.
        if has_problems || closure.pass.has_problems {
            pins.fill_from(known);
        }
    }
    Ok(Resolved {
        indexes,
        repositories,
        pins,
        watched: sources.into_watched(),
        failures,
        outdated,
    })
}
