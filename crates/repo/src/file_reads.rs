//! The files that a root's plan may read, besides those that its targets declare.

use crate::{Reader, RootFiles};
use std::collections::BTreeSet;
use tf_address::path;
use tf_base::{Place, text};
use tf_config::{ArchivedDir, Scope};

const LARGEST_SEARCHED_FILE: u64 = 1 << 20;

pub struct FileReads {
    /// Paths from the root's `work_dir` that it is seen to name, declared or not. One may be a directory.
    pub named: Vec<NamedPath>,
    /// Where it reads a file of whose path nothing is known.
    pub unknown: Vec<Place>,
}

pub struct NamedPath {
    pub path: String,
    /// The pattern of a `fileset`.
    pub pattern: Option<String>,
    /// Whether a function or an archive reads it. Otherwise it is only a string that looks like a path.
    pub is_read: bool,
}

impl Reader {
    pub fn file_reads(&self, root: &RootFiles) -> FileReads {
        let mut named: Vec<_> = root.scopes.iter().flat_map(|scope| named_paths(scope)).collect();
        named.extend(self.named_inside(&root.work_dir, &named));
        let reaches = root.scopes.iter().flat_map(|scope| scope.reaches());
        let unknown =
            reaches.filter(|reach| reach.path.is_none()).map(|reach| reach.place).collect();
        FileReads { named, unknown }
    }

    /// The paths that a template, a script or a file of settings names in turn.
    fn named_inside(&self, dir: &str, named: &[NamedPath]) -> Vec<NamedPath> {
        let mut found = Vec::new();
        for file in
            BTreeSet::from_iter(named.iter().filter_map(|named| path::join(dir, &named.path)))
        {
            let size = fs_err::metadata(self.workspace.join(&file)).map_or(0, |file| file.len());
            if (1..LARGEST_SEARCHED_FILE).contains(&size)
                && let Ok(content) = self.tree.read(&file)
            {
                let text = text::decode(&content);
                found.extend(tf_root::paths_in_command(&text).map(|word| NamedPath {
                    path: word.to_owned(),
                    pattern: None,
                    is_read: false,
                }));
            }
        }
        found
    }
}

fn named_paths(scope: &Scope) -> Vec<NamedPath> {
    let mut named = Vec::new();
    for reach in scope.reaches() {
        let Some(text) = reach.path else { continue };
        if !reach.is_read {
            let words = tf_root::paths_in_command(&text);
            named.extend(words.map(|word| NamedPath {
                path: word.to_owned(),
                pattern: None,
                is_read: false,
            }));
        }
        named.push(NamedPath { path: text, pattern: reach.pattern, is_read: reach.is_read });
    }
    for archived in scope.archived_directories() {
        if let ArchivedDir::Known(path) | ArchivedDir::SkipsLinksBelow(Some(path)) = archived {
            named.push(NamedPath { path, pattern: None, is_read: true });
        }
    }
    named
}
