//! Follows the calls of all hubs from package to package, until every one has an answer.
//!
//! A package's own calls are recorded with its pin, so with warm pins nothing is downloaded. Calls that depend on
//! arguments are recorded for each origin, the call in the workspace that leads to them, under a
//! digest of only those of its arguments that matter. The others may be secrets.

use super::{
    Spec, Upgrade,
    backend_host::BackendHosts,
    binaries::{Binaries, Candidate},
    outdated,
    pinner::{Answer, Hosts, Pinner},
    roots::{ScannedBinary, ScannedRoot},
    scan::{self, RootScan, Sources, Watched},
};
use crate::{
    hubs::Tag,
    net::Network,
    pins::{PackageRecord, Pins, RecordedCall},
    step::{StepResult, Stop},
};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, hash_map::Entry};
use tf_base::{Problem, Result, digest, parallel};
use tf_config::{Inputs, Loader, PackageTree, Reference, call_id};
use tf_protocol::{Fetched, HubIndex, outdated::Row, pins::GivenVariables};

const CONCURRENT_LOOKUPS: usize = 16;

/// The build refuses a deeper or larger tree, so nothing beyond these could be used.
const MAX_DEPTH: usize = 64;
const MAX_CALLS_FROM_ONE: usize = 100_000;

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

/// A remote call in the workspace.
struct Origin {
    hub: usize,
    /// The number of the scanned root that makes it.
    root: usize,
    /// The directory whose scan found it, if that is in the workspace.
    dir: Option<String>,
    /// Whether it was evaluated with the variables of a binary.
    is_of_binary: bool,
    reference: Reference,
    /// Whether real arguments must be passed all the way down, because the pins fell short.
    is_live: bool,
}

struct Call {
    origin: usize,
    what: RecordedCall,
    /// Absent below an origin that is not live.
    inputs: Option<Inputs>,
}

/// The remote calls that one module makes.
struct ModuleCalls {
    calls: Vec<Call>,
    /// Whether they are the same for every caller.
    is_literal: bool,
    /// False if a file could not be read, so that some may be missing.
    is_whole: bool,
}

type Question<'a> = (Hosts<'a>, RecordedCall);

/// A package's key in the pins, and a directory in it.
type ModuleKey = (String, String);

struct Closure<'a> {
    pinner: Pinner<'a>,
    tags: &'a [Tag],
    /// What `localterraform.com` stands for, in the order of the tags.
    backend_hosts: &'a [Option<String>],
    origins: Vec<Origin>,
    answers: HashMap<Question<'a>, StepResult<Answer>>,
    packages: HashMap<String, Loader<PackageTree>>,
    pass: Pass,
}

/// What one pass over all calls finds.
#[derive(Default)]
struct Pass {
    indexes: Vec<HubIndex>,
    repositories: BTreeMap<String, Spec>,
    pins: Pins,
    /// Each call and its answer, by the hub and the directory from which it is reached.
    reached: BTreeMap<(usize, String), BTreeSet<String>>,
    /// The origins that lead to each call.
    users: BTreeMap<RecordedCall, BTreeSet<usize>>,
    /// The module that each origin names.
    tops: BTreeMap<usize, ModuleKey>,
    /// The calls of each module, with the origin if they depend on it. `None` keeps them out of the pins.
    calls: BTreeMap<(ModuleKey, Option<usize>), Option<BTreeSet<RecordedCall>>>,
    /// The origins below which a package had to be read, and may pass on other arguments than before.
    read_afresh: HashSet<usize>,
    /// The roots that reach a source which may hold a token.
    private_roots: HashSet<usize>,
    must_repeat: bool,
    has_problems: bool,
    /// By the cause without its place.
    failures: BTreeMap<Problem, Stop>,
    is_pending: bool,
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
    let (origins, answers, packages, pass) = Default::default();
    let mut closure = Closure {
        pinner: Pinner { network, known, upgrade },
        tags,
        backend_hosts: &backend_hosts,
        origins,
        answers,
        packages,
        pass,
    };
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
    let outdated = if lists_newer { closure.newer_versions()? } else { Vec::new() };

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

impl<'a> Closure<'a> {
    fn add_origins(
        &mut self,
        number: usize,
        root: &ScannedRoot,
        scan: &RootScan,
        is_of_binary: bool,
    ) {
        self.origins.extend(scan.scan.calls.iter().map(|reference| Origin {
            hub: root.hub,
            root: number,
            is_of_binary,
            dir: root.path.workspace_dir().map(str::to_owned),
            reference: reference.clone(),
            is_live: false,
        }));
    }

