//! Calls Bazel again from a target that Bazel runs.

use crate::Launch;
use serde::Deserialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tf_base::{Context, Label, Result, files, problem};

/// What Bazel exits with when `--keep_going` gives only part of the answer.
const EXIT_PARTIAL_RESULT: i32 = 3;

#[derive(Clone)]
pub struct Bazel {
    program: PathBuf,
    dir: PathBuf,
    /// Follow the name of each command.
    flags: Vec<String>,
    /// Present for a Bazel that works on a copy of the workspace.
    output_base: Option<PathBuf>,
    /// Whether each command runs by itself, with no server.
    is_batch: bool,
}

pub struct QueryAnswer {
    pub stdout: String,
    /// Bazel's errors, if it could give only a part of the answer.
    pub errors: Option<String>,
}

impl Bazel {
    /// Bazel does not tell a target which program started it, so this has to look for one.
    pub fn find(launch: &Launch, given: Option<&Path>) -> Result<Self> {
        let workspace = launch.require_workspace()?;
        let program = match given {
            Some(given) => launch.program(given),
            None => Self::usual_program()?,
        };
        // Relative patterns count from where the user stands.
        let dir =
            if launch.caller.starts_with(&workspace) { launch.caller.clone() } else { workspace };
        Ok(Self { program, dir, flags: Vec::new(), output_base: None, is_batch: false })
    }

    /// For a program that another has started, and that has no launch of its own.
    pub fn in_workspace(top: &Path) -> Result<Self> {
        let (program, dir) = (Self::usual_program()?, top.to_owned());
        Ok(Self { program, dir, flags: Vec::new(), output_base: None, is_batch: false })
    }

    fn usual_program() -> Result<PathBuf> {
        let on_path =
            || ["bazel", "bazelisk"].into_iter().find(|name| is_on_path(name)).map(Into::into);
        env::var_os("BAZEL_REAL").or_else(on_path).map(PathBuf::from).ok_or_else(|| {
            problem!("cannot find Bazel to list the targets")
                .fix("pass -bazel=<path>, or set BAZEL_REAL")
        })
    }

    /// The top of the workspace, or of its copy.
    pub fn workspace(&self) -> &Path {
        self.dir.ancestors().find(|dir| dir.join("MODULE.bazel").is_file()).unwrap_or(&self.dir)
    }

    /// The same Bazel, with a variable set for extensions and repository rules.
    pub fn with_variable(&self, name: &str, value: &str) -> Self {
        self.with_flags(&[&format!("--repo_env={name}={value}")])
    }

    /// The same Bazel, with more flags for each command.
    pub fn with_flags(&self, flags: &[&str]) -> Self {
        let mut bazel = self.clone();
        bazel.flags.extend(flags.iter().map(|flag| (*flag).to_owned()));
        bazel
    }

    /// The same Bazel for a copy of `workspace`, with a server of its own that the caller must shut down.
    pub fn in_copy(&self, workspace: &Path, copy: &Path, output_base: PathBuf) -> Result<Self> {
        let dir = copy.join(self.dir.strip_prefix(workspace).unwrap_or(Path::new("")));
        fs_err::create_dir_all(&dir)?;
        Ok(Self { dir, output_base: Some(output_base), ..self.clone() })
    }

    /// For a single command, which is quicker without a server to start and stop.
    pub fn without_server(self) -> Self {
        Self { is_batch: true, ..self }
    }

    /// Runs a query with `--keep_going`, and shows nothing of Bazel's messages.
    pub fn query(&self, expression: &str, flags: &[&str]) -> Result<QueryAnswer> {
        // An expression can be longer than a command line.
        let file = tempfile::NamedTempFile::new()?;
        fs_err::write(file.path(), expression)?;
        let mut command = self.command("query");
        command.args([
            "--keep_going",
            "--consistent_labels",
            "--order_output=no",
            "--color=no",
            "--curses=no",
            "--noshow_progress",
        ]);
        command.arg(format!("--query_file={}", file.path().display())).args(flags);
        let output = command
            .stderr(Stdio::piped())
            .output()
            .with_context(|| format!("cannot start {}", self.program.display()))?;
        let said = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        let errors = match output.status.code() {
            Some(0) => None,
            Some(EXIT_PARTIAL_RESULT) => Some(said),
            _ => return Err(problem!("bazel query failed\n{said}")),
        };
        Ok(QueryAnswer { stdout: String::from_utf8_lossy(&output.stdout).into_owned(), errors })
    }

    pub fn shut_down(&self) {
        if !self.is_batch {
            // If this fails, the server ends once it has been idle for a while.
            let _ = self.command("shutdown").stderr(Stdio::null()).status();
        }
    }

