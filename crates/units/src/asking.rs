//! Asks Terragrunt itself what the units of a checkout are. It gets an engine that does nothing.

use crate::only_looking;
use serde::Deserialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tempfile::TempDir;
use tf_base::{Context, Place, Problem, Result, files, problem};
use tf_engine::{
    EngineEnv,
    terragrunt::{self, LogLine, Rendered},
};
use tf_protocol::{Engine, names::UNIT_FILE};

pub const PLACEHOLDER: &str = "an-output-that-is-not-known";

/// Tells our own program that Terragrunt has started it as its engine, and which outputs to print.
pub(crate) const AS_ENGINE: &str = "RULES_TERRAFORM_AS_IDLE_ENGINE";

/// What is kept of the environment when a unit is evaluated as a test would.
const KEPT_FOR_TESTS: [&str; 3] = ["PATH", "SYSTEMROOT", "TMPDIR"];

pub struct Terragrunt<'a> {
    program: PathBuf,
    top: &'a Path,
    scratch: TempDir,
    /// What a unit's target adds to the environment.
    pub variables: EngineEnv,
}

/// One entry of `find --json`. Its paths count from the top.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Listed {
    pub path: String,
    pub include: BTreeMap<String, String>,
    pub reading: Vec<String>,
}

pub struct Evaluation {
    pub rendered: Rendered,
    /// Whether Terragrunt had to leave something out, such as an input that is a dependency's output.
    pub has_errors: bool,
    /// The files in which those errors lie, from the top. They may be a dependency's.
    pub faulty_files: BTreeSet<String>,
}

/// What to print, if this process is Terragrunt's engine.
pub fn answer_of_idle_engine() -> Option<String> {
    let outputs = std::env::var(AS_ENGINE).ok()?;
    if std::env::args_os().nth(1)? == "-version" {
        return Some(terragrunt::version_line(Engine::Terraform, "1.9.0"));
    }
    Some(outputs)
}

/// Made-up outputs, with each name that the text takes from some `outputs`.
pub fn placeholders(text: &str) -> String {
    let after = text.split(".outputs").skip(1).map(|rest| rest.trim_start_matches(['.', '[', '"']));
    let names = after
        .filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next());
    let output = serde_json::json!({"sensitive": false, "type": "string", "value": PLACEHOLDER});
    serde_json::Value::from_iter(names.map(|name| (name, output.clone()))).to_string()
}

fn cannot_evaluate(dir: &str, errors: String) -> Problem {
    problem!("Terragrunt cannot evaluate this unit\n{}", brief(errors))
        .at(Place { file: tf_address::path::child(dir, UNIT_FILE), line: 1 })
        .fix("supply the variable, file or credentials that it names, and run generate again. `# gazelle:exclude` leaves a unit out")
}

impl<'a> Terragrunt<'a> {
    pub fn new(program: PathBuf, top: &'a Path) -> Result<Self> {
        Ok(Self { program, top, scratch: tempfile::tempdir()?, variables: EngineEnv::default() })
    }

    /// The directory from which all paths count.
    pub fn top(&self) -> &'a Path {
        self.top
    }

    /// It says nothing of a unit that it cannot read, so the caller must not take this for all of them.
    pub fn find(&self) -> Result<Vec<Listed>> {
        let (mut command, _stand_ins) = self.command("", false)?;
        let output = command
            .args(["find", "--json", "--include", "--reading", "--dependencies"])
            .output()
            .context("cannot start Terragrunt")?;
        serde_json::from_slice(&output.stdout).map_err(|_| {
            problem!("terragrunt find failed\n{}", errors(&output.stderr, self.top))
                .fix("see its message above")
        })
    }

    /// Every dependency has `outputs`.
    pub fn render(&self, dir: &str, is_as_test: bool, outputs: &str) -> Result<Evaluation> {
        let file = tempfile::NamedTempFile::new_in(self.scratch.path())?;
        let (mut command, _stand_ins) = self.command(dir, is_as_test)?;
        let output = command
            .env(AS_ENGINE, outputs)
            .args(terragrunt::render_arguments(file.path()))
            .output()
            .context("cannot start Terragrunt")?;
        let errors = errors(&output.stderr, self.top);
        if !output.status.success() {
            return Err(cannot_evaluate(dir, errors));
        }
        let Some(rendered) = Rendered::read(file.path())? else {
            let silence = format!("    {}", terragrunt::HAS_CRASHED);
            return Err(cannot_evaluate(dir, if errors.is_empty() { silence } else { errors }));
        };
        let file_of = |line: &str| {
            Some(line.trim_start().strip_prefix("on ")?.split_once(" line ")?.0.to_owned())
        };
        Ok(Evaluation {
            rendered,
            has_errors: !errors.is_empty(),
            faulty_files: errors.lines().filter_map(file_of).collect(),
        })
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// With `is_as_test`, it has none of the user's variables, and no home.
    pub fn environment(&self, is_as_test: bool) -> EngineEnv {
        let mut env = EngineEnv::default();
        if is_as_test {
            let names =
                env.variables().into_keys().filter(|name| !KEPT_FOR_TESTS.contains(&name.as_str()));
            names.for_each(|name| env.remove(&name));
            env.set("HOME", self.scratch.path());
            env.set("AWS_EC2_METADATA_DISABLED", "true");
        }
        env.extend(&self.variables);
        env
    }

    /// The directory must be kept until the command has ended.
    fn command(&self, dir: &str, is_as_test: bool) -> Result<(Command, TempDir)> {
        let (dir, mut env) = (self.top.join(dir), self.environment(is_as_test));
        terragrunt::configure(
            &mut env,
            &std::env::current_exe()?,
            &self.scratch.path().join("cache"),
        );
        // This keeps it from downloading the source of a dependency.
        env.set("TG_SOURCE", self.scratch.path().join("no-source"));
        env.set(AS_ENGINE, "{}");
        // Bazel's target for Terragrunt runs it there.
        env.set("BUILD_WORKING_DIRECTORY", &dir);
        let stand_ins = tempfile::tempdir_in(self.scratch.path())?;
        only_looking::put_on_path(&mut env, stand_ins.path())?;
        let mut command = env.command(&self.program, &dir);
        command.envs(crate::command::WITHOUT_FILTER_FILES).stdin(Stdio::null());
        Ok((command, stand_ins))
    }
}

/// A variable that is not set brings on a page of other errors, and a panic a page of Go's stack.
/// In each case, one line says what has happened.
fn brief(errors: String) -> String {
    let lines = || errors.lines().map(str::trim_start);
    let mut points = lines().filter_map(|line| line.strip_prefix("* "));
    let unset = points.find(|line| line.contains("EnvVarNotFoundError"));
    let cause = unset.or_else(|| lines().find(|line| line.starts_with("panic: ")));
    cause.map(|line| format!("    {line}")).unwrap_or(errors)
}

/// Terragrunt's errors, and whatever the commands that it runs have said.
pub(crate) fn errors(stderr: &[u8], top: &Path) -> String {
    let text = String::from_utf8_lossy(stderr).replace(&format!("{}/", files::slashed(top)), "");
    let lines = text.lines().filter_map(|line| match LogLine::parse(line) {
        Some(log) if log.level == "error" => Some(log.message),
        Some(_) => None,
        None => Some(line.to_owned()),
    });
    let lines = Vec::from_iter(lines).join("\n");
    // It reports one error several times.
    let mut seen = BTreeSet::new();
    let new = lines.lines().filter(|line| !line.trim().is_empty() && seen.insert(*line));
    Vec::from_iter(new.map(|line| format!("    {line}"))).join("\n")
}
