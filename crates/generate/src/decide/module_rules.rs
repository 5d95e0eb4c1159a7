//! The targets of a module: itself, its binaries and its checks.

use super::{data::without_what_comes_along, targets::Targets};
use crate::{
    rule::{ENVIRONMENT_TAG, Glob, PUBLIC, Rule, Value, Writer, is_package_name, label},
    scan::environments::Environment,
};
use std::collections::BTreeSet;
use tf_address::path;
use tf_protocol::{Engine, names::LOCK_FILE};
use tf_workspace::ConfiguredTool;

/// The paths that the targets of one module name.
pub struct NamedPaths {
    data: BTreeSet<String>,
    /// Present if it gets the targets of terraform-docs.
    docs: Option<BTreeSet<String>>,
    environments: Option<Vec<Environment>>,
}

impl NamedPaths {
    pub fn all(&self) -> impl Iterator<Item = &String> {
        let environments = self.environments.iter().flatten();
        let settings =
            environments.flat_map(|one| one.var_files.iter().chain(&one.backend_config_files));
        self.data.iter().chain(self.docs.iter().flatten()).chain(settings)
    }
}

impl Targets<'_> {
    pub fn named_paths(&mut self, dir: &str, writer: Writer) -> NamedPaths {
        let (needs, module) = (&self.findings.needs[dir], &self.scan.modules[dir]);
        if !needs.problems.is_empty() && needs.environments.as_ref().is_none_or(Vec::is_empty) {
            self.unsure.insert(dir.to_owned());
        }
        self.problems.extend_from_slice(&needs.problems);
        self.warnings.extend_from_slice(&needs.warnings);
        let to_name = |paths| without_what_comes_along(paths, &self.packages.rules, dir, module);
        NamedPaths {
            data: to_name(&needs.data),
            docs: needs.docs.as_ref().filter(|_| writer == Writer::Generate).map(to_name),
            environments: needs.environments.clone(),
        }
    }

    pub fn module_rules(&mut self, dir: &str, needs: NamedPaths, is_called: bool) -> Vec<Rule> {
        let directives = &self.scan.checkout.directories[dir].directives;
        let hub = if directives.hubs.is_none() { self.scan.discovered_hub(dir, dir) } else { None };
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

    /// An executable cannot share its name with a file or a directory of its package.
    fn is_name_of_entry(&self, dir: &str, rule: &Rule) -> bool {
        let directories = &self.scan.checkout.directories;
        let has_own_file_name =
            rule.kind.ends_with("_docs_test") || rule.kind.ends_with("_lint_test");
        (directories.contains_key(&path::child(dir, &rule.name)) && !has_own_file_name)
            || directories[dir].files.contains(&rule.name)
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
        // This keeps the aspect off it.
        if self.findings.units.partial_modules.contains_key(dir) {
            attributes.push(("tags", Value::Additions(["no_validate".to_owned()].into())));
        }
        attributes.extend(self.engine_version(dir, engine).map(|value| ("engine_version", value)));
        let visibility = match &directory.directives.visibility[..] {
            _ if module.is_root && !is_called => Vec::new(),
            [] => vec![PUBLIC.to_owned()],
            labels => labels.to_vec(),
        };
        Rule { visibility, ..Rule::new(engine, "module", &self.module_name(dir), attributes) }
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
        // Stacks and other roots name a binary from their own packages. A macro of the user's may
        // not take the attribute, so it is left to decide.
        let mapped_kinds = &self.scan.checkout.directories[dir].directives.mapped_kinds;
        let binary = |name: &str, attributes| {
            let mut rule = Rule::new(module.engine, "binary", name, attributes);
            if !mapped_kinds.contains_key(&rule.kind) {
                rule.visibility.push(PUBLIC.to_owned());
            }
            rule
        };
        let Some(environments) = environments else {
            let plain = binary(module.engine.name(), shared);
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
            binaries.push(binary(&name, attributes));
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
        if has_sources && !self.findings.units.partial_modules.contains_key(dir) {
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
        // Only the lock of a unit can have the right providers.
        if self.findings.units.partial_modules.get(dir).is_some_and(|it| it.lacks_providers) {
            return rules;
        }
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
