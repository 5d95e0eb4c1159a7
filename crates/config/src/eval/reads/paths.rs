//! Paths with gaps, and which files they cover.

use super::{
    Context, Finder, Owner, UNKNOWN_PATH,
    possible::{CLIMBING_GAP, GAP, Possible, has_gap},
};
use globset::GlobMatcher;
use std::path::Path;
use tf_address::path;
use tf_base::{Place, files, glob};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadKind {
    /// A function reads this file, or asks whether it exists.
    File,
    /// A `fileset` lists these files.
    Set,
    /// A provider reads this file, or all that lies in this directory.
    Tree,
    /// A resource writes this file, and reads it again to see whether it has changed.
    Managed,
    /// `terraform_remote_state` reads state from there.
    State,
    /// A provider or a command is given a string that may mean this file or directory.
    Mention,
}

/// Its paths count from the top of the repository.
pub struct PathRead {
    pub kind: ReadKind,
    pub place: Place,
    path: String,
    /// What a `fileset` looks for below the path, if both are known.
    pattern: Option<GlobMatcher>,
}

impl PathRead {
    pub fn is_exact(&self) -> bool {
        !has_gap(&self.path)
    }

    /// The path, or if that is only known in part, the directory in which its known start ends.
    pub fn start(&self) -> &str {
        match self.path.split_once(GAP) {
            Some((known, _)) => path::split(known).0,
            None => &self.path,
        }
    }

    /// Whether it may be anything at all below `dir`, or below a directory above that.
    pub fn is_open_around(&self, dir: &str) -> bool {
        self.path.ends_with(GAP) && path::contains(self.start(), dir)
    }

    /// Whether the root in `dir` is taken to read each file that this covers, and not only one of them.
    pub fn is_certain(&self, dir: &str) -> bool {
        match self.kind {
            ReadKind::Mention => false,
            ReadKind::File | ReadKind::Tree => self.is_exact(),
            ReadKind::Set | ReadKind::Managed | ReadKind::State => !self.is_open_around(dir),
        }
    }

    pub fn covers(&self, file: &str) -> bool {
        if let Some(pattern) = &self.pattern {
            return path::below(&self.path, file).is_some_and(|rest| pattern.is_match(rest));
        }
        // A string that starts with something unknown is rarely a directory of ours.
        let is_vague = self.kind == ReadKind::Mention && self.path.starts_with(GAP);
        if matches!(self.kind, ReadKind::File | ReadKind::Set) || is_vague {
            return is_like(&self.path, file);
        }
        path::ancestors(file).any(|part| is_like(&self.path, part))
    }

    /// Whether it may lead through `entry`, which is a link or a submodule.
    pub fn leads_through(&self, entry: &str) -> bool {
        let is_open = !self.is_exact() || self.pattern.is_some();
        path::contains(entry, self.start()) || (is_open && path::contains(self.start(), entry))
    }
}

pub(super) fn is_like(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once(GAP) else { return pattern == text };
    // At the top of the repository, the slash after the first gap is not part of the text.
    let text = if start.is_empty() { &format!("/{text}") } else { text };
    let (middle, end) = rest.rsplit_once(GAP).unwrap_or(("", rest));
    let inside = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let after = |text: &'_ str, part: &str| text.find(part).map(|at| at + part.len());
    inside.is_some_and(|inside| {
        middle.split(GAP).try_fold(0, |at, part| Some(at + after(&inside[at..], part)?)).is_some()
    })
}

/// `written`, as seen from `dir`. One that starts with a gap may lie anywhere.
pub(super) fn join(dir: &str, written: &str) -> String {
    let written = files::slashed(Path::new(written));
    if Path::new(&written).has_root() || written.starts_with([GAP, CLIMBING_GAP, '~']) {
        return written;
    }
    if written.is_empty() { dir.to_owned() } else { format!("{dir}/{written}") }
}

/// Without `.` and `..`. Only plain gaps are left.
pub(super) fn clean(written: &str) -> String {
    let written = match written.rsplit_once(CLIMBING_GAP) {
        Some((_, rest)) => format!("{GAP}{rest}"),
        None => written.to_owned(),
    };
    let mut names = Vec::<String>::new();
    for (at, name) in written.split('/').enumerate() {
        match name {
            "" | "." if at > 0 => {}
            ".." if names.last().is_some_and(|last| has_gap(last)) => {
                // A gap may be any number of names, and so this may be the directory before it.
                let was_plain = names.pop() == Some(GAP.to_string());
                if was_plain && names.len() > 1 {
                    names.pop();
                }
                names.push(GAP.to_string());
            }
            ".." => names.truncate(names.len().saturating_sub(1).max(1)),
            _ => names.push(name.to_owned()),
        }
    }
    names.join("/")
}