    /// Runs a command, and gives its stdout.
    pub fn output(&self, command: &str, arguments: &[&str]) -> Result<String> {
        let output = self.command(command).args(arguments).output();
        let output = output.with_context(|| format!("cannot start {}", self.program.display()))?;
        if !output.status.success() {
            return Err(problem!("bazel {command} failed").fix("see its message above"));
        }
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Builds as many of the targets as it can, and gives those.
    pub fn build_what_it_can(&self, labels: &BTreeSet<Label>) -> Result<BTreeSet<Label>> {
        let scratch = tempfile::tempdir()?;
        let (targets, events) = (scratch.path().join("targets"), scratch.path().join("events"));
        fs_err::write(
            &targets,
            labels.iter().map(|label| format!("{label}\n")).collect::<String>(),
        )?;
        self.command("build")
            .args(["--keep_going", "--show_result=0"])
            .arg(format!("--target_pattern_file={}", targets.display()))
            .arg(format!("--build_event_json_file={}", events.display()))
            .status()
            .context("cannot start Bazel")?;

        // A target counts as built only if an event says so. A Bazel that fails early writes none.
        let mut built = BTreeSet::new();
        for line in files::read_text_if_present(&events)?.unwrap_or_default().lines() {
            if let Ok(TargetCompleted { id, completed }) = serde_json::from_str(line)
                && completed.success
                && labels.contains(&id.target.label)
            {
                built.insert(id.target.label);
            }
        }
        Ok(built)
    }

    /// Where the files of targets lie once they are built, by their paths in their repository.
    pub fn files_of(
        &self,
        labels: &BTreeSet<Label>,
    ) -> Result<BTreeMap<Label, BTreeMap<String, PathBuf>>> {
        const DESCRIPTION: &str = "--starlark:expr=json.encode([str(target.label), {file.short_path: file.path for file in target.files.to_list()}])";
        let patterns = Vec::from_iter(labels.iter().map(Label::to_string));
        let file = tempfile::NamedTempFile::new()?;
        fs_err::write(file.path(), union_of_patterns(&patterns)?)?;
        let query = format!("--query_file={}", file.path().display());
        let flags = [
            &query,
            "--output=starlark",
            DESCRIPTION,
            "--ui_event_filters=-info",
            "--noshow_progress",
        ];
        let printed = self.output("cquery", &flags)?;
        let top = PathBuf::from(self.output("info", &["execution_root"])?.trim_end());
        let mut found = BTreeMap::new();
        for line in printed.lines() {
            let (label, paths): (String, BTreeMap<String, String>) = serde_json::from_str(line)?;
            let files = paths.into_iter().map(|(short, whole)| {
                // A file of another repository has `../<repository>/` before its path.
                let inside = short.strip_prefix("../").and_then(|rest| rest.split_once('/'));
                (inside.map_or(short.as_str(), |(_, inside)| inside).to_owned(), top.join(whole))
            });
            found.insert(Label::from_canonical(&label), files.collect());
        }
        Ok(found)
    }

    /// Where the executables of targets lie once they are built.
    pub fn executables(&self, labels: &BTreeSet<Label>) -> Result<BTreeMap<Label, PathBuf>> {
        if labels.is_empty() {
            return Ok(BTreeMap::new());
        }
        let outputs = fs_err::canonicalize(self.output("info", &["bazel-bin"])?.trim_end())?;
        let executable = |label: &Label| {
            let dir = match label.repository() {
                "" => outputs.clone(),
                repository => outputs.join("external").join(repository),
            };
            (label.clone(), dir.join(label.file_path() + env::consts::EXE_SUFFIX))
        };
        Ok(labels.iter().map(executable).collect())
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(&self.program);
        if let Some(dir) = &self.output_base {
            command.arg(format!("--output_base={}", dir.display())).arg("--max_idle_secs=60");
            // It does not live long enough to earn back the time of Java's optimising compiler.
            command.arg("--host_jvm_args=-XX:TieredStopAtLevel=1");
        }
        command.args(self.is_batch.then_some("--batch"));
        command.arg(name).args(&self.flags);
        command.current_dir(&self.dir).stdin(Stdio::null()).stderr(Stdio::inherit());
        command
    }
}

/// The one kind of build event that we read.
#[derive(Deserialize)]
struct TargetCompleted {
    id: EventId,
    completed: Completion,
}

#[derive(Deserialize)]
struct EventId {
    #[serde(rename = "targetCompleted")]
    target: TargetId,
}

#[derive(Deserialize)]
struct TargetId {
    label: Label,
}

#[derive(Deserialize)]
struct Completion {
    success: bool,
}

fn is_on_path(name: &str) -> bool {
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|dir| dir.join(&file).is_file())
}

/// A query for the targets that these patterns name. A leading `-` takes targets away.
pub fn union_of_patterns(patterns: &[String]) -> Result<String> {
    let mut expression = String::from("set()");
    for pattern in patterns {
        let quote = if pattern.contains('"') { '\'' } else { '"' };
        if pattern.contains(quote) {
            return Err(problem!("{pattern} is not a target pattern").fix("remove its quotes"));
        }
        expression += &match pattern.strip_prefix('-') {
            Some(excluded) => format!(" - {quote}{excluded}{quote}"),
            None => format!(" + {quote}{pattern}{quote}"),
        };
    }
    Ok(expression)
}