    fn follow_to_the_end(&mut self) -> StepResult<()> {
        self.follow();
        while self.pass.must_repeat {
            self.follow();
        }
        if self.pass.is_pending { Err(Stop::Pending) } else { Ok(()) }
    }

    /// The roots that reach a package whose calls depend on its arguments.
    fn roots_with_varying_packages(&self) -> HashSet<usize> {
        let origins = self.pass.calls.keys().filter_map(|(_, origin)| *origin);
        origins.map(|origin| self.origins[origin].root).collect()
    }

    fn follow(&mut self) {
        let indexes =
            self.tags.iter().map(|tag| HubIndex { vars: tag.vars.clone(), ..HubIndex::default() });
        self.pass = Pass { indexes: indexes.collect(), ..Pass::default() };
        let start = |(origin, Origin { reference, .. }): (usize, &Origin)| {
            Call::new(origin, reference.clone(), true)
        };
        let mut calls: Vec<_> = self.origins.iter().enumerate().map(start).collect();
        let (mut seen, mut counts) = (HashSet::new(), vec![0; self.origins.len()]);
        for _ in 0..MAX_DEPTH {
            calls.retain(|call| {
                counts[call.origin] += 1;
                !self.tags[self.origins[call.origin].hub].external.contains(&call.what.source)
                    && counts[call.origin] <= MAX_CALLS_FROM_ONE
                    && (call.inputs.is_some() || seen.insert((call.origin, call.what.clone())))
            });
            self.ask(&calls);
            let mut next = Vec::new();
            for call in calls {
                let outcome = self.visit(&call, &mut next);
                self.note(&call, outcome);
            }
            calls = next;
        }
    }

    /// Puts the answer in the hub's index. A failure goes there too, for the targets that need the call.
    fn note(&mut self, call: &Call, outcome: StepResult<Fetched>) {
        let (origin, source) = (&self.origins[call.origin], &call.what.source);
        let explain = |stop: Stop| match stop.context(format!("cannot fetch {source:?}")) {
            Stop::Transient(problem) => Stop::Transient(problem.fix_also(
                "If an external module supplies it, list its source in the hub's external",
            )),
            other => other,
        };
        let answer = match outcome.map_err(explain) {
            Ok(fetched) => Ok(fetched),
            Err(Stop::Pending) => {
                self.pass.is_pending = true;
                return;
            }
            Err(ref stop @ (Stop::Permanent(ref problem) | Stop::Transient(ref problem))) => {
                let placed =
                    stop.clone().map_problem(|problem| problem.at(origin.reference.place.clone()));
                self.pass.failures.entry(problem.clone()).or_insert(placed);
                self.pass.has_problems = true;
                Err(problem.clone())
            }
        };
        self.pass.users.entry(call.what.clone()).or_default().insert(call.origin);
        if !source.is_public() {
            self.pass.private_roots.insert(origin.root);
        }
        let id = call_id(source, call.what.version.as_deref());
        if let Some(dir) = &origin.dir {
            let found = answer
                .as_ref()
                .map_or(String::new(), |found| format!("{} {}", found.package, found.subdir));
            if origin.is_of_binary {
                let reached = &mut self.pass.indexes[origin.hub].reached_by_binaries;
                let answers = reached.entry(dir.clone()).or_default();
                answers.insert(id.clone(), digest::fingerprint(&[&found]));
            } else {
                let answers = self.pass.reached.entry((origin.hub, dir.clone())).or_default();
                answers.insert(format!("{id} {found}"));
            }
        }
        self.pass.indexes[origin.hub].modules.insert(id, answer);
    }

