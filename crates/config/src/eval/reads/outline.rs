//! The files of a Terragrunt unit and its dependencies, whatever the variables are.
//!
//! Terragrunt tells only what holds in one environment, and nothing of the dependencies in a file that is read.

use super::{
    Context, Finder, ReadSearch, paths,
    possible::{GAP, Possible, has_gap},
};
use crate::syntax::Block;
use std::{collections::BTreeSet, path::Path};
use tf_base::Result;
use tf_protocol::names::UNIT_FILE;

/// Stands before a gap that a variable fills. Any other gap only shows that we do not know a function.
const VARIABLE_MARK: char = '\u{e002}';

type FilesMatching = fn(&Path, &str) -> Result<Vec<String>>;

/// Its paths count from the top of the workspace, and start with `..` if they lead out of it.
#[derive(Default)]
pub struct UnitOutline {
    /// The unit's own file, and those that it may include.
    pub merged_files: BTreeSet<String>,
    /// Those that `read_terragrunt_config` may read, and those that they include.
    pub read_files: BTreeSet<String>,
    /// The directories that `read_terragrunt_config` may be given in place of a file.
    pub read_dirs: BTreeSet<String>,
    pub dependencies: Vec<PossibleDependency>,
    /// Whether Terragrunt may evaluate a file that is not listed here.
    pub may_lack_files: bool,
    /// How many calls of `read_terragrunt_config` the search is in.
    pub(super) read_depth: usize,
}

/// One path that a `dependency` block or the `dependencies` block may have.
pub struct PossibleDependency {
    /// It has a gap where a variable gives a name.
    dir: String,
    pub reads_outputs: bool,
    /// Whether it stands in a file that is read, so that `render` does not show it.
    pub is_hidden: bool,
    /// Whether its block is enabled and has this path in every environment.
    pub is_certain: bool,
}

impl PossibleDependency {
    pub fn is_exact(&self) -> bool {
        !has_gap(&self.dir)
    }

    pub fn may_be(&self, dir: &str) -> bool {
        self.dir.split('/').count() == dir.split('/').count()
            && (self.dir.split('/').zip(dir.split('/'))).all(|(pattern, name)| {
                // The slashes keep a gap from matching anything but this one name.
                paths::is_like(&format!("/{pattern}"), &format!("/{name}"))
            })
    }
}

impl UnitOutline {
    /// `files_matching` lists the files among which a path that is only partly known is looked for.
    pub fn of(top: &Path, dir: &str, files_matching: FilesMatching) -> Self {
        Self::find(top, dir, files_matching, |finder, dir| finder.visit_unit(dir))
    }

    /// The same for the stack file in `dir`.
    pub fn of_stack(top: &Path, dir: &str, files_matching: FilesMatching) -> Self {
        Self::find(top, dir, files_matching, |finder, dir| finder.visit_stack(dir))
    }

    fn find(
        top: &Path,
        dir: &str,
        files_matching: FilesMatching,
        visit: fn(&mut Finder, &str),
    ) -> Self {
        let search = ReadSearch {
            workspace: top,
            repository: top.ancestors().find(|above| above.join(".git").exists()).unwrap_or(top),
            work_dir: dir,
            unit_dir: Some(dir),
            generated: None,
            files_matching,
            with_mentions: false,
        };
        let mut finder = search.finder(&[]);
        finder.outline = Some(Self::default());
        let unit_dir = finder.work_dir.clone();
        visit(&mut finder, &unit_dir);
        let mut outline = finder.outline.unwrap_or_default();
        outline.may_lack_files |=
            finder.reads.unbounded.values().any(|why| why != super::RUNS_PROGRAM);
        outline
    }

    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.merged_files.union(&self.read_files)
    }
}

/// What a variable may be. `default` is its value where it is not set.
pub(super) fn variable(default: Option<&Possible>) -> Possible {
    let any = Possible::text(&format!("{VARIABLE_MARK}{GAP}"));
    Possible::one_of(default.cloned().into_iter().chain([any]))
}

pub(super) fn without_marks(path: &str) -> String {
    path.replace(VARIABLE_MARK, "")
}

impl Finder<'_> {
    /// Does nothing unless an outline is wanted.
    pub(super) fn outline(&mut self, change: impl FnOnce(&mut UnitOutline)) {
        if let Some(outline) = &mut self.outline {
            change(outline);
        }
    }

    pub(super) fn outline_file(&mut self, file: &str) {
        if self.outline.is_none() || !Path::new(file).is_file() {
            return;
        }
        let name = self.shown(file);
        self.outline(|outline| {
            if outline.read_depth == 0 {
                outline.merged_files.insert(name);
            } else {
                outline.read_files.insert(name);
            }
        });
    }

    /// For a `dependency` block or the `dependencies` block. Its paths count from `unit_dir`.
    pub(super) fn outline_block(&mut self, block: &Block, unit_dir: &str, context: &Context) {
        let Some(is_hidden) = self.outline.as_ref().map(|outline| outline.read_depth > 0) else {
            return;
        };
        let mut value = |name| block.get(name).map(|expr| self.attribute(expr, context));
        let is_enabled = value("enabled").map_or(Some(true), |value| value.as_bool());
        let skips = value("skip_outputs").is_some_and(|value| value.as_bool() == Some(true));
        let reads_outputs = block.kind == "dependency" && !skips;
        // A file that is read gives no order.
        if is_enabled == Some(false) || (is_hidden && !reads_outputs) {
            return;
        }
        let Some(given) = value("config_path").or_else(|| value("paths")) else { return };
        let is_certain = is_enabled == Some(true) && given.exact().is_some();
        let elements = given.elements();
        for written in given.texts().into_iter().chain(elements.iter().flat_map(Possible::texts)) {
            let marked = paths::clean(&paths::join(unit_dir, &written));
            let has_other_gaps = has_gap(&marked.replace(&format!("{VARIABLE_MARK}{GAP}"), ""));
            // A variable that gives the whole path may give any.
            if written.is_empty() || written.starts_with(VARIABLE_MARK) || has_other_gaps {
                continue;
            }
            let whole = without_marks(&marked);
            let dir = self.shown(whole.strip_suffix(&format!("/{UNIT_FILE}")).unwrap_or(&whole));
            let dir = if dir == "." { String::new() } else { dir };
            let found = PossibleDependency { dir, reads_outputs, is_hidden, is_certain };
            self.outline(|outline| outline.dependencies.push(found));
        }
    }
}
