//! Asks git about the checkout. Nothing here changes the checkout or git's own files.

use std::{
    collections::BTreeMap,
    env, io,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};
use tf_address::path;
use tf_base::{Context, Problem, Result, console, files, os, problem};

/// All paths count from the top of the repository, which may lie above the workspace.
pub struct Git {
    pub top: PathBuf,
    /// The workspace's directory.
    pub workspace: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileChange {
    Added,
    Modified,
    Deleted,
}

impl Git {
    pub fn find(workspace: &Path) -> Result<Self> {
        Self::find_if_any(workspace)?.ok_or_else(|| {
            problem!("{} is in no git repository", workspace.display())
                .fix("run this in a git checkout")
        })
    }

    /// `None` if the workspace is in no repository. One that git cannot read is an error.
    pub fn find_if_any(workspace: &Path) -> Result<Option<Self>> {
        let nearest = nearest_git_entry(workspace)?;
        if nearest.is_none() && env::var_os("GIT_DIR").is_none() {
            return Ok(None);
        }
        let inside = Self { top: workspace.to_owned(), workspace: String::new() };
        let failure = match inside.text(&["rev-parse", "--show-toplevel", "--show-prefix"]) {
            Ok(answer) => {
                let (top, prefix) = answer.split_once('\n').unwrap_or((&answer, ""));
                let workspace = prefix.trim_end_matches('/').to_owned();
                return Ok(Some(Self { top: top.into(), workspace }));
            }
            Err(failure) => failure,
        };
        // Git says this of a damaged repository, and also if a ceiling or a mount point ends its search.
        if let Some(entry) = nearest
            && failure.text().contains("not a git repository (or any")
            && inside.text(&["rev-parse", "--resolve-git-dir", &entry.to_string_lossy()]).is_ok()
        {
            return Ok(None);
        }
        Err(failure)
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Result<Option<String>> {
        self.text_if_any(&["rev-parse", "--verify", "--quiet", "HEAD"])
    }

    /// How many commits `revision` has that the checkout lacks. `None` if the clone has no such revision.
    pub fn commits_behind(&self, revision: &str) -> Result<Option<usize>> {
        let Some(commit) = self.commit(revision)? else { return Ok(None) };
        Ok(self.text(&["rev-list", "--count", &format!("HEAD..{commit}")])?.parse().ok())
    }

    /// Whether a file that git tracks differs from the commit.
    pub fn has_edits(&self) -> Result<bool> {
        Ok(!self.text(&["status", "--porcelain", "--untracked-files=no"])?.is_empty())
    }

    /// Whether anything differs from the commit, except in `apart`.
    pub fn is_dirty(&self, apart: &Path) -> Result<bool> {
        let mut status =
            self.command(&["status", "--porcelain", "--untracked-files=normal", "--", "."]);
        if let Ok(inside) = apart.canonicalize().unwrap_or_default().strip_prefix(&self.top) {
            status.arg(format!(":(exclude,literal){}", inside.display()));
        }
        Ok(!stdout_of(&mut status)?.is_empty())
    }

    /// `None` if this clone has no such commit.
    pub fn commit(&self, revision: &str) -> Result<Option<String>> {
        let name = format!("{revision}^{{commit}}");
        self.text_if_any(&["rev-parse", "--verify", "--quiet", "--end-of-options", &name])
    }

    /// Whether `later` is `earlier`, or was made on top of it. The clone must have both.
    pub fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        Ok(self.text_if_any(&["merge-base", "--is-ancestor", earlier, later])?.is_some())
    }

    /// The commit at which the checkout has left `revision`.
    pub fn merge_base(&self, revision: &str) -> Result<String> {
        let is_shallow = || {
            self.text(&["rev-parse", "--is-shallow-repository"])
                .is_ok_and(|answer| answer == "true")
        };
        let fetch = || {
            let mut command =
                String::from(if is_shallow() { "git fetch --unshallow" } else { "git fetch" });
            let remotes = self.text(&["remote"]).unwrap_or_default();
            let in_remote = |remote: &str| {
                Some((remote.to_owned(), revision.strip_prefix(remote)?.strip_prefix('/')?))
            };
            if let Some((remote, branch)) = remotes.lines().find_map(in_remote) {
                let refspec = format!("+refs/heads/{branch}:refs/remotes/{revision}");
                command +=
                    &format!(" {} {}", console::shell_word(&remote), console::shell_word(&refspec));
            }
            command
        };
        let Some(commit) = self.commit(revision)? else {
            return Err(problem!("this clone has no commit {revision:?}")
                .fix(format!("check the name, or run {}", fetch())));
        };
        self.text_if_any(&["merge-base", &commit, "HEAD"])?.ok_or_else(|| {
            if is_shallow() {
                return problem!("this clone is too shallow to tell where it has left {revision}")
                    .fix(fetch());
            }
            problem!("the checkout and {revision} have no commit in common")
                .fix("name the branch that this one was started from")
        })
    }

