//! Refuses to act when the checkout holds a file that the native CLI would read and the stage
//! lacks. To the engine, a missing file looks like an order to destroy what it described.

use crate::{Deployment, Root};
use globset::{GlobBuilder, GlobMatcher};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
};
use tf_address::path;
use tf_base::{Place, Problem, Result, files};
use tf_config::{
    DiskTree, FileRead, Found, Inputs, Loader, Reference, Resolver, Tests, Tree, Walk, file_names,
};
use tf_engine::Invocation;
use tf_protocol::{Manifest, RunfilesKey, SourceDir};

struct Comparison<'a> {
    manifest: &'a Manifest,
    checkout: &'a Path,
    top: &'a Path,
    excluded: Vec<GlobMatcher>,
}

pub(crate) fn check(deployment: &Deployment, checkout: &Path) -> Result<()> {
    let Deployment { root: target, invocation, stage, .. } = deployment;
    let manifest = &target.manifest;
    let comparison =
        Comparison { manifest, checkout, top: &stage.top, excluded: exclusions(manifest)? };
    let mut problems = Vec::new();
    for dir in &manifest.sources {
        let names = DiskTree(checkout.to_owned()).list(&dir.source)?;
        for name in file_names::configuration(manifest.engine, &names) {
            if !manifest.files.contains_key(&path::child(&dir.stage, name)) {
                problems.extend(comparison.omitted(dir, name, "srcs"));
            }
        }
        for name in file_names::auto_variables(&names)
            .into_iter()
            .filter(|_| dir.stage == manifest.root && invocation.applied_plan().is_none())
        {
            if !is_passed(target, invocation, &checkout.join(&dir.source).join(name)) {
                let omitted = comparison.omitted(dir, name, "data");
                let advice =
                    "If it holds secrets, keep it out of the build and pass it with -var-file";
                problems.extend(omitted.map(|problem| problem.fix_also(advice)));
            }
        }
    }
    if manifest.reads_files {
        for read in file_reads(deployment) {
            problems.extend(comparison.omitted_by(&read)?);
        }
    }
    Problem::check(problems)
}

impl Comparison<'_> {
    fn omitted(&self, dir: &SourceDir, name: &str, attribute: &str) -> Option<Problem> {
        let source = path::child(&dir.source, name);
        self.is_missing(&source, &self.top.join(&dir.stage).join(name)).then(|| {
            Problem::new(format!(
                "the native CLI would read {source}, but this target does not stage it"
            ))
            .fix(format!(
                "add it to the {attribute} of {}, or to its exclude if it is left out on purpose",
                dir.label
            ))
        })
    }

    fn omitted_by(&self, read: &FileRead) -> Result<Option<Problem>> {
        let pattern = match read.function.as_str() {
            _ if Path::new(&read.path).is_absolute() || read.path.starts_with('~') => {
                return Ok(None);
            }
            "fileset" => Some(read.pattern.as_deref().unwrap_or("**")),
            // Inside `try` or `can`, even `file` does not fail on a missing one.
            _ => None,
        };
        let (start, pattern) = pattern.map(path::split_pattern).unzip();
        let start = path::child(&read.path, start.unwrap_or(""));
        let in_stage = path::join(&self.manifest.root, &start);
        if in_stage.as_ref().is_some_and(|stage| stage.split('/').any(|part| part == ".terraform"))
        {
            return Ok(None);
        }
        let source = in_stage.as_ref().map_or_else(
            || path::child(&self.manifest.root, &start),
            |stage| self.source_of(stage),
        );
        let staged = self.top.join(in_stage.as_ref().unwrap_or(&source));
        let names = match pattern {
            Some(pattern) => matching_files(&self.checkout.join(&source), pattern)?,
            None => vec![String::new()],
        };
        let within = |name: &str| staged.join(name).components().collect::<PathBuf>();
        let missing = names.iter().map(|name| (path::child(&source, name), within(name)));
        let missing: Vec<_> = missing
            .filter(|(source, staged)| self.is_missing(source, staged))
            .map(|(source, _)| source)
            .collect();
        let Some(first) = missing.first() else { return Ok(None) };
        let others = if missing.len() > 1 {
            format!(" and {} more", missing.len() - 1)
        } else {
            String::new()
        };
        let problem = Problem::new(format!(
            "natively {}() would find {first}{others}, which this target does not stage",
            read.function
        ));
        let remedy = format!(
            "add them to the data of {}, or to its exclude if they are left out on purpose",
            self.manifest.label
        );
        Ok(Some(problem.at(read.place.clone()).fix(remedy)))
    }

    fn is_missing(&self, source: &str, staged: &Path) -> bool {
        !staged.exists()
            && self.checkout.join(source).is_file()
            && !self.excluded.iter().any(|pattern| pattern.is_match(source))
    }

    /// Undoes the move of a module that was staged somewhere other than its own path.
    fn source_of(&self, stage: &str) -> String {
        let holding = self
            .manifest
            .sources
            .iter()
            .filter(|dir| dir.stage == stage || path::below(&dir.stage, stage).is_some());
        let moved = holding
            .max_by_key(|dir| dir.stage.len())
            .and_then(|dir| path::join(&dir.source, &path::relative(&dir.stage, stage)));
        moved.unwrap_or_else(|| stage.to_owned())
    }
}

