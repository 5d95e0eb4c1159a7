//! Describes the whole workspace to the Gazelle language, as one JSON document on stdout.

use super::{
    binaries::Binaries, binary_arguments, build_file, copies, generated::is_generated, usual_checks,
};
use crate::{
    decide,
    rule::{
        CHECKS_RULE, DIRECTIVE_MARK, Rule, TEMPLATE_RULE, Value, Writer, role_of, unmapped_kind,
    },
    scan::{Findings, hints},
};
use serde::Serialize;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{
    Problem, Result,
    console::{self, Stream},
};
use tf_workspace::{
    BinaryKey, Directory, UNIT_RULE,
    starlark::{self, Piece},
};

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
    /// By binary and attribute, the argument that is to stand there, with its comments. A null removes it.
    arguments: BTreeMap<String, BTreeMap<&'static str, Option<String>>>,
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
    let (mut packages, mut lacks) = (BTreeMap::new(), Vec::new());
    for (dir, rules) in &targets.packages.rules {
        let (directives, existing) = (&directories[dir].directives, directories[dir].statements());
        let has_macro =
            existing.iter().any(|statement| usual_checks::is_macro(statement, directives));
        let is_gazelles = |rule: &&Rule| match role_of(&rule.kind, directives) {
            Some("module" | "binary" | "filegroup" | UNIT_RULE | CHECKS_RULE | TEMPLATE_RULE) => {
                true
            }
            Some("providers_lock" | "providers_lock_test") => {
                let is_usual = ["providers_lock", "providers_lock.update"]
                    .contains(&rule.name.trim_end_matches(".run"));
                let is_there =
                    existing.iter().any(|statement| statement.name().as_ref() == Some(&rule.name));
                is_there || (is_usual && !has_macro)
            }
            _ => false,
        };
        let described = rules
            .iter()
            .filter(is_gazelles)
            .map(|rule| describe_rule(rule, &existing))
            .collect::<Vec<_>>();
        let mut description = PackageDescription {
            is_whole: scan.modules.get(dir).is_none_or(|module| module.is_whole)
                && !findings.units.has_unknown_in(dir),
            stale: stale_rules(&directories[dir], &described),
            rules: described,
            arguments: BTreeMap::new(),
        };
        let settings = targets.binary_settings.get(dir).map_or(&[][..], Vec::as_slice);
        let binaries = Binaries { findings, dir, settings, writer: Writer::Gazelle };
        describe_binaries(&binaries, rules, &mut description, &mut lacks);
        packages.insert(dir.as_str(), description);
    }
    Problem::check(lacks)?;
    let copies = copies::unignored(findings)?;
    let waived = hints::waived_checks(scan);
    let notes = targets.problems.iter().chain(&targets.warnings).chain(&waived).chain(&copies);
    let templates = hints::new_templates(&findings.units);
    let notes = notes.chain(&templates).map(Problem::to_string).collect();
    console::write(
        Stream::Stdout,
        &serde_json::to_string(&WorkspaceDescription { notes, packages })?,
    );
    Ok(0)
}

/// Where `tf_binary` directives have a say, their attributes are worked out as `generate` would
/// write them, and Gazelle only puts them in.
fn describe_binaries(
    binaries: &Binaries,
    rules: &[Rule],
    package: &mut PackageDescription,
    problems: &mut Vec<Problem>,
) {
    let directory = &binaries.findings.scan.checkout.directories[binaries.dir];
    let old = directory.statements();
    if binaries.settings.is_empty() && !old.iter().any(|one| one.code.contains(DIRECTIVE_MARK)) {
        return;
    }
    let mut coming = old.clone();
    if binaries.forbidding_directive().is_none() && (package.is_whole || old.is_empty()) {
        let is_stale = |name: String| package.stale.iter().any(|stale| stale.name == name);
        coming.retain(|one| one.is_kept() || !one.name().is_some_and(is_stale));
        for rule in rules.iter().filter(|rule| is_binary_rule(&rule.kind, directory)) {
            let call =
                |arguments| build_file::call_text(rule, &directory.directives, arguments, false);
            match coming.iter_mut().find(|one| one.name().as_ref() == Some(&rule.name)) {
                Some(one) if one.is_kept() || !is_binary(one, directory) => {}
                Some(one) => one.code = call(arguments_of(one)),
                None => coming.push(Piece::of(call(Vec::new()))),
            }
        }
    }
    let text =
        coming.iter().map(|Piece { above, code, after }| format!("{above}{code}  {after}\n"));
    let text = binaries.update(&String::from_iter(text), problems);
    for new in starlark::split(&text, '\n').unwrap_or_default() {
        let Some(name) = new.name() else { continue };
        let before = old.iter().find(|one| one.name().as_ref() == Some(&name));
        let (before, after) = (before.map(arguments_of).unwrap_or_default(), arguments_of(&new));
        let mut planned = package.rules.iter_mut().find(|rule| rule.name == name);
        for key in BinaryKey::ALL {
            if let Some(rule) = &mut planned {
                rule.settings.remove(key.attribute());
                rule.additions.remove(key.attribute());
            }
            let [was, is] = [&before, &after].map(|arguments| {
                let argument = binary_arguments::find(arguments, key)?;
                Some(starlark::block("", std::slice::from_ref(argument), "", 0))
            });
            if was != is {
                package.arguments.entry(name.clone()).or_default().insert(key.attribute(), is);
            }
        }
    }
}

fn is_binary(statement: &Piece, directory: &Directory) -> bool {
    let call = statement.as_call();
    call.is_some_and(|(function, _)| is_binary_rule(function, directory))
}

fn is_binary_rule(function: &str, directory: &Directory) -> bool {
    matches!(role_of(function, &directory.directives), Some("binary" | UNIT_RULE))
}

fn arguments_of(statement: &Piece) -> Vec<Piece> {
    statement.as_call().map(|(_, arguments)| arguments).unwrap_or_default()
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
    let arguments = old.map(arguments_of).unwrap_or_default();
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
            Value::Table(entries) if entries.is_empty() => json!(null),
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

fn stale_rules(directory: &Directory, wanted: &[RuleDescription]) -> Vec<StaleRule> {
    let mut stale = Vec::new();
    // Gazelle itself reports a file that does not parse.
    for statement in directory.statements() {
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
