//! What the target of one unit has to declare.

use super::{
    dependencies::{self, Candidates},
    evaluation::Evaluated,
    generated::Generated,
};
use crate::scan::modules::Scan;
use std::{collections::BTreeSet, path::Path};
use tf_address::{SafeUrl, path};
use tf_base::{Place, Result, problem};
use tf_config::unit;
use tf_engine::terragrunt::Rendered;
use tf_protocol::{Engine, names::UNIT_FILE};
use tf_units::PLACEHOLDER;

/// All paths count from the top of the workspace.
pub struct Unit {
    pub engine: Engine,
    pub source: String,
    /// The real directory of that module, if it is in the checkout.
    pub source_dir: Option<String>,
    pub files: BTreeSet<String>,
    /// What `dependencies` and `after` are chosen from, once all units are known.
    pub(super) candidates: Candidates,
    pub dependencies: BTreeSet<String>,
    pub after: BTreeSet<String>,
    pub generated: Generated,
    /// Whether a test can evaluate it, with no credentials and no outputs of other units.
    pub works_offline: bool,
}

impl Unit {
    /// Terragrunt has worked at `top`. `known` are the directories that a dependency may name.
    pub(super) fn new(
        scan: &Scan,
        top: &Path,
        dir: &str,
        default: Engine,
        known: &BTreeSet<&str>,
        evaluated: &Evaluated,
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

        let mut files = evaluated.files.clone();
        files.retain(|file| checkout.ignored_by(file).is_none());
        let engine = engine_of(scan, dir, &evaluated.own).unwrap_or(default);
        Ok(Self {
            works_offline: files.len() == evaluated.files.len() && evaluated.works_offline(),
            generated: Generated::of(engine, evaluated),
            source_dir: unit::local_directories(&source, dir)
                .and_then(|(_, module)| checkout.real_path(&module)),
            candidates: dependencies::candidates(evaluated, top, dir, known, &place)?,
            dependencies: BTreeSet::new(),
            after: BTreeSet::new(),
            engine,
            source,
            files,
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
    let nearest = path::ancestors(dir).find_map(|dir| scan.checkout.directories.get(dir));
    nearest.and_then(|directory| directory.directives.engine).or(named).or(declared).or(of_tag)
}