/// Whether a variable file reaches the engine by another way than being found.
fn is_passed(target: &Root, invocation: &Invocation, file: &Path) -> bool {
    let by_attribute =
        target.settings.var_files.iter().filter_map(|key| target.launch.runfiles.path(key).ok());
    let mut passed = invocation.values("var-file").map(PathBuf::from).chain(by_attribute);
    passed.any(|passed| {
        passed.canonicalize().is_ok_and(|passed| Some(passed) == file.canonicalize().ok())
    })
}

fn exclusions(manifest: &Manifest) -> Result<Vec<GlobMatcher>> {
    let mut matchers = Vec::new();
    for dir in &manifest.sources {
        for pattern in &dir.exclude {
            let full = path::join(&globset::escape(&dir.source), pattern)
                .unwrap_or_else(|| path::child(&dir.source, pattern.trim_start_matches("./")));
            let invalid = |why| {
                Problem::new(format!("the exclude of {} has a bad pattern: {why}", dir.label))
                    .fix("correct it")
            };
            matchers.extend([
                matcher(&full).map_err(invalid)?,
                matcher(&format!("{full}/**")).map_err(invalid)?,
            ]);
        }
    }
    Ok(matchers)
}

fn matcher(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher())
}

fn matching_files(dir: &Path, pattern: &str) -> Result<Vec<String>> {
    // The engine reports a bad pattern itself.
    let (Ok(matcher), true) = (matcher(pattern), dir.is_dir()) else { return Ok(Vec::new()) };
    let depth = if pattern.contains("**") { usize::MAX } else { 1 + pattern.matches('/').count() };
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_bazels = name.starts_with("bazel-") && entry.path_is_symlink();
        entry.depth() == 0
            || entry.file_type().is_file()
            || !(is_bazels || name == ".git" || name == ".terraform")
    };
    let walk = walkdir::WalkDir::new(dir)
        .follow_links(true)
        .max_depth(depth)
        .sort_by_file_name()
        .into_iter();
    let mut names = Vec::new();
    // A dangling or circular link hides no file from us that the engine would find.
    for entry in walk.filter_entry(is_source).flatten() {
        let name = files::slashed(entry.path().strip_prefix(dir)?);
        if entry.file_type().is_file() && matcher.is_match(&name) {
            names.push(name);
        }
    }
    Ok(names)
}

/// Evaluates the staged modules with this run's variables, which may choose the paths.
fn file_reads(deployment: &Deployment) -> Vec<FileRead> {
    let manifest = &deployment.root.manifest;
    let loader = Loader::new(manifest.engine, DiskTree(deployment.stage.top.clone()));
    let assignments = deployment.root.assignments(&deployment.invocation);
    let (mut staged, workspace) = (Staged { manifest, loader }, deployment.workspace());
    let root = staged.enter(&manifest.root);
    let mut walk = Walk::every_call(manifest.engine.registry(), &workspace);
    walk.run(&mut staged, &root, Inputs::Root(Rc::new(assignments)), &Tests::default());

    let mut seen = BTreeSet::new();
    let reads = walk.scopes.iter().flat_map(|scope| scope.file_reads());
    let in_workspace = |place: Place| Place {
        file: manifest
            .files
            .get(&place.file)
            .map_or(&*place.file, RunfilesKey::source_path)
            .to_owned(),
        ..place
    };
    reads
        .filter(|read| {
            seen.insert((read.function.clone(), read.path.clone(), read.pattern.clone()))
        })
        .map(|read| FileRead { place: in_workspace(read.place), ..read })
        .collect()
}

struct Staged<'a> {
    manifest: &'a Manifest,
    loader: Loader<DiskTree>,
}

impl Staged<'_> {
    fn enter(&mut self, dir: &str) -> Found<()> {
        let module = self.loader.module(dir);
        Found { dir: (), module, path: path::relative(&self.manifest.root, dir) }
    }
}

impl Resolver for Staged<'_> {
    type Dir = ();

    fn resolve(&mut self, (): &(), reference: &Reference) -> Result<Option<Found<()>>, Problem> {
        Ok(self.manifest.calls.get(&reference.key).map(|call| self.enter(&call.dir)))
    }
}