    fn question(&self, call: &Call) -> Question<'a> {
        (self.hosts(call.origin), call.what.clone())
    }

    fn hosts(&self, origin: usize) -> Hosts<'a> {
        let hub = self.origins[origin].hub;
        Hosts {
            default: self.tags[hub].registry(self.pinner.network.engine),
            backend: self.backend_hosts[hub].as_deref(),
        }
    }

    fn newer_versions(&self) -> StepResult<Vec<Row>> {
        let mut dirs = BTreeMap::<Question, BTreeSet<String>>::new();
        for (what, origins) in &self.pass.users {
            for &origin in origins {
                let users = dirs.entry((self.hosts(origin), what.clone())).or_default();
                users.extend(self.origins[origin].dir.clone());
            }
        }
        let (pinner, questions) = (&self.pinner, Vec::from_iter(dirs));
        let rows = parallel::map(&questions, CONCURRENT_LOOKUPS, |((hosts, what), dirs)| {
            outdated::row(pinner, *hosts, what, dirs)
        });
        rows.into_iter().filter_map(Result::transpose).collect()
    }

    /// Answers all new questions, several at a time.
    fn ask(&mut self, calls: &[Call]) {
        let questions = calls
            .iter()
            .map(|call| self.question(call))
            .filter(|question| !self.answers.contains_key(question));
        let questions = Vec::from_iter(BTreeSet::from_iter(questions));
        let pinner = &self.pinner;
        let answers = parallel::map(&questions, CONCURRENT_LOOKUPS, |(hosts, what)| {
            pinner.answer(&what.source, what.version.as_deref(), *hosts)
        });
        self.answers.extend(questions.into_iter().zip(answers));
    }

    fn visit(&mut self, call: &Call, next: &mut Vec<Call>) -> StepResult<Fetched> {
        let answer =
            self.answers.get(&self.question(call)).cloned().unwrap_or(Err(Stop::Pending))?;
        self.pass.pins.versions.extend(answer.choice.clone());
        let bare = || PackageRecord {
            calls: BTreeMap::new(),
            arguments: BTreeMap::new(),
            ..answer.record.clone()
        };
        self.pass.pins.packages.entry(answer.key.clone()).or_insert_with(bare);
        let module = (
            answer.key.clone(),
            if answer.subdir.is_empty() { ".".to_owned() } else { answer.subdir.clone() },
        );
        self.pass.tops.entry(call.origin).or_insert_with(|| module.clone());

        let ModuleCalls { calls: own_calls, is_literal, is_whole } =
            match self.replay(call, &answer, &module.1) {
                Some(recorded) => recorded,
                None => self.read(call, &answer)?,
            };
        let recorded = self
            .pass
            .calls
            .entry((module, if is_literal { None } else { Some(call.origin) }))
            .or_insert(Some(BTreeSet::new()));
        match recorded {
            Some(recorded)
                if is_whole && own_calls.iter().all(|own| own.what.source.is_public()) =>
            {
                recorded.extend(own_calls.iter().map(|own| own.what.clone()));
            }
            _ => *recorded = None,
        }
        next.extend(own_calls);

        let package = answer.repository();
        self.pass.repositories.entry(package.clone()).or_insert(answer.spec);
        Ok(Fetched {
            package,
            subdir: answer.subdir,
            version: answer.choice.map(|(_, version)| version),
        })
    }

    /// The module's calls as the pins have them, if the pins will do.
    fn replay(&self, call: &Call, answer: &Answer, dir: &str) -> Option<ModuleCalls> {
        if self.origins[call.origin].is_live {
            return None;
        }
        let literal = answer.record.calls.get(dir);
        let varying = || {
            if self.pinner.upgrade.is_wanted() || self.pass.read_afresh.contains(&call.origin) {
                // The arguments that are passed down may have changed.
                return None;
            }
            let names = self.known_arguments(call.origin)?;
            answer.record.calls.get(&self.varying_key(dir, call.origin, names))
        };
        let recorded = literal.or_else(varying)?;
        let calls = recorded.iter().map(|what| Call {
            origin: call.origin,
            what: what.clone(),
            inputs: None,
        });
        Some(ModuleCalls { calls: calls.collect(), is_literal: literal.is_some(), is_whole: true })
    }

    /// The module's calls as its files have them.
    fn read(&mut self, call: &Call, answer: &Answer) -> StepResult<ModuleCalls> {
        let (network, host) = (self.pinner.network, self.question(call).0.default);
        let loader = match self.packages.entry(answer.repository()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Loader::new(
                network.engine,
                PackageTree::open(&answer.spec.fetch(network)?, &answer.key)?,
            )),
        };
        let dir = loader.tree().expand(&answer.subdir);
        let scan = scan::scan(loader, &dir, call.inputs.clone().unwrap_or(Inputs::Unknown), host);
        let origin = &mut self.origins[call.origin];
        self.pass.must_repeat |= !scan.is_literal && !origin.is_live;
        origin.is_live |= !scan.is_literal;
        self.pass.read_afresh.insert(call.origin);
        self.pass.has_problems |= scan.has_problems;
        let has_inputs = origin.is_live && call.inputs.is_some();
        let calls = scan.calls.into_iter().map(|own| Call::new(call.origin, own, has_inputs));
        Ok(ModuleCalls {
            calls: calls.collect(),
            is_literal: scan.is_literal,
            is_whole: !scan.has_problems,
        })
    }

    /// The arguments of an origin that the pins say matter.
    fn known_arguments(&self, origin: usize) -> Option<&'a BTreeSet<String>> {
        let (package, dir) = self.pass.tops.get(&origin)?;
        self.pinner.known.as_ref().ok()?.packages.get(package)?.arguments.get(dir)
    }

    fn varying_key(&self, dir: &str, origin: usize, names: &BTreeSet<String>) -> String {
        let (package, top_dir) = &self.pass.tops[&origin];
        format!(
            "{dir}#{}",
            digest::fingerprint(&[
                package,
                top_dir,
                &self.origins[origin].reference.inputs.describe(names)
            ])
        )
    }

    /// Only now is it known which arguments matter, and so under which keys varying calls go.
    fn record_calls(&mut self) {
        let mut arguments: BTreeMap<ModuleKey, BTreeSet<String>> = BTreeMap::new();
        for origin in self.pass.calls.keys().filter_map(|(_, origin)| *origin) {
            let names = arguments.entry(self.pass.tops[&origin].clone()).or_default();
            names.extend(self.origins[origin].reference.inputs.asked());
            names.extend(self.known_arguments(origin).into_iter().flatten().cloned());
        }
        for (((package, dir), origin), calls) in std::mem::take(&mut self.pass.calls) {
            let key = origin.map_or(dir.clone(), |origin| {
                self.varying_key(&dir, origin, &arguments[&self.pass.tops[&origin]])
            });
            if let (Some(record), Some(calls)) = (self.pass.pins.packages.get_mut(&package), calls)
            {
                record.calls.insert(key, calls.into_iter().collect());
            }
        }
        for ((package, dir), names) in arguments {
            self.pass
                .pins
                .packages
                .entry(package)
                .and_modify(|record| drop(record.arguments.insert(dir, names)));
        }
    }
}

impl Call {
    fn new(
        origin: usize,
        Reference { source, version, inputs, .. }: Reference,
        has_inputs: bool,
    ) -> Self {
        Self {
            origin,
            what: RecordedCall { source, version },
            inputs: if has_inputs { Some(inputs) } else { None },
        }
    }
}
