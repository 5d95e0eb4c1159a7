//! docs/reference.md, from what Bazel itself reads in the doc strings.

use super::{
    doc_extract::{BEHIND_MACROS, Message},
    source,
};
use crate::context::BazelContext;

fn section(symbol: &Message, title: &str) -> String {
    assert!(!symbol.get("doc_string").is_empty(), "{title} has no doc string");
    let mut rows = String::new();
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
        rows += &format!("| `{name}` | {kind}{note} | {} |\n", doc.replace('|', "\\|"));
    }
    let table = if rows.is_empty() {
        rows
    } else {
        format!("\n| Attribute | Type | Meaning |\n|---|---|---|\n{rows}")
    };
    format!("\n## {title}\n\n{}\n{table}", symbol.get("doc_string"))
}

/// The section of a macro or a provider, whose `parts` have no types.
fn listing(symbol: &Message, title: &str, parts: &str) -> String {
    let row = |part: &Message| format!("| `{}` | {} |\n", part.get("name"), part.get("doc_string"));
    let rows: String = symbol.all(parts).map(row).collect();
    format!("\n## {title}\n\n{}\n\n| Name | Meaning |\n|---|---|\n{rows}", symbol.get("doc_string"))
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
    for (kind, name) in [("rule_info", "rule_name"), ("aspect_info", "aspect_name")] {
        page.extend(module.all(kind).map(|symbol| section(symbol, symbol.get(name))));
    }
    page.extend(
        module
            .all("func_info")
            .map(|function| listing(function, function.get("function_name"), "parameter")),
    );
    page.extend(
        module
            .all("provider_info")
            .map(|provider| listing(provider, provider.get("provider_name"), "field_info")),
    );
    let tags = module.all("module_extension_info").flat_map(|extension| extension.all("tag_class"));
    page.extend(tags.map(|tag| section(tag, &format!("terraform.{}", tag.get("tag_name")))));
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
