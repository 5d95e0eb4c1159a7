//! The root module as the engine will see it, read without a stage.

use crate::{Target, invocation::Invocation};
use std::{io, rc::Rc};
use tf_address::path;
use tf_config::{Assignment, Assignments, DiskTree, Inputs, Module, Scope, Tree};

/// The root module with this run's variables.
pub fn scope(target: &Target, invocation: &Invocation) -> Rc<Scope> {
    let module = Module::load(target.manifest.engine, &Sources::of(target), &target.manifest.root);
    let inputs = Inputs::Root(Rc::new(assignments(target, invocation)));
    Scope::new(Rc::new(module), inputs, ".", &target.env.workspace())
}

pub fn assignments(target: &Target, invocation: &Invocation) -> Assignments {
    let (manifest, sources) = (&target.manifest, Sources::of(target));
    let from_environment = (manifest.variables.iter())
        .filter_map(|name| Some((name.clone(), target.env.get(&format!("TF_VAR_{name}"))?)));
    let mut assignments = Assignments::load(&from_environment.collect(), &sources, &manifest.root);
    for argument in invocation.arguments() {
        match (argument.flag.as_deref(), argument.value.as_deref()) {
            (Some("var-file"), Some(file)) => {
                with_input_file(target, file, |tree, path| assignments.add_file(tree, path))
            }
            (Some("var"), Some(text)) => {
                if let Some((name, value)) = text.split_once('=') {
                    assignments.set(name, Assignment::Text(value.to_owned()));
                }
            }
            _ => {}
        }
    }
    assignments
}

/// Finds a file that a flag names: the module's if it has one, and else the caller's.
pub fn with_input_file<T>(
    target: &Target,
    file: &str,
    read: impl FnOnce(&dyn Tree, &str) -> T,
) -> T {
    let manifest = &target.manifest;
    let staged =
        path::join(&manifest.root, file).filter(|_| std::path::Path::new(file).is_relative());
    match staged.filter(|staged| manifest.files.contains_key(staged)) {
        Some(staged) => read(&Sources::of(target), &staged),
        None => read(&DiskTree(target.launch.caller.clone()), file),
    }
}

struct Sources<'a> {
    target: &'a Target,
    /// The variable files that the target adds to the root, by name.
    added: Vec<(String, Vec<u8>)>,
}

impl<'a> Sources<'a> {
    fn of(target: &'a Target) -> Self {
        // Staging reports whatever is wrong with them.
        let added = tf_engine::variable_files(&target.settings, &target.launch.runfiles);
        Self { target, added: added.unwrap_or_default() }
    }
}

impl Tree for Sources<'_> {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        let manifest = &self.target.manifest;
        let added =
            self.added.iter().filter(|_| dir == manifest.root).map(|(name, _)| name.clone());
        Ok(path::names_in(&manifest.files, dir).into_iter().chain(added).collect())
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        let Target { manifest, launch, .. } = self.target;
        match self.added.iter().find(|(name, _)| path::child(&manifest.root, name) == file) {
            Some((_, content)) => Ok(content.clone()),
            None => {
                let key = manifest.files.get(file).ok_or(io::ErrorKind::NotFound)?;
                fs_err::read(launch.runfiles.path(key).map_err(io::Error::other)?)
            }
        }
    }

    fn describe(&self, file: &str) -> String {
        let Target { manifest, settings, .. } = self.target;
        // The variable files come last among the added ones.
        let mut origins = self.added.iter().rev().zip(settings.var_files.iter().rev());
        let origin = origins.find(|((name, _), _)| path::child(&manifest.root, name) == file);
        let key = origin.map(|(_, key)| key).or(manifest.files.get(file));
        key.map_or(file, |key| tf_manifest::source_path(key)).to_owned()
    }
}
