//! The targets of a Terragrunt unit.

use super::targets::Targets;
use crate::{
    rule::{CHECKS_RULE, PUBLIC, Rule, UNIT_NAME, Value, is_package_name, label},
    scan::units::{Unit, Units},
};
use tf_address::path;
use tf_base::problem;
use tf_workspace::UNIT_RULE;

impl Targets<'_> {
    pub fn unit_rules(&mut self, dir: &str, unit: &Unit, units: &Units) -> Vec<Rule> {
        let scan = self.scan;
        let directives = &scan.checkout.directories[dir].directives;
        let hub = if directives.hubs.is_none() { scan.discovered_hub(dir) } else { None };
        let mut deps = Vec::from_iter(
            directives.hubs.iter().flatten().map(|name| format!("@{name}")).chain(hub.clone()),
        );
        if deps.is_empty() {
            self.warnings.push(problem!("no hub gives Terragrunt units their providers and sources").fix(format!(
                "add {0}.discover(name = \"tf\", dirs = [\".\"]) and use_repo({0}, \"tf\") to MODULE.bazel, and run again", unit.engine
            )));
        }
        let own_children = scan.modules.get(dir).into_iter().flat_map(|module| &module.children);
        for module in unit
            .source_dir
            .iter()
            .filter(|module| *module != dir)
            .chain(own_children)
            .filter(|module| is_package_name(module))
        {
            deps.push(label(module, &self.module_name(module)));
        }

        let is_source = |file: &str| !file.contains('/') && unit.engine.reads(file);
        let mut data =
            self.packages.files(dir, "", self.packages.everything_in(dir), |file| !is_source(file));
        let is_in_glob = |file: &&String| {
            path::below(dir, file).is_some_and(|name| data.matched.iter().any(|own| own == name))
        };
        let others = Vec::from_iter(unit.files.iter().filter(|file| !is_in_glob(file)));
        data.listed.extend(self.labels(dir, others));

        // A dependency that is no unit is an ordinary root.
        let binary = |other: &String| match scan.modules.get(other) {
            Some(root)
                if !units.evaluated.contains_key(other) && !units.unknown.contains(other) =>
            {
                label(other, root.engine.name())
            }
            _ => label(other, UNIT_NAME),
        };
        let engine = match unit.engine.name() {
            // The macro's default.
            "terraform" => Value::Absent,
            name => Value::text(name),
        };
        let text = |text: &str| if text.is_empty() { Value::Absent } else { Value::text(text) };
        let mut attributes = vec![
            ("after", Value::list(unit.after.iter().map(binary))),
            ("data", Value::Files(data)),
            ("dependencies", Value::list(unit.dependencies.iter().map(binary))),
            ("deps", Value::list(deps)),
            ("engine", engine.clone()),
            ("providers", Value::Table(unit.generated.providers.clone())),
            ("source", text(&unit.source)),
        ];
        attributes
            .extend(self.engine_version(dir, unit.engine).map(|value| ("engine_version", value)));
        let visibility = if directives.visibility.is_empty() {
            vec![PUBLIC.to_owned()]
        } else {
            directives.visibility.clone()
        };

        let offline = if unit.works_offline { None } else { Some("validate".to_owned()) };
        let checks = vec![
            ("binary", Value::Text(format!(":{UNIT_NAME}"))),
            ("engine", engine),
            ("hub", text(&hub.unwrap_or_default())),
            ("prefix", text(if scan.modules.contains_key(dir) { "terragrunt." } else { "" })),
            ("skip", Value::list(directives.skipped_checks.iter().cloned().chain(offline))),
        ];
        vec![
            Rule {
                kind: UNIT_RULE.to_owned(),
                name: UNIT_NAME.to_owned(),
                attributes,
                visibility,
                declares: Vec::new(),
            },
            Rule {
                kind: CHECKS_RULE.to_owned(),
                name: CHECKS_RULE.to_owned(),
                attributes: checks,
                ..Rule::default()
            },
        ]
    }
}
