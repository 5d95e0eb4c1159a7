//! The paths that a module is seen to name. Many ways to name a path cannot be seen, so this is only
//! good for advice, such as what to declare as data.

use super::{MAX_DEPTH, Scope, WORKING_DIRECTORY, to_string};
use crate::{Expr, Tests, module::Archive};
use hcl::edit::{
    expr::{Expression, TraversalOperator},
    template::Element,
};
use tf_base::Place;

pub struct Reach {
    /// A file or directory, from the root module. Absent if nothing of it is known.
    pub path: Option<String>,
    /// The pattern of a `fileset`.
    pub pattern: Option<String>,
    /// Whether a function reads it. Otherwise it is only a string that looks like a path.
    pub is_read: bool,
    /// False if only the start of the path or the pattern is known.
    pub is_exact: bool,
    pub place: Place,
}

/// What an `archive_file` packs. Paths count from the root module.
pub enum ArchivedDir {
    Known(String),
    /// The archive leaves out linked directories, and at most the start of its path is known.
    SkipsLinksBelow(Option<String>),
}

/// An `archive_file` whose directory is known.
pub struct KnownArchive {
    pub dir: String,
    /// Its `excludes`, as they are written.
    pub excludes: String,
    pub place: Place,
}

impl Scope {
    pub fn reaches(&self) -> Vec<Reach> {
        self.module.path_uses.iter().filter_map(|expr| self.reach(expr)).collect()
    }

    /// Those of the module's test files. The engine runs them in the module's directory.
    pub fn reaches_of(&self, tests: &Tests) -> Vec<Reach> {
        tests.path_uses.iter().filter_map(|expr| self.reach(expr)).collect()
    }

    /// The directories, from the root module, whose names are seen to be taken out of an absolute path.
    /// `None` stands for all of a path's.
    pub fn named_directories(&self) -> Vec<Option<String>> {
        let mut found = Vec::new();
        for split in self.module.path_calls.iter().filter_map(|expr| expr.parse(true).ok()) {
            let Expression::FuncCall(call) = &split else { continue };
            let mut paths = call.args.iter().filter_map(|argument| self.absolute_path(argument, 0));
            let Some(path) = paths.next() else { continue };
            let replaced = call.args.get(1).and_then(|argument| self.known_text(argument));
            match call.name.name.as_str() {
                "abspath" => {}
                "basename" => found.push(Some(path)),
                // This only gives Windows the usual slashes.
                "replace" if replaced.as_deref() == Some("\\") => {}
                _ => found.push(None),
            }
        }
        found
    }

    /// The ways from the root module to the paths that `abspath` is seen to give.
    pub fn absolute_paths(&self) -> Vec<String> {
        let calls = self.module.path_calls.iter().filter(|call| call.text().starts_with("abspath"));
        calls.filter_map(|call| self.absolute_path(&call.parse(true).ok()?, 0)).collect()
    }

    /// The way from the root module, if the expression is an absolute path that starts with its own.
    fn absolute_path(&self, expression: &Expression, depth: usize) -> Option<String> {
        if depth > MAX_DEPTH {
            return None;
        }
        match expression {
            Expression::FuncCall(call) if call.name.name.as_str() == "dirname" => {
                Some(self.absolute_path(call.args.get(0)?, depth + 1)? + "/..")
            }
            Expression::Traversal(reference)
                if reference.operators.len() == 1
                    && reference
                        .expr
                        .as_variable()
                        .is_some_and(|name| name.as_str() == "local") =>
            {
                let TraversalOperator::GetAttr(name) = reference.operators[0].value() else {
                    return None;
                };
                let value = self.module.locals.get(name.as_str())?.parse(true).ok()?;
                self.absolute_path(&value, depth + 1)
            }
            _ => {
                let text = self.expression(expression, 0).and_then(to_string).ok()?;
                Some(format!(".{}", text.strip_prefix(WORKING_DIRECTORY)?))
            }
        }
    }

    pub fn archived_directories(&self) -> Vec<ArchivedDir> {
        let mut found = Vec::new();
        for archive in &self.module.archives {
            let Ok(source_dir) = archive.source_dir.parse(true) else { continue };
            if let Some(dir) = self.known_text(&source_dir) {
                found.push(ArchivedDir::Known(dir));
            } else if archive.may_skip_links {
                found.push(ArchivedDir::SkipsLinksBelow(self.known_directory(&source_dir)));
            }
        }
        found
    }

    pub fn known_archives(&self) -> Vec<KnownArchive> {
        let known = |archive: &Archive| {
            Some(KnownArchive {
                dir: self.known_text(&archive.source_dir.parse(true).ok()?)?,
                excludes: archive.excludes.as_ref().map_or("", Expr::text).to_owned(),
                place: archive.source_dir.place(),
            })
        };
        self.module.archives.iter().filter_map(known).collect()
    }

    /// Glob patterns, from the root module, of the files that `local_file` and
    /// `local_sensitive_file` write. A part of a name that is not known becomes `*`.
    pub fn written_files(&self) -> Vec<String> {
        self.module
            .written_files
            .iter()
            .filter_map(|expr| self.pattern_of(&expr.parse(true).ok()?))
            .collect()
    }

    fn pattern_of(&self, expression: &Expression) -> Option<String> {
        if let Some(text) = self.known_text(expression) {
            return Some(globset::escape(&text));
        }
        let mut pattern = String::new();
        for element in expression.as_string_template()?.iter() {
            let known = match element {
                Element::Literal(text) => Some(text.as_str().to_owned()),
                Element::Interpolation(part) => self.known_text(&part.expr),
                Element::Directive(_) => None,
            };
            match known {
                Some(text) => pattern += &globset::escape(&text),
                // Without its start, the path could lie anywhere.
                None if pattern.is_empty() => return None,
                None if pattern.ends_with('*') => {}
                None => pattern.push('*'),
            }
        }
        Some(pattern)
    }

    fn reach(&self, expr: &Expr) -> Option<Reach> {
        let (parsed, place) = (expr.parse(true).ok()?, expr.place());
        let Expression::FuncCall(call) = &parsed else {
            return Some(Reach {
                path: Some(self.known_directory(&parsed)?),
                pattern: None,
                is_read: false,
                is_exact: self.known_text(&parsed).is_some(),
                place,
            });
        };
        let path = call.args.get(0)?;
        let pattern = if call.name.name.as_str() == "fileset" { call.args.get(1) } else { None };
        let is_exact =
            [path].into_iter().chain(pattern).all(|part| self.known_text(part).is_some());
        let pattern = pattern.and_then(|pattern| {
            self.known_text(pattern).or_else(|| Some(self.known_directory(pattern)? + "/**"))
        });
        Some(Reach { path: self.known_directory(path), pattern, is_read: true, is_exact, place })
    }

    fn known_text(&self, expression: &Expression) -> Option<String> {
        Some(self.expression(expression, 0).and_then(to_string).ok()?.replacen(
            WORKING_DIRECTORY,
            ".",
            1,
        ))
    }

    /// The whole path if it is known, and otherwise the directory in which its known start ends.
    fn known_directory(&self, expression: &Expression) -> Option<String> {
        self.known_text(expression).or_else(|| {
            let parts =
                expression.as_string_template()?.iter().map_while(|element| match element {
                    Element::Literal(text) => Some(text.as_str().to_owned()),
                    Element::Interpolation(part) => self.known_text(&part.expr),
                    Element::Directive(_) => None,
                });
            let start = Some(parts.collect::<String>()).filter(|start| !start.is_empty())?;
            Some(start.rfind('/').map_or(".".to_owned(), |end| start[..=end].to_owned()))
        })
    }
}
