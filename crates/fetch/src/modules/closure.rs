//! Follows the calls of all hubs from package to package, until every one has an answer.
//!
//! A package's own calls are facts, so with warm facts nothing is downloaded. When they depend on
//! the arguments that it is given, they are recorded once for each call in the workspace that leads
//! to them.

use super::{
    Spec,
    pins::{Answer, Pinner},
    scan::{Scanner, Sources, Watched},
};
use crate::{
    facts::{CallFact, Facts, PackageFact},
    hubs::Tag,
    net::Network,
    step::{Outcome, Stop, lock},
};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, hash_map::Entry},
    rc::Rc,
    sync::Mutex,
};
use tf_address::{redact, without_secrets};
use tf_config::Inputs;
use tf_engine::{PackageTree, report};
use tf_graph::{Reference, call_id};
use tf_lockfile::hash;
use tf_manifest::{Fetched, HubIndex, Place, Problem};

const CONCURRENT_LOOKUPS: usize = 16;

/// The build refuses a deeper or larger tree, so nothing beyond these could be used.
const MAX_DEPTH: usize = 64;
const MAX_CALLS_FROM_ONE: usize = 10_000;

pub struct Resolved {
    /// In the order of the tags.
    pub indexes: Vec<HubIndex>,
    pub repositories: BTreeMap<String, Spec>,
    pub facts: Facts,
    pub watched: Watched,
}

#[derive(Clone)]
struct Call {
    hub: usize,
    what: CallFact,
    /// Absent if the call is known from the facts alone.
    inputs: Option<Inputs>,
    origin: Rc<Origin>,
}

/// The call in the workspace that a call descends from.
struct Origin {
    place: Place,
    /// Changes with its source, version and known arguments.
    fingerprint: String,
}

/// The default host, and the call.
type Question<'a> = (&'a str, CallFact);

struct Closure<'a> {
    pinner: Pinner<'a>,
    tags: &'a [Tag],
    answers: HashMap<Question<'a>, Outcome<Answer>>,
    packages: HashMap<String, Scanner<PackageTree>>,
    /// The origins below which the facts fell short, so that real arguments must be passed down.
    unreplayable: HashSet<String>,
    round: Round,
}

/// What one pass over all calls finds.
#[derive(Default)]
struct Round {
    indexes: Vec<HubIndex>,
    repositories: BTreeMap<String, Spec>,
    facts: Facts,
    /// Calls that must stay out of the facts: by package and directory.
    unrecordable: BTreeSet<(String, String)>,
    has_problems: bool,
    is_pending: bool,
}

pub fn resolve(network: &Network, tags: &[Tag], known: &Facts, upgrade: bool) -> Outcome<Resolved> {
    let mut sources = Sources::new(network.engine);
    let (mut calls, mut has_problems) = (Vec::new(), false);
    for (hub, tag) in tags.iter().enumerate() {
        for scan in tag.roots.iter().map(|root| sources.scan(tag, root)) {
            has_problems |= scan.has_problems || !scan.missing.is_empty();
            calls
                .extend(scan.calls.into_iter().map(|reference| Call::in_workspace(hub, reference)));
        }
    }

    let (answers, packages, unreplayable, round) = Default::default();
    let mut closure = Closure {
        pinner: Pinner { network, known, upgrade },
        tags,
        answers,
        packages,
        unreplayable,
        round,
    };
    while !closure.follow(calls.clone())? {}

    let Round {
        indexes,
        repositories,
        mut facts,
        unrecordable,
        has_problems: has_remote_problems,
        is_pending,
    } = closure.round;
    if is_pending {
        return Err(Stop::Pending);
    }
    for (package, dir) in unrecordable {
        facts.packages.entry(package).and_modify(|fact| drop(fact.calls.remove(&dir)));
    }
    if upgrade {
        report_moves(known, &facts);
    }
    // A call that could not be read may be the one that a pin belongs to.
    if has_problems || has_remote_problems {
        facts.keep_unused(known);
    }
    Ok(Resolved { indexes, repositories, facts, watched: sources.into_watched() })
}

