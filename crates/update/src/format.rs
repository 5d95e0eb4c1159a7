//! Formats the sources of every module target that some patterns name.

use crate::bazel::{self, Bazel};
use anyhow::{Context, Result};
use serde::Deserialize;
use std::{collections::BTreeSet, path::PathBuf};
use tf_engine::{EngineEnv, Launch, report::note};
use tf_manifest::Engine;

/// Keeps a command line well below any system's limit.
const FILES_AT_ONCE: usize = 100;

#[derive(Deserialize)]
pub struct Request {
    engine_name: Engine,
    engine: String,
    /// The tags that opt a module out, in lower case and with `_` for `-`.
    skipped_tags: Vec<String>,
}

/// Formats the sources of module targets.
#[derive(clap::Parser)]
pub struct Flags {
    /// List the files that need formatting and fail, without changing them
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", default_value = "false", action = clap::ArgAction::Set)]
    check: bool,
    /// The Bazel to query with [default: $BAZEL_REAL, else bazel or bazelisk on PATH]
    #[arg(long)]
    bazel: Option<PathBuf>,
    /// The engine to format with [default: the toolchain's]
    #[arg(long, alias = "tofu")]
    terraform: Option<PathBuf>,
    /// Target patterns
    #[arg(default_value = "//...")]
    patterns: Vec<String>,
}

#[derive(Deserialize)]
struct Target {
    rule: Rule,
}

#[derive(Deserialize)]
struct Rule {
    attribute: Vec<Attribute>,
}

#[derive(Deserialize)]
struct Attribute {
    name: String,
    #[serde(default, rename = "stringListValue")]
    values: Vec<String>,
}

pub fn run(launch: &Launch, request: &Request, flags: &Flags) -> Result<i32> {
    let workspace = launch.require_workspace()?;
    let is_formatted = |name: &str| {
        name.ends_with(".tf") || (request.engine_name == Engine::Tofu && name.ends_with(".tofu"))
    };
    let mut files = BTreeSet::new();
    let expression =
        format!("kind('^(terraform|tofu)_module rule', {})", bazel::union(&flags.patterns)?);
    let query = [
        "query",
        "--output=streamed_jsonproto",
        "--proto:output_rule_attrs=srcs,tags",
        &expression,
    ];
    for line in Bazel::find(launch, flags.bazel.as_deref())?.output(&query)?.lines() {
        let Target { rule } = serde_json::from_str(line).context("cannot read Bazel's answer")?;
        let values = |name| {
            rule.attribute
                .iter()
                .filter(move |attribute| attribute.name == name)
                .flat_map(|attribute| &attribute.values)
        };
        if !values("tags")
            .any(|tag| request.skipped_tags.contains(&tag.to_lowercase().replace('-', "_")))
        {
            let paths =
                values("srcs").filter_map(|label| label.strip_prefix("//")?.split_once(':'));
            files.extend(paths.map(|(package, name)| tf_address::path::child(package, name)));
        }
    }
    // What is not in the checkout is generated.
    let files: Vec<_> = files
        .into_iter()
        .filter(|file| is_formatted(file) && workspace.join(file).is_file())
        .collect();

    let engine = flags.terraform.as_ref().map_or_else(
        || launch.runfiles.path(&request.engine),
        |engine| Ok(bazel::program(launch, engine)),
    )?;
    let mut worst = 0;
    for batch in files.chunks(FILES_AT_ONCE) {
        let mut command = EngineEnv::hermetic(&[]).command(&engine, &workspace);
        command
            .arg("fmt")
            .args(flags.check.then_some("-check"))
            .args(batch.iter().map(|file| format!("./{file}")));
        worst = worst.max(
            command
                .status()
                .with_context(|| format!("cannot start {}", engine.display()))?
                .code()
                .unwrap_or(1),
        );
    }
    if flags.check && worst != 0 {
        note(format_args!(
            "to format these: bazel run @rules_terraform//{}:format",
            request.engine_name
        ));
    }
    Ok(worst)
}
