//! The directories of a checkout as Bazel and git see them: which hold modules, and whose lock each
//! uses. `discover` and the BUILD generator must agree on this, so both ask here.

use crate::Directives;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use tf_address::path;
use tf_base::{Context, Place, Problem, Result, files};
use tf_config::{DiskTree, Loader, file_names};
use tf_protocol::{
    Engine,
    names::{LOCK_COPY_MARK, LOCK_FILE, WORKSPACES_DIR},
};

const BUILD_FILES: [&str; 2] = ["BUILD.bazel", "BUILD"];

pub struct Checkout {
    pub top: PathBuf,
    /// Without those that are hidden, ignored by git or Bazel, or another Bazel repository.
    pub directories: BTreeMap<String, Directory>,
    /// The files that were read.
    pub read: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Directory {
    /// Sorted, and without those that git ignores.
    pub files: Vec<String>,
    /// The names of its links to directories.
    pub links: Vec<String>,
    /// The name and text of its BUILD file.
    pub build_file: Option<(String, String)>,
    pub directives: Directives,
    /// The lines of its `.gitignore`.
    pub ignore_lines: Vec<String>,
    pub has_lock: bool,
    pub problems: Vec<Problem>,
    is_unreadable: bool,
    ignore: Option<Gitignore>,
}

impl Checkout {
    /// Looks at the directories `within`, everything below them, and the way down to them.
    pub fn scan(top: &Path, within: &[String]) -> Self {
        Self::scan_with(top, within, |_| {})
    }

    /// Like `scan`, and calls `before_listing` with each directory that it is about to list.
    pub fn scan_with(
        top: &Path,
        within: &[String],
        mut before_listing: impl FnMut(PathBuf),
    ) -> Self {
        let mut checkout =
            Self { top: top.to_owned(), directories: BTreeMap::new(), read: Vec::new() };
        let bazel_ignore = match checkout.text(".bazelignore") {
            Ok(text) => text,
            Err(problem) => {
                checkout.add_unreadable(String::new(), problem);
                return checkout;
            }
        };
        let skipped: Vec<_> =
            bazel_ignore.lines().filter_map(|line| path::join("", line.trim())).collect();
        let mut pending = vec![String::new()];
        while let Some(dir) = pending.pop() {
            before_listing(top.join(&dir));
            match checkout.visit(&dir) {
                Ok(subdirs) => pending.extend(subdirs.into_iter().filter(|subdir| {
                    let is_wanted = |wanted: &String| {
                        path::contains(wanted, subdir) || path::contains(subdir, wanted)
                    };
                    !skipped.contains(subdir) && within.iter().any(is_wanted)
                })),
                Err(problem) => {
                    checkout.add_unreadable(dir, problem.fix("list it in .bazelignore"))
                }
            }
        }
        checkout
    }

    /// The engine of the module in `dir`, if it holds one.
    pub fn engine_of(&self, dir: &str, default: Engine) -> Option<Engine> {
        let Directory { files: names, directives, .. } = self.directories.get(dir)?;
        let by_files = names.iter().find_map(|name| Engine::sole_reader_of(name));
        let engine = directives.engine.or(by_files).unwrap_or(default);
        let is_excluded = directives.excluded.iter().any(|excluded| path::contains(excluded, dir));
        if is_excluded || file_names::configuration(engine, names).is_empty() {
            return None;
        }
        Some(engine)
    }

    /// The path of the lock that `dir` uses: its own, else the nearest above that is no root's, else
    /// the one that it would have.
    pub fn lock_of(&self, dir: &str, default: Engine) -> String {
        let is_root = |dir: &str, directory: &Directory| {
            let has_backend = |engine| {
                Loader::new(engine, DiskTree(self.top.clone())).module(dir).backend.is_some()
            };
            self.engine_of(dir, default).is_some_and(|engine| {
                directory.directives.is_root.unwrap_or_else(|| has_backend(engine))
            })
        };
        let serves = |above: &&str| {
            self.directories.get(*above).is_some_and(|directory| {
                directory.has_lock && (*above == dir || !is_root(above, directory))
            })
        };
        path::child(path::ancestors(dir).find(serves).unwrap_or(dir), LOCK_FILE)
    }

