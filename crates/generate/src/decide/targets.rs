//! The targets of every directory.

use super::packages::Packages;
use crate::{
    rule::{
        ENVIRONMENT_TAG, EXPORT_PREFIX, Glob, PUBLIC, Rule, Value, Writer, is_package_name, label,
        role_of,
    },
    scan::{
        data,
        environments::{self, Environment},
        hints,
        modules::Scan,
        units::Units,
    },
};
use std::collections::{BTreeMap, BTreeSet};
use tf_address::path;
use tf_base::{Problem, problem};
use tf_protocol::{Engine, names::LOCK_FILE};
use tf_workspace::{
    ConfiguredTool,
    starlark::{self, Piece},
};

pub struct Targets<'a> {
    pub scan: &'a Scan,
    pub packages: Packages<'a>,
    pub problems: Vec<Problem>,
    /// The directories whose targets would run on another release than a version file asks for, and why.
    pub unknown_versions: BTreeMap<String, Problem>,
    pub warnings: Vec<Problem>,
    /// The directories of which it is unknown what they need, so that their BUILD files must stay as they are.
    pub unsure: BTreeSet<String>,
}

/// The paths that the targets of one module name.
struct Needs {
    data: BTreeSet<String>,
    /// Present if the repository configures terraform-docs.
    docs: Option<BTreeSet<String>>,
    environments: Option<Vec<Environment>>,
}

fn is_unsure(scan: &Scan, units: &Units, dir: &str) -> bool {
    let directory = &scan.checkout.directories[dir];
    !directory.problems.is_empty()
        || directory.directives.has_errors
        || units.unknown.contains(dir)
        || scan.modules.get(dir).is_some_and(|module| !module.is_whole)
}

impl<'a> Targets<'a> {
    pub fn of(scan: &'a Scan, units: &Units, writer: Writer) -> Self {
        let mut targets = Self {
            scan,
            packages: Packages::of(scan, writer),
            problems: scan.checkout.problems(),
            unknown_versions: BTreeMap::new(),
            warnings: hints::unknown_directives(scan),
            unsure: scan
                .checkout
                .directories
                .keys()
                .filter(|dir| is_unsure(scan, units, dir))
                .cloned()
                .collect(),
        };
        targets.problems.extend_from_slice(&units.problems);
        targets.warnings.extend_from_slice(&units.warnings);
        let unit_dirs = Vec::from_iter(units.evaluated.keys().filter(|dir| is_package_name(dir)));
        for dir in &unit_dirs {
            targets.packages.rules.entry((*dir).clone()).or_default();
        }
        let mut needs = BTreeMap::new();
        for (dir, module) in &scan.modules {
            targets.problems.extend_from_slice(&module.problems);
            targets.warnings.extend_from_slice(&module.warnings);
            if is_package_name(dir) {
                needs.insert(dir.as_str(), targets.needs_of(dir, writer));
            } else {
                targets.problems.push(
                    problem!("{dir} cannot be a Bazel package")
                        .fix("give it an ASCII name without : or \\"),
                );
            }
        }
        for Needs { data, docs, environments } in needs.values() {
            let settings = environments
                .iter()
                .flatten()
                .flat_map(|one| one.var_files.iter().chain(&one.backend_config_files));
            for needed in data.iter().chain(docs.iter().flatten()).chain(settings) {
                targets.packages.make_room_for(needed);
            }
        }
        // A BUILD file that stays as it is still needs what it takes from other packages.
        let staying = targets.unsure.clone();
        let imports =
            Vec::from_iter(staying.iter().map(|dir| (dir, targets.packages.imported_by(dir))));
        let imported = imports.iter().flat_map(|(_, paths)| paths);
        for needed in units.evaluated.values().flat_map(|unit| &unit.files).chain(imported) {
            targets.packages.make_room_for(needed);
        }
        for (dir, paths) in &imports {
            targets.labels(dir, paths);
        }
        for dir in unit_dirs {
            let rules = targets.unit_rules(dir, &units.evaluated[dir], units);
            targets.packages.rules.entry(dir.clone()).or_default().splice(..0, rules);
        }
        let children = scan.modules.values().flat_map(|module| module.children.clone());
        let called: BTreeSet<_> = children.chain(units.source_dirs(&scan.checkout)).collect();
        for (dir, needs) in needs {
            let rules = targets.module_rules(dir, needs, called.contains(dir));
            targets.packages.rules.entry(dir.to_owned()).or_default().splice(..0, rules);
        }
        targets
    }

