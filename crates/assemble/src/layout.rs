//! Decides where each module's files go in the stage, by following the calls from the root.

use crate::{
    remote::{Mounted, Remotes},
    request::{DeclaredTree, LocalModule, Request, SourceFile},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};
use tf_address::{ModuleSource, path};
use tf_base::{Label, Problem, Result, problem};
use tf_config::{
    Assignments, Found, Inputs, Loader, Module, Reference, Resolver, Walk, file_names, unit,
};
use tf_protocol::{ModuleCall, ModulePackage, RequiredVersion, Requirement, SourceDir, Variant};

#[derive(Default)]
pub struct Layout {
    pub root: String,
    pub module: Rc<Module>,
    pub files: BTreeMap<String, SourceFile>,
    pub packages: Vec<ModulePackage>,
    pub calls: BTreeMap<String, ModuleCall>,
    pub sources: BTreeSet<SourceDir>,
    pub requirements: Vec<Requirement>,
    pub required_versions: BTreeSet<RequiredVersion>,
    pub test_directories: Vec<String>,
    pub vars: BTreeMap<String, String>,
    pub backend_host: Option<String>,
    pub has_variable_calls: bool,
    pub names_paths: bool,
    pub uses_absolute_path: bool,
    pub runs_commands: bool,
    pub runs_commands_in_plans: bool,
    pub reads_state: bool,
    /// The calls that could not be followed.
    pub problems: Vec<Problem>,
    /// Whether one of them asked for something that could not be fetched.
    pub has_failed_fetch: bool,
    /// Whether one of them needs a variable that has no value.
    pub lacks_value: bool,
    pub unused_deps: Vec<Problem>,
    /// The other values with which the hubs say the root is run.
    pub variants: BTreeSet<Variant>,
}

enum Dir<'a> {
    /// `owner` is the target whose files these are, and whose deps its calls may use.
    Local {
        owner: &'a LocalModule,
        source: String,
        stage: String,
    },
    Remote {
        package: Rc<Mounted>,
        dir: String,
    },
}

struct Placer<'a> {
    request: &'a Request,
    loader: Loader<DeclaredTree>,
    remotes: Remotes<'a>,
    /// The targets whose files have been staged, and where.
    placed: BTreeSet<(&'a Label, String)>,
    layout: Layout,
}

impl Layout {
    /// Without a `variant`, the variables have the values that the module itself gives them.
    pub fn of(request: &Request, variant: Option<&Variant>) -> Result<Self> {
        let engine = request.root.engine;
        let root = request
            .modules
            .get(&request.root.label)
            .ok_or_else(|| problem!("the request lacks the root module"))?;
        let files = request.modules.values().flat_map(|module| &module.files);
        let declared = DeclaredTree(
            files.map(|file| (file.key.source_path().to_owned(), file.clone())).collect(),
        );
        let remotes = Remotes::new(request)?;
        let layout = Self {
            root: root.dir().to_owned(),
            vars: remotes.vars(),
            backend_host: remotes.backend_host(),
            variants: remotes.variants_of(root),
            ..Self::default()
        };
        let mut assignments = Assignments::load(&layout.vars, &declared, root.dir());
        if let Some(variant) = variant {
            assignments.add_json(&variant.values);
        }
        let assignments = Rc::new(assignments);

        let mut placer = Placer {
            request,
            loader: Loader::new(engine, declared),
            remotes,
            placed: BTreeSet::new(),
            layout,
        };
        let mut start = placer.place(root, root.dir(), root.dir())?;
        if let Some(unit) = &root.unit {
            start.module = placer.loader.unit(root.dir(), &unit.source, unit.generation.as_ref());
        }
        placer.layout.test_directories = root.test_directories()?;
        let tests = placer.loader.tests(root.dir(), &placer.layout.test_directories);
        let workspace = variant.map_or("default", |variant| &variant.workspace);
        let mut walk = Walk::every_call(engine.registry(), workspace);
        let inputs = Inputs::Root(Rc::clone(&assignments));
        let is_literal = walk.run(&mut placer, &start, inputs, &tests);

        let settings = walk.scopes.iter().flat_map(|scope| &scope.module().required_versions);
        // The engine reports one that is no string.
        let required_versions = settings.filter_map(|setting| {
            Some(RequiredVersion {
                constraint: setting.plain_string()?.to_owned(),
                place: setting.place(),
            })
        });
        Ok(Self {
            required_versions: required_versions.collect(),
            has_variable_calls: !is_literal,
            has_failed_fetch: placer.remotes.has_met_failure,
            lacks_value: assignments.lacks_asked_value(&start.module),
            unused_deps: placer.unused_deps(),
            problems: walk.problems,
            module: start.module,
            requirements: walk.requirements,
            names_paths: walk.scopes.iter().any(|scope| scope.module().names_paths()),
            uses_absolute_path: walk.scopes.iter().any(|scope| scope.module().uses_absolute_path),
            reads_state: walk.scopes.iter().any(|scope| scope.module().reads_state()),
            runs_commands: walk.scopes.iter().any(|scope| scope.module().runs_commands),
            runs_commands_in_plans: (walk.scopes.iter())
                .any(|scope| scope.module().runs_commands_in_plans),
            ..placer.layout
        })
    }

