//! Describes the whole workspace to the Gazelle language, as one JSON document on stdout.

use super::{generated::is_generated, usual_checks};
use crate::{
    decide,
    rule::{Rule, Value, Writer, role_of, unmapped_kind},
    scan::Findings,
};
use serde::Serialize;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{
    Problem, Result,
    console::{self, Stream},
};
use tf_workspace::{Directory, starlark::Piece};

#[derive(Serialize)]
struct WorkspaceDescription<'a> {
    notes: BTreeSet<String>,
    packages: BTreeMap<&'a str, PackageDescription<'a>>,
}

#[derive(Serialize)]
struct PackageDescription<'a> {
    /// False if one of the directory's files could not be read.
    is_whole: bool,
    rules: Vec<RuleDescription<'a>>,
    /// The targets that Gazelle wrote earlier, and that are no longer wanted.
    stale: Vec<StaleRule>,
}

#[derive(Serialize)]
struct RuleDescription<'a> {
    kind: &'a str,
    name: &'a str,
    strings: BTreeMap<&'a str, &'a str>,
    lists: BTreeMap<&'a str, BTreeSet<&'a String>>,
    /// Strings to add to a list, from which nothing is to be removed.
    additions: BTreeMap<&'a str, &'a BTreeSet<String>>,
    /// Values for attributes that Gazelle does not merge. A null removes the attribute.
    settings: BTreeMap<&'a str, serde_json::Value>,
    visibility: &'a [String],
}

#[derive(Serialize)]
struct StaleRule {
    kind: String,
    name: String,
}

pub fn describe(findings: &Findings) -> Result<i32> {
    let scan = &findings.scan;
    let directories = &scan.checkout.directories;
    // A bad directive would put the wrong targets into every directory below it.
    Problem::check(scan.checkout.problems())?;
    let targets = decide::targets(findings, Writer::Gazelle);
    scan.checkout.check_git()?;
    let unknown_versions = BTreeSet::from_iter(targets.unknown_versions.values().cloned());
    Problem::check(Vec::from_iter(unknown_versions))?;
    let has_units = directories.keys().any(|dir| scan.checkout.declared_unit(dir).is_some());
    let mut packages = BTreeMap::new();
    for (dir, rules) in &targets.packages.rules {
        let (directives, existing) = (&directories[dir].directives, directories[dir].statements());
        let has_macro =
            existing.iter().any(|statement| usual_checks::is_macro(statement, directives));
        let is_gazelles = |rule: &&Rule| match role_of(&rule.kind, directives) {
            Some("module" | "binary" | "filegroup") => true,
            Some("providers_lock" | "providers_lock_test") => {
                let is_usual = ["providers_lock", "providers_lock.update"]
                    .contains(&rule.name.trim_end_matches(".run"));
                let is_there =
                    existing.iter().any(|statement| statement.name().as_ref() == Some(&rule.name));
                is_there || (is_usual && !has_macro)
            }
            _ => false,
        };
        let rules: Vec<_> =
            rules.iter().filter(is_gazelles).map(|rule| describe_rule(rule, &existing)).collect();
        let description = PackageDescription {
            is_whole: scan.modules.get(dir).is_none_or(|module| module.is_whole),
            stale: stale_rules(&directories[dir], &rules, has_units),
            rules,
        };
        packages.insert(dir.as_str(), description);
    }
    let notes = targets.problems.iter().chain(&targets.warnings).map(Problem::to_string).collect();
    console::write(
        Stream::Stdout,
        &serde_json::to_string(&WorkspaceDescription { notes, packages })?,
    );
    Ok(0)
}

fn describe_rule<'a>(rule: &'a Rule, existing: &[Piece]) -> RuleDescription<'a> {
    let mut described = RuleDescription {
        kind: &rule.kind,
        name: &rule.name,
        strings: BTreeMap::new(),
        lists: BTreeMap::new(),
        additions: BTreeMap::new(),
        settings: BTreeMap::new(),
        visibility: &rule.visibility,
    };
    let old = existing.iter().find(|statement| statement.name().as_ref() == Some(&rule.name));
    let arguments =
        old.and_then(|old| old.as_call()).map(|(_, arguments)| arguments).unwrap_or_default();
    for (name, value) in &rule.attributes {
        let is_kept = arguments.iter().any(|argument| {
            argument.as_keyword().is_some_and(|(other, _)| other == *name)
                && (argument.is_kept() || argument.code.contains("# keep"))
        });
        let setting = match value {
            Value::Text(text) if ["engine_version", "workspace"].contains(name) => json!(text),
            Value::Ordered(items) if !items.is_empty() => json!(items),
            Value::Ordered(_) | Value::Absent => json!(null),
            Value::True => json!(true),
            Value::Table(entries) => json!(entries),
            Value::Text(text) => {
                described.strings.insert(*name, text.as_str());
                continue;
            }
            Value::Additions(added) => {
                described.additions.insert(*name, added);
                continue;
            }
            Value::Files(files) => {
                described.lists.insert(*name, files.matched.iter().chain(&files.listed).collect());
                continue;
            }
        };
        if !is_kept {
            described.settings.insert(*name, setting);
        }
    }
    described
}

fn stale_rules(
    directory: &Directory,
    wanted: &[RuleDescription],
    has_units: bool,
) -> Vec<StaleRule> {
    let mut stale = Vec::new();
    // Gazelle itself reports a file that does not parse.
    for statement in directory.statements() {
        let (Some((function, _)), Some(name)) = (statement.as_call(), statement.name()) else {
            continue;
        };
        let Some(role) = role_of(function, &directory.directives) else { continue };
        // We write one module in a directory, so while it has targets any other module is the user's.
        let is_users_module = role == "module" && !wanted.is_empty();
        // Only `generate` asks Terragrunt, and so knows what its units need.
        if has_units && role == "filegroup" {
            continue;
        }
        let is_wanted = wanted.iter().any(|rule| rule.name == name);
        if !is_wanted && !is_users_module && is_generated(&statement, role, Writer::Gazelle) {
            stale.push(StaleRule {
                kind: unmapped_kind(function, &directory.directives).to_owned(),
                name,
            });
        }
    }
    stale
}