    fn needs_of(&mut self, dir: &str, writer: Writer) -> Needs {
        let (scan, packages) = (self.scan, &self.packages.rules);
        let docs_config = scan
            .checkout
            .tool_config(dir, ConfiguredTool::Docs)
            .filter(|_| writer == Writer::Generate);
        let mut environments = None;
        if scan.modules[dir].is_root {
            let mut problems = Vec::new();
            environments = environments::of_root(scan, dir, &mut problems);
            if !problems.is_empty() && environments.as_ref().is_none_or(Vec::is_empty) {
                self.unsure.insert(dir.to_owned());
            }
            self.problems.extend(problems);
        }
        let mut data = data::needed(scan, packages, dir, &mut self.warnings);
        if let Some((_, config)) = scan.checkout.tool_config(dir, ConfiguredTool::Lint) {
            let named = data::named_by_tool(scan, packages, dir, config);
            data.extend(named.into_iter().filter(|file| file.contains(".tfvars")));
        }
        Needs {
            data,
            docs: docs_config.map(|(_, config)| data::named_by_tool(scan, packages, dir, config)),
            environments,
        }
    }

    fn module_rules(&mut self, dir: &str, needs: Needs, is_called: bool) -> Vec<Rule> {
        let directives = &self.scan.checkout.directories[dir].directives;
        let hub = if directives.hubs.is_none() { self.scan.discovered_hub(dir) } else { None };
        let outside = self.labels(dir, &needs.data);
        let module = self.module_rule(dir, hub.as_deref(), outside, is_called);
        let module_label = Value::Text(format!(":{}", module.name));

        let docs_data = needs.docs.map(|files| Value::list(self.labels(dir, &files)));
        let mut checks = self.checks(dir, &module_label, docs_data);
        checks.extend(self.lock_rules(dir, &module_label, hub));
        let mut binaries = self.binaries(dir, &module_label, needs.environments);

        // Each name goes to the first of these that wants it.
        let mut taken = BTreeSet::from([module.name.clone()]);
        for rule in checks.iter_mut().chain(&mut binaries) {
            while self.is_name_of_entry(dir, rule) || !taken.insert(rule.name.clone()) {
                rule.name += ".run";
            }
            if rule.name == "docs.run" && rule.kind.ends_with("_docs_test") {
                rule.attributes.push(("updater", Value::text("docs.update")));
            }
        }
        [vec![module], binaries, checks].concat()
    }

