//! Every file that a plan may read.
//!
//! [`Scope`] tells what an expression is, or fails. That is too little here: a path with one unknown name
//! in it still leads into one directory, and a choice between two paths reads no third. So this works out
//! all that each expression may be, and notes each path that reaches a function or a provider.

mod blocks;
mod expression;
mod functions;
mod outline;
mod paths;
mod possible;
mod references;
mod unit;

pub use outline::UnitOutline;
pub use paths::{PathRead, ReadKind};

use crate::{Expr, Scope};
use possible::Possible;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
    rc::Rc,
};
use tf_base::{Place, Result, files};

/// Reads a file that a stack file would generate, by its path from the top of the workspace.
type GeneratedFiles<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;

/// Where a root lies, and how closely to look.
pub struct ReadSearch<'a> {
    pub workspace: &'a Path,
    /// The top of the git repository. Nothing outside it is noted.
    pub repository: &'a Path,
    /// Where the engine works, from the top of the workspace.
    pub work_dir: &'a str,
    /// The directory of the root's `terragrunt.hcl`, if it is a unit.
    pub unit_dir: Option<&'a str>,
    pub generated: Option<GeneratedFiles<'a>>,
    /// The files below a directory that `fileset` finds for a pattern.
    pub files_matching: fn(&Path, &str) -> Result<Vec<String>>,
    /// Whether to look for [`ReadKind::Mention`], which takes most of the time.
    pub with_mentions: bool,
}

#[derive(Default)]
pub struct Reads {
    pub paths: Vec<PathRead>,
    /// Where a plan may read any file, and what happens there, such as "runs a program while planning".
    pub unbounded: BTreeMap<String, String>,
    /// The files that a plan makes itself, from the top of the repository.
    pub outputs: BTreeSet<String>,
}

impl ReadSearch<'_> {
    /// `scopes` are the root module and each call below it.
    pub fn run(&self, scopes: &[Rc<Scope>]) -> Reads {
        let mut finder = self.finder(scopes);
        (0..scopes.len()).for_each(|index| finder.visit_module(index));
        if let Some(dir) = self.unit_dir {
            finder.visit_unit(&paths::join(&finder.workspace, dir));
        }
        finder.reads
    }

    /// What the stack files in these directories read.
    pub fn run_on_stacks(&self, dirs: &[&str]) -> Reads {
        let mut finder = self.finder(&[]);
        dirs.iter().for_each(|dir| finder.visit_stack(&paths::join(&finder.workspace, dir)));
        finder.reads
    }

    fn finder(&self, scopes: &[Rc<Scope>]) -> Finder<'_> {
        let workspace = real(self.workspace);
        Finder {
            search: self,
            repository: real(self.repository),
            work_dir: paths::join(&workspace, self.work_dir),
            workspace,
            owners: scopes.iter().cloned().map(Owner::Module).collect(),
            known: HashMap::new(),
            seen: BTreeSet::new(),
            depth: 0,
            steps: 0,
            reads: Reads::default(),
            outline: None,
        }
    }
}

fn real(dir: &Path) -> String {
    files::slashed(&dir.canonicalize().unwrap_or(dir.to_owned()))
}

/// Its paths are absolute, and have the values that they have natively.
struct Finder<'a> {
    search: &'a ReadSearch<'a>,
    repository: String,
    workspace: String,
    work_dir: String,
    owners: Vec<Owner>,
    /// Each reference of each owner, once it has been worked out.
    known: HashMap<(usize, String), Possible>,
    /// What is in `reads.paths` already.
    seen: BTreeSet<(ReadKind, String, Option<String>)>,
    depth: usize,
    steps: usize,
    reads: Reads,
    /// Present if that is what the search is for.
    outline: Option<UnitOutline>,
}

/// What gives the references in an expression their meaning.
#[derive(Clone)]
enum Owner {
    Module(Rc<Scope>),
    Unit(Rc<unit::UnitFile>),
    /// A file that a unit generates. We do not know the module that it becomes part of.
    Generated,
}

/// Where an expression stands.
#[derive(Clone)]
struct Context {
    /// An index into [`Finder::owners`].
    owner: usize,
    /// Such as `each`, or the variable of a `for`. A later one hides an earlier one.
    names: Vec<(Rc<str>, Possible)>,
    place: Rc<Place>,
}

impl Context {
    fn new(owner: usize) -> Self {
        Self { owner, names: Vec::new(), place: Rc::new(Place { file: String::new(), line: 1 }) }
    }

    fn at(&self, expr: &Expr) -> Self {
        Self { place: Rc::new(expr.place()), ..self.clone() }
    }

    fn with(&self, name: &str, value: Possible) -> Self {
        let mut inner = self.clone();
        inner.names.push((name.into(), value));
        inner
    }
}

const UNKNOWN_PATH: &str = "reads a path that cannot be worked out";
const RUNS_PROGRAM: &str = "runs a program while planning";

impl Finder<'_> {
    fn generated(&self, file: &str) -> Option<Vec<u8>> {
        self.search.generated?(tf_address::path::below(&self.workspace, &paths::clean(file))?)
    }

    fn exists(&self, path: &str) -> bool {
        Path::new(path).exists() || self.generated(path).is_some()
    }

    fn note_unbounded(&mut self, place: &Place, what: &str) {
        self.reads.unbounded.entry(place.to_string()).or_insert_with(|| what.to_owned());
    }
}
