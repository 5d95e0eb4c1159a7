//! Follows the calls of all hubs from package to package, until every one has an answer.

mod records;

use super::{
    Spec,
    pinner::{Answer, Hosts, Pinner},
    roots::ScannedRoot,
    scan::{self, RootScan},
};
use crate::{
    hubs::Tag,
    pins::{PackageRecord, Pins, RecordedCall},
    step::{StepResult, Stop},
};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, hash_map::Entry};
use tf_base::{Problem, digest, parallel};
use tf_config::{Inputs, Loader, PackageTree, Reference, call_id};
use tf_protocol::{Fetched, HubIndex};

pub const CONCURRENT_LOOKUPS: usize = 16;

/// The build refuses a deeper or larger tree, so nothing beyond these could be used.
const MAX_DEPTH: usize = 64;
const MAX_CALLS_FROM_ONE: usize = 100_000;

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

pub type Question<'a> = (Hosts<'a>, RecordedCall);

/// A package's key in the pins, and a directory in it.
type ModuleKey = (String, String);

pub struct Closure<'a> {
    pub pinner: Pinner<'a>,
    tags: &'a [Tag],
    /// What `localterraform.com` stands for, in the order of the tags.
    backend_hosts: &'a [Option<String>],
    origins: Vec<Origin>,
    answers: HashMap<Question<'a>, StepResult<Answer>>,
    packages: HashMap<String, Loader<PackageTree>>,
    pub pass: Pass,
}

/// What one pass over all calls finds.
#[derive(Default)]
pub struct Pass {
    pub indexes: Vec<HubIndex>,
    pub repositories: BTreeMap<String, Spec>,
    pub pins: Pins,
    /// Each call and its answer, by the hub and the directory from which it is reached.
    pub reached: BTreeMap<(usize, String), BTreeSet<String>>,
    /// The origins that lead to each call.
    users: BTreeMap<RecordedCall, BTreeSet<usize>>,
    /// The module that each origin names.
    tops: BTreeMap<usize, ModuleKey>,
    /// The calls of each module, with the origin if they depend on it. `None` keeps them out of the pins.
    calls: BTreeMap<(ModuleKey, Option<usize>), Option<BTreeSet<RecordedCall>>>,
    /// The origins below which a package had to be read, and may pass on other arguments than before.
    read_afresh: HashSet<usize>,
    /// The roots that reach a source which may hold a token.
    pub private_roots: HashSet<usize>,
    must_repeat: bool,
    pub has_problems: bool,
    /// By the cause without its place.
    pub failures: BTreeMap<Problem, Stop>,
    is_pending: bool,
}

impl<'a> Closure<'a> {
    pub fn new(pinner: Pinner<'a>, tags: &'a [Tag], backend_hosts: &'a [Option<String>]) -> Self {
        let (origins, answers, packages, pass) = Default::default();
        Self { pinner, tags, backend_hosts, origins, answers, packages, pass }
    }

    pub fn add_origins(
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

    pub fn follow_to_the_end(&mut self) -> StepResult<()> {
        self.follow();
        while self.pass.must_repeat {
            self.follow();
        }
        if self.pass.is_pending { Err(Stop::Pending) } else { Ok(()) }
    }

    /// The roots that reach a package whose calls depend on its arguments.
    pub fn roots_with_varying_packages(&self) -> HashSet<usize> {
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

    /// Each call, with the directories in the workspace that lead to it.
    pub fn users(&self) -> BTreeMap<Question<'a>, BTreeSet<String>> {
        let mut dirs = BTreeMap::<Question, BTreeSet<String>>::new();
        for (what, origins) in &self.pass.users {
            for &origin in origins {
                let users = dirs.entry((self.hosts(origin), what.clone())).or_default();
                users.extend(self.origins[origin].dir.clone());
            }
        }
        dirs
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
