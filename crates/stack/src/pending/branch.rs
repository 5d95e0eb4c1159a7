//! Where the record lies: in one file for each workspace, on a branch that holds nothing else.

use super::record::Record;
use std::path::Path;
use tf_address::path;
use tf_base::{Context, Problem, Result, problem};
use tf_engine::EngineEnv;
use tf_workspace::{Git, Remote};

const REMOTE_VARIABLE: &str = "RULES_TERRAFORM_GIT_REMOTE";
const BRANCH: &str = "terraform-applied";

/// It says that all roots have been applied at its commit.
const TAG: &str = "refs/tags/applied";

pub struct Branch {
    pub remote: Remote,
    /// Absent for the engines' default workspace.
    engine_workspace: Option<String>,
}

impl Branch {
    pub fn of(workspace: &Path) -> Result<Self> {
        let env = EngineEnv::default();
        let name = env.get(REMOTE_VARIABLE).unwrap_or_else(|| "origin".to_owned());
        Ok(Self {
            remote: Remote { git: Git::find(workspace)?, name },
            engine_workspace: Some(env.workspace()).filter(|name| name != "default"),
        })
    }

    /// `None` if nothing has been recorded yet.
    pub fn read(&self) -> Result<Option<Record>> {
        let Some(tip) = self.remote.tip(&reference()).map_err(unreadable)? else { return Ok(None) };
        self.remote.read(&tip, &self.file())?.map(|content| self.parse(&content)).transpose()
    }

    /// The commit to start from while there is no record.
    pub fn tagged_as_applied(&self) -> Result<Option<String>> {
        // The tag does not tell which of the engines' workspaces it is about.
        if self.engine_workspace.is_some() {
            return Ok(None);
        }
        self.remote.tip(TAG).map_err(unreadable)
    }

    /// Gives the record as it has been written. `change` is called again whenever another run has written first.
    pub fn update(
        &self,
        message: &str,
        mut change: impl FnMut(Option<Record>) -> Result<Record>,
    ) -> Result<Record> {
        let mut outcome = Ok(Record::default());
        let pushed = self.remote.update(&reference(), &self.file(), message, |content| {
            outcome = content.map(|content| self.parse(content)).transpose().and_then(&mut change);
            outcome.as_ref().map_err(Problem::clone)?.to_bytes()
        });
        let record = outcome?;
        pushed.map_err(|problem| {
            problem.context("the record of what is applied cannot be written").fix_instead(format!(
                "let this job push to the branch {BRANCH}, and keep rules for branches away from it"
            ))
        })?;
        Ok(record)
    }

    fn parse(&self, content: &[u8]) -> Result<Record> {
        Record::read(&format!("{} on the branch {BRANCH}", self.file()), content)
            .fix("revert the commit that has damaged it")
    }

    /// One repository may have several Bazel workspaces, and `TF_WORKSPACE` makes other deployments of the same roots.
    fn file(&self) -> String {
        let name = match &self.engine_workspace {
            Some(workspace) => format!("applied.{workspace}.json"),
            None => "applied.json".to_owned(),
        };
        path::child(&self.remote.git.workspace, &name)
    }
}

fn reference() -> String {
    format!("refs/heads/{BRANCH}")
}

fn unreadable(cause: Problem) -> Problem {
    problem!("the record of what is applied cannot be read").caused_by(cause).fix_instead(format!(
        "make `git fetch origin` work, or name another remote in {REMOTE_VARIABLE}"
    ))
}
