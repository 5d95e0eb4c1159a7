//! docs/reference.md, from what Bazel itself reads in the doc strings.

use super::{
    doc_extract::{BEHIND_MACROS, Message},
    reference_examples::example,
    source,
};
use crate::context::BazelContext;
use std::collections::{BTreeMap, HashMap};

/// From each row of an optional attribute to the title of the section that has it.
type ShownRows = HashMap<String, String>;

/// The section of a rule, an aspect or a tag. It only names the optional attributes that an earlier one explains.
fn section(symbol: &Message, title: &str, example: &str, shown: &mut ShownRows) -> String {
    assert!(!symbol.get("doc_string").is_empty(), "{title} has no doc string");
    let mut rows = String::new();
    let mut shared: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for attribute in symbol.all("attribute") {
        let (name, doc) = (attribute.get("name"), attribute.get("doc_string"));
        if doc == "A unique name for this target." {
            continue;
        }
        assert!(!doc.is_empty(), "{name} of {title} has no doc string");
        let kind = match attribute.get("type") {
            "STRING_DICT" if name == "inputs" => "dict".to_owned(),
            "LABEL_DICT_UNARY" => "dict of labels".to_owned(),
            other => other.to_lowercase().replace('_', " "),
        };
        let note = match (attribute.get("mandatory"), attribute.get("default_value")) {
            ("true", _) => ", required".to_owned(),
            (_, "" | "\"\"" | "[]" | "{}" | "None") => String::new(),
            (_, default) => format!(", default `{default}`"),
        };
        let row = format!("| `{name}` | {kind}{note} | {} |\n", doc.replace('|', "\\|"));
        if let Some(earlier) = shown.get(&row) {
            shared.entry(earlier.clone()).or_default().push(format!("`{name}`"));
            continue;
        }
        rows += &row;
        if attribute.get("mandatory") != "true" {
            shown.insert(row, title.to_owned());
        }
    }
    let mut links = String::new();
    for (earlier, names) in shared {
        let anchor = earlier.replace('.', "");
        links += &wrapped(&format!("As for [`{earlier}`](#{anchor}): {}.", names.join(", ")));
    }
    let table = if rows.is_empty() {
        rows
    } else {
        format!("\n| Attribute | Type | Meaning |\n|---|---|---|\n{rows}")
    };
    format!("\n## {title}\n\n{}\n{example}{links}{table}", symbol.get("doc_string"))
}

/// In lines of at most 120 columns.
fn wrapped(sentence: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in sentence.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < 120 => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines.join("\n") + "\n"
}

/// The section of a macro or a provider, whose `parts` have no types.
fn listing(symbol: &Message, title: &str, parts: &str, example: &str) -> String {
    let row = |part: &Message| format!("| `{}` | {} |\n", part.get("name"), part.get("doc_string"));
    let rows: String = symbol.all(parts).map(row).collect();
    let doc = symbol.get("doc_string").trim_end();
    format!("\n## {title}\n\n{doc}\n{example}\n| Name | Meaning |\n|---|---|\n{rows}")
}

#[test]
fn the_reference_is_that_of_the_doc_strings() {
    let context = BazelContext::new("terraform");
    let defs = source("terraform/defs.bzl");
    let symbols = defs.lines().filter_map(|line| Some(line.split_once(" = _")?.0));
    let file_of = |symbol: &str| match BEHIND_MACROS
        .iter()
        .find(|(rule, _)| symbol == format!("terraform_{rule}"))
    {
        Some((_, file)) => format!("terraform/private:{file}"),
        None => "terraform:defs.bzl".to_owned(),
    };
    let all = symbols
        .map(|symbol| (symbol, file_of(symbol)))
        .chain(
            ["terragrunt_binary", "terragrunt_checks"]
                .map(|symbol| (symbol, "terragrunt:defs.bzl".to_owned())),
        )
        .chain([("terraform", "terraform:extensions.bzl".to_owned())]);
    let (loads, exports): (String, String) = all
        .map(|(symbol, file)| {
            (
                format!("load('@rules_terraform//{file}', _{symbol} = '{symbol}')\n"),
                format!("{symbol} = _{symbol}\n"),
            )
        })
        .unzip();
    context.write("all.bzl", &(loads + &exports));
    let deps = [
        "@rules_terraform//terraform:defs_bzl",
        "@rules_terraform//terragrunt:defs_bzl",
        "@rules_terraform//terraform:extensions_bzl",
    ];
    context.write(
        "BUILD.bazel",
        &format!("starlark_doc_extract(name = 'all', src = 'all.bzl', deps = {deps:?})"),
    );
    context.build("//:all.textproto");

    let module = Message::read("", &mut context.read("bazel-bin/all.textproto").lines());
    let mut page = "# Reference\n\n<!-- Made from the .bzl doc strings by: WRITE_REFERENCE=1 cargo xtask test reference -->\n\n\
        Load a rule or an aspect from `@rules_terraform//terraform:defs.bzl`, or from the file of its own name\n\
        there, and the extension from `extensions.bzl`. Each has a `tofu` twin in `@rules_terraform//tofu`.\n\
        The two macros for Terragrunt are in `@rules_terraform//terragrunt:defs.bzl`.\n"
        .to_owned();
    let shown = &mut ShownRows::new();
    for rule in module.all("rule_info") {
        let name = rule.get("rule_name");
        page += &section(rule, name, &example(name), shown);
    }
    for aspect in module.all("aspect_info") {
        let example = "[Checks and tests](testing.md#aspects) has the lines for `.bazelrc`.\n";
        page += &section(aspect, aspect.get("aspect_name"), example, shown);
    }
    for function in module.all("func_info") {
        let name = function.get("function_name");
        page += &listing(function, name, "parameter", &example(name));
    }
    for provider in module.all("provider_info") {
        page += &listing(provider, provider.get("provider_name"), "field_info", "");
    }
    for tag in module.all("module_extension_info").flat_map(|extension| extension.all("tag_class"))
    {
        let name = format!("terraform.{}", tag.get("tag_name"));
        page += &section(tag, &name, &example(&name), shown);
    }
    assert_eq!(
        page.matches("\n## terraform_").count() + page.matches("\n## Terraform").count(),
        defs.matches(" = _").count(),
        "a symbol is missing"
    );

    if std::env::var_os("WRITE_REFERENCE").is_some() {
        fs_err::write(testkit::checkout().join("docs/reference.md"), &page).unwrap();
    }
    assert!(
        source("docs/reference.md") == page,
        "docs/reference.md has drifted: WRITE_REFERENCE=1 cargo xtask test reference"
    );
}
