//! What the target of each Terragrunt unit has to declare.

use super::{files::is_never_declared, modules::Scan};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};
use tf_address::{SafeUrl, path};
use tf_base::{Place, Problem, Result, files, parallel, problem};
use tf_config::{Loader, MemoryTree, unit};
use tf_engine::terragrunt::Rendered;
use tf_protocol::{Engine, names::UNIT_FILE};
use tf_units::{Evaluation, Listed, PLACEHOLDER, Terragrunt, placeholders};
use tf_workspace::Checkout;

const STACK_FILE: &str = "terragrunt.stack.hcl";

#[derive(Default)]
pub struct Units {
    pub evaluated: BTreeMap<String, Unit>,
    /// The directories of the others, whose targets stay as they are.
    pub unknown: BTreeSet<String>,
    /// The directories of the modules that are some unit's source.
    pub source_dirs: Vec<String>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

/// All paths count from the top of the workspace.
pub struct Unit {
    pub engine: Engine,
    pub source: String,
    /// The real directory of that module, if it is in the checkout.
    pub source_dir: Option<String>,
    pub files: BTreeSet<String>,
    pub dependencies: BTreeSet<String>,
    pub after: BTreeSet<String>,
    /// The constraint of each provider that generated files require.
    pub providers: BTreeMap<String, String>,
    /// Whether a test can evaluate it, with no credentials and no outputs of other units.
    pub works_offline: bool,
}

impl Units {
    /// `program` gives Terragrunt, and is called only if there is a unit.
    pub fn of(
        scan: &Scan,
        default: Engine,
        program: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<Self> {
        let (checkout, mut units, mut dirs) = (&scan.checkout, Self::default(), Vec::new());
        for (dir, directory) in checkout
            .directories
            .iter()
            .filter(|(dir, directory)| !directory.directives.excludes(dir))
        {
            let has = |wanted: &str| directory.files.iter().any(|name| name == wanted);
            if has(STACK_FILE) {
                units.warnings.push(
                    problem!("the units that {} generates are not supported, and get no targets", path::child(dir, STACK_FILE))
                        .fix("run them with Terragrunt itself, or give each a directory with a terragrunt.hcl"),
                );
            }
            if has(UNIT_FILE) || has(&format!("{UNIT_FILE}.json")) {
                dirs.push(dir.as_str());
            }
        }
        if dirs.is_empty() {
            return Ok(units);
        }

        let terragrunt = Terragrunt::new(program()?, &checkout.top)?;
        let listed = terragrunt.find()?;
        // Older repositories call the file that all units include terragrunt.hcl too.
        let included: BTreeSet<_> = listed.iter().flat_map(|unit| unit.include.values()).collect();
        dirs.retain(|dir| !included.contains(&path::child(dir, UNIT_FILE)));

        let (none, top) = (Listed::default(), &checkout.top);
        let listed_at = |dir: &str| {
            listed
                .iter()
                .find(|unit| path::join("", &unit.path).as_deref() == Some(dir))
                .unwrap_or(&none)
        };
        let evaluate = |dir: &str| {
            let own = terragrunt.render(dir, false, "{}").or_else(|problem| {
                // It may only lack the outputs of a dependency that has no mocks.
                let names =
                    listed_at(dir).include.values().cloned().chain([path::child(dir, UNIT_FILE)]);
                let text: String = names
                    .filter_map(|name| files::read_text_if_present(&top.join(name)).ok()?)
                    .collect();
                if !text.contains(".outputs") {
                    return Err(problem);
                }
                terragrunt.render(dir, false, &placeholders(&text))
            })?;
            Ok((own.rendered, terragrunt.render(dir, true, "{}").ok()))
        };
        let (mut problems, mut warnings) = (Vec::new(), Vec::new());
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        let outcomes = parallel::map(&dirs, cores, |dir| evaluate(dir));
        for (dir, outcome) in BTreeMap::from_iter(dirs.into_iter().zip(outcomes)) {
            match outcome.and_then(|(own, as_test)| {
                Unit::new(scan, dir, default, listed_at(dir), &own, as_test)
            }) {
                Ok(unit) => drop(units.evaluated.insert(dir.to_owned(), unit)),
                Err(problem) => {
                    units.unknown.insert(dir.to_owned());
                    // Somebody with the credentials has generated its target.
                    if checkout.declared_unit(dir).is_some() {
                        warnings.push((dir, problem))
                    } else {
                        problems.push((dir, problem))
                    }
                }
            }
        }
        units.problems.extend(one_for_each_cause(problems));
        units.warnings.extend(one_for_each_cause(warnings));
        units.source_dirs = units.find_source_dirs(checkout);
        Ok(units)
    }

    fn find_source_dirs(&self, checkout: &Checkout) -> Vec<String> {
        let evaluated = self.evaluated.iter().map(|(dir, unit)| (dir, unit.source.clone()));
        let declared =
            self.unknown.iter().filter_map(|dir| Some((dir, checkout.declared_unit(dir)?.source)));
        evaluated
            .chain(declared)
            .filter_map(|(dir, source)| Some(unit::local_directories(&source, dir)?.1))
            .collect()
    }
}

/// One problem for each cause. A file that all units include would otherwise be reported for each.
fn one_for_each_cause(failures: Vec<(&str, Problem)>) -> Vec<Problem> {
    let mut groups = BTreeMap::<_, (Problem, Vec<&str>)>::new();
    for (dir, problem) in failures {
        let cause = problem.text().replace(&format!("{dir}/"), "");
        match groups.get_mut(&cause) {
            Some((_, others)) => others.push(dir),
            None => drop(groups.insert(cause, (problem, Vec::new()))),
        }
    }
    let with_others = |(problem, others): (Problem, Vec<&str>)| {
        if others.is_empty() {
            return problem;
        }
        problem.reword(|text| format!("{text}\n  The same holds for {}", others.join(", ")))
    };
    groups.into_values().map(with_others).collect()
}

impl Unit {
    fn new(
        scan: &Scan,
        dir: &str,
        default: Engine,
        listed: &Listed,
        rendered: &Rendered,
        as_test: Option<Evaluation>,
    ) -> Result<Self> {
        let (checkout, place) =
            (&scan.checkout, Place { file: path::child(dir, UNIT_FILE), line: 1 });
        let source = unit::declared_form(rendered.source(), &checkout.top, dir);
        if source.contains(PLACEHOLDER) {
            return Err(problem!(
                "the unit's source depends on an output, so Bazel cannot fetch it"
            )
            .at(place)
            .fix("write it without one"));
        }
        if !source.starts_with("tfr://") && !SafeUrl::new(&source).is_public() {
            return Err(problem!(
                "the unit's source holds a credential, which must not go into a BUILD file"
            )
            .at(place)
            .fix("give it to git or in ~/.netrc instead"));
        }
        if let Some((_, module)) =
            unit::local_directories(&source, dir).filter(|(_, module)| module != dir)
            && checkout.real_path(&module).is_none_or(|real| !scan.modules.contains_key(&real))
        {
            return Err(problem!(
                "the unit's source is {source:?}, but there is no module in {module}"
            )
            .at(place)
            .fix("correct the source"));
        }

        let directory_of = |written: &str| {
            let named = unit::dependency_dir(written, &checkout.top, dir);
            named.filter(|other| checkout.directories.contains_key(other)).ok_or_else(|| {
                problem!("the unit depends on {written:?}, which is no directory of the workspace")
                    .at(place.clone())
                    .fix("correct the path")
            })
        };
        let (mut dependencies, mut after) = (BTreeSet::new(), BTreeSet::new());
        for block in rendered.dependencies() {
            let list = if block.reads_outputs() { &mut dependencies } else { &mut after };
            list.insert(directory_of(&block.config_path)?);
        }
        for written in rendered.earlier_paths() {
            after.insert(directory_of(written)?);
        }
        after.retain(|other| !dependencies.contains(other));

        let read = listed
            .include
            .values()
            .chain(&listed.reading)
            .filter_map(|file| unit::path_in_workspace(file, &checkout.top, ""));
        let mut files = BTreeSet::from_iter(read.chain([place.file]));
        files.extend(Vec::from_iter(files.iter().flat_map(|file| named_in(checkout, dir, file))));
        files.retain(|file| checkout.top.join(file).is_file());
        let all_count = files.len();
        files.retain(|file| checkout.ignored_by(file).is_none());

        let has_mocks = rendered.dependencies().all(|block| block.has_mocks_for("validate"));
        let engine = engine_of(scan, dir, rendered).unwrap_or(default);
        Ok(Self {
            works_offline: files.len() == all_count
                && has_mocks
                && as_test.is_some_and(|test| {
                    !test.has_errors && test.rendered.source() == rendered.source()
                }),
            providers: generated_requirements(engine, rendered),
            source_dir: unit::local_directories(&source, dir)
                .and_then(|(_, module)| checkout.real_path(&module)),
            engine,
            source,
            files,
            dependencies,
            after,
        })
    }
}

fn engine_of(scan: &Scan, dir: &str, rendered: &Rendered) -> Option<Engine> {
    let named = rendered
        .terraform_binary
        .as_deref()
        .and_then(|program| Engine::named(path::split(program).1));
    let declared = scan.checkout.declared_unit(dir).map(|unit| unit.engine);
    let of_tag = scan.discover(dir).map(|tag| tag.engine);
    scan.checkout.directories[dir].directives.engine.or(named).or(declared).or(of_tag)
}

/// The files that a configuration file may name. `find` misses those of `file()`, `templatefile()`,
/// hooks and `optional_var_files`. So each word counts that names a file beside it or above the unit.
fn named_in(checkout: &Checkout, dir: &str, file: &str) -> Vec<String> {
    let text = files::read_text_if_present(&checkout.top.join(file))
        .ok()
        .flatten()
        .filter(|_| file.ends_with(".hcl"))
        .unwrap_or_default();
    let code = text.lines().filter(|line| !line.trim_start().starts_with(['#', '/']));
    let words =
        code.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"'{}(),=".contains(c)));
    let mut found = Vec::new();
    for word in words
        .map(|word| word.trim_start_matches('/'))
        .filter(|word| word.contains('.') && !word.ends_with(UNIT_FILE))
    {
        let candidates = path::ancestors(dir)
            .chain([path::split(file).0])
            .filter_map(|base| path::join(base, word));
        found.extend(candidates.filter(|file| {
            checkout.top.join(file).is_file() && !is_never_declared(path::split(file).1)
        }));
    }
    found
}

fn generated_requirements(engine: Engine, rendered: &Rendered) -> BTreeMap<String, String> {
    let tree = MemoryTree::from_iter(
        rendered.generated_files().map(|file| (file.path.as_str(), file.contents.as_str())),
    );
    let mut providers = BTreeMap::<_, String>::new();
    for need in &Loader::new(engine, tree).module("").requirements {
        let source = if need.address.host == engine.registry() {
            need.address.short()
        } else {
            need.address.to_string()
        };
        let constraint = providers.entry(source).or_default();
        if let Some(given) = &need.constraint {
            *constraint = given.to_string();
        }
    }
    providers
}
