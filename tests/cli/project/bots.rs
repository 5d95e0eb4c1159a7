//! What the example tells Renovate and Dependabot to edit. `tests/bazel/pipeline/workflows/bots.rs` has what
//! happens then.

use regex_lite::{Captures, Regex};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use support::checkout::source;

/// The named groups that patterns have captured.
type Groups = BTreeMap<String, String>;

fn renovate() -> Value {
    serde_json::from_str(&source("examples/pipeline/.github/renovate.json")).unwrap()
}

fn patterns(list: &Value) -> Vec<Regex> {
    let texts = list.as_array().unwrap().iter().map(|text| text.as_str().unwrap());
    // Renovate wants the pattern of a file's name between slashes.
    texts.map(|text| Regex::new(text.trim_matches('/')).unwrap()).collect()
}

/// Looks for each pattern within the matches of the one before it.
fn search(patterns: &[Regex], text: &str, outer: &Groups) -> Vec<Groups> {
    let Some((pattern, inner)) = patterns.split_first() else { return vec![outer.clone()] };
    let mut found = Vec::new();
    for captures in pattern.captures_iter(text) {
        let mut groups = outer.clone();
        for name in pattern.capture_names().flatten() {
            groups.extend(captures.name(name).map(|it| (name.to_owned(), it.as_str().to_owned())));
        }
        found.extend(search(inner, &captures[0], &groups));
    }
    found
}

/// Knows the two forms of Handlebars that the configuration uses.
fn fill(template: &str, groups: &Groups) -> String {
    let choice =
        r"\{\{#if (?:(\w+)|\(equals (\w+) '(.*?)'\))\}\}([^{]*)(?:\{\{else\}\}([^{]*))?\{\{/if\}\}";
    let choose = |found: &Captures| {
        let holds = match found.get(1) {
            Some(name) => groups.contains_key(name.as_str()),
            None => groups[&found[2]] == found[3],
        };
        found.get(if holds { 4 } else { 5 }).map_or("", |text| text.as_str()).to_owned()
    };
    Regex::new(choice).unwrap().replace_all(template, choose).into_owned()
}

/// The repository and version of each release that the regex managers find in a file.
fn releases(file: &str, text: &str) -> Vec<String> {
    let mut releases = Vec::new();
    for manager in renovate()["customManagers"].as_array().unwrap() {
        if !patterns(&manager["managerFilePatterns"]).iter().any(|name| name.is_match(file)) {
            continue;
        }
        let patterns = patterns(&manager["matchStrings"]);
        let is_recursive = manager["matchStringsStrategy"] == "recursive";
        for chain in patterns.chunks(if is_recursive { patterns.len() } else { 1 }) {
            for groups in search(chain, text, &Groups::new()) {
                let repository = fill(manager["depNameTemplate"].as_str().unwrap(), &groups);
                releases.push(format!("{repository} {}", groups["currentValue"]));
            }
        }
    }
    releases
}

/// `statement` must give `expected` with either line end and either kind of quotes.
#[track_caller]
fn assert_finds(file: &str, statement: &str, expected: &[&str]) {
    let text = format!("\u{feff}first()\n{statement}\nlast(version = \"9.9.9\")\n");
    for text in [text.replace('\n', "\r\n"), text.replace('"', "'"), text] {
        assert_eq!(releases(file, &text), expected, "{text}");
    }
}

#[test]
fn renovate_finds_the_engines_tags_however_they_are_written() {
    for (engine, repository) in
        [("terraform", "hashicorp/terraform"), ("tofu", "opentofu/opentofu")]
    {
        for tag in ["toolchain", "release"] {
            for arguments in [
                "version = \"1.9.8\"",
                "version=\"1.9.8\",",
                "\n    version = \"1.9.8\",\n",
                "\n    # Not version = \"1.0.0\" (too old).\n    version = \"1.9.8\",  # Why.\n",
            ] {
                let statement = format!("{engine}.{tag}({arguments})");
                for file in ["MODULE.bazel", "infra/terraform.MODULE.bazel"] {
                    assert_finds(file, &statement, &[&format!("{repository} 1.9.8")]);
                }
            }
        }
    }
    for other in [
        "# terraform.toolchain(version = \"1.9.8\")",
        "terraform.toolchain(version = VERSION)",
        "python.toolchain(version = \"3.13.0\")",
        "bazel_dep(name = \"rules_terraform\", version = \"1.0.0\")",
    ] {
        assert_finds("MODULE.bazel", other, &[]);
    }
    assert_eq!(
        releases("MODULE.bazel", &source("examples/pipeline/MODULE.bazel")).len(),
        source("examples/pipeline/MODULE.bazel").matches("version = ").count()
    );
}