    pub fn labels<'p>(
        &mut self,
        user: &str,
        paths: impl IntoIterator<Item = &'p String>,
    ) -> Vec<String> {
        paths.into_iter().flat_map(|needed| self.packages.export(user, needed)).collect()
    }

    /// An executable cannot share its name with a file or a directory of its package.
    fn is_name_of_entry(&self, dir: &str, rule: &Rule) -> bool {
        let directories = &self.scan.checkout.directories;
        let has_own_file_name =
            rule.kind.ends_with("_docs_test") || rule.kind.ends_with("_lint_test");
        (directories.contains_key(&path::child(dir, &rule.name)) && !has_own_file_name)
            || directories[dir].files.contains(&rule.name)
    }

    fn existing_module(&self, dir: &str) -> Option<Piece> {
        let directory = &self.scan.checkout.directories[dir];
        directory.statements().into_iter().find(|statement| {
            let role = statement
                .as_call()
                .and_then(|(function, _)| role_of(function, &directory.directives));
            role == Some("module") && statement.name().is_some()
        })
    }

    /// The name of the module target in `dir`: that of one already there, or the directory's own.
    pub fn module_name(&self, dir: &str) -> String {
        self.existing_module(dir).and_then(|statement| statement.name()).unwrap_or_else(|| {
            let name = Some(path::split(dir).1).filter(|name| !name.is_empty()).unwrap_or("root");
            let is_taken = [
                "terraform",
                "tofu",
                "validate",
                "fmt",
                "test",
                "providers_lock",
                "all",
                "terragrunt",
            ]
            .contains(&name)
                || name.starts_with(EXPORT_PREFIX);
            if is_taken || self.scan.checkout.directories[dir].files.iter().any(|file| file == name)
            {
                format!("{name}_module")
            } else {
                name.to_owned()
            }
        })
    }

    /// `outside` are the labels of the files that it reads from other packages.
    fn module_rule(
        &mut self,
        dir: &str,
        discovered_hub: Option<&str>,
        outside: Vec<String>,
        is_called: bool,
    ) -> Rule {
        let (module, directory) = (&self.scan.modules[dir], &self.scan.checkout.directories[dir]);
        let engine = module.engine;
        let children = module.children.iter().filter(|child| is_package_name(child));
        let mut deps: Vec<_> =
            children.map(|child| label(child, &self.module_name(child))).collect();
        if let Some(names) = &directory.directives.hubs {
            deps.extend(names.iter().map(|name| format!("@{name}")));
        } else if let Some(hub) = discovered_hub {
            deps.push(hub.to_owned());
        } else if module.is_root && directory.has_lock {
            deps.push(format!("@tf_{}", dir.replace(['/', '-', '.', ' '], "_")));
        }

        let is_source = |file: &str| !file.contains('/') && engine.reads(file);
        let srcs = self.packages.files(dir, "", Glob::SourcesOf(engine), is_source);
        let mut data =
            self.packages.files(dir, "", self.packages.everything_in(dir), |file| !is_source(file));
        data.listed.extend(outside);

        let mut attributes = vec![
            ("srcs", Value::Files(srcs)),
            ("data", Value::Files(data)),
            ("deps", Value::list(deps)),
            ("test_directories", Value::list(module.test_directories.iter().cloned())),
        ];
        attributes.extend(self.engine_version(dir, engine).map(|value| ("engine_version", value)));
        let visibility = match &directory.directives.visibility[..] {
            _ if module.is_root && !is_called => Vec::new(),
            [] => vec![PUBLIC.to_owned()],
            labels => labels.to_vec(),
        };
        Rule { visibility, ..Rule::new(engine, "module", &self.module_name(dir), attributes) }
    }

    /// `None` leaves the attribute to the user.
    pub fn engine_version(&mut self, dir: &str, engine: Engine) -> Option<Value> {
        let tags = &self.scan.tags;
        let old = self.existing_module(dir).and_then(|module| module.argument("engine_version"));
        match self.scan.checkout.engine_version(dir, engine, tags.toolchains.contains(&engine)) {
            Ok(Some(version)) => {
                self.require_release(dir, engine, &version);
                Some(Value::Text(version))
            }
            // One that no tag names came from a file that is gone, or that a toolchain tag now beats.
            Ok(None) if tags.strings.contains(&starlark::unquote(old.as_ref()?)?) => None,
            Ok(None) => Some(Value::Absent),
            Err(problem) => {
                if !self.has_own_version(dir) {
                    self.unknown_versions.insert(dir.to_owned(), problem);
                }
                None
            }
        }
    }

    /// Whether the user has chosen a release for the module or the unit, and not an earlier version file.
    fn has_own_version(&self, dir: &str) -> bool {
        let is_own = |argument: &Piece| match argument.as_keyword() {
            Some(("engine_version", code)) => {
                let is_declared = |version: String| self.scan.tags.strings.contains(&version);
                argument.is_kept() || starlark::unquote(code).is_none_or(is_declared)
            }
            _ => false,
        };
        let statements = self.scan.checkout.directories[dir].statements();
        statements
            .iter()
            .filter_map(Piece::as_call)
            .any(|(_, arguments)| arguments.iter().any(is_own))
    }

    /// `discover` declares a release only in the extension that has the tag.
    fn require_release(&mut self, dir: &str, engine: Engine, version: &str) {
        let is_discovered = self.scan.discover(dir).is_some_and(|tag| tag.engine == engine);
        if !is_discovered && !self.scan.tags.strings.contains(version) {
            self.warnings.push(
                problem!("some targets use {engine} {version}, which no tag declares")
                    .fix(format!("add {engine}.release(version = {version:?}) to MODULE.bazel")),
            );
        }
    }

    fn binaries(
        &mut self,
        dir: &str,
        module_label: &Value,
        environments: Option<Vec<Environment>>,
    ) -> Vec<Rule> {
        let module = &self.scan.modules[dir];
        let mut shared = vec![("root", module_label.clone())];
        if !module.writes.is_empty() {
            shared.push(("writes", Value::Additions(module.writes.clone())));
        }
        let Some(environments) = environments else {
            let plain = Rule::new(module.engine, "binary", module.engine.name(), shared);
            return if module.is_root { vec![plain] } else { Vec::new() };
        };
        let mut binaries = Vec::new();
        for Environment { name, workspace, var_files, backend_config_files } in environments {
            let mut attributes = shared.clone();
            attributes.extend([
                ("backend_config_files", Value::Ordered(self.labels(dir, &backend_config_files))),
                ("tags", Value::Additions([ENVIRONMENT_TAG.to_owned()].into())),
                ("var_files", Value::Ordered(self.labels(dir, &var_files))),
                ("workspace", workspace.map_or(Value::Absent, Value::Text)),
            ]);
            binaries.push(Rule::new(module.engine, "binary", &name, attributes));
        }
        binaries
    }

    fn checks(&mut self, dir: &str, module_label: &Value, docs_data: Option<Value>) -> Vec<Rule> {
        let (module, directives) =
            (&self.scan.modules[dir], &self.scan.checkout.directories[dir].directives);
        let (engine, target) = (module.engine, ("target", module_label.clone()));
        let has_sources = !module.source.files.is_empty();

        // These run on each engine that the directive names too.
        let mut on_any_engine = Vec::new();
        if has_sources {
            on_any_engine.push(("validate_test", "validate".to_owned(), vec![target.clone()]));
        }
        let is_usual = |file: &String| matches!(path::split(file).0, "" | "tests");
        let mut is_first = !module.test_files.iter().any(is_usual) || self.has_parents_tests(dir);
        if !is_first {
            on_any_engine.push((
                "test",
                "test".to_owned(),
                vec![("root", module_label.clone()), ("test_directory", Value::Absent)],
            ));
        }
        for directory in &module.test_directories {
            let name = if is_first {
                "test".to_owned()
            } else {
                format!("test.{}", directory.replace('/', "+"))
            };
            on_any_engine.push((
                "test",
                name,
                vec![("root", module_label.clone()), ("test_directory", Value::text(directory))],
            ));
            is_first = false;
        }

        let mut checks = Vec::new();
        for (kind, name, attributes) in &on_any_engine {
            checks.push(Rule::new(engine, kind, name, attributes.clone()));
        }
        checks.push(Rule::new(
            engine,
            "fmt_test",
            "fmt",
            vec![("include_data", Value::True), target.clone()],
        ));
        // tflint reads no .tofu file.
        let can_be_linted = module.source.files.iter().any(|file| Engine::Terraform.reads(file));
        if can_be_linted && self.scan.checkout.tool_config(dir, ConfiguredTool::Lint).is_some() {
            checks.push(Rule::new(engine, "lint_test", "lint", vec![target.clone()]));
        }
        if let Some(data) = docs_data.filter(|_| has_sources) {
            for (kind, name) in [("docs_test", "docs"), ("docs", "docs.update")] {
                checks.push(Rule::new(
                    engine,
                    kind,
                    name,
                    vec![("data", data.clone()), target.clone()],
                ));
            }
        }
        for (other, version) in directives.check_engines.iter().filter(|_| !module.is_root) {
            let suffix =
                version.as_ref().map_or(other.to_string(), |version| format!("{other}-{version}"));
            for (kind, name, attributes) in &on_any_engine {
                let mut rule =
                    Rule::new(*other, kind, &format!("{name}.{suffix}"), attributes.clone());
                rule.attributes.extend(
                    version.as_deref().map(|version| ("engine_version", Value::text(version))),
                );
                checks.push(rule);
            }
            if let Some(version) = version {
                self.require_release(dir, *other, version);
            }
        }
        checks.retain(|rule| {
            !directives.skipped_checks.iter().any(|name| rule.name.split('.').next() == Some(name))
        });
        checks
    }

    /// Whether `dir` is a module's `tests`, in which some configuration lies that does not call that module.
    fn has_parents_tests(&self, dir: &str) -> bool {
        let (parent, name) = path::split(dir);
        name == "tests"
            && self.scan.modules.contains_key(parent)
            && !self.scan.modules[dir].descendants.iter().any(|called| called == parent)
    }

    fn lock_rules(&self, dir: &str, module_label: &Value, hub: Option<String>) -> Vec<Rule> {
        let (module, directory) = (&self.scan.modules[dir], &self.scan.checkout.directories[dir]);
        let target = ("target", module_label.clone());
        // Under `discover` the hub knows the lock, so these stay the same wherever the lock moves.
        let (lock, output) = match &hub {
            Some(hub) => (Value::text(hub), Value::Absent),
            None => (Value::text(LOCK_FILE), Value::text(LOCK_FILE)),
        };
        let mut rules = Vec::new();
        if hub.is_some() || directory.has_lock {
            rules.push(Rule::new(
                module.engine,
                "providers_lock_test",
                "providers_lock",
                vec![("lock", lock), target.clone()],
            ));
        }
        if hub.is_some() || directory.has_lock || module.is_root {
            let attributes = vec![("output", output), target];
            rules.push(Rule::new(
                module.engine,
                "providers_lock",
                "providers_lock.update",
                attributes.clone(),
            ));
            // Each engine has its own registry, and so its own entries in the lock.
            let checked_on = directory.directives.check_engines.iter().map(|(engine, _)| *engine);
            let others: BTreeSet<_> =
                checked_on.filter(|other| *other != module.engine && !module.is_root).collect();
            for other in others {
                rules.push(Rule::new(
                    other,
                    "providers_lock",
                    &format!("providers_lock.update.{other}"),
                    attributes.clone(),
                ));
            }
        }
        rules
    }
}
