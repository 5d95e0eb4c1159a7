//! Merges planned targets into a BUILD file, leaving everything else in it as the user wrote it.

use super::{
    generated::{is_environment, is_generated},
    ignored_file, usual_checks,
};
use crate::{
    rule::{Files, RULES, Rule, UNIT_RULES, Value, Writer, role_of},
    scan::{
        binary_calls::{is_from_directive, own_arguments},
        existing::{HEADER, split_at_header},
    },
};
use std::collections::{BTreeMap, BTreeSet};
use tf_protocol::{Engine, names::IGNORE_PATTERNS_FILE};
use tf_workspace::{
    Directives, UNIT_RULE,
    starlark::{self, Piece},
};

/// The functions that a generated file may call, and the files they come from.
pub fn known_symbols(directives: &Directives) -> BTreeMap<String, String> {
    let ours = Engine::ALL.into_iter().flat_map(|engine| {
        RULES.map(|rule| {
            (format!("{engine}_{rule}"), format!("@rules_terraform//{engine}:defs.bzl"))
        })
    });
    let for_units = UNIT_RULES
        .map(|rule| (rule.to_owned(), "@rules_terraform//terragrunt:defs.bzl".to_owned()));
    ours.chain(for_units)
        .chain(directives.mapped_kinds.values().cloned())
        .chain(ignored_file::symbols().map(|symbol| (symbol, format!("//:{IGNORE_PATTERNS_FILE}"))))
        .collect()
}

pub struct Merged {
    pub text: String,
    /// The targets and list items that were there and are not any more.
    pub dropped: Vec<String>,
    /// The planned targets whose name belongs to something else.
    pub clashes: Vec<String>,
}

/// Gives `None` if `old` does not parse.
pub fn merge(old: &str, rules: &[Rule], directives: &Directives) -> Option<Merged> {
    let symbols = known_symbols(directives);
    let (mut head, mut body, mut dropped, mut clashes) =
        (String::new(), Vec::new(), Vec::new(), Vec::new());
    let has_default_visibility = old.contains("default_visibility = ");
    let mut loads: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let (above, below) = split_at_header(old).unwrap_or(("", old));
    let statements = starlark::split(below, '\n')?;
    let rules = usual_checks::fold(rules, &statements, directives);
    let plan_checks = plan_checks_among(&statements, directives);
    let mut pending: Vec<_> = rules.iter().collect();
    for mut statement in statements {
        let (call, name) = (statement.as_call(), statement.name());
        let role = call.as_ref().and_then(|(function, _)| role_of(function, directives));
        let planned = pending
            .iter()
            .position(|rule| is_same_target(&statement, role, rule))
            .map(|index| pending.remove(index));
        let is_now_in_macro =
            name.as_ref().is_some_and(|name| rules.iter().any(|rule| rule.declares.contains(name)));
        match (call, planned) {
            (Some(("load", arguments)), _) => {
                let (file, theirs) = users_own_loads(&arguments, &symbols)?;
                loads.entry(file).or_default().extend(theirs);
                head += &statement.above;
                // The loads are written anew, so their comments move above them.
                for comment in starlark::comments(&format!("{}{}", statement.code, statement.after))
                {
                    head += &format!("#{}\n", comment.text);
                }
                continue;
            }
            _ if statement.is_kept() => {}
            // Such a binary may well use another state than the environment of its name would.
            (_, Some(rule))
                if rule.kind.ends_with("_binary")
                    && rule.get("tags").is_some()
                    && !is_environment(&statement) =>
            {
                clashes.push(rule.name.clone())
            }
            (Some((_, arguments)), Some(rule)) if role == role_of(&rule.kind, directives) => {
                let code = call_text(rule, directives, arguments, has_default_visibility);
                let lost = starlark::literals(&statement.code).into_iter().filter(|literal| {
                    !code.contains(literal)
                        && !is_from_first_releases_glob(&statement.code, literal)
                });
                dropped.extend(lost.map(|literal| format!("{literal} from :{}", rule.name)));
                statement.code = code;
            }
            (_, Some(rule)) => clashes.push(rule.name.clone()),
            _ if is_now_in_macro => continue,
            _ if role.is_some_and(|role| is_generated(&statement, role, Writer::Generate)) => {
                let settings =
                    if role == Some("binary") { own_settings(&statement) } else { String::new() };
                let target = name.map(|name| format!("the target :{name}{settings}"));
                dropped.extend(if role == Some("checks") {
                    Some("its checks".to_owned())
                } else {
                    target
                });
                let apart = statement.above.rsplit_once("\n\n").map_or("", |(apart, _)| apart);
                // A directive holds for the directory, and so outlasts the target beside it.
                let mut above = apart.to_owned();
                for line in statement.above[apart.len()..].lines().chain([&*statement.after]) {
                    if line.contains("gazelle:") {
                        above += &format!("\n{line}\n");
                    }
                }
                statement = Piece { above, ..Piece::default() };
            }
            _ => {}
        }
        // Directives at the top of a file with no loads stay at the top.
        if body.is_empty() && statement.code.is_empty() {
            head += &statement.above;
        } else if !statement.code.is_empty() || !statement.above.trim().is_empty() {
            body.push(statement);
        }
    }
    for rule in pending {
        let inherited = plan_checks.iter().filter(|_| rule.kind.ends_with("_binary")).cloned();
        let code = call_text(rule, directives, inherited.collect(), has_default_visibility);
        body.push(Piece { above: "\n".to_owned(), ..Piece::of(code) });
    }

    add_needed_loads(&mut loads, symbols, &body);
    let body: String = body
        .iter()
        .map(|Piece { above, code, after }| {
            format!("{above}{code}  {after}").trim_end().to_owned() + "\n"
        })
        .collect();
    let header = format!("{above}{HEADER}");
    let sections = [&header, &head, &load_lines(loads), &body];
    let sections: Vec<_> = sections
        .iter()
        .map(|section| section.trim_matches('\n'))
        .filter(|section| !section.is_empty())
        .collect();
    Some(Merged { text: sections.join("\n\n") + "\n", dropped, clashes })
}

