//! Refreshes the tables of the engines' and the tools' releases from the vendors' lists of checksums.
//!
//! No release is ever dropped. Whoever uses it would need a new fact, and `--lockfile_mode=error` would fail.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::{collections::BTreeMap, path::PathBuf, process::Command};

const NEWEST: usize = 3;
const PLATFORMS: [&str; 5] =
    ["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"];

/// The engine, its index of releases, and what comes before a version in a release's address.
const VENDORS: [[&str; 3]; 2] = [
    [
        "terraform",
        "releases.hashicorp.com/terraform/index.json",
        "releases.hashicorp.com/terraform/",
    ],
    ["tofu", "get.opentofu.org/tofu/api.json", "github.com/opentofu/opentofu/releases/download/v"],
];

#[derive(clap::Args)]
pub struct Options {
    /// Goes before each vendor's host, for a mirror that serves <prefix><host>/<path>
    #[arg(long, default_value = "https://")]
    prefix: String,
    /// Write the tables below this directory instead of the checkout
    #[arg(long)]
    out: Option<PathBuf>,
}

type Version = [u32; 3];
type Table = BTreeMap<Version, BTreeMap<String, String>>;

pub fn refresh(options: &Options) -> Result<()> {
    let download = |address: &str| {
        let url = format!("{}{address}", options.prefix);
        let output = Command::new("curl")
            .args(["--fail", "--location", "--silent", "--show-error", "--url", &url])
            .output()
            .context("cannot start curl")?;
        ensure!(
            output.status.success(),
            "cannot get {url}: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    };
    // All are worked out before any is written.
    let mut refreshed = Vec::new();
    for [engine, index, releases] in VENDORS {
        let file = format!("{engine}/private/versions.bzl");
        let old = fs_err::read_to_string(testkit::checkout().join(&file))?;
        let mut table = read_table(&old);
        for version in
            newest(&download(index)?).with_context(|| format!("{index} lists no release"))?
        {
            let name = format!("{engine}_{}_", text(version));
            let sums = checksums(
                &download(&format!("{releases}{}/{name}SHA256SUMS", text(version)))?,
                &name,
            )?;
            ensure!(
                *table.entry(version).or_insert_with(|| sums.clone()) == sums,
                "{name}SHA256SUMS differs from {file}. Ask the vendor why before you trust it"
            );
        }
        refreshed.push((file, write_table(old.lines().next().unwrap_or(""), &table)));
    }
    refreshed.push((testkit::TOOLS_TABLE.to_owned(), refresh_tools(&download)?));
    for (file, text) in refreshed {
        let path = options.out.clone().unwrap_or_else(testkit::checkout).join(file);
        fs_err::create_dir_all(path.with_file_name(""))?;
        fs_err::write(&path, text)?;
        eprintln!("Wrote {}", path.display());
    }
    Ok(())
}

/// Adds the checksums of each tool's default and latest release, and makes the latest the default.
fn refresh_tools(download: &dyn Fn(&str) -> Result<String>) -> Result<String> {
    let file = testkit::TOOLS_TABLE;
    let mut table: BTreeMap<String, Value> =
        serde_json::from_slice(&fs_err::read(testkit::checkout().join(file))?)?;
    for (name, tool) in &mut table {
        let field = |value: &Value| value.as_str().unwrap_or("").to_owned();
        let repository = field(&tool["repository"]);
        let index = format!(
            "api.github.com/repos/{}/releases/latest",
            repository.trim_start_matches("github.com/")
        );
        let tag = field(&serde_json::from_str::<Value>(&download(&index)?)?["tag_name"]);
        let latest = parse(tag.trim_start_matches('v'))
            .map(text)
            .with_context(|| format!("{index} names no release"))?;
        for version in [field(&tool["default_version"]), latest.clone()] {
            let named = |value: &Value| field(value).replace("{version}", &version);
            let list = named(&tool["checksums_file"]);
            let listing = download(&format!("{repository}/releases/download/v{version}/{list}"))?;
            let mut sums = serde_json::Map::new();
            for platform in PLATFORMS {
                let digest = digest_of(&listing, &named(&tool["files"][platform]));
                let digest = digest.with_context(|| {
                    format!("the {list} of {name} {version} has no checksum for {platform}")
                })?;
                sums.insert(platform.to_owned(), digest.into());
            }
            let known = std::mem::replace(&mut tool["checksums"][&version], sums.into());
            ensure!(
                known.is_null() || known == tool["checksums"][&version],
                "the {list} of {name} {version} differs from {file}. Ask the vendor why before you trust it"
            );
        }
        tool["default_version"] = latest.into();
    }
    Ok(serde_json::to_string_pretty(&table)? + "\n")
}

fn digest_of<'a>(listing: &'a str, file: &str) -> Option<&'a str> {
    let mut entries = listing.lines().filter_map(|line| line.split_once(' '));
    let (digest, _) = entries.find(|(_, name)| name.trim_matches([' ', '*']) == file)?;
    Some(digest)
        .filter(|digest| digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// `None` for a prerelease.
fn parse(version: &str) -> Option<Version> {
    version.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn text([major, minor, patch]: Version) -> String {
    format!("{major}.{minor}.{patch}")
}

/// One vendor keys its releases by version, and the other lists them with an `id`.
fn newest(index: &str) -> Option<Vec<Version>> {
    let mut versions: Vec<_> = match &serde_json::from_str::<Value>(index).ok()?["versions"] {
        Value::Object(releases) => releases.keys().filter_map(|name| parse(name)).collect(),
        other => {
            other.as_array()?.iter().filter_map(|release| parse(release["id"].as_str()?)).collect()
        }
    };
    versions.sort_unstable_by(|a, b| b.cmp(a));
    versions.truncate(NEWEST);
    Some(versions).filter(|versions| !versions.is_empty())
}

fn checksums(sums: &str, name: &str) -> Result<BTreeMap<String, String>> {
    let of = |platform: &str| {
        let digest = digest_of(sums, &format!("{name}{platform}.zip"));
        Ok((
            platform.to_owned(),
            digest
                .with_context(|| format!("{name}SHA256SUMS has no checksum for {platform}"))?
                .to_owned(),
        ))
    };
    PLATFORMS.into_iter().map(of).collect()
}

fn read_table(bzl: &str) -> Table {
    let (mut table, mut version) = (Table::new(), None);
    for line in bzl.lines() {
        match (&line.split('"').collect::<Vec<_>>()[..], version) {
            ([_, name, ": {"], _) => version = parse(name),
            ([_, platform, ": ", digest, ","], Some(version)) => {
                table
                    .entry(version)
                    .or_default()
                    .insert((*platform).to_owned(), (*digest).to_owned());
            }
            _ => {}
        }
    }
    table
}

fn write_table(docstring: &str, table: &Table) -> String {
    let default = table.keys().last().copied().map(text).unwrap_or_default();
    let mut bzl = format!("{docstring}\n\nDEFAULT_VERSION = {default:?}\n\nCHECKSUMS = {{\n");
    for (version, sums) in table {
        let sums: String = sums
            .iter()
            .map(|(platform, digest)| format!("        {platform:?}: {digest:?},\n"))
            .collect();
        bzl += &format!("    {:?}: {{\n{sums}    }},\n", text(*version));
    }
    bzl + "}\n"
}
