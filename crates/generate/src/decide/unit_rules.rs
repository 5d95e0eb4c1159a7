//! The targets of a Terragrunt unit.

use super::targets::Targets;
use crate::{
    rule::{CHECKS_RULE, PUBLIC, Rule, TEMPLATE_RULE, UNIT_NAME, Value, is_package_name, label},
    scan::units::{Unit, Units},
};
use std::collections::BTreeMap;
use tf_address::path;
use tf_base::problem;
use tf_workspace::UNIT_RULE;

pub fn template_rule() -> Rule {
    Rule { kind: TEMPLATE_RULE.to_owned(), name: TEMPLATE_RULE.to_owned(), ..Rule::default() }
}

/// Rules with no attributes, which leave the targets of a generated unit as they are.
pub fn unchanged_rules(name: &str) -> [Rule; 2] {
    [(UNIT_RULE, name.to_owned()), (CHECKS_RULE, format!("{name}.checks"))]
        .map(|(kind, name)| Rule { kind: kind.to_owned(), name, ..Rule::default() })
}

fn text(text: &str) -> Value {
    if text.is_empty() { Value::Absent } else { Value::text(text) }
}

impl Targets<'_> {
    pub fn unit_rules(&mut self, dir: &str, unit: &Unit, units: &Units) -> Vec<Rule> {
        let (scan, package) = (self.scan, units.package_of(dir));
        let directives = &scan.checkout.directories[package].directives;
        let hub = if directives.hubs.is_none() { scan.discovered_hub(package, dir) } else { None };
        let mut deps = Vec::from_iter(
            directives.hubs.iter().flatten().map(|name| format!("@{name}")).chain(hub.clone()),
        );
        if deps.is_empty() {
            self.warnings.push(problem!("no hub gives Terragrunt units their providers and sources").fix(format!(
                "add {0}.discover(name = \"tf\", dirs = [\".\"]) and use_repo({0}, \"tf\") to MODULE.bazel, and run again", unit.engine
            )));
        }
        let own_children = scan.modules.get(dir).into_iter().flat_map(|module| &module.children);
        let template = unit.copied.iter().flat_map(|copied| &copied.template);
        let modules = (unit.source_dir.iter().chain(own_children).chain(template))
            .filter(|module| *module != dir && scan.modules.contains_key(*module));
        for module in modules.filter(|module| is_package_name(module)) {
            deps.push(label(module, &self.module_name(module)));
        }

        let engine = match unit.engine.name() {
            // The macro's default.
            "terraform" => Value::Absent,
            name => Value::text(name),
        };
        let mut attributes = vec![
            ("deps", Value::list(deps)),
            ("engine", engine.clone()),
            ("providers", Value::Table(unit.generated.providers.clone())),
            ("source", text(&unit.source)),
        ];
        attributes.extend(self.files_of_unit(package, unit));
        attributes.extend(self.dependencies_of_unit(package, unit, units));
        let version = self.engine_version(package, unit.engine);
        attributes.extend(version.map(|value| ("engine_version", value)));

        let (name, checks_name, prefix) = match units.homes.get(dir).map(|home| &home.name) {
            Some(name) => (name.as_str(), format!("{name}.checks"), format!("{name}.")),
            None if scan.modules.contains_key(dir) => {
                (UNIT_NAME, CHECKS_RULE.to_owned(), format!("{UNIT_NAME}."))
            }
            None => (UNIT_NAME, CHECKS_RULE.to_owned(), String::new()),
        };
        let offline = if unit.works_offline { None } else { Some("validate".to_owned()) };
        let checks = vec![
            ("binary", Value::Text(format!(":{name}"))),
            ("engine", engine),
            ("hub", text(&hub.unwrap_or_default())),
            ("prefix", text(&prefix)),
            ("skip", Value::list(directives.skipped_checks.iter().cloned().chain(offline))),
        ];
        vec![
            Rule {
                kind: UNIT_RULE.to_owned(),
                name: name.to_owned(),
                attributes,
                visibility: vec![PUBLIC.to_owned()],
                declares: Vec::new(),
            },
            Rule {
                kind: CHECKS_RULE.to_owned(),
                name: checks_name,
                attributes: checks,
                ..Rule::default()
            },
        ]
    }

    fn files_of_unit(&mut self, package: &str, unit: &Unit) -> Vec<(&'static str, Value)> {
        if let Some(copied) = &unit.copied {
            let data = self.labels(package, unit.files.iter().chain(&copied.template));
            return vec![
                ("data", Value::list(data)),
                ("generated_from", Value::Table(copied.generation.copies.clone())),
                ("path", Value::text(&copied.generation.path)),
                ("stack_data", Value::list(self.labels(package, &copied.stack_files))),
            ];
        }
        let is_source = |file: &str| !file.contains('/') && unit.engine.reads(file);
        let everything = self.packages.everything_in(package);
        let mut data = self.packages.files(package, "", everything, |file| !is_source(file));
        let is_in_glob = |file: &&String| {
            path::below(package, file)
                .is_some_and(|name| data.matched.iter().any(|own| own == name))
        };
        let others = Vec::from_iter(unit.files.iter().filter(|file| !is_in_glob(file)));
        data.listed.extend(self.labels(package, others));
        vec![("data", Value::Files(data))]
    }

    fn dependencies_of_unit(
        &self,
        package: &str,
        unit: &Unit,
        units: &Units,
    ) -> [(&'static str, Value); 3] {
        let is_unit = |dir: &str| units.evaluated.contains_key(dir) || units.unknown.contains(dir);
        let binary = |dir: &String| match (units.homes.get(dir), self.scan.modules.get(dir)) {
            (Some(home), _) if home.package == package => format!(":{}", home.name),
            (Some(home), _) => label(&home.package, &home.name),
            (None, Some(root)) if !is_unit(dir) => label(dir, root.engine.name()),
            (None, _) => label(dir, UNIT_NAME),
        };
        let mut paths = BTreeMap::new();
        for dir in unit.after.union(&unit.dependencies) {
            paths.extend(
                units.homes.get(dir).map(|it| (binary(dir), path::relative(&it.package, dir))),
            );
        }
        [
            ("after", Value::list(unit.after.iter().map(binary))),
            ("dependencies", Value::list(unit.dependencies.iter().map(binary))),
            ("dependency_paths", Value::Table(paths)),
        ]
    }
}