fn is_same_target(statement: &Piece, role: Option<&str>, rule: &Rule) -> bool {
    if UNIT_RULES.contains(&rule.kind.as_str()) {
        return statement.name().as_ref() == Some(&rule.name);
    }
    // The macro's name is no target's.
    if role == Some("checks") || rule.kind.ends_with("_checks") {
        return role == Some("checks")
            && rule.kind.ends_with("_checks")
            && statement.name().as_deref() == Some("checks");
    }
    // The plain binary is named after its engine, and stays the same target when that changes.
    let is_plain_binary = role == Some("binary")
        && is_generated(statement, "binary", Writer::Generate)
        && !is_environment(statement);
    statement.name().as_ref() == Some(&rule.name)
        || (is_plain_binary && rule.kind.ends_with("_binary") && rule.get("tags").is_none())
}

/// Names what the user has added to a generated binary, as the end of a sentence.
fn own_settings(binary: &Piece) -> String {
    let mut ours = vec!["name", "plan_checks", "root", "visibility", "writes"];
    if is_environment(binary) {
        ours.extend(["backend_config_files", "tags", "var_files", "workspace"]);
    }
    let mut own = own_arguments(binary);
    own.retain(|name| !ours.contains(&name.as_str()));
    if own.is_empty() { String::new() } else { format!(" with its {}", own.join(" and ")) }
}

/// What guards one deployment of a root must also guard a new one.
fn plan_checks_among(statements: &[Piece], directives: &Directives) -> Option<Piece> {
    statements.iter().find_map(|statement| {
        let (function, _) = statement.as_call()?;
        let checks = statement.argument("plan_checks")?;
        let role =
            role_of(function, directives).filter(|role| ["binary", UNIT_RULE].contains(role));
        let is_ours = role.is_some_and(|role| is_generated(statement, role, Writer::Generate));
        is_ours.then(|| Piece::of(format!("plan_checks = {checks}")))
    })
}

