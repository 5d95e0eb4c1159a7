//! How a stack file makes a Terragrunt unit.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tf_address::path;

/// A stack file copies *templates*, which are directories of the workspace or of remote packages. A
/// template may hold another stack file. These are the copies that one unit needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Generation {
    /// The directory of the outermost stack file. The other paths count from here.
    pub stack_dir: String,
    /// The unit's directory.
    pub path: String,
    /// The template of each copy. It starts with `.` if it lies in the workspace.
    pub copies: BTreeMap<String, String>,
}

/// Where the files of a copy come from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Template {
    /// A path from the top of the workspace.
    Local(String),
    /// An address, as Terragrunt spells it.
    Remote(String),
}

impl Generation {
    /// From the top of the workspace.
    pub fn unit_dir(&self) -> String {
        path::join(&self.stack_dir, &self.path).unwrap_or_default()
    }

    /// The directory of each copy, from the top of the workspace, and its template. The outermost is first.
    pub fn templates(&self) -> impl DoubleEndedIterator<Item = (String, Template)> {
        self.copies.iter().filter_map(|(dir, written)| {
            Some((path::join(&self.stack_dir, dir)?, Template::read(written, &self.stack_dir)?))
        })
    }

    /// What a path of the workspace is a copy of, if it lies in a copy.
    pub fn original_of(&self, generated: &str) -> Option<Template> {
        self.templates().rev().find_map(|(dir, template)| template.original_of(&dir, generated))
    }
}

impl Template {
    /// `None` if it leads out of the workspace.
    fn read(written: &str, stack_dir: &str) -> Option<Self> {
        if matches!(written.split('/').next(), Some("." | "..")) {
            path::join(stack_dir, written).map(Self::Local)
        } else {
            Some(Self::Remote(written.to_owned()))
        }
    }

    pub fn local_dir(&self) -> Option<&str> {
        if let Self::Local(dir) = self { Some(dir) } else { None }
    }

    /// As a target in `dir` declares it.
    pub fn written_in(&self, dir: &str) -> String {
        match self {
            Self::Local(template) => path::dotted(dir, template),
            Self::Remote(address) => address.clone(),
        }
    }

    /// What `generated` is a copy of, if it lies in `copy`, which is a copy of this template.
    pub fn original_of(&self, copy: &str, generated: &str) -> Option<Self> {
        if copy == generated {
            return Some(self.clone());
        }
        let rest = path::below(copy, generated)?;
        Some(match self {
            Self::Local(dir) => Self::Local(path::child(dir, rest)),
            Self::Remote(address) => {
                let (start, query) = address.split_at(address.find('?').unwrap_or(address.len()));
                let after_scheme = start.split_once("://").map_or(start, |(_, after)| after);
                let separator = if after_scheme.contains("//") { "/" } else { "//" };
                Self::Remote(format!("{}{separator}{rest}{query}", start.trim_end_matches('/')))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_copy_tells_where_a_path_comes_from() {
        let copies = [("a", "git::https://h/r.git?ref=v1"), ("a/b", "../b"), ("c", "h.test/r//c")];
        let generation = Generation {
            stack_dir: "live".to_owned(),
            path: "a/b".to_owned(),
            copies: copies.map(|(dir, source)| (dir.to_owned(), source.to_owned())).into(),
        };
        let original = |path| generation.original_of(path).map(|found| found.written_in(""));
        assert_eq!(original("live/a/x").unwrap(), "git::https://h/r.git//x?ref=v1");
        assert_eq!(original("live/a/b/x").unwrap(), "./b/x");
        assert_eq!(original("live/c/x").unwrap(), "h.test/r//c/x");
        assert_eq!(original("live/ab"), None);
    }
}