    fn add(&mut self, stage: String, file: &SourceFile) -> Result<(), Problem> {
        match self.files.insert(stage.clone(), file.clone()) {
            Some(other) if other.key != file.key => {
                let (first, second) = (other.key.source_path(), file.key.source_path());
                Err(Problem::new(format!("{first} and {second} would both be staged as {stage}"))
                    .fix("call the module by its real relative path"))
            }
            _ => Ok(()),
        }
    }
}

impl<'a> Resolver for Placer<'a> {
    type Dir = Dir<'a>;

    fn resolve(
        &mut self,
        caller: &Dir<'a>,
        reference: &Reference,
    ) -> Result<Option<Found<Dir<'a>>>, Problem> {
        // A call that fails is listed too, so that a run can tell whether the failure is its own.
        let mount =
            path::child(&self.layout.root, &format!(".terraform/modules/{}", reference.key));
        let mut call = ModuleCall {
            source: reference.source.clone(),
            constraint: reference.version.clone(),
            is_external: false,
            version: None,
            dir: mount.clone(),
        };
        self.layout.calls.insert(reference.key.clone(), call.clone());
        let found = match (&reference.parsed, caller) {
            (ModuleSource::Local(path), Dir::Local { owner, source, stage }) => {
                self.local(owner, source, stage, path, reference)?
            }
            (ModuleSource::Local(path), Dir::Remote { package, dir }) => {
                let dir = path::join(dir, path).ok_or_else(|| {
                    Problem::new(format!(
                        "{path:?} leads out of the package that holds this module"
                    ))
                    .fix("fetch the whole repository, and name the module with //subdir")
                })?;
                self.remote(Rc::clone(package), dir, reference)?
            }
            _ => {
                let (package, dir) = self.remotes.mount(reference, mount)?;
                for (name, file) in package.declared_files() {
                    self.layout.add(path::child(&package.mount, name), file)?;
                }
                self.layout.packages.extend(package.archive());
                call.is_external = package.archive().is_none();
                call.version.clone_from(&package.version);
                self.remote(Rc::new(package), dir, reference)?
            }
        };
        call.dir = path::join(&self.layout.root, &found.path).unwrap_or_default();
        self.layout.calls.insert(reference.key.clone(), call);
        Ok(Some(found))
    }
}