/// The first release wrote out the patterns that `terraform_ignored.bzl` now holds.
fn is_from_first_releases_glob(code: &str, literal: &str) -> bool {
    code.contains(ignored_file::IGNORED) && literal.contains('*')
}

/// The file of a `load` statement, and those of its symbols that we do not manage.
fn users_own_loads(
    arguments: &[Piece],
    ours: &BTreeMap<String, String>,
) -> Option<(String, Vec<String>)> {
    let (file, loaded) = arguments.split_first()?;
    let file = starlark::unquote(&file.code)?;
    let is_ours =
        |code: &str| starlark::unquote(code).is_some_and(|symbol| ours.get(&symbol) == Some(&file));
    let codes = loaded.iter().map(|symbol| symbol.code.clone());
    let theirs = codes.filter(|code| !code.is_empty() && !is_ours(code)).collect();
    Some((file, theirs))
}

/// Loads each of our `symbols` that `body` uses, unless the user loads it from elsewhere.
fn add_needed_loads(
    loads: &mut BTreeMap<String, BTreeSet<String>>,
    symbols: BTreeMap<String, String>,
    body: &[Piece],
) {
    for (symbol, file) in symbols {
        let is_used = |statement: &Piece| {
            statement
                .code
                .split(|c: char| !c.is_alphanumeric() && !"_\"':".contains(c))
                .any(|word| word == symbol)
        };
        if body.iter().any(is_used)
            && !loads.values().flatten().any(|loaded| {
                *loaded == starlark::quote(&symbol) || loaded.starts_with(&format!("{symbol} ="))
            })
        {
            loads.entry(file).or_default().insert(starlark::quote(&symbol));
        }
    }
}

fn load_lines(loads: BTreeMap<String, BTreeSet<String>>) -> String {
    let mut loads: Vec<_> = loads.into_iter().filter(|(_, symbols)| !symbols.is_empty()).collect();
    loads.sort_by_cached_key(|(file, _)| {
        (
            !file.starts_with('@'),
            file.starts_with(':'),
            file.split(':').map(str::to_owned).collect::<Vec<_>>(),
        )
    });
    loads
        .into_iter()
        .map(|(file, symbols)| {
            format!("load({}, {})\n", starlark::quote(&file), Vec::from_iter(symbols).join(", "))
        })
        .collect()
}

/// `arguments` are those that the target has now.
pub fn call_text(
    rule: &Rule,
    directives: &Directives,
    mut arguments: Vec<Piece>,
    has_default_visibility: bool,
) -> String {
    let find = |arguments: &[Piece], name: &str| {
        arguments
            .iter()
            .position(|argument| argument.as_keyword().is_some_and(|(found, _)| found == name))
    };
    let named = find(&arguments, "name").map(|index| arguments.remove(index)).unwrap_or_default();
    arguments.push(Piece { code: format!("name = {}", starlark::quote(&rule.name)), ..named });
    if !rule.visibility.is_empty()
        && !has_default_visibility
        && find(&arguments, "visibility").is_none()
    {
        arguments.push(Piece::of(format!(
            "visibility = {}",
            starlark::list(starlark::strings(&rule.visibility), 4)
        )));
    }
    for (name, value) in &rule.attributes {
        let position = find(&arguments, name);
        if position.is_some_and(|index| arguments[index].is_kept()) {
            continue;
        }
        let old = position.map(|index| arguments.remove(index)).unwrap_or_default();
        let old_code = old.as_keyword().map(|(_, code)| code);
        let code = match value {
            Value::Text(text) => Some(starlark::quote(text)),
            Value::True => Some("True".to_owned()),
            Value::Additions(strings) => Some(with_additions(strings, &old)),
            Value::Ordered(strings) => ordered_text(strings, old_code.unwrap_or("")),
            Value::Files(files) => files_text(files, old_code.unwrap_or("")),
            Value::Table(entries) if entries.is_empty() => None,
            Value::Table(entries) => {
                let entry = |(key, value): (&String, &String)| {
                    Piece::of(format!("{}: {}", starlark::quote(key), starlark::quote(value)))
                };
                Some(starlark::block("{", &Vec::from_iter(entries.iter().map(entry)), "}", 4))
            }
            Value::Absent => None,
        };
        arguments.extend(code.map(|code| Piece { code: format!("{name} = {code}"), ..old }));
    }
    arguments.sort_by_cached_key(rank_of_argument);
    let function = directives.function_for(&rule.kind);
    starlark::block(&format!("{function}("), &arguments, ")", 0)
}

