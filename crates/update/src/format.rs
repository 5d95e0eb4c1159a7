//! Formats the sources of every module target that some patterns name.

use serde::Deserialize;
use std::{collections::BTreeSet, path::PathBuf};
use tf_base::{Context, Label, Result, console};
use tf_engine::EngineEnv;
use tf_protocol::{Engine, RunfilesKey};
use tf_workspace::{Bazel, Launch, union_of_patterns};

/// Keeps a command line well below any system's limit.
const FILES_AT_ONCE: usize = 100;

#[derive(Deserialize)]
pub struct Request {
    engine_name: Engine,
    engine: RunfilesKey,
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
    // The engines do not format JSON.
    let is_formatted = |name: &str| request.engine_name.reads(name) && !name.ends_with(".json");
    let mut files = BTreeSet::new();
    let expression =
        format!("kind('^(terraform|tofu)_module rule', {})", union_of_patterns(&flags.patterns)?);
    let query = ["--output=streamed_jsonproto", "--proto:output_rule_attrs=srcs,tags", &expression];
    for line in Bazel::find(launch, flags.bazel.as_deref())?.output("query", &query)?.lines() {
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
            let sources = values("srcs").map(Label::new).filter(Label::is_in_workspace);
            files.extend(sources.map(|label| label.file_path()));
        }
    }
    // What is not in the checkout is generated.
    let files: Vec<_> = files
        .into_iter()
        .filter(|file| is_formatted(file) && workspace.join(file).is_file())
        .collect();

    let engine = flags.terraform.as_ref().map_or_else(
        || launch.runfiles.path(&request.engine),
        |engine| Ok(launch.program(engine)),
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
        console::note(format_args!(
            "to format these: bazel run @rules_terraform//{}:format",
            request.engine_name
        ));
    }
    Ok(worst)
}
