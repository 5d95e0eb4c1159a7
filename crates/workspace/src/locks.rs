//! Which provider lock each discovered directory uses. It is the first of these:
//!
//! 1. Its own.
//! 2. The nearest above it that is not a root's.
//! 3. For a library, that of a module that calls it, if that lock has all that the library needs.
//! 4. A new one of its own.
//!
//! A unit that a stack file generates has no directory in the checkout. It uses the lock of its template
//! if that lies in the workspace, as it does natively. Its own lies in a hidden directory beside the stack file.

use crate::{Checkout, DeclaredUnit};
use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};
use tf_address::{ProviderAddress, path};
use tf_config::{Call, DiskTree, Loader, Module, Tests, unit};
use tf_protocol::{Engine, Generation, Template, names::LOCK_FILE};

const GENERATED_UNITS_LOCKS: &str = ".terragrunt-locks";

#[derive(Clone)]
pub struct LockChoice {
    pub path: String,
    /// For a caller's lock, the entries that the library needs, unless a remote module may need more.
    pub only_providers: Option<BTreeSet<ProviderAddress>>,
    /// Present for a unit that a stack file generates.
    pub generated: Option<DeclaredUnit>,
}

/// The path of the lock that a generated unit has to itself. `name` is that of its target.
pub fn own_lock_of_generated(stack_dir: &str, name: &str) -> String {
    path::child(stack_dir, &format!("{GENERATED_UNITS_LOCKS}/{name}/{LOCK_FILE}"))
}

/// The lock of each module and each unit in or below `dirs`.
pub fn choose_locks(
    checkout: &Checkout,
    dirs: &[String],
    default: Engine,
) -> BTreeMap<String, LockChoice> {
    let loader = |engine| (engine, Loader::new(engine, DiskTree(checkout.top.clone())));
    let mut chooser = Chooser {
        checkout,
        default,
        loaders: Engine::ALL.map(loader).into(),
        engines: BTreeMap::new(),
        test_directories: checkout.test_directories(default),
        callers: None,
        unit_sources: modules_of_units(checkout),
        chosen: BTreeMap::new(),
    };
    for dir in checkout.directories.keys() {
        if dirs.iter().any(|covered| path::contains(covered, dir)) {
            chooser
                .engines
                .extend(checkout.engine_of_hub(dir, default).map(|engine| (&**dir, engine)));
        }
    }
    for dir in Vec::from_iter(chooser.engines.keys().copied()) {
        chooser.lock_of(dir);
    }
    for dir in checkout.directories.keys() {
        if dirs.iter().any(|covered| path::contains(covered, dir)) {
            for (unit, generation) in checkout.generated_units(dir) {
                let path = chooser.lock_of_generated(dir, &unit.name, &generation);
                let choice = LockChoice { path, only_providers: None, generated: Some(unit) };
                chooser.chosen.insert(generation.unit_dir(), choice);
            }
        }
    }
    chooser.chosen
}

/// The directories of the workspace whose configuration Terragrunt runs in a copy.
fn modules_of_units(checkout: &Checkout) -> BTreeSet<String> {
    let mut modules = Vec::new();
    for dir in checkout.directories.keys() {
        let own = checkout.declared_unit(dir);
        modules.extend(own.and_then(|unit| unit::module_of(&unit.source, dir, None)));
        for (unit, generation) in checkout.generated_units(dir) {
            let unit_dir = generation.unit_dir();
            modules.extend(unit::module_of(&unit.source, &unit_dir, Some(&generation)));
            modules.extend(generation.original_of(&unit_dir));
        }
    }
    modules.iter().filter_map(Template::local_dir).map(str::to_owned).collect()
}

struct Chooser<'a> {
    checkout: &'a Checkout,
    default: Engine,
    loaders: BTreeMap<Engine, Loader<DiskTree>>,
    /// The modules to choose for.
    engines: BTreeMap<&'a str, Engine>,
    test_directories: BTreeMap<String, Vec<String>>,
    /// Filled when it is first needed, because that reads every module.
    callers: Option<BTreeMap<String, Vec<&'a str>>>,
    /// A backend block in one of these is only there for Terragrunt to fill in.
    unit_sources: BTreeSet<String>,
    chosen: BTreeMap<String, LockChoice>,
}

/// What some modules and their local children require.
#[derive(Default)]
struct Needs {
    providers: BTreeSet<ProviderAddress>,
    /// The calls that cannot be followed in the checkout, each as it is written.
    other_calls: BTreeSet<String>,
}

impl<'a> Chooser<'a> {
    fn lock_of(&mut self, dir: &'a str) -> String {
        if let Some(choice) = self.chosen.get(dir) {
            return choice.path.clone();
        }
        let existing = self.existing_lock(dir, true);
        let own = path::child(existing.unwrap_or(dir), LOCK_FILE);
        // A cycle of calls finds this and ends.
        let choice = LockChoice { path: own.clone(), only_providers: None, generated: None };
        self.chosen.insert(dir.to_owned(), choice);
        if existing.is_none()
            && !self.is_root(dir)
            && let Some(choice) = self.callers_lock(dir)
        {
            self.chosen.insert(dir.to_owned(), choice.clone());
            return choice.path;
        }
        own
    }

    fn lock_of_generated(&self, stack_dir: &'a str, name: &str, generation: &Generation) -> String {
        let exists = |lock: &String| {
            self.checkout.top.join(lock).is_file() && self.checkout.ignored_by(lock).is_none()
        };
        let template = generation.original_of(&generation.unit_dir());
        let of_template =
            template.as_ref().and_then(Template::local_dir).map(|dir| path::child(dir, LOCK_FILE));
        let own = own_lock_of_generated(stack_dir, name);
        let shared = self.existing_lock(stack_dir, false).map(|dir| path::child(dir, LOCK_FILE));
        [of_template, Some(own.clone()), shared].into_iter().flatten().find(exists).unwrap_or(own)
    }

