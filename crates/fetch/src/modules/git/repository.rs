//! A temporary repository, in which git behaves as it would in the user's checkout.

use crate::step::{StepResult, Stop};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use std::{
    io::Write,
    path::{Component, Path, PathBuf},
    process::Command,
    time::Duration,
};
use tempfile::{NamedTempFile, TempDir};
use tf_address::{GitSource, SafeUrl, redact_message};
use tf_base::{
    console, files, problem, text,
    timed::{self, TRANSFER_LIMIT},
};

/// Set inside a git hook, where they would point our commands at the user's repository.
const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
];

/// The same files on every machine, no command taken from an address, no endless stall, and no
/// process left behind.
const SETTINGS: [&str; 8] = [
    "core.autocrlf=false",
    "core.eol=lf",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "http.lowSpeedLimit=1",
    "maintenance.auto=false",
    "protocol.ext.allow=never",
];

pub struct Repository {
    dir: TempDir,
    /// For messages.
    remote: SafeUrl,
    /// `sha1` or `sha256`. It must be the remote's, whatever the user prefers for new repositories.
    object_format: &'static str,
    /// Files of the user's configuration that git would not read here by itself.
    includes: Vec<String>,
    ssh_key: Option<NamedTempFile>,
    /// How long a transfer over HTTP may stand still.
    pub stall_limit: Duration,
}

impl Repository {
    /// An empty repository whose `origin` is `url`.
    pub fn new(
        scratch: &Path,
        source: &GitSource,
        url: &SafeUrl,
        object_format: &'static str,
    ) -> StepResult<Self> {
        let mut repository = Self {
            dir: tempfile::tempdir_in(scratch)?,
            remote: source.remote.clone(),
            object_format,
            includes: Vec::new(),
            stall_limit: Duration::from_secs(60),
            ssh_key: source.ssh_key().map(|key| save_key(scratch, &key)).transpose()?,
        };
        repository.git(&["init", "--quiet", "--template="])?;
        repository.git(&["remote", "add", "--", "origin", url.expose()])?;
        repository.includes = repository.includes_of_checkout()?;
        Ok(repository)
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Gives what git printed.
    pub fn git(&self, arguments: &[&str]) -> StepResult<String> {
        let said = self.git_within(arguments, TRANSFER_LIMIT)?;
        Ok(said.ok_or_else(|| problem!("git {} timed out for {}", arguments[0], self.remote))?)
    }

    /// Gives `None` if the time ran out.
    pub fn git_within(&self, arguments: &[&str], limit: Duration) -> StepResult<Option<String>> {
        self.run(self.command().args(arguments), arguments[0], limit)
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        for file in &self.includes {
            command.args(["-c", &format!("include.path={file}")]);
        }
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command.args(["-c", &format!("http.lowSpeedTime={}", self.stall_limit.as_secs().max(1))]);
        command.current_dir(self.dir()).env("GIT_TERMINAL_PROMPT", "0");
        command.env("GIT_DEFAULT_HASH", self.object_format);
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        if let Some(key) = &self.ssh_key {
            let ssh = std::env::var("GIT_SSH_COMMAND").ok().filter(|ssh| !ssh.is_empty());
            let (ssh, key) = (ssh.as_deref().unwrap_or("ssh"), files::slashed(key.path()));
            command.env("GIT_SSH_COMMAND", format!("{ssh} -i {}", console::shell_word(&key)));
        }
        command
    }

    fn run(
        &self,
        command: &mut Command,
        name: &str,
        limit: Duration,
    ) -> StepResult<Option<String>> {
        let remote = &self.remote;
        let output = timed::output_within(command, limit).map_err(|why| {
            problem!("git is needed for {remote}, but cannot be started: {why}")
                .fix("install git, and put it on PATH")
        })?;
        match output {
            Some(output) if !output.status.success() => {
                let said = redact_message(&text::decode(&output.stderr));
                let remedy = "see that `git ls-remote` can read that address without a prompt";
                Err(problem!("git {name} failed for {remote}: {said}").fix(remedy).into())
            }
            _ => Ok(output.map(|output| text::decode(&output.stdout))),
        }
    }

    /// The engines clone inside the checkout, where the user's `[includeIf "gitdir:~/work/"]` applies.
    /// Git also tries such a condition on a path as it is spelled. So we name our repository by a path
    /// that starts in the checkout, and see which more files git then reads.
    fn includes_of_checkout(&self) -> StepResult<Vec<String>> {
        let Some(checkout) = files::path_from_environment("BUILD_WORKSPACE_DIRECTORY") else {
            return Ok(Vec::new());
        };
        let plain = self.dir().join(".git");
        let is_name = |part: &Component| matches!(part, Component::Normal(_));
        let mut roundabout = fs_err::canonicalize(checkout)?;
        let up: PathBuf = roundabout.components().filter(is_name).map(|_| "..").collect();
        roundabout.push(up);
        roundabout.extend(plain.components().filter(is_name));

        let usual = self.configuration_files(&plain)?;
        let mut more = self.configuration_files(&roundabout)?;
        more.retain(|file| !usual.contains(file) && !file.ends_with(".git/config"));
        more.dedup();
        Ok(more)
    }

    fn configuration_files(&self, git_dir: &Path) -> StepResult<Vec<String>> {
        let mut command = self.command();
        command.args(["config", "--list", "--show-origin", "--name-only", "--null"]);
        let listing = self.run(command.env("GIT_DIR", git_dir), "config", TRANSFER_LIMIT)?;
        let fields = listing.iter().flat_map(|listing| listing.split('\0'));
        Ok(fields.filter_map(|field| field.strip_prefix("file:")).map(str::to_owned).collect())
    }
}

/// Only its owner can read the file, as SSH demands.
fn save_key(scratch: &Path, base64: &str) -> StepResult<NamedTempFile> {
    let key = STANDARD.decode(base64.replace(['\r', '\n'], "")).map_err(|_| {
        let remedy = "encode the key file with base64, and write each + in the result as %2B";
        Stop::Permanent(problem!("its sshkey is not base64").fix(remedy))
    })?;
    let mut file = NamedTempFile::new_in(scratch)?;
    file.write_all(&key)?;
    Ok(file)
}