/// A pattern of `fileset`, with a gap for each wildcard.
pub(super) fn pattern_with_gaps(pattern: &str) -> String {
    let (mut text, mut depth) = (String::new(), 0_usize);
    for letter in pattern.chars() {
        let is_plain = depth == 0 && !"*?[{\\".contains(letter);
        match letter {
            '[' | '{' => depth += 1,
            ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if is_plain {
            text.push(letter);
        } else if !text.ends_with(GAP) {
            text.push(GAP);
        }
    }
    text
}

impl Finder<'_> {
    /// Each absolute path that a function's argument may mean.
    pub(super) fn absolute(&self, written: &Possible, context: &Context) -> Vec<String> {
        let dirs = match &self.owners[context.owner] {
            Owner::Unit(file) => file.base_dirs(),
            _ => vec![self.work_dir.as_str()],
        };
        let texts = written.texts();
        texts.iter().flat_map(|text| dirs.iter().map(|dir| join(dir, text))).collect()
    }

    /// The way to a clean path from the top of the repository, if it lies there.
    pub(super) fn in_repository<'p>(&self, path: &'p str) -> Option<&'p str> {
        if path == self.repository { Some("") } else { path::below(&self.repository, path) }
    }

    pub(super) fn note(
        &mut self,
        kind: ReadKind,
        path: &str,
        pattern: Option<&str>,
        place: &Place,
    ) {
        self.note_clean(kind, &clean(path), pattern, place);
        // A provider follows a link before the `..` that comes after it. A function does not.
        let known = path.split([GAP, CLIMBING_GAP]).next().unwrap_or("");
        if let Some(end) = known.rfind("/..").map(|at| at + 3)
            && (path[end..].is_empty() || path[end..].starts_with('/'))
            && let Ok(real) = Path::new(&path[..end]).canonicalize()
        {
            self.note_clean(kind, &clean(&(files::slashed(&real) + &path[end..])), pattern, place);
        }
    }

    fn note_clean(&mut self, kind: ReadKind, path: &str, pattern: Option<&str>, place: &Place) {
        // A gap may be empty, or `.`.
        let path = path.replace(&format!("/{GAP}/"), &format!("/{GAP}"));
        let (known, mut pattern) = (path.split(GAP).next().unwrap_or(""), pattern);
        let holds_repository = if has_gap(&path) {
            self.repository.starts_with(known)
        } else {
            kind != ReadKind::File && self.repository.starts_with(&format!("{path}/"))
        };
        let path = match self.in_repository(&path) {
            Some(inside) => inside.to_owned(),
            None if known.is_empty() && has_gap(&path) => path.clone(),
            None if holds_repository && kind != ReadKind::Mention => {
                let whole = pattern.take().map_or(path.clone(), pattern_with_gaps);
                let end = whole.rsplit_once(GAP).map_or("", |(_, end)| end);
                format!("{GAP}{}", end.rsplit('/').next().unwrap_or(""))
            }
            None => return,
        };
        if !path.is_empty()
            && path.chars().all(|letter| [GAP, '/'].contains(&letter))
            && known.is_empty()
        {
            if !matches!(kind, ReadKind::Mention | ReadKind::State) {
                self.note_unbounded(place, UNKNOWN_PATH);
            }
            return;
        }
        if self.seen.insert((kind, path.clone(), pattern.map(str::to_owned))) {
            // The engine may take a pattern that we do not.
            let matcher = |pattern| glob::matcher(pattern).or_else(|_| glob::matcher("**")).ok();
            let pattern = pattern.and_then(matcher);
            self.reads.paths.push(PathRead { kind, place: place.clone(), path, pattern });
        }
    }

    /// The files that a clean path with gaps may mean. `None` if they may lie anywhere.
    pub(super) fn files_like(&self, path: &str) -> Option<Vec<String>> {
        let dir = path::split(path.split(GAP).next()?).0;
        if dir.is_empty() {
            return None;
        }
        if self.in_repository(dir).is_none() || !Path::new(dir).is_dir() {
            return Some(Vec::new());
        }
        let pattern = path.replace(&format!("/{GAP}/"), &format!("/{GAP}"));
        let names = (self.search.files_matching)(Path::new(dir), "**").ok()?;
        let files = names.iter().map(|name| path::child(dir, name));
        Some(files.filter(|file| is_like(&pattern, file)).collect())
    }
}