    /// The directory of a lock that is there already. A root's lock serves only `dir` itself, if `is_own`.
    fn existing_lock(&self, dir: &'a str, is_own: bool) -> Option<&'a str> {
        let serves = |above: &&str| {
            self.has_lock(above) && ((is_own && *above == dir) || !self.is_root(above))
        };
        let found: Vec<_> = path::ancestors(dir).filter(serves).collect();
        // One that git ignores may be left over from a native `init`, and CI does not have it.
        let is_committed =
            |dir: &&&str| self.checkout.ignored_by(&path::child(dir, LOCK_FILE)).is_none();
        found.iter().find(is_committed).or(found.first()).copied()
    }

    fn callers_lock(&mut self, dir: &'a str) -> Option<LockChoice> {
        let engine = self.engines[dir];
        let checked_on = &self.checkout.directories[dir].directives.check_engines;
        if checked_on.iter().any(|(other, _)| *other != engine) {
            return None;
        }
        let mut locks = Vec::new();
        let needs = self.needs(dir, true);
        // Its tests may need more than it does itself.
        let without_tests = self.needs(dir, false);
        for caller in self.callers_of(dir) {
            if self.engines[caller] == engine
                && self.checkout.directories[caller].directives.hubs.is_none()
                && (without_tests.covers(&needs) || self.needs(caller, true).covers(&needs))
            {
                locks.push(self.lock_of(caller));
            }
        }
        // What is deployed counts most, and then what is locked already.
        let path = locks.into_iter().min_by_key(|lock| {
            let holder = path::split(lock).0;
            (!self.is_root(holder), !self.has_lock(holder), lock.clone())
        })?;
        let only_providers =
            if needs.other_calls.is_empty() { Some(needs.providers) } else { None };
        Some(LockChoice { path, only_providers, generated: None })
    }

    fn callers_of(&mut self, dir: &str) -> Vec<&'a str> {
        if self.callers.is_none() {
            let mut callers = BTreeMap::<_, Vec<_>>::new();
            for (&caller, &engine) in &self.engines {
                let (module, tests) = (self.module(caller, engine), self.tests(caller, engine));
                for call in module.calls.iter().chain(&tests.calls) {
                    if let Some(callee) = self.callee(caller, call).filter(|dir| dir != caller) {
                        callers.entry(callee).or_default().push(caller);
                    }
                }
            }
            self.callers = Some(callers);
        }
        self.callers.as_ref().and_then(|callers| callers.get(dir)).cloned().unwrap_or_default()
    }

    fn needs(&self, dir: &str, with_tests: bool) -> Needs {
        let (engine, mut needs) = (self.engines[dir], Needs::default());
        let mut calls = Vec::new();
        if with_tests {
            let tests = self.tests(dir, engine);
            needs.providers.extend(tests.requirements.into_iter().map(|need| need.address));
            calls.extend(tests.calls.into_iter().map(|call| (dir.to_owned(), call)));
        }
        let (mut pending, mut seen) = (vec![dir.to_owned()], BTreeSet::from([dir.to_owned()]));
        while let Some(dir) = pending.pop() {
            let module = self.module(&dir, engine);
            needs.providers.extend(module.requirements.iter().map(|need| need.address.clone()));
            calls.extend(module.calls.iter().map(|call| (dir.clone(), call.clone())));
            for (caller, call) in calls.drain(..) {
                match self.callee(&caller, &call) {
                    Some(callee) if seen.insert(callee.clone()) => pending.push(callee),
                    Some(_) => {}
                    None => {
                        let version = call.version.as_ref().map_or("", |version| version.text());
                        needs.other_calls.insert(format!("{} {version}", call.source.text()));
                    }
                }
            }
        }
        needs
    }

    fn callee(&self, caller: &str, call: &Call) -> Option<String> {
        let source = call.source.plain_string()?;
        if !source.starts_with("./") && !source.starts_with("../") {
            return None;
        }
        let dir = path::join(caller, source)?;
        if self.checkout.directories.contains_key(&dir) {
            return Some(dir);
        }
        self.checkout.real_path(&dir)
    }

    fn module(&self, dir: &str, engine: Engine) -> Rc<Module> {
        match self.checkout.declared_unit(dir) {
            Some(unit) => self.loaders[&engine].unit(dir, &unit.source, None),
            None => self.loaders[&engine].module(dir),
        }
    }

    fn tests(&self, dir: &str, engine: Engine) -> Tests {
        self.loaders[&engine].tests(dir, self.test_directories.get(dir).map_or(&[], Vec::as_slice))
    }

    fn has_lock(&self, dir: &str) -> bool {
        self.checkout.directories.get(dir).is_some_and(|directory| directory.has_lock)
    }

    fn is_root(&self, dir: &str) -> bool {
        if self.checkout.declared_unit(dir).is_some() {
            return true;
        }
        self.checkout.engine_of(dir, self.default).is_some_and(|engine| {
            let by_directive = self.checkout.directories[dir].directives.is_root;
            by_directive.unwrap_or_else(|| {
                self.module(dir, engine).backend.is_some() && !self.unit_sources.contains(dir)
            })
        })
    }
}

impl Needs {
    fn covers(&self, other: &Self) -> bool {
        self.providers.is_superset(&other.providers)
            && self.other_calls.is_superset(&other.other_calls)
    }
}
