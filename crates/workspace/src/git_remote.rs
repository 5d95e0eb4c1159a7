//! Reads and writes a file on a branch of a git remote, with the user's own credentials.
//!
//! The clone gains objects. Its working tree, its index and its own branches and tags stay as they are.

use crate::git::{Git, failure_of, stdout_of};
use std::{process::Command, time::Duration};
use tf_base::{Context, Problem, Result, files, os, problem, timed};

/// A push that fails because another has come first is always tried again. Any other gets this many tries,
/// since the other may not have shown yet.
const TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(200);

/// For a request that carries next to nothing.
const ANSWER_LIMIT: Duration = Duration::from_secs(120);

pub struct Remote {
    pub git: Git,
    /// A remote's name, or its address.
    pub name: String,
}

impl Remote {
    /// The commit that a full name such as `refs/heads/main` has there now. It is fetched.
    pub fn tip(&self, reference: &str) -> Result<Option<String>> {
        let listing =
            ask(&mut self.git.command(&["ls-remote", "--", &self.name, reference]), ANSWER_LIMIT)?;
        let mut lines = listing.lines().filter_map(|line| line.split_once('\t'));
        let Some((id, _)) = lines.find(|(_, name)| *name == reference) else { return Ok(None) };
        if self.git.commit(id)?.is_none() {
            self.fetch(reference)?;
        }
        match self.git.commit(id)? {
            Some(commit) => Ok(Some(commit)),
            None => Err(Problem::new(format!("{reference} has been replaced, or is no commit"))),
        }
    }

    /// Whether the clone has this commit, or can get it.
    pub fn can_provide(&self, commit: &str) -> Result<bool> {
        Ok(self.git.commit(commit)?.is_some()
            || (self.fetch(commit).is_ok() && self.git.commit(commit)?.is_some()))
    }

    /// `None` if the commit has no such file.
    pub fn read(&self, commit: &str, file: &str) -> Result<Option<Vec<u8>>> {
        if self.git.text(&["--literal-pathspecs", "ls-tree", commit, "--", file])?.is_empty() {
            return Ok(None);
        }
        self.git.read(commit, file).map(Some)
    }

    /// Gives `change` the file's content, and pushes what it makes of that. If somebody else pushes first,
    /// it starts again from what they have written.
    pub fn update(
        &self,
        branch: &str,
        file: &str,
        message: &str,
        mut change: impl FnMut(Option<&[u8]>) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let was_interrupted = os::has_been_interrupted();
        let (mut parent, mut failures) = (self.tip(branch)?, 0);
        loop {
            let old = parent.as_ref().map(|tip| self.read(tip, file)).transpose()?.flatten();
            let commit = self.commit(parent.as_deref(), file, &change(old.as_deref())?, message)?;
            let Err(problem) = self.push(&commit, branch) else { return Ok(()) };
            if os::has_been_interrupted() != was_interrupted {
                return Err(problem);
            }
            std::thread::sleep(PAUSE);
            let tip = self.tip(branch)?;
            if tip == parent {
                failures += 1;
            }
            if failures == TRIES {
                return Err(problem);
            }
            // It may have arrived although the answer has not.
            if let Some(tip) = &tip
                && self.git.is_ancestor(&commit, tip)?
            {
                return Ok(());
            }
            parent = tip;
        }
    }

    fn fetch(&self, wanted: &str) -> Result<()> {
        let only_objects = ["--no-write-fetch-head", "--refmap=", "--no-tags", "--no-prune"];
        let mut fetch = self.git.command(&["fetch", "--quiet", "--no-auto-gc"]);
        fetch.args(only_objects).args(["--no-recurse-submodules", "--", &self.name, wanted]);
        ask(&mut fetch, timed::TRANSFER_LIMIT).map(drop)
    }

    /// The parent's other files stay.
    fn commit(
        &self,
        parent: Option<&str>,
        file: &str,
        content: &[u8],
        message: &str,
    ) -> Result<String> {
        let scratch = tempfile::tempdir()?;
        let has_identity = self.git.text(&["var", "GIT_COMMITTER_IDENT"]).is_ok();
        let run = |arguments: &[&str]| -> Result<String> {
            let mut command = self.git.command(arguments);
            command.env("GIT_INDEX_FILE", scratch.path().join("index"));
            if !has_identity {
                for role in ["AUTHOR", "COMMITTER"] {
                    command.env(format!("GIT_{role}_NAME"), "rules_terraform");
                    command.env(format!("GIT_{role}_EMAIL"), "rules_terraform@localhost");
                }
            }
            Ok(String::from_utf8_lossy(&stdout_of(&mut command)?).trim_end().to_owned())
        };
        let new = scratch.path().join("content");
        files::write(&new, content, false)?;
        let blob = run(&["hash-object", "-w", "--no-filters", &new.to_string_lossy()])?;
        run(&["read-tree", parent.unwrap_or("--empty")])?;
        run(&["update-index", "--add", "--cacheinfo", "100644", &blob, file])?;
        let tree = run(&["write-tree"])?;
        let mut arguments = vec!["commit-tree", &tree, "-m", message];
        arguments.extend(parent.iter().flat_map(|parent| ["-p", parent]));
        run(&arguments)
    }

    /// It is never forced, so it fails if the branch has moved.
    fn push(&self, commit: &str, branch: &str) -> Result<()> {
        let flags = ["--quiet", "--no-follow-tags", "--no-recurse-submodules"];
        let mut push = self.git.command(&["push"]);
        push.args(flags).args(["--", &self.name, &format!("{commit}:{branch}")]);
        ask(&mut push, ANSWER_LIMIT).map(drop)
    }
}

/// Gives what git has printed. A remote that does not answer must not keep a stack from stopping its engines.
fn ask(git: &mut Command, limit: Duration) -> Result<String> {
    match timed::interruptible_output_within(git, limit).context("cannot start git")? {
        Some(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        }
        Some(output) => Err(failure_of(&output)),
        None => Err(problem!("git was ended before the remote had answered")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{path::Path, process::Command};

    const BRANCH: &str = "refs/heads/notes";

    fn init(dir: &Path, kind: &str) {
        assert!(
            Command::new("git")
                .args(["init", "--quiet", kind])
                .arg(dir)
                .status()
                .unwrap()
                .success()
        );
    }

    #[test]
    fn many_writers_at_once_lose_nothing() {
        let scratch = tempfile::tempdir().unwrap();
        let origin = scratch.path().join("origin.git");
        init(&origin, "--bare");
        let clone = |name: &str| {
            let top = scratch.path().join(name);
            init(&top, "--no-bare");
            let git = Git { top, workspace: String::new() };
            Remote { git, name: origin.to_string_lossy().into_owned() }
        };
        std::thread::scope(|scope| {
            for (name, file) in [("a", "one"), ("b", "one"), ("c", "one"), ("d", "dir/other")] {
                scope.spawn(move || {
                    let remote = clone(name);
                    for _ in 0..3 {
                        let add = |old: Option<&[u8]>| {
                            Ok([old.unwrap_or_default(), name.as_bytes()].concat())
                        };
                        remote.update(BRANCH, file, name, add).unwrap();
                    }
                });
            }
        });
        let reader = clone("reader");
        let tip = reader.tip(BRANCH).unwrap().unwrap();
        let mut written = reader.read(&tip, "one").unwrap().unwrap();
        written.sort();
        assert_eq!(written, b"aaabbbccc");
        assert_eq!(reader.read(&tip, "dir/other").unwrap().unwrap(), b"ddd");
    }
}
