//! Starts another target's binary as a member, and talks to it.

use crate::{EngineEnv, Launch, os};
use anyhow::{Context, Result};
use serde::Serialize;
use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Stdio},
};
use tf_manifest::member::{FLAG, Order, Report, Task};

/// Enough to hide the backends' latency, and few enough for any limit on open files.
const AT_ONCE: usize = 8;

/// What all members of one run have in common.
pub struct Members<'a> {
    pub launch: &'a Launch,
    pub env: EngineEnv,
    pub var_files: Vec<String>,
}

impl<'a> Members<'a> {
    pub fn of(launch: &'a Launch) -> Self {
        Self { launch, env: EngineEnv::default(), var_files: Vec::new() }
    }

    /// Gives a child whose three streams are pipes.
    pub fn start(&self, executable: &str, task: Task, run_id: Option<&str>) -> Result<Child> {
        let program = self.launch.runfiles.path(executable)?;
        let mut command = self.env.command(&program, &self.launch.caller);
        command.arg(FLAG).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = os::spawn_sheltered(&mut command)
            .with_context(|| format!("cannot start {}", program.display()))?;
        let (origin, var_files) = (self.launch.origin.clone(), self.var_files.clone());
        tell(&mut child, &Order { origin, task, var_files, run_id: run_id.map(str::to_owned) });
        Ok(child)
    }

    /// Gives each member a task that takes no answer. The outcome is its last report, or else what it said.
    pub fn ask(
        &self,
        executables: &[&str],
        task: fn() -> Task,
    ) -> Result<Vec<Result<Report, String>>> {
        let mut outcomes = Vec::new();
        for batch in executables.chunks(AT_ONCE) {
            let children = batch.iter().map(|executable| self.start(executable, task(), None));
            for child in children.collect::<Result<Vec<_>>>()? {
                let output = child.wait_with_output()?;
                let (mut said, mut last) = (String::new(), None);
                for report in reports(&output.stdout[..]) {
                    match report {
                        Report::Said { text, .. } => said += &text,
                        other => last = Some(other),
                    }
                }
                said += &String::from_utf8_lossy(&output.stderr);
                outcomes.push(last.filter(|_| output.status.success()).ok_or(said));
            }
        }
        Ok(outcomes)
    }
}

/// A member that no longer listens has ended, which its exit code tells.
pub fn tell(member: &mut Child, message: &impl Serialize) {
    if let (Some(stdin), Ok(line)) = (&mut member.stdin, serde_json::to_string(message)) {
        let _ = stdin.write_all((line + "\n").as_bytes());
    }
}

pub fn reports(stdout: impl Read) -> impl Iterator<Item = Report> {
    let lines = BufReader::new(stdout).lines().map_while(Result::ok);
    lines.filter_map(|line| serde_json::from_str(&line).ok())
}
