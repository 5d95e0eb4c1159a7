//! Where a Terragrunt unit keeps its state, from what Terragrunt has rendered for it.

use crate::{Declared, Reader, View, calls::Dir, reader::hidden_backend};
use serde_json::{Value, json};
use std::{
    path::{Path, PathBuf},
    rc::Rc,
};
use tf_address::path;
use tf_base::{Problem, Result, files, problem};
use tf_config::{DiskTree, Loader, MemoryTree, Tree, unit};
use tf_engine::{EngineEnv, terragrunt::Rendered};
use tf_protocol::member::{OtherState, StateAddress};
use tf_root::RootModel;
use tf_units::{Files, Round, backend_uses_variables};

/// One root module that a unit may come to.
#[derive(Clone)]
pub(crate) struct Candidate {
    dir: Dir,
    /// What Terragrunt adds to the engine's environment.
    added: EngineEnv,
}

pub(crate) struct UnitState {
    pub address: Option<StateAddress>,
    pub for_others: Option<OtherState>,
}

impl Declared {
    pub fn is_unit(&self) -> bool {
        self.module.as_ref().is_some_and(|module| module.unit_source.is_some())
    }
}

impl Reader {
    /// `None` unless Terragrunt has been asked about the root.
    pub(crate) fn unit_state(&self, root: &Declared) -> Option<Result<UnitState>> {
        let (units, module) = (self.units.borrow(), root.module.as_ref()?);
        let agreed = |candidates: &[Candidate]| {
            let mut found: Option<UnitState> = None;
            for Candidate { dir, added } in candidates {
                let model = self.model(root, module, dir, added);
                let address = model.state()?;
                let identity = |of: &Option<StateAddress>| of.clone().map(|it| it.identity);
                if found.is_some_and(|other| identity(&other.address) != identity(&address)) {
                    return Err(depends_on_a_run());
                }
                let for_others = model
                    .state_for_others()
                    .map(|state| with_native_copies(state, &self.workspace.join(&dir.path)))
                    .transpose()?;
                found = Some(UnitState { address, for_others });
            }
            found.ok_or_else(depends_on_a_run)
        };
        Some(units.get(&root.label)?.as_deref().map_err(Clone::clone).and_then(agreed))
    }

    /// `rounds` are what Terragrunt has rendered in `view`. The unit's own files lie below `top`.
    pub(crate) fn put_together(
        &self,
        root: &Declared,
        rounds: Vec<Round>,
        view: &View,
        top: &Path,
    ) -> Result<Vec<Candidate>> {
        let Some(module) = &root.module else { return Ok(Vec::new()) };
        let (layers, mut sources) = (self.read(root).layers, Files::new());
        let dir = module.dir.as_deref().unwrap_or_default();
        for source in &layers[1..] {
            sources.extend(tf_units::read_files(source.tree.tree(), &source.path)?);
        }
        sources.extend(match module.generation {
            Some(_) => tf_units::read_files(&DiskTree(top.to_owned()), dir)?,
            None => tf_units::read_files(layers[0].tree.tree(), &layers[0].path)?,
        });
        let read_file = |name: &str| -> Result<Vec<u8>> {
            let in_source = layers.get(1).and_then(|source| {
                let file = path::join(&source.path, name).filter(|_| !name.starts_with('/'))?;
                source.tree.tree().read(&file).ok()
            });
            let own = fs_err::read(top.join(dir).join(name)).ok();
            own.or(in_source).ok_or_else(|| {
                problem!("its extra_arguments name {}, which cannot be read", path::split(name).1)
            })
        };
        let declared = module.unit_source.as_deref().unwrap_or_default();
        let has_source =
            (declared.is_empty() || layers.len() > 1) && root.unbuilt_files().is_empty();

        let (env, mut candidates, mut telling_rounds) = (self.environment(root), Vec::new(), 0);
        for round in rounds {
            let count = candidates.len();
            for trial in round {
                let rendered = &trial.rendered;
                let [source, declared] =
                    [rendered.source(), declared].map(|it| unit::declared_form(it, &view.top, dir));
                let knows_source = has_source && source == declared;
                let mut files = if knows_source { sources.clone() } else { Files::new() };
                let added =
                    tf_units::put_together(rendered, root.engine, &mut files, &env, &read_file)?;
                let candidate = Candidate::new(root, &layers[0], files, &added, view);
                let model = self.model(root, module, &candidate.dir, &candidate.added);
                if let Some(why) = hidden_backend(&model).or(doubt(rendered, &model, knows_source))
                {
                    return Err(why);
                }
                if !trial.may_hide_backend(&model) {
                    candidates.push(candidate);
                }
            }
            telling_rounds += usize::from(candidates.len() > count);
        }
        // One set of made-up outputs does not show that they make no difference.
        let needed = if root.upstreams.dependencies.is_empty() { 1 } else { 2 };
        if telling_rounds < needed {
            return Err(depends_on_a_run());
        }
        Ok(candidates)
    }
}