impl<'a> Placer<'a> {
    fn local(
        &mut self,
        caller: &'a LocalModule,
        caller_source: &str,
        caller_stage: &str,
        path: &str,
        reference: &Reference,
    ) -> Result<Found<Dir<'a>>, Problem> {
        let (Some(source), Some(stage)) =
            (path::join(caller_source, path), path::join(caller_stage, path))
        else {
            return Err(Problem::new(format!("{path:?} leads out of the workspace"))
                .fix("correct the path"));
        };
        // The engines follow links, so `path.module` is the real directory.
        if let Some(real) = self.remotes.behind_link(&source)
            && let Some(dep) = self.supplier(caller, &real, path)?
            && dep.dir() == real
        {
            return self.place(dep, &real, &real);
        }
        if let Some(dep) = self.supplier(caller, &source, path)? {
            return self.place(dep, dep.dir(), &stage);
        }
        let is_here =
            |name: &str| file_names::is_configuration(name) && path::split(name).0 == source;
        let holds_it =
            |module: &&LocalModule| module.files.iter().any(|file| is_here(file.key.source_path()));
        let placed = self.placed.iter().filter_map(|(label, _)| self.request.modules.get(*label));
        if let Some(owner) = [caller].into_iter().chain(placed).find(holds_it) {
            return self.place(owner, &source, &stage);
        }
        if let Some(dep) = self.dep_behind_unseen_link(caller, path) {
            return self.place(dep, dep.dir(), &stage);
        }
        let real = self.remotes.behind_link(&source).unwrap_or(source);
        Err(problem!("no dep supplies module {:?} (source {path:?})", reference.key).fix(format!(
            "correct the source, or run generate, or add the {}_module of //{real} to the deps of {}",
            self.request.root.engine, caller.label
        )))
    }

    /// Without a hub that scans the caller, the build cannot see a link such as `shared -> ../commons`.
    /// So `./shared/net` takes the one dep outside the caller's directory that ends like `./net`.
    /// A run then looks at the link itself.
    fn dep_behind_unseen_link(
        &self,
        caller: &LocalModule,
        written: &str,
    ) -> Option<&'a LocalModule> {
        let (_link, rest) = written.strip_prefix("./")?.split_once('/')?;
        let deps = caller.deps.iter().filter_map(|label| self.request.modules.get(label));
        let mut candidates = deps.filter(|dep| {
            path::ends_like_source(dep.dir(), &format!("./{rest}"))
                && !path::contains(caller.dir(), dep.dir())
        });
        match (candidates.next(), candidates.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }

    /// The target at the path that a source resolves to or, failing that, the dep that ends like it.
    fn supplier(
        &self,
        caller: &LocalModule,
        resolved: &str,
        written: &str,
    ) -> Result<Option<&'a LocalModule>, Problem> {
        let modules = &self.request.modules;
        let deps = || caller.deps.iter().filter_map(|label| modules.get(label));
        let ends_alike = |dep: &&LocalModule| path::ends_like_source(dep.dir(), written);
        let is_exact = |module: &&LocalModule| module.dir() == resolved;
        let mut candidates: Vec<_> = deps().filter(is_exact).collect();
        if candidates.is_empty() {
            candidates.extend(modules.values().filter(is_exact));
        }
        if candidates.is_empty() {
            candidates.extend(deps().filter(ends_alike));
        }
        match candidates[..] {
            [first, second, ..] => Err(Problem::new(format!(
                "both {} and {} could supply {written:?}",
                first.label, second.label
            ))
            .fix(format!(
                "remove one of them from the deps of {}, or write the module's real relative path",
                caller.label
            ))),
            _ => Ok(candidates.pop()),
        }
    }

    /// Stages the directory `source` at `stage`, and the rest of its owner's files around it.
    fn place(
        &mut self,
        owner: &'a LocalModule,
        source: &str,
        stage: &str,
    ) -> Result<Found<Dir<'a>>, Problem> {
        let moved = |path: &str| {
            path::join(stage, &path::relative(source, path)).ok_or_else(|| {
                Problem::new(format!(
                    "{path} has no place in the stage once {} is moved to {stage}",
                    owner.label
                ))
                .fix("call the module by its real relative path")
            })
        };
        if self.placed.insert((&owner.label, moved(owner.dir())?)) {
            for file in &owner.files {
                self.layout.add(moved(file.key.source_path())?, file)?;
            }
        }
        if owner.is_in_workspace() {
            let exclude = owner
                .exclude
                .iter()
                .map(|pattern| format!("{}/{pattern}", path::relative(source, owner.dir())));
            let (label, source, stage) = (owner.label.clone(), source.to_owned(), stage.to_owned());
            self.layout.sources.insert(SourceDir {
                label,
                source,
                stage,
                exclude: exclude.collect(),
            });
        }
        Ok(Found {
            module: self.loader.module(source),
            path: path::relative(&self.layout.root, stage),
            dir: Dir::Local { owner, source: source.to_owned(), stage: stage.to_owned() },
        })
    }

    fn remote(
        &mut self,
        package: Rc<Mounted>,
        dir: String,
        reference: &Reference,
    ) -> Result<Found<Dir<'a>>, Problem> {
        let module = package.load(&dir);
        if module.files.is_empty() && !unit::is_template_call(&reference.key) {
            let place =
                if dir.is_empty() { "at its top".to_owned() } else { format!("in {dir:?}") };
            return Err(Problem::new(format!("the package has no configuration {place}"))
                .fix("name the module's directory in the source, as in <address>//<subdir>"));
        }
        Ok(Found {
            module,
            path: path::relative(&self.layout.root, &path::child(&package.mount, &dir)),
            dir: Dir::Remote { package, dir },
        })
    }

    fn unused_deps(&self) -> Vec<Problem> {
        let reached: BTreeSet<_> = self.placed.iter().map(|(label, _)| *label).collect();
        let request = self.request;
        let mut problems = Vec::new();
        for module in reached.iter().filter_map(|label| request.modules.get(*label)) {
            for dep in module.deps.iter().filter(|dep| !reached.contains(dep)) {
                if !self.is_test_helper(module, dep) {
                    let message =
                        format!("{} depends on {dep}, but no module block uses it", module.label);
                    problems.push(
                        Problem::new(message)
                            .fix(format!("remove {dep} from its deps, or add the module block")),
                    );
                }
            }
        }
        problems
    }

    /// The walk reads only the root's tests, but a child may have deps for its own.
    fn is_test_helper(&self, module: &LocalModule, dep: &Label) -> bool {
        let tests = self.loader.tests(module.dir(), &module.test_directories().unwrap_or_default());
        tests.calls.iter().filter_map(|call| call.source.plain_string()).any(|written| {
            let supplier = path::join(module.dir(), written)
                .map(|resolved| self.supplier(module, &resolved, written));
            matches!(supplier, Some(Ok(Some(supplier))) if supplier.label == *dep)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use tf_base::files;

    /// Each module is its directory, its `main.tf` and its deps' directories. The first is the root.
    fn lay_out(modules: &[(&str, &str, &[&str])], data: &[(&str, &str)]) -> Result<Layout, String> {
        let dir = tempfile::tempdir().unwrap();
        let file = |name: &str, text: &str| {
            files::write(&dir.path().join(name), text.as_bytes(), false).unwrap();
            json!({"key": format!("_main/{name}"), "path": dir.path().join(name)})
        };
        let label = |dir: &str| format!("//{dir}");
        let mut request = json!({"root": {
            "engine": "terraform", "label": label(modules[0].0), "disposable_state": true, "install_providers": false,
            "hermetic": false,
        }}).to_string();
        for (index, (dir, sources, deps)) in modules.iter().enumerate() {
            let calls = sources
                .split_whitespace()
                .zip(0..)
                .map(|(source, n)| format!("module \"m{n}\" {{ source = \"{source}\" }}\n"));
            let mut files = vec![file(&path::child(dir, "main.tf"), &calls.collect::<String>())];
            files.extend(
                data.iter()
                    .filter(|_| index == modules.len() - 1)
                    .map(|(name, text)| file(name, text)),
            );
            let deps: Vec<_> = deps.iter().map(|dep| label(dep)).collect();
            let module = json!({"label": label(dir), "dir": format!("_main/{dir}"), "files": files, "deps": deps, "exclude": []});
            request += &json!({ "module": module }).to_string();
        }
        let layout = Layout::of(&Request::parse(&request).unwrap(), None).unwrap();
        match layout.problems.iter().chain(&layout.unused_deps).next() {
            Some(problem) => Err(problem.to_string()),
            None => Ok(layout),
        }
    }

    fn staged(layout: &Layout) -> Vec<String> {
        layout
            .files
            .iter()
            .map(|(stage, file)| format!("{stage} < {}", file.key.source_path()))
            .collect()
    }

    #[test]
    fn an_exact_path_wins_and_may_name_an_ancestor() {
        let modules = [
            ("lib/examples/a", "../.. ./x", &["lib", "lib/examples/a/x"][..]),
            ("lib", "", &[]),
            ("lib/examples/a/x", "", &[]),
        ];
        let layout = lay_out(&modules, &[]).unwrap();
        assert_eq!(layout.calls["m0"].dir, "lib");
    }

    #[test]
    fn a_tail_match_moves_the_child_with_its_own_children_and_data() {
        let modules = [
            ("app", "./greeter", &["shared/greeter"][..]),
            ("shared/util", "", &[]),
            ("shared/greeter", "../util", &["shared/util"]),
        ];
        let layout = lay_out(&modules, &[("shared/text.tpl", "")]).unwrap();
        let expected = [
            "app/greeter/main.tf < shared/greeter/main.tf",
            "app/main.tf < app/main.tf",
            "app/text.tpl < shared/text.tpl",
            "app/util/main.tf < shared/util/main.tf",
        ];
        assert_eq!(staged(&layout), expected);
    }

    #[test]
    fn data_can_supply_a_module() {
        let layout = lay_out(
            &[("app", "./inner", &[])],
            &[("app/inner/main.tf", "resource \"x_y\" \"z\" {}")],
        )
        .unwrap();
        assert_eq!(layout.requirements[0].place.to_string(), "app/inner/main.tf:1");
    }

    #[test]
    fn a_childs_test_helper_is_a_used_dep_but_not_staged() {
        let modules =
            [("app", "../lib", &["lib"][..]), ("helper", "", &[]), ("lib", "", &["helper"])];
        let test = ("lib/a.tftest.hcl", "run \"r\" {\n module { source = \"../helper\" }\n}");
        assert_eq!(lay_out(&modules, &[test]).unwrap().files.len(), 3);
    }

    #[test]
    fn mistakes_in_deps_say_what_to_change() {
        let error = |sources, deps| {
            let modules = [("app", sources, deps), ("a/x", "", &[][..]), ("b/x", "", &[])];
            lay_out(&modules, &[]).err().unwrap()
        };
        assert_eq!(
            error("../x", &["a/x"]),
            "app/main.tf:1: no dep supplies module \"m0\" (source \"../x\")\n  \
             fix: correct the source, or run generate, or add the terraform_module of //x to the deps of //app"
        );
        assert!(
            error("", &["a/x"]).starts_with("//app depends on //a/x, but no module block uses it")
        );
        assert!(
            error("./x", &["a/x", "b/x"])
                .starts_with("app/main.tf:1: both //a/x and //b/x could supply")
        );
        assert!(error("../../x", &[]).contains("leads out of the workspace"));
        assert!(error("acme/vpc/aws", &[]).contains("roots = [\"//app:main.tf\"]"));
    }
}