    /// How the working tree differs from `commit`. A rename is a deletion and an addition. A submodule
    /// or a nested repository is one entry.
    pub fn changes_since(&self, commit: &str) -> Result<BTreeMap<String, FileChange>> {
        // `git diff` refreshes the index, so it gets a copy. Git goes by that file's time too.
        let scratch = tempfile::tempdir()?;
        let (index, copy) = (
            self.top.join(self.text(&["rev-parse", "--git-path", "index"])?),
            scratch.path().join("index"),
        );
        if files::is_file(&index)? {
            fs_err::copy(&index, &copy)?;
            os::set_modified(&copy, fs_err::metadata(&index)?.modified()?)?;
        }
        let arguments = [
            "diff",
            "--name-status",
            "--no-renames",
            "--no-relative",
            "--no-ext-diff",
            "--ignore-submodules=none",
            "-z",
            commit,
            "--",
        ];
        let listing = entries(&stdout_of(self.command(&arguments).env("GIT_INDEX_FILE", copy))?);

        let mut changes = BTreeMap::new();
        for entry in listing.chunks_exact(2) {
            let change = match entry[0].as_str() {
                "A" => FileChange::Added,
                "D" => FileChange::Deleted,
                _ => FileChange::Modified,
            };
            changes.insert(entry[1].clone(), change);
        }
        for name in self.untracked()? {
            changes
                .entry(name)
                .and_modify(|change| *change = FileChange::Modified)
                .or_insert(FileChange::Added);
        }
        Ok(changes)
    }

