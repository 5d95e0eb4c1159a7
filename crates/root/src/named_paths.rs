//! The paths that the configuration is seen to name, given this run's variables.

use std::{collections::BTreeSet, path::Path, rc::Rc};
use tf_address::path;
use tf_base::{Place, glob};
use tf_config::{ArchivedDir, Reach, Scope};

#[derive(Default)]
pub struct NamedPaths {
    /// What functions such as `file` and `fileset` read, without repeats.
    pub reads: Vec<Read>,
    /// The stage paths that other strings name. A provider or a provisioner may write there.
    pub others: BTreeSet<String>,
    /// The stage paths of directories in which a string names something that is not known yet.
    pub directories: BTreeSet<String>,
    /// Those of them in which a function reads it.
    pub read_directories: BTreeSet<String>,
    /// The stage paths of the directories that `archive_file` packs.
    pub archived: BTreeSet<String>,
    /// The stage paths below which lies the directory of an archive that leaves out links.
    pub above_archived: BTreeSet<String>,
    /// Whether any path leads out of the root module's directory.
    pub climbs: bool,
    /// Whether any leads more than one level above the workspace.
    pub climbs_far: bool,
    /// Whether a name is taken out of the absolute path of the workspace, or of a directory above it.
    pub takes_names: bool,
    /// Whether `abspath` is seen to give the top of the workspace itself.
    pub has_absolute_top: bool,
    /// Each name that follows a `../` in any string.
    pub names_above: BTreeSet<String>,
}

pub struct Read {
    /// From the root module. It may climb out of the workspace.
    pub path: String,
    /// The pattern of a `fileset`.
    pub pattern: Option<String>,
    pub place: Place,
}

impl NamedPaths {
    /// `root` is the stage path of the root module. Whatever cannot be evaluated is only not seen.
    pub fn find(scopes: &[Rc<Scope>], root: &str) -> Self {
        let mut named = Self::default();
        let is_relative =
            |written: &String| Path::new(written).is_relative() && !written.starts_with('~');
        let in_stage = |written: &str| path::join(root, written);
        let mut read_already = BTreeSet::new();
        for scope in scopes {
            let is_in_workspace = |dir: &str| in_stage(dir).is_some_and(|dir| !dir.is_empty());
            named.takes_names |= scope
                .named_directories()
                .iter()
                .any(|dir| !dir.as_deref().is_some_and(is_in_workspace));
            named.has_absolute_top |=
                scope.absolute_paths().iter().any(|path| in_stage(path).as_deref() == Some(""));
            for archived in scope.archived_directories() {
                match archived {
                    ArchivedDir::Known(dir) if is_relative(&dir) => {
                        named.archived.extend(in_stage(&dir))
                    }
                    ArchivedDir::SkipsLinksBelow(Some(dir)) if is_relative(&dir) => {
                        named.above_archived.extend(in_stage(&dir))
                    }
                    ArchivedDir::SkipsLinksBelow(None) => {
                        named.above_archived.extend([String::new()])
                    }
                    // An absolute path leads to the real directory.
                    _ => {}
                }
            }
            for Reach { path, pattern, is_read, is_exact, place } in scope.reaches() {
                let Some(path) = path else { continue };
                named.names_above.extend(names_above(&path).map(str::to_owned));
                if !is_read {
                    named.others.extend(paths_in_command(&path).filter_map(in_stage));
                }
                if !is_relative(&path) {
                    continue;
                }
                named.climbs |= path.contains("..") && path::join("", &path).is_none();
                named.climbs_far |= path::join(&path::child("top", root), &path).is_none();
                match (is_read, is_exact) {
                    (true, true) if read_already.insert((path.clone(), pattern.clone())) => {
                        named.reads.push(Read { path, pattern, place });
                    }
                    (true, true) => {}
                    (true, false) => named.read_directories.extend(in_stage(&path)),
                    (false, true) => named.others.extend(in_stage(&path)),
                    (false, false) => named.directories.extend(in_stage(&path)),
                }
            }
        }
        // The string inside `fileset("../x", ...)` is seen by itself too, and needs no copy.
        for read in named.reads.iter().filter(|read| read.pattern.is_some()) {
            if let Some(dir) = in_stage(&read.path) {
                named.others.remove(&dir);
            }
        }
        named
    }

    /// `root` is the stage path of the root module.
    pub fn would_collect(&self, root: &str, stage_path: &str) -> bool {
        let finds_it = |read: &Read| {
            let matcher = glob::matcher(read.pattern.as_deref()?).ok()?;
            Some(matcher.is_match(path::below(&path::join(root, &read.path)?, stage_path)?))
        };
        self.archived.iter().any(|dir| path::contains(dir, stage_path))
            || self.reads.iter().any(|read| finds_it(read) == Some(true))
    }

    /// Whether an archive or a `fileset` starts at the top of the workspace, or above it.
    pub fn takes_in_top(&self, root: &str) -> bool {
        let starts_at_top =
            |read: &Read| path::join(root, &read.start().0).is_none_or(|dir| dir.is_empty());
        [&self.archived, &self.above_archived].iter().any(|dirs| dirs.contains(""))
            || self.reads.iter().any(|read| read.pattern.is_some() && starts_at_top(read))
    }
}

impl Read {
    /// The file that is read or the directory in which a search starts, and what is left of the pattern.
    pub fn start(&self) -> (String, Option<&str>) {
        match self.pattern.as_deref().map(path::split_pattern) {
            Some((dir, rest)) => (path::child(&self.path, dir), Some(rest)),
            None => (self.path.clone(), None),
        }
    }
}

/// The relative paths with `../` among the words of a command, each up to its first wildcard.
fn paths_in_command(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\"';&|<>()=".contains(c));
    let paths =
        words.filter(move |word| *word != text && word.starts_with('.') && word.contains("../"));
    paths.map(
        |word| if word.contains(['*', '?', '[', '{']) { path::split_pattern(word).0 } else { word },
    )
}

/// The names that follow a `../` in a text, such as a script.
pub fn names_above(text: &str) -> impl Iterator<Item = &str> {
    let is_end = |c: char| c.is_whitespace() || "/\"';&|<>()".contains(c);
    let names = text.split("../").skip(1).filter_map(move |rest| rest.split(is_end).next());
    names.filter(|name| !name.is_empty())
}