#[test]
fn renovate_finds_every_tool_where_the_rules_fetch_it() {
    let table: BTreeMap<String, Value> =
        serde_json::from_str(&source(testkit::TOOLS_TABLE)).unwrap();
    for (tool, entry) in table {
        let repository = entry["repository"].as_str().unwrap().strip_prefix("github.com/").unwrap();
        let (name, version) = (format!("name = \"{tool}\""), "version = \"1.2.3\"");
        for statement in [
            format!("terraform.tool({name}, {version})"),
            format!("tofu.tool({version}, {name})"),
            format!("tofu.tool(\n    {name},\n    configs = [\"//ci:a.hcl\"],\n    {version},\n)"),
            format!("terraform.tool(\n    {version},  # Why (not).\n    {name},\n)"),
            format!("terraform.tool(name = \"tflint\")\nterraform.tool({name}, {version})"),
        ] {
            assert_finds("MODULE.bazel", &statement, &[&format!("{repository} 1.2.3")]);
        }
    }
}

#[test]
fn renovate_tells_the_engine_of_each_engine_version() {
    let (terraform, tofu) = ("hashicorp/terraform 1.9.8", "opentofu/opentofu 1.9.8");
    let version = "engine_version = \"1.9.8\"";
    for (statement, expected) in [
        (format!("terraform_module(name = \"a\", srcs = glob([\"*.tf\"]), {version})"), terraform),
        (
            format!(
                "tofu_module(\n    srcs = tofu_srcs(),\n    # 1) Why.\n    {version},  # keep\n)"
            ),
            tofu,
        ),
        (format!("terraform_module(name = \"a\")\ntofu_binary({version}, name = \"b\")"), tofu),
        (format!("terragrunt_binary(\n    # engine = \"tofu\",\n    {version},\n)"), terraform),
        (format!("terragrunt_binary(\n    engine = \"tofu\",\n    {version},\n)"), tofu),
        (format!("terragrunt_binary({version}, engine = \"tofu\")"), tofu),
    ] {
        assert_finds("app/BUILD.bazel", &statement, &[expected]);
    }
    assert_finds("BUILD", &format!("tofu_module(\n    # {version},\n)\nother({version})"), &[]);
}

#[test]
fn renovate_reads_the_version_file_of_opentofu() {
    for text in ["1.9.1", "v1.9.1\n", "\u{feff}1.9.1\r\n", "# Not 1.8.0.\r\n1.9.1  # Why.\r\n"] {
        assert_eq!(releases("app/.opentofu-version", text), ["opentofu/opentofu 1.9.1"], "{text}");
    }
    assert_eq!(releases(".opentofu-version", "latest:^1.9.1\n"), [""; 0]);
}

#[test]
fn neither_bot_moves_the_rules_themselves() {
    let rules = renovate()["packageRules"].take();
    let is_off = |rule: &Value| {
        rule["matchDepNames"] == json!(["rules_terraform"]) && rule["enabled"] == false
    };
    assert!(rules.as_array().unwrap().iter().any(is_off));

    let dependabot: Value =
        serde_norway::from_str(&source("examples/pipeline/.github/dependabot.yml")).unwrap();
    let mut updates = dependabot["updates"].as_array().unwrap().iter();
    let bazel = updates.find(|update| update["package-ecosystem"] == "bazel").unwrap();
    assert_eq!(bazel["ignore"], json!([{"dependency-name": "rules_terraform"}]));
}