/// Sorts arguments as buildifier does.
pub fn rank_of_argument(argument: &Piece) -> (bool, usize, String) {
    let name = argument.as_keyword().map_or("", |(name, _)| name);
    let first = ["name", "size", "timeout", "testonly", "src", "srcs", "out", "outs"]
        .iter()
        .position(|early| *early == name);
    let rank = first.unwrap_or(if name == "deps" { 99 } else { 50 });
    (argument.code.is_empty(), rank, name.to_owned())
}

/// What is not a plain list is left as it is.
fn with_additions(strings: &BTreeSet<String>, argument: &Piece) -> String {
    let old = argument.as_keyword().map_or("[]", |(_, code)| code);
    if !starlark::is_list(old) {
        return old.to_owned();
    }
    let mut items = starlark::items(old);
    let present: Vec<_> = items.iter().filter_map(|item| starlark::unquote(&item.code)).collect();
    let missing = starlark::strings(strings.iter().filter(|text| !present.contains(text)));
    if missing.is_empty() {
        return old.to_owned();
    }
    items.extend(missing);
    if argument.forbids_sorting() {
        starlark::unsorted_list(&items, 4)
    } else {
        starlark::list(items, 4)
    }
}

/// Those of `tf_binary` directives stay first. The user's kept items come last, and so win.
fn ordered_text(strings: &[String], old: &str) -> Option<String> {
    let kept: Vec<_> = starlark::items(old).into_iter().filter(Piece::is_kept).collect();
    let own = starlark::strings(strings);
    let mut items = starlark::items(old);
    items.retain(|item| is_from_directive(item) && own.iter().all(|other| other.code != item.code));
    items.extend(own);
    items.retain(|item| kept.iter().all(|other| other.code != item.code));
    items.extend(kept);
    if items.is_empty() { None } else { Some(starlark::unsorted_list(&items, 4)) }
}

fn files_text(files: &Files, old: &str) -> Option<String> {
    let terms = starlark::split(old, '+').unwrap_or_default();
    let kept: Vec<_> =
        terms.iter().flat_map(|term| starlark::items(&term.code)).filter(Piece::is_kept).collect();
    let mut listed = starlark::strings(&files.listed);
    listed.retain(|item| kept.iter().all(|other| other.code != item.code));
    listed.extend(kept);

    // A glob with a kept item stays whole, and so does whatever is neither glob nor list.
    let is_glob = |term: &&Piece| ignored_file::is_glob(&term.code);
    let kept_glob = terms
        .iter()
        .filter(is_glob)
        .find(|term| term.code.contains("# keep"))
        .map(|term| term.code.clone());
    let others = terms
        .iter()
        .filter(|term| !is_glob(term) && !term.code.starts_with('['))
        .map(|term| term.code.clone());
    let glob = files.glob.as_ref().map(ignored_file::call);
    let terms: Vec<_> = kept_glob
        .or(glob)
        .into_iter()
        .chain((!listed.is_empty()).then(|| starlark::list(listed, 4)))
        .chain(others)
        .collect();
    (!terms.is_empty()).then(|| terms.join(" + "))
}