impl Candidate {
    /// Terragrunt may name local state by its path in a copy. We know it by that in the checkout.
    fn new(root: &Declared, own: &Dir, files: Files, added: &EngineEnv, view: &View) -> Self {
        let in_checkout = |text: &str| view.in_checkout(text);
        let files = files.into_iter().map(|(name, content)| {
            let content = String::from_utf8(content)
                .map_or_else(|error| error.into_bytes(), |text| in_checkout(&text).into());
            (path::child(&own.path, &name), content)
        });
        let tree: Rc<dyn Tree> =
            Rc::new(MemoryTree { prefix: String::new(), files: files.collect() });
        let mut added = added.clone();
        for (name, value) in added.variables() {
            if in_checkout(&value) != value {
                added.set(&name, in_checkout(&value));
            }
        }
        Self { dir: Dir { tree: Rc::new(Loader::new(root.engine, tree)), ..own.clone() }, added }
    }
}

/// `None` unless it is a local state.
pub fn local_file(state: &OtherState) -> Option<PathBuf> {
    let config: Value = serde_json::from_str(&state.config).ok()?;
    config["path"].as_str().filter(|_| state.backend == "local").map(PathBuf::from)
}

/// A native run keeps local state in the cache below the unit's `dir`, where it stays after the unit is deleted.
/// So `state` is pointed at the newest of those files and the unit's own.
fn with_native_copies(mut state: OtherState, dir: &Path) -> Result<OtherState> {
    let Some(own) = local_file(&state) else { return Ok(state) };
    let Ok(name) = own.strip_prefix(dir) else { return Ok(state) };
    let cached = tf_units::native_copies(dir, None)?.into_iter().map(|copy| copy.join(name));
    let mut found = Vec::new();
    for file in cached.chain([own.clone()]) {
        if fs_err::exists(&file)? {
            found.push((fs_err::metadata(&file)?.modified()?, file));
        }
    }
    if let Some((_, newest)) = found.into_iter().max_by_key(|(written_at, _)| *written_at) {
        state.config = json!({ "path": files::slashed(&newest) }).to_string();
    }
    Ok(state)
}

fn depends_on_a_run() -> Problem {
    problem!("its address may depend on a dependency's outputs, or on its login")
}

/// Why a run may have another backend than `model`.
fn doubt(rendered: &Rendered, model: &RootModel, knows_source: bool) -> Option<Problem> {
    let (has_backend, whole) = (model.module().backend.is_some(), &rendered.whole);
    // A module cannot have a backend block beside one that is generated.
    let generate = &whole["remote_state"]["generate"];
    let is_generated = match rendered.remote_state {
        Some(_) => generate.is_object() && generate["if_exists"] != "skip",
        None => has_backend && rendered.generated_files().all(|file| file.if_exists != "skip"),
    };
    if !knows_source && !is_generated {
        return Some(problem!("its source may set the backend, and cannot be read"));
    }
    let blocks = |kind: &str| {
        whole["terraform"][kind].as_object().into_iter().flatten().map(|(_, block)| block)
    };
    let has_word = |list: &Value, start: &str| {
        let mut words = list.as_array().into_iter().flatten().filter_map(Value::as_str);
        words.any(|word| word.starts_with(start))
    };
    let mut hooks = blocks("before_hook").chain(blocks("after_hook"));
    if !has_backend && hooks.any(|hook| has_word(&hook["commands"], "init")) {
        return Some(problem!("one of its hooks may write its backend"));
    }
    let sets_variables = blocks("extra_arguments").any(|block| {
        has_word(&block["arguments"], "-var")
            || ["optional_var_files", "required_var_files"]
                .iter()
                .any(|it| has_word(&block[it], ""))
    });
    (sets_variables && backend_uses_variables(model))
        .then(|| problem!("its extra_arguments may set a variable that its backend uses"))
}
