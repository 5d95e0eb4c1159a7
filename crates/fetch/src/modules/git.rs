//! Checks out a commit with the host's git, and so with the host's credentials.

use crate::step::{StepResult, Stop};
use std::{
    path::Path,
    process::{Command, Stdio},
};
use tempfile::TempDir;
use tf_address::{SafeUrl, redact_message};
use tf_base::Problem;

/// Set inside a git hook, where they would point our commands at the user's repository.
const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
];

/// The same files on every machine, no command taken from an address, and no endless stall.
const SETTINGS: [&str; 6] = [
    "core.autocrlf=false",
    "core.eol=lf",
    "core.hooksPath=/dev/null",
    "protocol.ext.allow=never",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
];

pub struct GitCheckout {
    dir: TempDir,
    remote: SafeUrl,
    pub commit: String,
}

pub fn is_full_commit(text: &str) -> bool {
    text.len() == 40 && is_hex(text)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl GitCheckout {
    pub fn of_commit(scratch: &Path, remote: &SafeUrl, commit: &str) -> StepResult<Self> {
        Self::empty(scratch, remote)?.take(commit, commit)
    }

    /// No reference means the default branch.
    pub fn of_reference(
        scratch: &Path,
        remote: &SafeUrl,
        reference: Option<&str>,
    ) -> StepResult<Self> {
        let reference = reference.unwrap_or("HEAD");
        let checkout = Self::empty(scratch, remote)?;
        if is_full_commit(reference) {
            return checkout.take(reference, reference);
        }
        // The order in which `git checkout` tries a name in a fresh clone.
        let branch = reference.strip_prefix("origin/").unwrap_or(reference);
        let names = [
            reference.to_owned(),
            format!("refs/{reference}"),
            format!("refs/tags/{reference}"),
            format!("refs/heads/{branch}"),
        ];
        let listing = checkout.git(
            &[&["ls-remote", "--", "origin"], &names.each_ref().map(String::as_str)[..]].concat(),
        )?;
        let listed: Vec<_> = listing.lines().filter_map(|line| line.split_once('\t')).collect();
        match names.iter().find_map(|name| listed.iter().find(|(_, listed)| listed == name)) {
            Some((object, name)) => checkout.take(name, object),
            None if reference.len() >= 4 && is_hex(reference) => {
                checkout.take(reference, reference)
            }
            None => Err(checkout.missing(reference)),
        }
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    fn empty(scratch: &Path, remote: &SafeUrl) -> StepResult<Self> {
        let checkout = Self {
            dir: tempfile::tempdir_in(scratch)?,
            remote: remote.clone(),
            commit: String::new(),
        };
        checkout.git(&["init", "--quiet", "--template="])?;
        checkout.git(&["remote", "add", "--", "origin", remote.expose()])?;
        Ok(checkout)
    }

    /// Fetches `name`, and checks out the commit that `object` is or tags.
    fn take(mut self, name: &str, object: &str) -> StepResult<Self> {
        let find =
            || self.git(&["rev-parse", "--verify", "--quiet", &format!("{object}^{{commit}}")]);
        // Not every server hands out one commit, and none knows it by a short name.
        let commit = match self
            .git(&["fetch", "--quiet", "--depth=1", "--", "origin", name])
            .and_then(|_| find())
        {
            Ok(commit) => commit,
            Err(_) => {
                self.git(&["fetch", "--quiet", "--tags", "--", "origin"])?;
                find().map_err(|_| self.missing(name))?
            }
        };
        self.commit = commit.trim().to_owned();
        self.git(&["checkout", "--quiet", "--detach", &self.commit])?;
        if self.dir().join(".gitmodules").exists() {
            self.git(&["submodule", "--quiet", "update", "--init", "--recursive"])?;
        }
        Ok(self)
    }

    fn missing(&self, reference: &str) -> Stop {
        let problem =
            Problem::new(format!("{} has no tag, branch or commit {reference:?}", self.remote));
        Stop::Permanent(problem.fix(format!("correct the ref, or push it.\n{}", super::LOOK_AGAIN)))
    }

    fn git(&self, arguments: &[&str]) -> StepResult<String> {
        let mut command = Command::new("git");
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        command.current_dir(self.dir()).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        let remote = &self.remote;
        let output = command.output().map_err(|why| {
            Stop::Transient(
                Problem::new(format!("git is needed for {remote}, but cannot be started: {why}"))
                    .fix("install git, and put it on PATH"),
            )
        })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = redact_message(&String::from_utf8_lossy(&output.stderr));
        let problem = Problem::new(format!("git {} failed for {remote}: {said}", arguments[0]));
        Err(Stop::Transient(
            problem.fix("see that `git ls-remote` can read that address without a prompt"),
        ))
    }
}
