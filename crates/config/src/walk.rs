//! The walk from a module through all the modules that it calls.

use crate::{Call, Inputs, Module, Scope, Tests};
use std::{collections::HashSet, rc::Rc};
use tf_address::{ModuleSource, SafeUrl};
use tf_base::{Context, Place, Problem, Result, digest};
use tf_protocol::Requirement;

/// Far above real use. They stop a hostile package from running the walk for ever.
const MAX_DEPTH: usize = 64;
const MAX_CALLS: usize = 100_000;

/// A module call whose `source` and `version` have been evaluated.
#[derive(Clone)]
pub struct Reference {
    /// The names of the calls that lead here, joined by dots.
    pub key: String,
    pub source: SafeUrl,
    pub parsed: ModuleSource,
    /// Only a registry module has one.
    pub version: Option<String>,
    pub place: Place,
    pub inputs: Inputs,
}

/// The name under which a hub lists its answer to a call.
pub fn call_id(source: &SafeUrl, version: Option<&str>) -> String {
    digest::fingerprint(&Vec::from_iter([source.expose()].into_iter().chain(version)))
}

/// The module that a call leads to.
pub struct Found<D> {
    pub dir: D,
    /// From the [`crate::Loader`] of its tree.
    pub module: Rc<Module>,
    /// The way to it from the root module.
    pub path: String,
}

pub trait Resolver {
    /// Whatever the resolver needs to know of a module to resolve its calls.
    type Dir;

    /// `None` leaves the call unfollowed.
    fn resolve(
        &mut self,
        caller: &Self::Dir,
        reference: &Reference,
    ) -> Result<Option<Found<Self::Dir>>, Problem>;
}

/// Follows calls to any depth, and goes on past problems so that all are reported at once.
pub struct Walk<'a> {
    default_host: &'a str,
    workspace: &'a str,
    /// When present, the modules that need no second visit because nothing below them varies.
    settled: Option<HashSet<*const Module>>,
    callers: Vec<(Rc<Module>, String)>,
    pub scopes: Vec<Rc<Scope>>,
    pub requirements: Vec<Requirement>,
    pub problems: Vec<Problem>,
}

impl<'a> Walk<'a> {
    /// Visits a module once for each way to reach it, as the engines do.
    pub fn every_call(default_host: &'a str, workspace: &'a str) -> Self {
        let (callers, scopes, requirements, problems) = Default::default();
        Self { default_host, workspace, settled: None, callers, scopes, requirements, problems }
    }

    /// Skips visits that could find nothing new, so that shared modules cost nothing extra.
    pub fn distinct(default_host: &'a str, workspace: &'a str) -> Self {
        Self { settled: Some(HashSet::new()), ..Self::every_call(default_host, workspace) }
    }

    /// Walks from `start`, and tells whether every `source` and `version` on the way was a literal.
    pub fn run<R: Resolver>(
        &mut self,
        resolver: &mut R,
        start: &Found<R::Dir>,
        inputs: Inputs,
        tests: &Tests,
    ) -> bool {
        let mut is_literal = self.visit(resolver, start, inputs, "");
        self.requirements.extend_from_slice(&tests.requirements);
        self.problems.extend_from_slice(&tests.problems);
        // A test may run the root itself as its module, which is no cycle.
        let scope = Scope::new(Rc::default(), Inputs::Unknown, ".", self.workspace);
        for call in &tests.calls {
            is_literal &= self.follow(resolver, &start.dir, &scope, call, "");
        }
        self.requirements.sort();
        self.requirements.dedup();
        is_literal
    }

    fn visit<R: Resolver>(
        &mut self,
        resolver: &mut R,
        found: &Found<R::Dir>,
        inputs: Inputs,
        key: &str,
    ) -> bool {
        let module = &found.module;
        if self.settled.as_ref().is_some_and(|settled| settled.contains(&Rc::as_ptr(module))) {
            return true;
        }
        let scope = Scope::new(Rc::clone(module), inputs, &found.path, self.workspace);
        self.scopes.push(Rc::clone(&scope));
        self.requirements.extend_from_slice(&module.requirements);
        self.problems.extend_from_slice(&module.problems);
        // They may differ from call to call, so a walk that skips calls cannot tell them.
        if let Some(engine) = module.engine.filter(|_| self.settled.is_none()) {
            for requirement in module.declared.variable_requirements(engine, &scope) {
                match requirement {
                    Ok(requirement) => self.requirements.push(requirement),
                    Err(problem) => self.problems.push(problem),
                }
            }
        }

        self.callers.push((Rc::clone(module), key.to_owned()));
        let mut is_literal = true;
        for call in &module.calls {
            is_literal &= self.follow(resolver, &found.dir, &scope, call, key);
        }
        self.callers.pop();
        if is_literal && let Some(settled) = &mut self.settled {
            settled.insert(Rc::as_ptr(module));
        }
        is_literal
    }

    fn follow<R: Resolver>(
        &mut self,
        resolver: &mut R,
        dir: &R::Dir,
        scope: &Rc<Scope>,
        call: &Call,
        key: &str,
    ) -> bool {
        let is_literal =
            call.version.iter().chain([&call.source]).all(|expr| expr.plain_string().is_some());
        if self.scopes.len() > MAX_CALLS {
            return is_literal;
        }
        let followed = self.evaluate(scope, call, key).and_then(|reference| {
            let Some(found) = resolver.resolve(dir, &reference)? else { return Ok(true) };
            self.check_limits(&reference, &found.module)?;
            Ok(self.visit(resolver, &found, reference.inputs, &reference.key))
        });
        match followed {
            Ok(is_literal_below) => is_literal && is_literal_below,
            Err(problem) => {
                self.problems.push(problem.at(call.source.place()));
                is_literal
            }
        }
    }

