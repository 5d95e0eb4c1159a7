//! What a sparse checkout may hide. Bazel sees only the packages that are checked out.

use super::changes::Changes;
use std::collections::BTreeSet;
use tf_address::path;
use tf_base::{Label, Problem, Result, problem};
use tf_config::file_names;
use tf_protocol::names::{STACK_FILE, UNIT_FILE};
use tf_repo::Universe;

const MOST_DIRS_NAMED: usize = 20;

/// The directories that may hold a root, but are not checked out. Those that name a changed directory
/// come first. They count from the top of the workspace.
pub struct HiddenDirs(Vec<String>);

impl HiddenDirs {
    pub fn find(changes: &Changes) -> Result<Self> {
        let Changes { git, left_out, .. } = changes;
        if left_out.is_empty() || changes.files.is_empty() {
            return Ok(Self(Vec::new()));
        }
        let is_configuration = |file: &&String| {
            let name = path::split(file).1;
            file_names::is_configuration(name) || name.starts_with(UNIT_FILE) || name == STACK_FILE
        };
        let build_files = build_files_of_ours(changes)?;
        let ours =
            left_out.iter().filter(|file| is_configuration(file) || build_files.contains(*file));
        let dirs = BTreeSet::from_iter(ours.map(|file| path::split(file).0));

        // A source or a label ends in the name of the directory that it means.
        let changed = changes.files.keys().map(|file| path::split(path::split(file).0).1);
        let names = BTreeSet::from_iter(changed.filter(|name| !name.is_empty()));
        let words = Vec::from_iter(names.iter().take(200).map(|name| format!("/{name}")));
        let mut callers = Vec::new();
        if !words.is_empty() && !dirs.is_empty() {
            callers = git.tracked_with(&words, &["*.tf", "*.tofu", "*.tf.json", "*.hcl"])?;
        }
        let callers = BTreeSet::from_iter(callers.iter().map(|file| path::split(file).0));
        let mut dirs = Vec::from_iter(dirs);
        dirs.sort_by_key(|dir| !callers.contains(dir));
        let in_workspace = |dir| path::below(&git.workspace, dir).unwrap_or("").to_owned();
        Ok(Self(dirs.into_iter().map(in_workspace).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Why the answer is incomplete, if it is. A stack names its members, and Bazel fails for one that is missing.
    pub fn gap_in(&self, universe: &Universe) -> Option<Problem> {
        let Universe::Patterns(patterns) = universe else { return None };
        let dirs = Vec::from_iter(self.0.iter().filter(|dir| may_select(patterns, dir)));
        if dirs.is_empty() {
            return None;
        }
        let shown = |dir: &&String| if dir.is_empty() { ".".to_owned() } else { (*dir).clone() };
        let mut names = Vec::from_iter(dirs.iter().take(MOST_DIRS_NAMED).map(shown));
        if dirs.len() > names.len() {
            names.push(format!("and {} more", dirs.len() - names.len()));
        }
        let problem = problem!(
            "some roots may be missing, because this sparse checkout leaves out {}",
            names.join(", ")
        );
        Some(
            problem.fix(
                "add those with git sparse-checkout add, or give patterns that leave them out",
            ),
        )
    }
}

/// The BUILD files that mention an engine or Terragrunt, themselves or through the macros that they load.
fn build_files_of_ours(changes: &Changes) -> Result<BTreeSet<String>> {
    let git = &changes.git;
    let mut words = BTreeSet::from(["terraform", "tofu", "terragrunt"].map(str::to_owned));
    loop {
        let found =
            git.tracked_with(&Vec::from_iter(words.clone()), &["*BUILD", "*BUILD.bazel", "*.bzl"])?;
        let (macros, build_files): (BTreeSet<_>, BTreeSet<_>) =
            found.into_iter().partition(|file| file.ends_with(".bzl"));
        let known = words.len();
        for (dir, name) in macros.iter().map(|file| path::split(file)) {
            let package = path::below(&git.workspace, dir).unwrap_or("");
            words.extend([
                format!("//{package}:{name}"),
                format!("\":{name}"),
                format!("':{name}"),
            ]);
        }
        if words.len() == known {
            return Ok(build_files);
        }
    }
}

/// A relative pattern counts from where the user stands, and is taken to reach any package.
fn may_select(patterns: &[String], dir: &str) -> bool {
    let mut is_selected = false;
    for pattern in patterns {
        let (is_removed, pattern) = (pattern.starts_with('-'), pattern.trim_start_matches('-'));
        let label = Label::new(pattern);
        let is_whole_tree =
            label.package().ends_with("...") && Label::of(dir, "all").matches(pattern);
        if is_removed {
            is_selected &= !is_whole_tree;
        } else {
            is_selected |= is_whole_tree || label.package() == dir || !pattern.contains("//");
        }
    }
    is_selected
}