    /// Where a path really is, once links are followed, if that is in the checkout.
    pub fn real_path(&self, path: &str) -> Option<String> {
        let real = self.top.join(path).canonicalize().ok()?;
        Some(
            real.strip_prefix(self.top.canonicalize().ok()?)
                .ok()?
                .to_string_lossy()
                .replace('\\', "/"),
        )
    }

    /// Fails if a directory on the way to `path`, or an ignore file in one, could not be read.
    pub fn check_readable(&self, path: &str) -> Result<()> {
        let directories = path::ancestors(path).filter_map(|dir| self.directories.get(dir));
        let unreadable = directories.filter(|directory| directory.is_unreadable);
        Problem::check(unreadable.flat_map(|directory| directory.problems.clone()).collect())
    }

    /// The line of a `.gitignore` that makes git ignore this file, or a directory above it.
    pub fn ignored_by(&self, file: &str) -> Option<Place> {
        path::ancestors(file)
            .filter(|part| !part.is_empty())
            .find_map(|part| self.matching_line(part, part != file))
    }

    fn matching_line(&self, entry: &str, is_dir: bool) -> Option<Place> {
        let (directory, dir, found) = path::ancestors(path::split(entry).0).find_map(|dir| {
            let directory = self.directories.get(dir)?;
            let found = directory.ignore.as_ref()?.matched(path::below(dir, entry)?, is_dir);
            if found.is_none() { None } else { Some((directory, dir, found)) }
        })?;
        let ignore::Match::Ignore(glob) = found else { return None };
        let pattern = glob.original();
        let line = directory
            .ignore_lines
            .iter()
            .rposition(|line| line.trim_end() == pattern)
            .map_or(1, |index| index + 1);
        Some(Place { file: path::child(dir, ".gitignore"), line })
    }

    /// Records one directory, and gives its subdirectories.
    fn visit(&mut self, dir: &str) -> Result<Vec<String>> {
        let (mut names, mut subdirs, mut links) = (Vec::new(), Vec::new(), Vec::new());
        for entry in fs_err::read_dir(self.top.join(dir))? {
            let entry = entry?;
            let (name, kind) =
                (entry.file_name().to_string_lossy().into_owned(), entry.file_type()?);
            if kind.is_dir()
                && !name.starts_with('.')
                && name != WORKSPACES_DIR
                && !(dir.is_empty() && name.starts_with("bazel-"))
            {
                subdirs.push(path::child(dir, &name));
            } else if kind.is_file() || (kind.is_symlink() && entry.path().is_file()) {
                names.push(name);
            } else if kind.is_symlink() && entry.path().is_dir() && !name.starts_with("bazel-") {
                links.push(name);
            }
        }
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        if !dir.is_empty() && (has("MODULE.bazel") || has("REPO.bazel")) {
            return Ok(Vec::new());
        }

        let inherited =
            self.directories.get(path::split(dir).0).map(|parent| parent.directives.clone());
        let mut directory =
            Directory { directives: inherited.unwrap_or_default(), links, ..Directory::default() };
        if let Some(name) = BUILD_FILES.into_iter().find(|name| has(name)) {
            let text = self.text(&path::child(dir, name))?;
            directory.problems = directory.directives.read(&path::child(dir, name), &text);
            directory.build_file = Some((name.to_owned(), text));
        }
        if has(".gitignore") {
            directory.ignore_lines =
                self.text(&path::child(dir, ".gitignore"))?.lines().map(str::to_owned).collect();
            let mut builder = GitignoreBuilder::new("");
            // Git skips a line that it cannot read, too.
            directory.ignore_lines.iter().for_each(|line| drop(builder.add_line(None, line)));
            directory.ignore = Some(builder.build()?);
        }
        directory.has_lock =
            has(LOCK_FILE) && !self.text(&path::child(dir, LOCK_FILE))?.starts_with(LOCK_COPY_MARK);
        self.directories.insert(dir.to_owned(), directory);

        names.retain(|name| self.matching_line(&path::child(dir, name), false).is_none());
        names.sort();
        subdirs.retain(|subdir| self.matching_line(subdir, true).is_none());
        self.directories.entry(dir.to_owned()).or_default().files = names;
        Ok(subdirs)
    }

