//! A git repository for a case, which can also stand in for one on GitHub.

use crate::{Outcome, TestContext};
use std::{os::unix::fs::PermissionsExt, path::PathBuf};
use testkit::Response;

pub struct GitRepository<'a> {
    context: &'a TestContext,
    name: String,
    pub dir: PathBuf,
}

impl<'a> GitRepository<'a> {
    /// `name` is `owner/repository`. The case's git finds it at `https://github.com/<name>.git`.
    pub fn new(context: &'a TestContext, name: &str) -> Self {
        let all = context.home.path().join("git");
        let config = format!(
            "[user]\nname = test\nemail = test@example.com\n[url \"file://{}/\"]\ninsteadOf = https://github.com/\n[protocol \"file\"]\nallow = always\n",
            all.display()
        );
        fs_err::write(context.home.path().join(".gitconfig"), config).unwrap();
        let repository =
            Self { context, name: name.to_owned(), dir: all.join(format!("{name}.git")) };
        fs_err::create_dir_all(&repository.dir).unwrap();
        repository.git("init --initial-branch=main");
        repository
    }

    pub fn git(&self, line: &str) -> String {
        Outcome::of(self.context.command("git", line).current_dir(&self.dir))
            .passes()
            .stdout
            .trim()
            .to_owned()
    }

    /// Gives the new commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (name, text) in files {
            let path = self.dir.join(name);
            fs_err::create_dir_all(path.parent().unwrap()).unwrap();
            fs_err::write(&path, text).unwrap();
            fs_err::set_permissions(
                path,
                std::fs::Permissions::from_mode(if name.ends_with(".sh") { 0o755 } else { 0o644 }),
            )
            .unwrap();
        }
        self.git("add --all");
        // The message makes the commit unlike that of any other case, so that no cache knows it.
        self.git(&format!("commit --message {}", self.dir.display()));
        self.git("rev-parse HEAD")
    }

    /// Serves the archives that GitHub would for these refs, and for the commits that they name.
    pub fn serve_archives(&self, references: &[&str]) {
        let commits: Vec<_> = references
            .iter()
            .map(|reference| self.git(&format!("rev-parse {reference}^{{commit}}")))
            .collect();
        for reference in references.iter().copied().chain(commits.iter().map(String::as_str)) {
            let line = format!(
                "archive --format=tar.gz --prefix=top-{}/ {reference}",
                reference.replace('/', "-")
            );
            let archive =
                self.context.command("git", &line).current_dir(&self.dir).output().unwrap().stdout;
            self.context.remote.serve(
                &format!("/github.com/{}/archive/{reference}.tar.gz", self.name),
                Response::bytes(archive),
            );
        }
    }
}
