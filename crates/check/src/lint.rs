//! Runs tflint on a staged module, and reports each finding as a JUnit case.

use crate::{
    native_test,
    staged::{self, ConfigRequest, StagedModule},
};
use serde::Deserialize;
use std::{collections::BTreeMap, process::Stdio};
use tf_base::{
    Context, Problem, Result,
    console::{self, Stream},
    files, problem,
};
use tf_config::{DiskTree, LintConfig, Tree, file_names};
use tf_deploy::install;
use tf_engine::TestReport;
use tf_protocol::{Engine, RunfilesKey};
use tf_workspace::{ConfiguredTool, Launch};

/// What tflint exits with when it has findings that count.
const EXIT_HAS_FINDINGS: i32 = 2;

#[derive(Deserialize)]
pub struct Request {
    stage: staged::Request,
    config: Option<ConfigRequest>,
    /// By their paths in tflint's directory of plugins.
    plugins: BTreeMap<String, RunfilesKey>,
}

/// What `--format=json` prints.
#[derive(Deserialize)]
struct Verdict {
    issues: Vec<Issue>,
    errors: Vec<Failure>,
}

#[derive(Deserialize)]
struct Issue {
    rule: Rule,
    message: String,
    range: Range,
    /// For a finding in a called module, the way there.
    #[serde(default)]
    callers: Vec<Range>,
}

#[derive(Deserialize)]
struct Rule {
    name: String,
    severity: String,
    link: String,
}

#[derive(Deserialize)]
struct Failure {
    #[serde(default)]
    summary: String,
    message: String,
    range: Option<Range>,
}

#[derive(Deserialize)]
struct Range {
    filename: String,
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: usize,
}

pub fn run(launch: &Launch, request: &Request) -> Result<i32> {
    let staged = StagedModule::create(launch, &request.stage)?;
    refuse_unread_sources(&staged)?;
    let mut command = staged.command()?;
    let config = install_config(launch, request, &staged)?;
    command
        .args(["--format=json", "--no-color"])
        .arg(format!("--config={}", staged.top.join(config).display()))
        .args(&launch.arguments)
        .env("TFLINT_DISABLE_VERSION_CHECK", "1")
        .env("TFLINT_PLUGIN_DIR", staged.scratch("plugins"));
    let output = command.stdin(Stdio::null()).output().context("cannot start tflint")?;
    console::write(Stream::Stderr, &staged.without_stage(&String::from_utf8_lossy(&output.stderr)));
    let Ok(verdict) = serde_json::from_slice::<Verdict>(&output.stdout) else {
        console::write(Stream::Stdout, &String::from_utf8_lossy(&output.stdout));
        return Err(
            problem!("tflint gave no verdict").fix("see its message above, and pass no --format")
        );
    };

    let code = output.status.code().unwrap_or(1);
    let label = request.stage.label.as_str();
    let mut report = TestReport::new(label, &str::to_owned);
    let place = |range: &Range| {
        let file = if range.filename.is_empty() { "." } else { &range.filename };
        format!("{}:{}", staged.source_path(file), range.start.line.max(1))
    };
    for Issue { rule, message, range, callers } in &verdict.issues {
        let headline = format!("{}: {}: {message} ({})", place(range), rule.severity, rule.name);
        let mut details: Vec<_> =
            callers.iter().map(|caller| format!("through {}", place(caller))).collect();
        details.extend(Some(rule.link.clone()).filter(|link| !link.is_empty()));
        let indented: String = details.iter().map(|line| format!("    {line}\n")).collect();
        console::write(Stream::Stdout, &format!("{headline}\n{indented}"));
        let case = format!("{} at {}", rule.name, place(range));
        let file = staged.source_path(&range.filename);
        report.add_finding(&file, &case, &headline, &details.join("\n"), code == EXIT_HAS_FINDINGS);
    }
    for Failure { summary, message, range } in &verdict.errors {
        let parts = [
            range.as_ref().map_or(String::new(), place),
            summary.clone(),
            staged.without_stage(message),
        ];
        let text = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": ");
        console::error(&Problem::new(&text));
        report.fail(&text);
    }
    if verdict.issues.is_empty() && verdict.errors.is_empty() {
        if code != 0 {
            return Err(problem!("tflint failed with no finding").fix("see its message above"));
        }
        report = TestReport::passed(label);
    }
    native_test::save(&report)?;
    Ok(code)
}

/// tflint passes over `.tofu` files in silence.
fn refuse_unread_sources(staged: &StagedModule) -> Result<()> {
    let names = DiskTree(staged.dir.clone()).list("")?;
    let sources = file_names::configuration(staged.manifest.engine, &names);
    let unread: Vec<_> =
        sources.iter().copied().filter(|name| !Engine::Terraform.reads(name)).collect();
    if unread.is_empty() {
        return Ok(());
    }
    let problem =
        problem!("tflint does not read {} of {}", unread.join(", "), staged.manifest.label)
            .fix("give a file the ending .tf to have it checked");
    if file_names::configuration(Engine::Terraform, &names).is_empty() {
        return Err(problem);
    }
    console::warn(problem);
    Ok(())
}

/// Stages the configuration and the plugins that it names. Gives its stage path.
fn install_config(launch: &Launch, request: &Request, staged: &StagedModule) -> Result<String> {
    let found = staged.config(ConfiguredTool::Lint, request.config.as_ref())?;
    let (name, mut text) = found.unwrap_or((".tflint.hcl".to_owned(), String::new()));
    let config = LintConfig::parse(&name, &text)?;
    let plugins_dir = staged.scratch("plugins");
    fs_err::create_dir(&plugins_dir)?;

    let engine = staged.manifest.engine;
    let mut problems = Vec::new();
    for plugin in &config.plugins {
        let path = plugin.path() + std::env::consts::EXE_SUFFIX;
        let missing = |remedy: String| {
            problem!("nothing supplies the plugin {:?}", plugin.name)
                .at(plugin.place.clone())
                .fix(remedy)
        };
        match request.plugins.get(&plugin.path()).or(request.plugins.get(&path)) {
            Some(key) => {
                let program = fs_err::canonicalize(launch.runfiles.path(key)?)?;
                install::link_or_copy(&program, &plugins_dir.join(path))?;
            }
            None if plugin.release.is_some() => problems.push(missing(format!(
                "name this file in the target's config, and in {engine}.tool(name = \"tflint\", configs = [...]) in MODULE.bazel"
            ))),
            // This one comes with tflint.
            None if plugin.name == "terraform" => {}
            None => problems.push(missing(format!(
                "give it a source and a version, or list an executable called {} in the target's plugins",
                plugin.executable()
            ))),
        }
    }
    Problem::check(problems)?;

    if let Some(written) = &config.plugin_dir {
        let ours = serde_json::json!(plugins_dir).to_string();
        let lines = text.lines().zip(1..).map(|(line, number)| {
            if number == written.place().line {
                line.replace(written.text(), &ours)
            } else {
                line.to_owned()
            }
        });
        text = lines.map(|line| line + "\n").collect();
    }
    files::write(&staged.top.join(&name), text.as_bytes(), false)?;
    Ok(name)
}