    /// Nothing in such a directory or below it is known, so it gets no files and no subdirectories.
    fn add_unreadable(&mut self, dir: String, problem: Problem) {
        let directory = self.directories.entry(dir).or_default();
        directory.problems.push(problem);
        directory.is_unreadable = true;
    }

    /// A file that does not exist is empty. One that cannot be read is an error.
    fn text(&mut self, file: &str) -> Result<String> {
        self.read.push(self.top.join(file));
        let text = files::read_text_if_present(&self.top.join(file));
        let text =
            text.with_context(|| format!("cannot read {file}")).fix("make it a readable file")?;
        Ok(text.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(files: &[(&str, &str)]) -> (tempfile::TempDir, Checkout) {
        let top = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs_err::create_dir_all(top.path().join(name).with_file_name("")).unwrap();
            fs_err::write(top.path().join(name), text).unwrap();
        }
        let checkout = Checkout::scan(top.path(), &[String::new()]);
        (top, checkout)
    }

    #[test]
    fn a_lock_is_inherited_unless_it_is_a_roots_or_a_copy() {
        let (_top, checkout) = scan(&[
            ("envs/.terraform.lock.hcl", ""),
            ("envs/a/.terraform.lock.hcl", ""),
            ("envs/a/main.tf", "terraform {\n backend \"s3\" {}\n}"),
            ("envs/a/nested/main.tf", ""),
            ("envs/a/nested/.terraform.lock.hcl", LOCK_COPY_MARK),
            ("lib/main.tf", ""),
        ]);
        let locks =
            ["envs/a", "envs/a/nested", "lib"].map(|dir| checkout.lock_of(dir, Engine::Terraform));
        assert_eq!(
            locks,
            ["envs/a/.terraform.lock.hcl", "envs/.terraform.lock.hcl", "lib/.terraform.lock.hcl"]
        );
    }

    #[test]
    fn an_ignore_file_that_cannot_be_read_is_an_error_and_hides_its_directory() {
        // Reading a directory fails for every user, root included.
        let (_top, checkout) = scan(&[(".bazelignore/inside", ""), ("app/main.tf", "")]);
        assert_eq!(checkout.directories.keys().collect::<Vec<_>>(), [""]);
        let problem = checkout.check_readable("app").unwrap_err();
        assert!(problem.text().starts_with("cannot read .bazelignore: "), "{problem}");
    }

    #[test]
    fn what_git_or_bazel_ignores_is_left_out() {
        let (_top, checkout) = scan(&[
            (".gitignore", "\u{feff}# Secrets\r\n*.tfvars\r\nbuild/\r\n"),
            (".bazelignore", "./vendor/\n"),
            ("app/.gitignore", "!public.tfvars\n"),
            ("app/public.tfvars", ""),
            ("app/secret.tfvars", ""),
            ("app/.terraform/x/main.tf", ""),
            ("app/build/main.tf", ""),
            ("vendor/main.tf", ""),
            ("other/MODULE.bazel", ""),
        ]);
        assert_eq!(checkout.directories.keys().collect::<Vec<_>>(), ["", "app"]);
        assert_eq!(checkout.directories["app"].files, [".gitignore", "public.tfvars"]);
        let lines = ["app/secret.tfvars", "app/build/x", "app/public.tfvars"]
            .map(|file| checkout.ignored_by(file).map(|place| place.line));
        assert_eq!(lines, [Some(2), Some(3), None]);
    }
}
