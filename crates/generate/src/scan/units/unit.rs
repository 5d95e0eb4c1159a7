//! What the target of one unit has to declare.

use super::{
    copied::Copied,
    dependencies::{self, Candidates},
    evaluation::Evaluated,
    generated::Generated,
    stacks::{Stack, is_public},
};
use crate::scan::modules::Scan;
use std::{collections::BTreeSet, path::Path};
use tf_address::path;
use tf_base::{Place, Result, problem};
use tf_config::unit;
use tf_engine::terragrunt::Rendered;
use tf_protocol::{Engine, Generation, Template, names::UNIT_FILE};
use tf_units::PLACEHOLDER;

/// All paths count from the top of the workspace.
pub struct Unit {
    pub engine: Engine,
    pub source: String,
    /// The real directory of that module, if it is in the checkout.
    pub source_dir: Option<String>,
    pub files: BTreeSet<String>,
    /// Present if a stack file generates it.
    pub copied: Option<Copied>,
    /// What `dependencies` and `after` are chosen from, once all units are known.
    pub(super) candidates: Candidates,
    pub dependencies: BTreeSet<String>,
    pub after: BTreeSet<String>,
    pub generated: Generated,
    /// Whether a test can evaluate it, with no credentials and no outputs of other units.
    pub works_offline: bool,
}

impl Unit {
    /// All that its target takes from the checkout, besides modules.
    pub fn needed_paths(&self) -> impl Iterator<Item = &String> {
        let copied = self.copied.iter().flat_map(|it| it.stack_files.iter().chain(&it.template));
        self.files.iter().chain(copied)
    }

    /// Terragrunt has worked at `top`. `known` are the directories that a dependency may name.
    pub(super) fn new(
        scan: &Scan,
        top: &Path,
        dir: &str,
        default: Engine,
        known: &BTreeSet<&str>,
        evaluated: &Evaluated,
        stack: Option<&Stack>,
    ) -> Result<Self> {
        let (checkout, place) =
            (&scan.checkout, Place { file: path::child(dir, UNIT_FILE), line: 1 });
        let source = unit::declared_form(evaluated.own.source(), top, dir);
        if source.contains(PLACEHOLDER) {
            return Err(problem!(
                "the unit's source depends on an output, so Bazel cannot fetch it"
            )
            .at(place)
            .fix("write it without one"));
        }
        if !is_public(&source) {
            return Err(problem!(
                "the unit's source holds a credential, which must not go into a BUILD file"
            )
            .at(place)
            .fix("give it to git or in ~/.netrc instead"));
        }
        let (mut files, mut copied) = (evaluated.files.clone(), None);
        if let Some(stack) = stack {
            let module = unit::local_directories(&source, dir).map(|(_, module)| module);
            let (found, originals) = Copied::of(scan, stack, dir, &files, module.as_deref());
            (copied, files) = (Some(found), originals);
        }
        let generation = copied.as_ref().map(|copied| &copied.generation);
        let module = unit::module_of(&source, dir, generation);
        let module = module.as_ref().and_then(Template::local_dir);
        let own_dir = copied.as_ref().and_then(|copied| copied.template.as_deref()).unwrap_or(dir);
        if let Some(module) = module.filter(|module| *module != own_dir)
            && checkout.real_path(module).is_none_or(|real| !scan.modules.contains_key(&real))
        {
            return Err(problem!(
                "the unit's source is {source:?}, but there is no module in {module}"
            )
            .at(place)
            .fix("correct the source"));
        }

        let source_dir = module.and_then(|module| checkout.real_path(module));
        let engine = engine_of(scan, dir, generation, &evaluated.own).unwrap_or(default);
        let mut works_offline =
            evaluated.works_offline() && stack.is_none_or(|it| it.works_offline);
        let stack_files = copied.as_mut().map(|copied| &mut copied.stack_files);
        for needed in stack_files.into_iter().chain([&mut files]) {
            let count = needed.len();
            needed.retain(|file| checkout.ignored_by(file).is_none());
            works_offline &= needed.len() == count;
        }
        Ok(Self {
            works_offline,
            generated: Generated::of(engine, evaluated),
            source_dir,
            copied,
            candidates: dependencies::candidates(evaluated, top, dir, known, &place)?,
            dependencies: BTreeSet::new(),
            after: BTreeSet::new(),
            engine,
            source,
            files,
        })
    }
}

fn engine_of(
    scan: &Scan,
    dir: &str,
    generation: Option<&Generation>,
    rendered: &Rendered,
) -> Option<Engine> {
    let package = generation.map_or(dir, |generation| &generation.stack_dir);
    let named = rendered
        .terraform_binary
        .as_deref()
        .and_then(|program| Engine::named(path::split(program).1));
    let declared = super::declared(scan, package, dir).map(|unit| unit.engine);
    let of_tag = scan.discover(package).map(|tag| tag.engine);
    scan.checkout.directories[package].directives.engine.or(named).or(declared).or(of_tag)
}