    fn evaluate(
        &self,
        scope: &Rc<Scope>,
        call: &Call,
        caller_key: &str,
    ) -> Result<Reference, Problem> {
        let explain = |what: &str, problem: Problem| {
            problem.reword(|why| {
                format!(
                    "the {what} of module {:?} is needed before the engine runs, but {why}",
                    call.name
                )
            })
        };
        let source = scope.string(&call.source).map_err(|problem| explain("source", problem))?;
        let parsed = ModuleSource::parse(&source, self.default_host)
            .fix(format_args!("correct the source of module {:?}", call.name))?;
        let version = match (&parsed, &call.version) {
            (ModuleSource::Registry { .. }, Some(version))
                if scope.evaluate(version).is_ok_and(|v| v.is_null()) =>
            {
                None
            }
            (ModuleSource::Registry { .. }, Some(version)) => {
                Some(scope.string(version).map_err(|problem| explain("version", problem))?)
            }
            _ => None,
        };
        Ok(Reference {
            key: if caller_key.is_empty() {
                call.name.clone()
            } else {
                format!("{caller_key}.{}", call.name)
            },
            source: SafeUrl::new(source),
            parsed,
            version,
            place: call.source.place(),
            inputs: Inputs::from_caller(Rc::clone(scope), call.arguments.clone()),
        })
    }

    fn check_limits(&mut self, reference: &Reference, module: &Rc<Module>) -> Result<(), Problem> {
        let (key, source) = (&reference.key, &reference.source);
        if let Some((_, earlier)) =
            self.callers.iter().find(|(caller, _)| Rc::ptr_eq(caller, module))
        {
            let earlier = if earlier.is_empty() {
                "the root module".to_owned()
            } else {
                format!("module {earlier:?}")
            };
            return Err(Problem::new(format!(
                "module {key:?} is a cycle: {source:?} leads back to {earlier}"
            ))
            .fix("remove one of the calls"));
        }
        let too_many = |what: String| Problem::new(what).fix("flatten or split the module tree");
        if self.callers.len() >= MAX_DEPTH {
            return Err(too_many(format!("modules are nested more than {MAX_DEPTH} deep")));
        }
        if self.scopes.len() == MAX_CALLS {
            self.problems.push(
                too_many(format!("there are more than {MAX_CALLS} module calls"))
                    .at(reference.place.clone()),
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Loader, MemoryTree};
    use tf_address::path;
    use tf_protocol::Engine;

    struct Local {
        loader: Loader<MemoryTree>,
        keys: Vec<String>,
    }

    impl Local {
        fn enter(&mut self, dir: String) -> Found<String> {
            Found { module: self.loader.module(&dir), path: dir.clone(), dir }
        }
    }

    impl Resolver for Local {
        type Dir = String;

        fn resolve(
            &mut self,
            caller: &String,
            reference: &Reference,
        ) -> Result<Option<Found<String>>, Problem> {
            self.keys.push(reference.key.clone());
            Ok(Some(self.enter(path::join(caller, reference.source.expose()).unwrap())))
        }
    }

    fn walk(
        mut walk: Walk,
        files: impl IntoIterator<Item = (String, String)>,
    ) -> (Vec<String>, Vec<String>) {
        let mut tree = MemoryTree::default();
        tree.files.extend(files.into_iter().map(|(path, text)| (path, text.into())));
        let mut local = Local { loader: Loader::new(Engine::Tofu, tree), keys: Vec::new() };
        let root = local.enter("m0".to_owned());
        let tests = local.loader.tests("m0", &[]);
        walk.run(&mut local, &root, Inputs::Unknown, &tests);
        (local.keys, walk.problems.iter().map(Problem::to_string).collect())
    }

    fn calling(from: usize, names: &[&str], to: usize) -> (String, String) {
        let calls =
            names.iter().map(|name| format!("module \"{name}\" {{ source = \"../m{to}\" }}\n"));
        (format!("m{from}/main.tf"), calls.collect())
    }

    #[test]
    fn keys_follow_every_path_and_tests_may_run_the_root() {
        let test = (
            "m0/a.tftest.hcl".to_owned(),
            "run \"r\" {\n module { source = \"./\" }\n}".to_owned(),
        );
        let files = [calling(0, &["a"], 1), calling(1, &["x", "y"], 2), test];
        let (keys, problems) = walk(Walk::every_call("h.test", "default"), files);
        assert_eq!(keys.join(" "), "a a.x a.y test.a.r test.a.r.a test.a.r.a.x test.a.r.a.y");
        assert_eq!(problems, [""; 0]);
    }

    #[test]
    fn a_cycle_is_an_error_at_the_call_that_closes_it() {
        let (_, problems) = walk(
            Walk::distinct("h.test", "default"),
            [calling(0, &["a"], 1), calling(1, &["b"], 0)],
        );
        assert!(problems[0].starts_with("m1/main.tf:1: module \"a.b\" is a cycle"), "{problems:?}");
    }

    #[test]
    fn diamonds_cost_nothing_extra_unless_every_call_is_wanted() {
        let diamonds = || (0..40).map(|level| calling(level, &["left", "right"], level + 1));
        assert_eq!(walk(Walk::distinct("h.test", "default"), diamonds()).0.len(), 80);
        let (_, problems) = walk(Walk::every_call("h.test", "default"), diamonds());
        assert!(matches!(&problems[..], [only] if only.contains("more than 100000 module calls")));
    }

    #[test]
    fn depth_is_limited() {
        let (_, problems) = walk(
            Walk::distinct("h.test", "default"),
            (0..500).map(|level| calling(level, &["a"], level + 1)),
        );
        assert!(problems[0].contains("nested more than 64 deep"));
    }
}
