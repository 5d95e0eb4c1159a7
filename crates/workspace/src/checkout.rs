//! The directories of a checkout as Bazel and git see them: which hold modules, and for which
//! engine. `discover` and the BUILD generator must agree on this, so both ask here.

use crate::{
    ConfiguredTool, Directives, Git, NamedConfig,
    starlark::{self, Piece},
    version_files::NamedVersion,
};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    rc::Rc,
};
use tf_address::path;
use tf_base::{Context, Place, Problem, Result, files, text};
use tf_config::file_names;
use tf_protocol::{
    Engine,
    names::{IGNORE_PATTERNS_FILE, LOCK_COPY_MARK, LOCK_FILE, WORKSPACES_DIR},
};

const BUILD_FILES: [&str; 2] = ["BUILD.bazel", "BUILD"];

pub struct Checkout {
    pub top: PathBuf,
    /// Without those that are hidden, ignored by git or Bazel, or another Bazel repository.
    pub directories: BTreeMap<String, Directory>,
    /// The files that were read.
    pub read: Vec<PathBuf>,
    /// The hidden directories that were listed for another tool's settings.
    pub listed: Vec<PathBuf>,
    /// The files that git tracks although a `.gitignore` lists them, and the directories above them.
    /// Git is asked only once a `.gitignore` matches something.
    tracked: Rc<OnceCell<Result<BTreeSet<String>>>>,
}

#[derive(Default)]
pub struct Directory {
    /// Sorted, and without those that git ignores.
    pub files: Vec<String>,
    /// The name of each of its links to a directory, and where that is if it is in the checkout.
    pub links: BTreeMap<String, Option<String>>,
    /// Those of its files that are links.
    pub file_links: Vec<String>,
    /// The name and text of its BUILD file.
    pub build_file: Option<(String, String)>,
    pub directives: Directives,
    /// The lines of its `.gitignore`.
    pub ignore_lines: Vec<String>,
    pub has_lock: bool,
    /// The path and text of its own configuration for each tool, which a directive may have named.
    pub tool_configs: BTreeMap<ConfiguredTool, (String, String)>,
    pub(crate) versions: BTreeMap<Engine, Result<NamedVersion>>,
    pub problems: Vec<Problem>,
    is_unreadable: bool,
    ignore: Option<Gitignore>,
}

impl Checkout {
    /// Looks at the directories `within`, everything below them, and the way down to them. One that is
    /// named there counts even if it is hidden, or git ignores it.
    pub fn scan(top: &Path, within: &[String]) -> Self {
        Self::scan_with(top, within, |_| {})
    }

    /// Like `scan`, and calls `before_listing` with each directory that it is about to list.
    pub fn scan_with(top: &Path, within: &[String], before_listing: impl FnMut(PathBuf)) -> Self {
        Self::scan_sharing(top, within, Rc::default(), before_listing)
    }

    /// Scans one more directory, such as a hidden one. [`Self::check_git`] covers that scan too.
    pub fn scan_also(&self, dir: &str) -> Self {
        Self::scan_sharing(&self.top, &[dir.to_owned()], Rc::clone(&self.tracked), |_| {})
    }

