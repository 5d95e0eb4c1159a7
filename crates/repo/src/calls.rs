//! Follows a root's module calls to where the build would lead them.

use crate::{
    Declared, Module,
    declared::File,
    modules::{AllModules, Modules},
};
use std::collections::BTreeMap;
use tf_address::{ModuleSource, path};
use tf_base::{Problem, Result, problem};
use tf_config::{Found, Reference, Resolver, unit::is_template_call};
use tf_protocol::names::{UNIT_SOURCE_CALL, UNIT_TEMPLATE_CALL};

/// One module's directory.
#[derive(Clone)]
pub(crate) struct Dir {
    pub tree: Modules,
    /// In `tree`.
    pub path: String,
    /// The way to it from the root module, in a run.
    pub from_root: String,
    pub is_in_workspace: bool,
}

pub(crate) struct Calls<'a> {
    pub all: &'a AllModules,
    pub root: &'a Declared,
    /// Where the engine works.
    pub work_dir: &'a str,
    /// The modules that a unit's source and its template lead to, by the name of the call. They are not
    /// followed, since they are parts of the root and no children.
    pub layers: BTreeMap<String, Dir>,
    /// Why modules that have been followed lack some of their files.
    pub gaps: Vec<Problem>,
}

impl Dir {
    pub fn enter(&self) -> Found<Self> {
        Found {
            module: self.tree.module(&self.path),
            path: self.from_root.clone(),
            dir: self.clone(),
        }
    }

    fn has_configuration(&self) -> bool {
        !self.tree.module(&self.path).files.is_empty()
    }
}

impl Calls<'_> {
    /// Those of [`Self::layers`] that the engine runs.
    pub fn root_layers(&self) -> Vec<Dir> {
        let names = [UNIT_SOURCE_CALL, UNIT_TEMPLATE_CALL];
        names.iter().filter_map(|name| self.layers.get(*name).cloned()).collect()
    }

    pub fn declared(&mut self, module: &Module, from_root: String) -> Dir {
        for file in &module.files {
            if let File::Unbuilt(label) = file {
                self.gaps
                    .push(problem!("{label}, which {} uses, has not been built", module.label));
            }
        }
        let tree = self.all.of_target(self.root.engine, module);
        Dir { tree, path: module.path.clone(), from_root, is_in_workspace: module.dir.is_some() }
    }

    fn local(&mut self, caller: &Dir, written: &str) -> Option<Dir> {
        let (modules, path) = (&self.root.inputs.modules, path::join(&caller.path, written)?);
        let as_written = path::relative("", &path::child(&caller.from_root, written));
        let mut dir = Dir { path, from_root: as_written.clone(), ..caller.clone() };
        if caller.is_in_workspace {
            dir.tree = self.all.in_workspace(self.root.engine);
            dir.path = dir.tree.tree().real_dir(&dir.path);
            dir.from_root = path::relative(self.work_dir, &dir.path);
            if let Some(module) =
                modules.iter().find(|module| module.dir.as_ref() == Some(&dir.path))
            {
                return Some(self.declared(module, dir.from_root));
            }
        }
        if dir.has_configuration() {
            return Some(dir);
        }
        // The build matches such a call with a dep that lies elsewhere.
        let exact = modules.iter().find(|module| module.path == dir.path);
        let module = exact.or_else(|| {
            modules.iter().find(|module| path::ends_like_source(&module.path, written))
        })?;
        let from_root =
            module.dir.as_ref().map_or(as_written, |dir| path::relative(self.work_dir, dir));
        Some(self.declared(module, from_root))
    }

    fn remote(&self, reference: &Reference) -> Result<Dir> {
        let Declared { engine, inputs, .. } = self.root;
        let (tree, path) =
            self.all.of_remote_call(*engine, reference, inputs.rules.iter(), &inputs.hubs)?;
        let from_root = path::child(&format!(".terraform/modules/{}", reference.key), &path);
        Ok(Dir { tree, path, from_root, is_in_workspace: false })
    }
}

impl Resolver for Calls<'_> {
    type Dir = Dir;

    fn resolve(&mut self, caller: &Dir, reference: &Reference) -> Result<Option<Found<Dir>>> {
        let found = match &reference.parsed {
            ModuleSource::Local(written) => self.local(caller, written),
            _ => Some(self.remote(reference)?),
        };
        let is_template = is_template_call(&reference.key);
        let Some(dir) = found.filter(|dir| is_template || dir.has_configuration()) else {
            return Err(problem!("there is no module at {:?}", reference.source));
        };
        if is_template || reference.key == UNIT_SOURCE_CALL {
            self.layers.insert(reference.key.clone(), dir);
            return Ok(None);
        }
        Ok(Some(dir.enter()))
    }
}