impl Call {
    fn in_workspace(
        hub: usize,
        Reference { source, version, inputs, place, .. }: Reference,
    ) -> Self {
        let fingerprint = hash::fingerprint(&[
            &redact(&source),
            version.as_deref().unwrap_or(""),
            &inputs.known_arguments(),
        ]);
        Self {
            hub,
            what: CallFact { source, version },
            inputs: Some(inputs),
            origin: Rc::new(Origin { place, fingerprint }),
        }
    }
}

impl<'a> Closure<'a> {
    /// Tells whether the pass is good, or has to be repeated without some facts.
    fn follow(&mut self, mut calls: Vec<Call>) -> Outcome<bool> {
        let indexes = self
            .tags
            .iter()
            .map(|tag| HubIndex { vars: tag.vars.clone(), modules: BTreeMap::new() });
        self.round = Round { indexes: indexes.collect(), ..Round::default() };
        let unreplayable = self.unreplayable.len();
        let mut seen: HashMap<_, HashSet<_>> = HashMap::new();
        for _ in 0..MAX_DEPTH {
            calls.retain(|call| {
                let seen = seen.entry((call.hub, call.origin.fingerprint.clone())).or_default();
                seen.len() < MAX_CALLS_FROM_ONE
                    && seen.insert((
                        call.what.clone(),
                        call.inputs.as_ref().map(Inputs::known_arguments),
                    ))
            });
            self.ask(&calls);
            let mut next = Vec::new();
            for call in calls {
                let id = call_id(&call.what.source, call.what.version.as_deref());
                let outcome = match self.visit(&call, &mut next) {
                    Ok(fetched) => Ok(fetched),
                    Err(Stop::Pending) => {
                        self.round.is_pending = true;
                        continue;
                    }
                    Err(Stop::Lasting(problem)) => {
                        self.round.has_problems = true;
                        Err(Problem {
                            message: format!(
                                "cannot fetch {:?}: {}",
                                redact(&call.what.source),
                                problem.message
                            ),
                            ..problem
                        })
                    }
                    Err(passing) => {
                        let what = format!("cannot resolve {:?}", redact(&call.what.source));
                        return Err(passing
                            .during(&what)
                            .map_problem(|problem| problem.at(call.origin.place.clone())));
                    }
                };
                self.round.indexes[call.hub].modules.insert(id, outcome);
            }
            calls = next;
        }
        Ok(self.unreplayable.len() == unreplayable)
    }

