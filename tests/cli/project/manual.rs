//! The manual's snippets, links and versions are true.

use support::checkout::{snippet, snippets, source, sources};

/// The snippets that come from no example, by a text in each. A Bazel case runs each, except Gazelle's
/// BUILD file, which needs the Bazel Central Registry.
const RUN_BY_TESTS: [&str; 14] = [
    "# app/BUILD.bazel",
    "roots = [\"//app:main.tf\"])",
    "terraform.release(",
    "terraform_check_test(",
    "git_override(",
    "version = \"rs.",
    "build_with.gazelle(",
    "terraform.discover(",
    "gazelle_binary(",
    "terraform_provider(",
    "terraform_external_module(",
    "vars = {",
    "backend_config_files",
    "writes = [",
];

fn pages() -> Vec<(String, String)> {
    sources(|name| {
        ["CHANGELOG.md", "README.md"].contains(&name)
            || (name.starts_with("docs/") && name.ends_with(".md"))
    })
}

/// Without comments, and without what formatting may change.
fn bare(starlark: &str) -> String {
    let code = starlark.lines().flat_map(|line| line.split('#').next());
    code.flat_map(str::split_whitespace).collect::<String>().replace(",)", ")").replace(",]", "]")
}

#[test]
fn every_starlark_snippet_is_from_an_example_or_is_run() {
    let examples: String =
        sources(|name| name.starts_with("examples/")).iter().map(|(_, text)| bare(text)).collect();
    // A Bazel case loads all the examples of the reference.
    for (name, page) in pages().into_iter().filter(|(name, _)| name != "docs/reference.md") {
        for block in snippets(&page, "starlark") {
            let is_run = RUN_BY_TESTS.iter().any(|text| block.contains(text));
            assert!(is_run || examples.contains(&bare(&block)), "{name}:\n{block}");
        }
    }
    assert!(source("examples/testing/.bazelrc").contains(&snippet(
        "docs/testing.md",
        "text",
        "--aspects"
    )));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (name, page) in pages() {
        for link in page
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let this = testkit::checkout().join(&name);
            let target = if file.is_empty() { this } else { this.with_file_name(file) };
            assert!(target.exists(), "{name}: {link}");
            let is_anchor = |heading: &str| {
                let words = heading.trim_start_matches('#').trim().to_lowercase();
                heading.starts_with('#')
                    && words
                        .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
                        .replace(' ', "-")
                        == anchor
            };
            assert!(
                anchor.is_empty() || fs_err::read_to_string(target).unwrap().lines().any(is_anchor),
                "{name}: {link}"
            );
        }
    }
}

/// Bazel enforces `bazel_compatibility`, so that is the version that everything else must name.
#[test]
fn every_mention_of_the_oldest_bazel_agrees_with_the_module() {
    let declaration = regex_lite::Regex::new(r#"bazel_compatibility = \[">=(\d+\.\d+)\.0"\]"#);
    let oldest = declaration.unwrap().captures(&source("MODULE.bazel")).unwrap()[1].to_owned();

    let mention = regex_lite::Regex::new(r"Bazel (\d+(?:\.\d+)*)\s+or\s+later").unwrap();
    let mut files = Vec::new();
    for (name, text) in pages().into_iter().chain(sources(|name| name.ends_with(".bzl"))) {
        for found in mention.captures_iter(&text) {
            assert_eq!(found[1], oldest, "in {name}");
            files.push(name.clone());
        }
    }
    assert!(files.iter().any(|name| name == "README.md"), "{files:?}");
    assert!(files.iter().any(|name| name.ends_with(".bzl")), "{files:?}");
}

/// A default that `cargo xtask versions` has moved, or a new program for the tests, must reach that page.
#[test]
fn the_limits_name_each_default_version_and_the_versions_that_are_run() {
    let (limits, environment) = (source("docs/limits.md"), source("environment.yml"));
    let tools: serde_json::Map<_, _> = serde_json::from_str(&source(testkit::TOOLS_TABLE)).unwrap();
    let mut defaults: Vec<_> = tools
        .iter()
        .map(|(name, tool)| (name.as_str(), tool["default_version"].as_str().unwrap().to_owned()))
        .collect();
    for engine in ["terraform", "tofu"] {
        let table = source(&format!("{engine}/private/versions.bzl"));
        let default = table.lines().find_map(|line| line.strip_prefix("DEFAULT_VERSION = "));
        defaults.push((engine, default.unwrap().replace('"', "")));
    }
    for (name, default) in defaults {
        let pin = regex_lite::Regex::new(&format!(r"[ /](?:open)?{name}(?:=|@v)([\d.]+)")).unwrap();
        let mut run: Vec<_> = Vec::new();
        for found in pin.captures_iter(&environment) {
            if !run.contains(&found[1].to_owned()) {
                run.push(found[1].to_owned());
            }
        }
        let row = format!("| {name} | {default} | {} |", run.join(", "));
        assert!(limits.contains(&row), "docs/limits.md lacks {row}");
    }
}
