//! Describes the whole workspace to the Gazelle language, as one JSON document on stdout.

use crate::{
    generated::{Writer, is_generated, role_of, unmapped_kind},
    scan::Scan,
    starlark,
    targets::{Rule, Targets, Value},
};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{
    Problem, Result,
    console::{self, Stream},
};
use tf_workspace::Directory;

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
    visibility: &'a [String],
}

#[derive(Serialize)]
struct StaleRule {
    kind: String,
    name: String,
}

pub fn describe(scan: &Scan) -> Result<i32> {
    let directories = &scan.checkout.directories;
    // A bad directive would put the wrong targets into every directory below it.
    Problem::check(
        directories.values().flat_map(|directory| directory.problems.clone()).collect(),
    )?;
    let targets = Targets::of(scan, |_| true);
    let mut packages = BTreeMap::new();
    for (dir, rules) in &targets.packages {
        let is_gazelles = |rule: &&Rule| {
            !rule.kind.ends_with("_test") || rule.kind.ends_with("_providers_lock_test")
        };
        let rules: Vec<_> = rules.iter().filter(is_gazelles).map(describe_rule).collect();
        let description = PackageDescription {
            is_whole: scan.modules.get(dir).is_none_or(|module| module.is_whole),
            stale: stale_rules(&directories[dir], &rules),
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

fn describe_rule(rule: &Rule) -> RuleDescription<'_> {
    let (mut strings, mut lists, mut additions) =
        (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for (name, value) in &rule.attributes {
        match value {
            Value::Text(text) => {
                strings.insert(*name, text.as_str());
            }
            Value::Additions(added) => {
                additions.insert(*name, added);
            }
            Value::Files(files) => {
                lists.insert(*name, files.matched.iter().chain(&files.listed).collect());
            }
        }
    }
    RuleDescription {
        kind: &rule.kind,
        name: &rule.name,
        strings,
        lists,
        additions,
        visibility: &rule.visibility,
    }
}

fn stale_rules(directory: &Directory, wanted: &[RuleDescription]) -> Vec<StaleRule> {
    let Some((_, text)) = &directory.build_file else { return Vec::new() };
    let mut stale = Vec::new();
    // Gazelle itself reports a file that does not parse.
    for statement in starlark::split(text, '\n').unwrap_or_default() {
        let (Some((function, _)), Some(name)) = (statement.as_call(), statement.name()) else {
            continue;
        };
        let Some(role) = role_of(function, &directory.directives) else { continue };
        // We write one module in a directory, so while it has targets any other module is the user's.
        let is_users_module = role == "module" && !wanted.is_empty();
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