    fn question(&self, call: &Call) -> Question<'a> {
        (self.tags[call.hub].registry(self.pinner.network.engine), call.what.clone())
    }

    /// Answers all new questions, several at a time.
    fn ask(&mut self, calls: &[Call]) {
        let questions = calls
            .iter()
            .map(|call| self.question(call))
            .filter(|question| !self.answers.contains_key(question));
        let waiting = Mutex::new(questions.collect::<BTreeSet<_>>());
        let (pinner, answers) = (&self.pinner, Mutex::new(&mut self.answers));
        let work = || {
            while let Some((host, what)) = { lock(&waiting).pop_first() } {
                let answer = pinner.answer(&what.source, what.version.as_deref(), host);
                if matches!(answer, Err(Stop::Passing(_))) {
                    // The evaluation fails anyway, and the rest would each wait out the same outage.
                    let skipped = std::mem::take(&mut *lock(&waiting));
                    lock(&answers)
                        .extend(skipped.into_iter().map(|question| (question, Err(Stop::Pending))));
                }
                lock(&answers).insert((host, what), answer);
            }
        };
        let workers = lock(&waiting).len().min(CONCURRENT_LOOKUPS);
        std::thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));
    }

    fn visit(&mut self, call: &Call, next: &mut Vec<Call>) -> Outcome<Fetched> {
        let answer =
            self.answers.get(&self.question(call)).cloned().unwrap_or(Err(Stop::Pending))?;
        self.round.facts.versions.extend(answer.choice.clone());
        let without_calls = || PackageFact { calls: BTreeMap::new(), ..answer.fact.clone() };
        self.round.facts.packages.entry(answer.key.clone()).or_insert_with(without_calls);

        let (dir, own_calls) = self.own_calls(call, &answer)?;
        if own_calls.iter().any(|own| without_secrets(&own.what.source).is_none()) {
            self.round.unrecordable.insert((answer.key.clone(), dir.clone()));
        }
        if let Some(fact) = self.round.facts.packages.get_mut(&answer.key) {
            let recorded = fact.calls.entry(dir).or_default();
            recorded.extend(own_calls.iter().map(|own| own.what.clone()));
            recorded.sort();
            recorded.dedup();
        }
        next.extend(own_calls);

        let package = answer.repository();
        self.round.repositories.entry(package.clone()).or_insert(answer.spec);
        Ok(Fetched {
            package,
            subdir: answer.subdir,
            version: answer.choice.map(|(_, version)| version),
        })
    }

    /// Gives the calls of the module behind `call`, and their key in the package's fact.
    fn own_calls(&mut self, call: &Call, answer: &Answer) -> Outcome<(String, Vec<Call>)> {
        let literal_key =
            if answer.subdir.is_empty() { ".".to_owned() } else { answer.subdir.clone() };
        let varying_key = format!("{literal_key}#{}", call.origin.fingerprint);
        let child =
            |what, inputs| Call { hub: call.hub, what, inputs, origin: Rc::clone(&call.origin) };
        let recorded = [&literal_key, &varying_key]
            .into_iter()
            .find_map(|key| answer.fact.calls.get_key_value(key));
        if let Some((key, recorded)) =
            recorded.filter(|_| !self.unreplayable.contains(&call.origin.fingerprint))
        {
            return Ok((
                key.clone(),
                recorded.iter().map(|what| child(what.clone(), None)).collect(),
            ));
        }

        let (network, host) = (self.pinner.network, self.question(call).0);
        let scanner = match self.packages.entry(answer.repository()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Scanner::new(
                network.engine,
                PackageTree::open(&answer.spec.fetch(network)?, &answer.key)?,
            )),
        };
        let dir = scanner.tree.expand(&answer.subdir);
        let scan = scanner.scan(&dir, call.inputs.clone().unwrap_or(Inputs::Unknown), host);
        if !scan.is_literal && call.inputs.is_none() {
            self.unreplayable.insert(call.origin.fingerprint.clone());
        }
        let key = if scan.is_literal { literal_key } else { varying_key };
        if scan.has_problems {
            self.round.has_problems = true;
            self.round.unrecordable.insert((answer.key.clone(), key.clone()));
        }
        // Arguments that were worked out from unknown inputs must not pass for the real ones.
        let own = |Reference { source, version, inputs, .. }| {
            child(CallFact { source, version }, call.inputs.as_ref().and(Some(inputs)))
        };
        Ok((key, scan.calls.into_iter().map(own).collect()))
    }
}

fn report_moves(before: &Facts, after: &Facts) {
    let versions =
        after.versions.iter().filter_map(|(key, new)| Some((key, before.versions.get(key)?, new)));
    let commits = after.packages.iter().filter_map(|(key, new)| {
        Some((key, before.packages.get(key)?.pin.commit.as_ref()?, new.pin.commit.as_ref()?))
    });
    let moves: Vec<_> = versions.chain(commits).filter(|(_, old, new)| old != new).collect();
    for (key, old, new) in &moves {
        report::note(format_args!("upgraded {key}: {old} -> {new}"));
    }
    if moves.is_empty() && !after.packages.is_empty() {
        report::note("every module is up to date");
    }
}
