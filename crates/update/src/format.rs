//! Formats the sources of every module target that some patterns name.

use crate::rules;
use serde::Deserialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};
use tf_address::path;
use tf_base::{Context, Label, Result, console, files, problem};
use tf_engine::EngineEnv;
use tf_protocol::{Engine, RunfilesKey};
use tf_workspace::{Bazel, Launch, union_of_patterns};

/// Keeps a command line well below any system's limit.
const DIRECTORIES_AT_ONCE: usize = 100;

#[derive(Deserialize)]
pub struct Request {
    engine_name: Engine,
    /// The default release.
    engine: RunfilesKey,
    /// The canonical name of the repository that has a target for each release.
    engines_repository: String,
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
    /// The engine to format with [default: each module's own]
    #[arg(long, alias = "tofu")]
    terraform: Option<PathBuf>,
    /// Target patterns
    #[arg(default_value = "//...")]
    patterns: Vec<String>,
}

pub fn run(launch: &Launch, request: &Request, flags: &Flags) -> Result<i32> {
    let workspace = launch.require_workspace()?;
    let bazel = Bazel::find(launch, flags.bazel.as_deref())?;
    let mut worst = 0;
    for (version, declared) in files_by_version(&bazel, request, &flags.patterns)? {
        let mut names = BTreeSet::new();
        for name in declared {
            // What is not in the checkout is generated.
            if files::is_file(&workspace.join(&name))? {
                names.insert(name);
            }
        }
        let engine = match &flags.terraform {
            Some(engine) => launch.program(engine),
            None if version.is_empty() => launch.runfiles.path(&request.engine)?,
            None => build_release(launch, &bazel, request, &version)?,
        };
        worst = worst.max(format(&engine, &workspace, &names, flags.check)?);
    }
    if flags.check && worst != 0 {
        console::note(format_args!(
            "to format these: bazel run @rules_terraform//{}:format",
            request.engine_name
        ));
    }
    Ok(worst)
}

/// The files that the modules' format tests check. The default version is the empty one.
fn files_by_version(
    bazel: &Bazel,
    request: &Request,
    patterns: &[String],
) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let engine = request.engine_name;
    let expression = format!(
        "let modules = kind('^(terraform|tofu)_(module|unit) rule', {}) in $modules + kind('^{engine}_fmt_test rule', siblings($modules))",
        union_of_patterns(patterns)?
    );
    let attributes = "--proto:output_rule_attrs=data,engine_version,include_data,srcs,tags,target";
    let answer = bazel.output("query", &[rules::OUTPUT, attributes, &expression])?;
    let rules = rules::parse(&answer)?;
    let (tests, modules): (Vec<_>, Vec<_>) =
        rules.iter().partition(|rule| rule.rule_class.ends_with("_fmt_test"));
    let tests: BTreeMap<_, _> = tests.into_iter().map(|test| (test.text("target"), test)).collect();

    let mut files = BTreeMap::<_, BTreeSet<_>>::new();
    for module in modules {
        let is_skipped =
            |tag: &String| request.skipped_tags.contains(&tag.to_lowercase().replace('-', "_"));
        if module.list("tags").iter().any(is_skipped) {
            continue;
        }
        let test = tests.get(module.name.as_str());
        let mut labels: Vec<_> = module.list("srcs").iter().map(Label::new).collect();
        if test.and_then(|test| test.get("include_data")).is_some_and(|flag| flag.boolean_value) {
            let data = module.list("data").iter().map(Label::new);
            labels.extend(data.filter(|label| label.package() == module.name.package()));
        }
        let mut version = test.map_or("", |test| test.text("engine_version"));
        if version.is_empty() && module.rule_class.starts_with(engine.name()) {
            version = module.text("engine_version");
        }
        let names = labels.iter().filter(|label| label.is_in_workspace()).map(Label::file_path);
        let may_be_formatted = |name: &String| {
            engine.reads(name) || name.ends_with(".hcl") || name.ends_with(".tfvars")
        };
        files.entry(version.to_owned()).or_default().extend(names.filter(may_be_formatted));
    }
    Ok(files)
}

fn build_release(
    launch: &Launch,
    bazel: &Bazel,
    request: &Request,
    version: &str,
) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct CliRequest {
        cli: Cli,
    }
    #[derive(Deserialize)]
    struct Cli {
        engine: RunfilesKey,
    }
    let label = Label::new(format!("@@{}//:{version}", request.engines_repository));
    let built = bazel.build_what_it_can(&[label].into())?;
    let Some((_, executable)) = bazel.executables(&built)?.pop_first() else {
        let engine = request.engine_name;
        return Err(problem!("some modules are formatted with {engine} {version}, which cannot be had")
            .fix(format!("see Bazel's error above. If it knows no such target, add {engine}.release(version = {version:?}) to MODULE.bazel")));
    };
    let target = launch.other(&executable);
    target.runfiles.path(&target.request::<CliRequest>()?.cli.engine)
}

/// The engine works on copies, so that it passes over the kinds of file that its release does not format.
fn format(
    engine: &Path,
    workspace: &Path,
    names: &BTreeSet<String>,
    is_check: bool,
) -> Result<i32> {
    let copies = tempfile::tempdir()?;
    let mut originals = Vec::new();
    for name in names {
        let content = fs_err::read(workspace.join(name))?;
        files::write(&copies.path().join(name), &content[..], false)?;
        originals.push((name, content));
    }
    let dirs: BTreeSet<_> = names.iter().map(|name| format!("./{}", path::split(name).0)).collect();
    let mut worst = 0;
    for batch in Vec::from_iter(dirs).chunks(DIRECTORIES_AT_ONCE) {
        let mut command = EngineEnv::hermetic(&[]).command(engine, copies.path());
        let status = command.arg("fmt").args(is_check.then_some("-check")).args(batch).status();
        let status = status.with_context(|| format!("cannot start {}", engine.display()))?;
        worst = worst.max(status.code().unwrap_or(1));
    }
    for (name, original) in originals {
        let formatted = fs_err::read(copies.path().join(name))?;
        if formatted != original {
            files::replace(&workspace.join(name), &formatted)?;
        }
    }
    Ok(worst)
}
