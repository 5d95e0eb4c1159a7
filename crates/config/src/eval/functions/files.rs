//! The functions that read files. A path counts from the root module, whichever module names it.

use super::{Row, encodings::to_base64, hashes::to_hex, strings::clean};
use crate::{
    Entry, Files, Inputs,
    eval::{Outcome, Scope, Stop, Typed, WORKING_DIRECTORY, invalid, types::Type, unknown},
    files::Home,
};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use std::{collections::BTreeSet, io};
use tf_address::path;
use tf_base::{Problem, glob};

pub type FileRow = Row<fn(&Scope, &[Typed]) -> Outcome>;

pub const FUNCTIONS: &[FileRow] = &[
    ("file", 1..=1, |scope, a| text(scope, &a[0]).map(Typed::from)),
    ("filebase64", 1..=1, |scope, a| Ok(to_base64(bytes(scope, &a[0])?))),
    ("filebase64sha256", 1..=1, |scope, a| Ok(to_base64(Sha256::digest(bytes(scope, &a[0])?)))),
    ("filebase64sha512", 1..=1, |scope, a| Ok(to_base64(Sha512::digest(bytes(scope, &a[0])?)))),
    ("fileexists", 1..=1, fileexists),
    ("filemd5", 1..=1, |scope, a| Ok(to_hex(Md5::digest(bytes(scope, &a[0])?)))),
    ("fileset", 2..=2, fileset),
    ("filesha1", 1..=1, |scope, a| Ok(to_hex(Sha1::digest(bytes(scope, &a[0])?)))),
    ("filesha256", 1..=1, |scope, a| Ok(to_hex(Sha256::digest(bytes(scope, &a[0])?)))),
    ("filesha512", 1..=1, |scope, a| Ok(to_hex(Sha512::digest(bytes(scope, &a[0])?)))),
];

/// Far above real use. It also ends the walk of a link that leads to its own parent.
const MOST_ENTRIES: usize = 20_000;

/// A path among the files of one tree.
struct Location<'a> {
    files: &'a dyn Files,
    path: String,
}

impl<'a> Location<'a> {
    fn of(mut scope: &'a Scope, written: &str) -> Outcome<Self> {
        let relative = written.strip_prefix(WORKING_DIRECTORY).map(|rest| format!(".{rest}"));
        let is_beside =
            relative.as_ref().is_some_and(|path| path != "." && !path.starts_with("./"));
        let wanted = clean(&relative.unwrap_or(written.to_owned()));
        let outside = || unknown("a file outside the repository");
        if is_beside
            || written.starts_with('~')
            || wanted.starts_with('/')
            || wanted.contains(['\0', ':', '\\'])
        {
            return Err(outside());
        }
        // A module's own files come from its own tree, which may be a package.
        loop {
            if let Some(own) = Self::in_own_tree(scope, &wanted) {
                return Ok(own);
            }
            let Inputs::Call { caller, .. } = &scope.inputs else { break };
            scope = caller;
        }
        // With other inputs it is no root, or Terragrunt runs it in a copy with more files.
        let (Inputs::Root(_), Some(home)) = (&scope.inputs, &scope.module.home) else {
            return Err(unknown("the content of this file"));
        };
        Ok(Self { files: &*home.files, path: path::join(&home.dir, &wanted).ok_or_else(outside)? })
    }

    fn in_own_tree(scope: &'a Scope, wanted: &str) -> Option<Self> {
        let Home { files, dir } = scope.module.home.as_ref()?;
        let inside = |top: &str| {
            let top = clean(top);
            let path = path::below(&top, wanted).or((top == wanted).then_some(""))?;
            Some(path).filter(|path| !path.starts_with(".."))
        };
        if files.is_package() {
            let depth = dir.split('/').filter(|name| !name.is_empty()).count();
            let path = inside(&format!("{}{}", scope.path_module, "/..".repeat(depth)))?;
            return Some(Self { files: &**files, path: path.to_owned() });
        }
        let path = path::join(dir, inside(&scope.path_module)?)?;
        let is_child = matches!(scope.inputs, Inputs::Call { .. });
        let is_there = is_child && files.entry(&path).is_ok_and(|entry| entry != Entry::Absent);
        is_there.then_some(Self { files: &**files, path })
    }

    fn unreadable(&self, why: io::Error) -> Stop {
        Problem::new(format!("{} cannot be read before the engine runs: {why}", self.path))
            .fix("make it a source file, and list it in the module's data")
            .into()
    }

    fn entry(&self) -> Outcome<Entry> {
        self.files.entry(&self.path).map_err(|why| self.unreadable(why))
    }

    fn child(&self, name: &str) -> Self {
        Self { files: self.files, path: path::child(&self.path, name) }
    }
}