    fn scan_sharing(
        top: &Path,
        within: &[String],
        tracked: Rc<OnceCell<Result<BTreeSet<String>>>>,
        mut before_listing: impl FnMut(PathBuf),
    ) -> Self {
        let mut checkout = Self {
            top: top.to_owned(),
            directories: BTreeMap::new(),
            read: Vec::new(),
            listed: Vec::new(),
            tracked,
        };
        // Nobody can watch what git tracks, but `generate` changes this file when that matters.
        checkout.read.push(top.join(IGNORE_PATTERNS_FILE));
        let bazel_ignore = match checkout.strict_text(".bazelignore") {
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
            match checkout.visit(&dir, within) {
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
        let directory = self.directories.get(dir)?;
        let engine = directory.directives.engine.or(directory.engine_by_files()).unwrap_or(default);
        let is_module = self.has_configuration(dir, engine) || self.has_only_tests(dir, engine);
        if is_module && !directory.directives.excludes(dir) { Some(engine) } else { None }
    }

    pub(crate) fn has_configuration(&self, dir: &str, engine: Engine) -> bool {
        self.directories.get(dir).is_some_and(|directory| {
            let engine =
                directory.directives.engine.or(directory.engine_by_files()).unwrap_or(engine);
            !file_names::configuration(engine, &directory.files).is_empty()
        })
    }

    /// The path and text of the nearest configuration of a tool.
    pub fn tool_config(&self, dir: &str, tool: ConfiguredTool) -> Option<&(String, String)> {
        path::ancestors(dir).find_map(|above| self.directories.get(above)?.tool_configs.get(&tool))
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

    pub fn unreadable_directories(&self) -> impl Iterator<Item = &str> {
        self.directories
            .iter()
            .filter(|(_, directory)| directory.is_unreadable)
            .map(|(dir, _)| &**dir)
    }

    /// The line of a `.gitignore` that makes git ignore this file, or a directory above it.
    pub fn ignored_by(&self, file: &str) -> Option<Place> {
        let mut parts = path::ancestors(file).filter(|part| !part.is_empty());
        let line = parts.find_map(|part| self.matching_line(part, part != file))?;
        if self.is_tracked(file) { None } else { Some(line) }
    }

    /// Fails if git was needed and has failed. Call it before acting on the scan, or on `ignored_by`.
    pub fn check_git(&self) -> Result<()> {
        match self.tracked.get() {
            Some(Err(failure)) => {
                Err(failure.clone().context("cannot tell which files git tracks"))
            }
            _ => Ok(()),
        }
    }

    /// All that is wrong with the directories and their directives.
    pub fn problems(&self) -> Vec<Problem> {
        self.directories.values().flat_map(|directory| directory.problems.clone()).collect()
    }

    fn is_tracked(&self, entry: &str) -> bool {
        let tracked = self.tracked.get_or_init(|| {
            let files = Git::tracked_but_listed(&self.top)?;
            Ok(files.iter().flat_map(|file| path::ancestors(file)).map(str::to_owned).collect())
        });
        tracked.as_ref().is_ok_and(|tracked| tracked.contains(entry))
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
    fn visit(&mut self, dir: &str, within: &[String]) -> Result<Vec<String>> {
        let is_named = |subdir: &str| within.iter().any(|named| path::contains(subdir, named));
        let (mut names, mut subdirs) = (Vec::new(), Vec::new());
        let (mut links, mut file_links) = (BTreeMap::new(), Vec::new());
        // By name, with the hidden ones and the links.
        let mut all_subdirs = Vec::new();
        for entry in fs_err::read_dir(self.top.join(dir))? {
            let entry = entry?;
            let (name, kind) =
                (entry.file_name().to_string_lossy().into_owned(), entry.file_type()?);
            if kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()) {
                all_subdirs.push(name.clone());
            }
            if kind.is_dir()
                && (!name.starts_with('.') || is_named(&path::child(dir, &name)))
                && name != WORKSPACES_DIR
                && !(dir.is_empty() && name.starts_with("bazel-"))
            {
                subdirs.push(path::child(dir, &name));
            } else if kind.is_file() || (kind.is_symlink() && entry.path().is_file()) {
                if kind.is_symlink() {
                    file_links.push(name.clone());
                }
                names.push(name);
            } else if kind.is_symlink() && entry.path().is_dir() && !name.starts_with("bazel-") {
                let real = self.real_path(&path::child(dir, &name));
                links.insert(name, real);
            }
        }
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        if !dir.is_empty() && (has("MODULE.bazel") || has("REPO.bazel")) {
            return Ok(Vec::new());
        }

        let inherited =
            self.directories.get(path::split(dir).0).map(|parent| parent.directives.clone());
        let mut directory = Directory {
            directives: inherited.unwrap_or_default(),
            links,
            file_links,
            ..Directory::default()
        };
        if let Some(name) = BUILD_FILES.into_iter().find(|name| has(name)) {
            let text = self.strict_text(&path::child(dir, name))?;
            directory.problems = directory.directives.read(&path::child(dir, name), &text);
            directory.build_file = Some((name.to_owned(), text));
        }
        if has(".gitignore") {
            directory.ignore_lines = self
                .strict_text(&path::child(dir, ".gitignore"))?
                .lines()
                .map(str::to_owned)
                .collect();
            let mut builder = GitignoreBuilder::new("");
            // Git skips a line that it cannot read, too.
            directory.ignore_lines.iter().for_each(|line| drop(builder.add_line(None, line)));
            directory.ignore = Some(builder.build()?);
        }
        directory.has_lock =
            has(LOCK_FILE) && !self.text(&path::child(dir, LOCK_FILE))?.starts_with(LOCK_COPY_MARK);
        self.directories.insert(dir.to_owned(), directory);

        // Below a directory that is only here for its tracked files, nothing else counts.
        let is_in_listed = !is_named(dir)
            && self.is_in_listed_directory(dir)
            && !within
                .iter()
                .any(|named| self.is_in_listed_directory(named) && path::contains(named, dir));
        let counts = |entry: &str, is_dir: bool| {
            (!is_in_listed && self.matching_line(entry, is_dir).is_none()) || self.is_tracked(entry)
        };
        names.retain(|name| counts(&path::child(dir, name), false));
        names.sort();
        subdirs.retain(|subdir| is_named(subdir) || counts(subdir, true));
        self.read_settings(dir, &names, &all_subdirs)?;
        self.directories.entry(dir.to_owned()).or_default().files = names;
        Ok(subdirs)
    }

    fn is_in_listed_directory(&self, dir: &str) -> bool {
        path::ancestors(dir)
            .any(|part| !part.is_empty() && self.matching_line(part, true).is_some())
    }

    /// Reads the files of other tools that hold for `dir` and all below it.
    fn read_settings(&mut self, dir: &str, names: &[String], subdirs: &[String]) -> Result<()> {
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        let versions = self.read_versions(dir, names, subdirs)?;
        let mut tool_configs = BTreeMap::new();
        let has_config_dir = subdirs.iter().any(|name| name == ".config");
        for tool in ConfiguredTool::ALL {
            if let Some(named) = self.directories[dir].directives.named_config(dir, tool).cloned() {
                let text = self.read_named_config(dir, &named)?;
                tool_configs.extend(text.map(|text| (tool, (named.path, text))));
                continue;
            }
            let found = tool.find_config(dir, |file| {
                let is_beside = path::split(file).0 == dir;
                if !is_beside && has_config_dir {
                    self.read.push(self.top.join(file));
                }
                let exists = if is_beside {
                    has(path::split(file).1)
                } else {
                    has_config_dir && self.top.join(file).is_file()
                };
                if exists { Some(self.text(file)) } else { None }
            });
            if let Some((file, text)) = found {
                tool_configs.insert(tool, (file, text?));
            }
        }
        let directory = self.directories.entry(dir.to_owned()).or_default();
        (directory.versions, directory.tool_configs) = (versions, tool_configs);
        Ok(())
    }

    /// If there is no such file, that is an error of the directive in `dir`.
    fn read_named_config(&mut self, dir: &str, named: &NamedConfig) -> Result<Option<String>> {
        let file = self.top.join(&named.path);
        if files::is_file(&file)? {
            return self.text(&named.path).map(Some);
        }
        self.read.push(file);
        let directory = self.directories.entry(dir.to_owned()).or_default();
        directory.problems.push(named.missing_file());
        directory.directives.has_errors = true;
        Ok(None)
    }

    /// Nothing in such a directory or below it is known, so it gets no files and no subdirectories.
    fn add_unreadable(&mut self, dir: String, problem: Problem) {
        let directory = self.directories.entry(dir).or_default();
        directory.problems.push(problem);
        directory.is_unreadable = true;
    }

    /// A file that does not exist is empty. One that cannot be read is an error.
    pub(crate) fn content(&mut self, file: &str) -> Result<Vec<u8>> {
        self.read.push(self.top.join(file));
        let content = files::read_if_present(&self.top.join(file))
            .with_context(|| format!("cannot read {file}"))
            .fix("make it a readable file")?;
        Ok(content.unwrap_or_default())
    }

    /// For a file whose own reader reports a wrong encoding, and then fails only what needs the file.
    fn text(&mut self, file: &str) -> Result<String> {
        Ok(text::decode(&self.content(file)?))
    }

    /// For a file that decides what counts in its directory and below.
    fn strict_text(&mut self, file: &str) -> Result<String> {
        text::decode_file(&self.content(file)?).with_context(|| format!("cannot read {file}"))
    }
}

impl Directory {
    /// The statements of its BUILD file. There are none if that does not parse.
    pub fn statements(&self) -> Vec<Piece> {
        let text = self.build_file.as_ref().map(|(_, text)| text);
        text.and_then(|text| starlark::split(text, '\n')).unwrap_or_default()
    }

    /// Whether its BUILD file calls `rule` or the macro that stands for it, if only in a comprehension.
    pub fn calls(&self, rule: &str) -> bool {
        let calls = [rule, self.directives.function_for(rule)].map(|name| format!("{name}("));
        let has_call = |statement: &Piece| calls.iter().any(|call| statement.code.contains(call));
        self.statements().iter().any(has_call)
    }

    /// The engine that the files call for. One that only stands in for a file of the other engine says
    /// that the module suits both, unless its BUILD file has chosen already.
    fn engine_by_files(&self) -> Option<Engine> {
        self.files.iter().find_map(|name| {
            let engine = Engine::sole_reader_of(name)?;
            let has_twin = engine.dialect().hidden_suffixes.iter().any(|(hidden, hiding)| {
                name.strip_suffix(hiding)
                    .is_some_and(|stem| self.files.contains(&format!("{stem}{hidden}")))
            });
            if !has_twin || self.calls(&format!("{engine}_module")) { Some(engine) } else { None }
        })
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
        let chosen = crate::choose_locks(&checkout, &[String::new()], Engine::Terraform);
        let locks = ["envs/a", "envs/a/nested", "lib"].map(|dir| &chosen[dir].path);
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
