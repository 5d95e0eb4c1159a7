//! Starts another target's binary as a member, and talks to it.

use serde::Serialize;
use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    path::PathBuf,
    process::{Child, Output, Stdio},
};
use tf_base::{Context, Problem, Result, console, os, problem};
use tf_engine::EngineEnv;
use tf_protocol::{
    RunfilesKey,
    member::{self, Report, Task, VariableFile},
};
use tf_workspace::{Launch, REAL_WORKSPACE_VARIABLE};

/// Enough to hide the backends' latency, and few enough for any limit on open files.
const AT_ONCE: usize = 8;

/// What all members of one run have in common.
pub struct Members<'a> {
    pub launch: &'a Launch,
    pub env: EngineEnv,
    pub variable_files: Vec<VariableFile>,
    pub uses_checkout: bool,
    /// As [`member::Request::first_command`].
    pub first_command: Option<String>,
    /// The executables that Bazel has built by themselves, and that are in no runfiles of ours.
    pub built: BTreeMap<RunfilesKey, PathBuf>,
    /// For those of them that are built from another commit, the copy of the workspace at that commit.
    pub copies: BTreeMap<RunfilesKey, PathBuf>,
}

/// A member that has ended.
pub struct Answer {
    /// Its last report, or else why it failed.
    pub result: Result<Option<Report>>,
    /// What it and its engine had to say to the user.
    pub messages: String,
}

impl<'a> Members<'a> {
    pub fn of(launch: &'a Launch) -> Self {
        Self {
            launch,
            env: EngineEnv::default(),
            variable_files: Vec::new(),
            uses_checkout: true,
            first_command: None,
            built: BTreeMap::new(),
            copies: BTreeMap::new(),
        }
    }

    /// Gives a child whose three streams are pipes.
    pub fn start(
        &self,
        executable: &RunfilesKey,
        task: Task,
        run_id: Option<&str>,
    ) -> Result<Child> {
        let (program, origin) = match self.built.get(executable) {
            Some(program) => (program.clone(), program.clone()),
            None => (self.launch.runfiles.path(executable)?, self.launch.origin.clone()),
        };
        let mut command = self.env.command(&program, &self.launch.caller);
        if let Some(copy) = self.copies.get(executable) {
            command.env("BUILD_WORKSPACE_DIRECTORY", copy);
            command.env(REAL_WORKSPACE_VARIABLE, self.launch.require_workspace()?);
        }
        command
            .arg(member::FLAG)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = os::spawn_sheltered(&mut command)
            .with_context(|| format!("cannot start {}", program.display()))?;
        let request = member::Request {
            origin,
            task,
            variable_files: self.variable_files.clone(),
            uses_checkout: self.uses_checkout,
            run_id: run_id.map(str::to_owned),
            first_command: self.first_command.clone(),
        };
        tell(&mut child, &request);
        Ok(child)
    }

    /// Gives each member a task that needs no approval, and waits for them all. `task` gets the member's position.
    pub fn ask(
        &self,
        executables: &[&RunfilesKey],
        task: impl Fn(usize) -> Task,
    ) -> Result<Vec<Answer>> {
        let mut answers = Vec::new();
        for batch in executables.chunks(AT_ONCE) {
            let children = batch
                .iter()
                .zip(answers.len()..)
                .map(|(executable, position)| self.start(executable, task(position), None));
            for child in children.collect::<Result<Vec<_>>>()? {
                answers.push(Answer::of(&child.wait_with_output()?));
            }
        }
        Ok(answers)
    }
}

impl Answer {
    pub fn of(output: &Output) -> Self {
        let (mut messages, mut last) = (String::new(), None);
        for report in reports(&output.stdout[..]) {
            match report {
                Report::Output { text, .. } => messages += &text,
                other => last = Some(other),
            }
        }
        messages += &String::from_utf8_lossy(&output.stderr);
        let result = match last {
            Some(Report::Failed(problem)) => Err(problem),
            _ if !output.status.success() => Err(cause_of_death(output.status)),
            last => Ok(last),
        };
        Self { result, messages }
    }

    /// All that the member would have shown if the user had started it.
    pub fn text(&self) -> String {
        match &self.result {
            Ok(_) => self.messages.clone(),
            Err(problem) => format!("{}{}\n", self.messages, console::error_text(problem)),
        }
    }
}

/// A member that no longer listens has ended, and its exit code will tell why.
pub fn tell(member: &mut Child, message: &impl Serialize) {
    if let (Some(stdin), Ok(line)) = (&mut member.stdin, serde_json::to_string(message)) {
        let _ = stdin.write_all((line + "\n").as_bytes());
    }
}

/// What to say of a member that has failed without reporting why.
pub fn cause_of_death(status: std::process::ExitStatus) -> Problem {
    match os::exit_of(status) {
        os::Exit { killed_by: Some(signal), .. } => problem!("its runner was killed by {signal}")
            .fix("run it again, which rescues any state that is left in its stage"),
        os::Exit { code, .. } => problem!("its runner ended with the exit code {code}"),
    }
}

/// A line that is no report, as when a member is killed while writing it, counts as a failure.
pub fn reports(stdout: impl Read) -> impl Iterator<Item = Report> {
    let lines = BufReader::new(stdout).split(b'\n').map_while(Result::ok);
    lines.map(|line| {
        serde_json::from_slice(&line)
            .unwrap_or_else(|_| Report::Failed(problem!("its report was cut short")))
    })
}