fn bytes(scope: &Scope, path: &Typed) -> Outcome<Vec<u8>> {
    let file = Location::of(scope, &path.path()?)?;
    match file.entry()? {
        Entry::File => file.files.content(&file.path).map_err(|why| file.unreadable(why)),
        Entry::Absent | Entry::Directory => {
            let problem = Problem::new(format!("there is no file {}", file.path));
            Err(Stop::Invalid(problem.fix("create it, or correct the path").into()))
        }
    }
}

/// Exactly as it is stored, as the engines keep a byte order mark and each CR.
pub fn text(scope: &Scope, path: &Typed) -> Outcome<String> {
    String::from_utf8(bytes(scope, path)?).map_err(|_| invalid("the file is not UTF-8"))
}

fn fileexists(scope: &Scope, arguments: &[Typed]) -> Outcome {
    match Location::of(scope, &arguments[0].path()?)?.entry()? {
        Entry::Directory => Err(invalid("this is a directory, and no file")),
        entry => Ok((entry == Entry::File).into()),
    }
}

fn fileset(scope: &Scope, arguments: &[Typed]) -> Outcome {
    let (dir, pattern) = (arguments[0].path()?, clean(&arguments[1].text()?));
    let is_special = |c| "*?[{".contains(c);
    let names = Vec::from_iter(pattern.split('/'));
    let (start, patterns) =
        names.split_at(names.iter().take_while(|name| !name.contains(is_special)).count());
    // The engines take the directory as a pattern too. The rest is where libraries differ.
    let is_unusual = dir.is_empty()
        || dir.contains(is_special)
        || pattern.starts_with('/')
        || pattern.contains(['\\', '!', '^'])
        || ["{,", ",,", ",}", "{}"].iter().any(|empty| pattern.contains(empty))
        || (pattern.contains(['?', '[']) && !pattern.is_ascii())
        || patterns.iter().any(|name| name.contains("**") && *name != "**");
    let unsure = || unknown("the files that this pattern matches");
    if is_unusual {
        return Err(unsure());
    }
    let start = start.join("/");
    let location = Location::of(scope, &format!("{dir}/{start}"))?;
    let root = Location::of(scope, ".").ok().filter(|_| !location.files.is_package());
    let mut search = Search { root: root.map(|root| root.path), found: Vec::new(), visited: 0 };
    search.below(&location, &start, patterns)?;
    // A way out of the directory and back in is named without the detour.
    if start.starts_with("..")
        && search.found.iter().any(|name| {
            let dir = clean(&dir);
            path::contains(&dir, &clean(&format!("{dir}/{name}"))) || dir.starts_with("..")
        })
    {
        return Err(unsure());
    }
    Typed::set(Type::String, search.found.into_iter().map(Typed::from).collect())
}

struct Search {
    /// The directory in which a run has its `.terraform`, with remote modules and providers.
    root: Option<String>,
    found: Vec<String>,
    visited: usize,
}

impl Search {
    /// Finds the files below `at` whose further names match `patterns`. `name` is what to call `at`.
    fn below(&mut self, at: &Location, name: &str, patterns: &[&str]) -> Outcome<()> {
        let unsure = || unknown("the files that this pattern matches");
        self.visited += 1;
        if self.visited > MOST_ENTRIES || name.matches('/').count() > 32 {
            return Err(unsure());
        }
        let (pattern, rest) = match (at.entry()?, patterns.split_first()) {
            (Entry::Directory, Some(next)) => next,
            (Entry::File, None) => {
                self.found.push(name.to_owned());
                return Ok(());
            }
            _ => return Ok(()),
        };
        let matcher = glob::matcher(pattern).map_err(|_| unsure())?;
        let goes_deep = patterns.len() > 2 || patterns.contains(&"**");
        if goes_deep && self.root.as_ref() == Some(&at.path) && matcher.is_match(".terraform") {
            return Err(unknown("what this pattern matches in .terraform"));
        }
        if *pattern == "**" {
            self.below(at, name, if rest.is_empty() { &["*"] } else { rest })?;
        }
        let children = at.files.names(&at.path).map_err(|why| at.unreadable(why))?;
        for child in BTreeSet::from_iter(children) {
            // A `?` or a class takes one byte here, and one letter in the engines.
            if pattern.contains(['?', '[']) && !child.is_ascii() {
                return Err(unsure());
            }
            if (goes_deep || child != ".terraform") && matcher.is_match(&child) {
                let patterns = if *pattern == "**" { patterns } else { rest };
                self.below(&at.child(&child), &path::child(name, &child), patterns)?;
            }
        }
        Ok(())
    }
}