    /// The tracked symbolic links, and the submodules.
    pub fn links_and_submodules(&self) -> Result<[Vec<String>; 2]> {
        let listing = self.list(&["--stage"])?;
        Ok(["120000", "160000"].map(|mode| {
            let entries = listing.iter().filter(|entry| entry.starts_with(mode));
            entries.filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned())).collect()
        }))
    }

    /// Whether a sparse checkout leaves out some of the workspace's files.
    pub fn is_sparse(&self) -> Result<bool> {
        Ok(!self.left_out()?.is_empty())
    }

    /// The workspace's files that a sparse checkout leaves out.
    pub fn left_out(&self) -> Result<Vec<String>> {
        let listing = self.list(&["-t"])?;
        let skipped = listing.iter().filter_map(|entry| entry.strip_prefix("S "));
        let is_missing = |name: &&str| {
            path::contains(&self.workspace, name) && self.top.join(name).symlink_metadata().is_err()
        };
        Ok(skipped.filter(is_missing).map(str::to_owned).collect())
    }

    /// The tracked files that match one of the `patterns` and hold one of the `words`, whether or not
    /// they are checked out.
    pub fn tracked_with(&self, words: &[String], patterns: &[&str]) -> Result<Vec<String>> {
        let flags = ["--cached", "--files-with-matches", "--fixed-strings", "--no-color", "-z"];
        let mut command = self.command(&["grep"]);
        command.args(flags).args(words.iter().flat_map(|word| ["-e", word]));
        let output = output_of(command.arg("--").args(patterns))?;
        match output.status.code() {
            // 1 means that there is none.
            Some(0 | 1) => Ok(entries(&output.stdout)),
            _ => Err(failure_of(&output)),
        }
    }

    /// The files that are neither tracked nor ignored.
    pub fn untracked(&self) -> Result<Vec<String>> {
        self.list(&["--others", "--exclude-standard"])
    }

    /// The ignored files. A directory that is ignored as a whole is one entry.
    pub fn ignored(&self) -> Result<Vec<String>> {
        self.list(&["--others", "--ignored", "--exclude-standard", "--directory"])
    }

    /// The files of `workspace` that git tracks although a `.gitignore` lists them, by their paths there.
    pub fn tracked_but_listed(workspace: &Path) -> Result<Vec<String>> {
        if Self::find_if_any(workspace)?.is_none() {
            return Ok(Vec::new());
        }
        let inside = Self { top: workspace.to_owned(), workspace: String::new() };
        inside.list(&["--cached", "--ignored", "--exclude-per-directory=.gitignore"])
    }

    /// Those of `names` that git ignores, whether or not they exist. All count from the workspace.
    pub fn ignored_among(&self, names: &[String]) -> Vec<String> {
        let mut ignored = Vec::new();
        for some in names.chunks(500) {
            let mut command = self.command(&["-c", "core.quotePath=false", "check-ignore", "--"]);
            // It fails if it finds none.
            let found = stdout_of(command.args(some).current_dir(self.top.join(&self.workspace)));
            ignored.extend(
                String::from_utf8_lossy(&found.unwrap_or_default()).lines().map(str::to_owned),
            );
        }
        ignored
    }

    pub fn read(&self, commit: &str, file: &str) -> Result<Vec<u8>> {
        stdout_of(&mut self.command(&["cat-file", "blob", &format!("{commit}:{file}")]))
    }

    /// Writes the files of `commit` into `dir`. `git archive` would leave some out and rewrite others.
    pub fn export(&self, commit: &str, dir: &Path) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let prefix = format!("--prefix={}/", dir.display());
        for arguments in
            [&["read-tree", commit][..], &["checkout-index", "--all", "--force", &prefix]]
        {
            let mut command = self.command(arguments);
            stdout_of(
                command
                    .env("GIT_INDEX_FILE", scratch.path().join("index"))
                    .env("GIT_LFS_SKIP_SMUDGE", "1"),
            )?;
        }
        Ok(())
    }

    /// Makes the `dir` of an [`Self::export`] a repository that is at `commit`, and borrows this one's objects.
    /// Its files are written by hand, because `GIT_DIR` would turn `git init` on the user's own.
    pub fn make_repository(&self, commit: &str, dir: &Path) -> Result<()> {
        let own = dir.join(".git");
        let path_of =
            |name| self.text(&["rev-parse", "--git-path", name]).map(|is| self.top.join(is));
        let write = |name, text: String| files::write(&own.join(name), text.as_bytes(), false);
        fs_err::create_dir_all(own.join("refs"))?;
        write("HEAD", format!("{commit}\n"))?;
        write("objects/info/alternates", format!("{}\n", path_of("objects")?.display()))?;
        for name in ["shallow", "info/exclude"] {
            if files::is_file(&path_of(name)?)? {
                files::copy(&path_of(name)?, &own.join(name))?;
            }
        }

        let config = own.join("config").to_string_lossy().into_owned();
        let wanted = r"^(core\.repositoryformatversion|extensions\.objectformat|remote\..*\.url)$";
        let settings = self.text_if_any(&["config", "--local", "--get-regexp", wanted])?;
        for (name, value) in
            settings.unwrap_or_default().lines().filter_map(|is| is.split_once(' '))
        {
            self.text(&["config", "--file", &config, "--add", name, value])?;
        }
        stdout_of(self.command(&["read-tree", commit]).env("GIT_INDEX_FILE", own.join("index")))?;
        Ok(())
    }

    fn list(&self, flags: &[&str]) -> Result<Vec<String>> {
        let names = entries(&stdout_of(self.command(&["ls-files", "-z"]).args(flags))?);
        Ok(names.iter().map(|name| name.trim_end_matches('/').to_owned()).collect())
    }

    pub(crate) fn text(&self, arguments: &[&str]) -> Result<String> {
        let stdout = stdout_of(&mut self.command(arguments))?;
        Ok(String::from_utf8_lossy(&stdout).trim_end_matches('\n').to_owned())
    }

    /// For a command that says "there is none" with the exit code 1.
    pub(crate) fn text_if_any(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = output_of(&mut self.command(arguments))?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())),
            Some(1) if output.stderr.is_empty() => Ok(None),
            _ => Err(failure_of(&output)),
        }
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        // Each of these would write into `.git`, or run a program of the user's.
        let hooks = format!("core.hooksPath={}", os::NULL_DEVICE);
        for setting in
            [&hooks, "core.splitIndex=false", "core.fsmonitor=false", "core.sparseCheckout=false"]
        {
            command.args(["-c", setting]);
        }
        command
            .args(arguments)
            .current_dir(&self.top)
            .env("GIT_OPTIONAL_LOCKS", "0")
            // We read one of its messages, so they must not be translated.
            .env("LANGUAGE", "en")
            .stdin(Stdio::null());
        command
    }
}

/// The `.git` of `dir` or of the nearest directory above it. An empty directory does not count.
fn nearest_git_entry(dir: &Path) -> Result<Option<PathBuf>> {
    for entry in fs_err::canonicalize(dir)?.ancestors().map(|above| above.join(".git")) {
        let is_there = match fs_err::read_dir(&entry) {
            Ok(mut content) => content.next().is_some(),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        };
        if is_there {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

fn output_of(command: &mut Command) -> Result<Output> {
    command.output().context("cannot start git").fix("install it")
}

pub(crate) fn stdout_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = output_of(command)?;
    if output.status.success() { Ok(output.stdout) } else { Err(failure_of(&output)) }
}

pub(crate) fn failure_of(output: &Output) -> Problem {
    problem!("git failed: {}", String::from_utf8_lossy(&output.stderr).trim())
        .fix("make `git status` work in the workspace")
}

fn entries(listing: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(listing).split_terminator('\0').map(str::to_owned).collect()
}
