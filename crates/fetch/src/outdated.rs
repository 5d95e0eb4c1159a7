//! Asks the vendors which releases of the engine and the tools there are, for `lock -- -outdated`.

use crate::{
    net::{Link, Network, download_failed},
    releases::ToolInUse,
    step::{StepResult, settled},
};
use serde_json::Value;
use std::collections::BTreeSet;
use tf_address::{SafeUrl, Version};
use tf_base::{problem, text};
use tf_protocol::{
    outdated::{Findings, Kind, Row},
    pins::Usage,
};

/// `declared` has the releases of the engine that the workspace names.
pub fn findings(
    network: &Network,
    modules: Vec<Row>,
    tools: &[ToolInUse],
    declared: BTreeSet<String>,
    usage: &Usage,
) -> StepResult<Findings> {
    let prefix = format!("{}_", network.engine);
    let is_used = !declared.is_empty() || usage.rules.iter().any(|rule| rule.starts_with(&prefix));
    // Every list is asked for before any answer is read, so that Bazel downloads them together.
    let offered = is_used.then(|| settled(engine_releases(network)));
    let rows: Vec<_> = tools.iter().map(|tool| tool_row(network, tool)).collect();
    let mut findings =
        Findings { modules, declared, offered: offered.transpose()?, tools: Vec::new() };
    for (tool, row) in tools.iter().zip(rows) {
        findings
            .tools
            .push((row?, tool.rules.iter().map(|rule| format!("{prefix}{rule}")).collect()));
    }
    Ok(findings)
}

fn engine_releases(network: &Network) -> StepResult<Vec<Version>> {
    let url = network.engine.dialect().release_index_url;
    // One vendor keys its releases by version, and the other lists them with an `id`.
    let index = download_json(network, url)?;
    let names: Vec<_> = match &index["versions"] {
        Value::Object(releases) => releases.keys().map(String::as_str).collect(),
        Value::Array(releases) => releases.iter().filter_map(|it| it["id"].as_str()).collect(),
        _ => Vec::new(),
    };
    let versions: Vec<_> = names.iter().filter_map(|name| name.parse().ok()).collect();
    if versions.is_empty() {
        return Err(problem!("{url} lists no release").into());
    }
    Ok(versions)
}

/// Nothing constrains a tool, so its newest release always fits.
fn tool_row(network: &Network, tool: &ToolInUse) -> StepResult<Row> {
    let mut row = Row::new(Kind::Tool, &tool.name, Some(tool.version.clone()));
    match settled(latest_on_github(network, &tool.repository))? {
        Ok(latest) => {
            row.newest = Some(latest.to_string());
            row.fitting = Some(latest.to_string());
        }
        Err(problem) => row.error = Some(problem.text()),
    }
    Ok(row)
}

/// `repository` has its host, which may be a company's own GitHub.
fn latest_on_github(network: &Network, repository: &str) -> StepResult<Version> {
    let url = match repository.split_once('/').unwrap_or((repository, "")) {
        ("github.com", path) => format!("https://api.github.com/repos/{path}/releases/latest"),
        (host, path) => format!("https://{host}/api/v3/repos/{path}/releases/latest"),
    };
    let release = download_json(network, &url)?;
    let version = Version::parse_lenient(release["tag_name"].as_str().unwrap_or(""));
    Ok(version.map_err(|_| problem!("{url} names no release"))?)
}

/// Through Bazel's downloader, so that a mirror of the vendor's site applies.
fn download_json(network: &Network, url: &str) -> StepResult<Value> {
    let link = Link::written(SafeUrl::new(url));
    let file = network.download("the list of releases", &link, None)?;
    let content = fs_err::read(file.ok_or_else(|| download_failed(&link))?)?;
    Ok(serde_json::from_slice(text::without_bom(&content))
        .map_err(|_| problem!("{url} did not answer with JSON"))?)
}
