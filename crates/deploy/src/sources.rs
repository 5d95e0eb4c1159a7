//! The root module as the engine will see it, read without a stage.

use crate::{
    Root,
    file_arguments::{self, InputFile},
    variables::{self, AddedFile},
};
use std::{io, rc::Rc};
use tf_address::path;
use tf_base::Result;
use tf_config::{
    Assignment, Assignments, Attributes, DiskTree, Found, Inputs, Loader, Module, PackageTree,
    Reference, Resolver, Scope, Tests, Tree, Walk, read_attributes,
};
use tf_engine::Invocation;

impl Root<'_> {
    /// The root module with this run's variables, for static evaluation.
    pub fn scope(&self, invocation: &Invocation) -> Rc<Scope> {
        let module = self.module();
        let inputs = Inputs::Root(Rc::new(self.assignments(invocation)));
        Scope::new(module, inputs, ".", &self.env.workspace())
    }

    /// Whether the engine may encrypt the root's state and plans.
    pub fn has_encryption(&self) -> bool {
        self.env.get("TF_ENCRYPTION").is_some() || self.module().has_encryption
    }

    pub(crate) fn module(&self) -> Rc<Module> {
        Loader::new(self.manifest.engine, Sources::of(self)).module(&self.manifest.root)
    }

    /// The root module and each call below it, with this run's variables.
    pub(crate) fn all_scopes(&self, invocation: &Invocation) -> Vec<Rc<Scope>> {
        let mut calls =
            Calls { root: self, declared: Loader::new(self.manifest.engine, Sources::of(self)) };
        let start = Found {
            dir: (),
            module: calls.declared.module(&self.manifest.root),
            path: ".".to_owned(),
        };
        let workspace = self.env.workspace();
        let mut walk = Walk::every_call(self.manifest.engine.registry(), &workspace);
        walk.run(
            &mut calls,
            &start,
            Inputs::Root(Rc::new(self.assignments(invocation))),
            &Tests::default(),
        );
        walk.scopes
    }

    /// The values of the root's variables, in the order that [`variables`] describes.
    pub(crate) fn assignments(&self, invocation: &Invocation) -> Assignments {
        let from_environment = (self.manifest.variables.iter())
            .filter_map(|name| Some((name.clone(), self.env.get(&format!("TF_VAR_{name}"))?)));
        let mut assignments =
            Assignments::load(&from_environment.collect(), &Sources::of(self), &self.manifest.root);
        for argument in invocation.arguments() {
            let Some(value) = &argument.value else { continue };
            if argument.is_flag("var-file") {
                assignments.add_file(self.read_input_file(value));
            } else if argument.is_flag("var")
                && let Some((name, text)) = value.split_once('=')
            {
                assignments.set(name, Assignment::Text(text.to_owned()));
            }
        }
        // Until it has been read, another root's output must not pass for the variable's default.
        for name in self
            .settings
            .inputs_from
            .keys()
            .filter(|name| !self.settings.inputs.contains_key(*name))
        {
            assignments.set_unknown(name, "is another root's output");
        }
        assignments
    }

    /// Reads a file of assignments that a flag names.
    pub(crate) fn read_input_file(&self, file: &str) -> Result<Attributes> {
        match file_arguments::find_input(self, file) {
            InputFile::Declared(stage_path) => read_attributes(&Sources::of(self), &stage_path),
            InputFile::OnDisk(path) => {
                read_attributes(&DiskTree::default(), &path.to_string_lossy())
            }
        }
    }
}

/// Finds each call where the manifest has put it.
struct Calls<'a> {
    root: &'a Root<'a>,
    declared: Loader<Sources<'a>>,
}

impl Resolver for Calls<'_> {
    type Dir = ();

    fn resolve(&mut self, (): &(), reference: &Reference) -> Result<Option<Found<()>>> {
        let manifest = &self.root.manifest;
        let Some(call) = manifest.calls.get(&reference.key) else { return Ok(None) };
        let module = match manifest
            .packages
            .iter()
            .find(|package| path::contains(&package.dir, &call.dir))
        {
            Some(package) => {
                let tree = PackageTree::open(
                    &self.root.launch.runfiles.path(&package.archive)?,
                    &package.dir,
                )?;
                Loader::new(manifest.engine, tree)
                    .module(path::below(&package.dir, &call.dir).unwrap_or(""))
            }
            None => self.declared.module(&call.dir),
        };
        Ok(Some(Found { dir: (), module, path: path::relative(&manifest.root, &call.dir) }))
    }
}

/// The declared files, and the variable files that the target and the checkout add to the root, by
/// their stage paths.
struct Sources<'a> {
    root: &'a Root<'a>,
    added: Vec<AddedFile>,
}

impl<'a> Sources<'a> {
    fn of(root: &'a Root<'a>) -> Self {
        let mut added = variables::added_files(root);
        if let Some(unit) = &root.evaluated {
            let file = |(name, content): (&String, &Vec<u8>)| AddedFile {
                name: name.clone(),
                origin: path::child(root.dir(), name),
                content: content.clone(),
            };
            added.extend(unit.files.iter().map(file));
            return Self { root, added };
        }
        for file in root.checkout.iter().flat_map(|checkout| &checkout.variable_files) {
            let name = path::split(&file.name).1.to_owned();
            added.push(AddedFile {
                name,
                origin: file.name.clone(),
                content: file.content.clone(),
            });
        }
        Self { root, added }
    }

    fn find_added(&self, file: &str) -> Option<&AddedFile> {
        self.added.iter().find(|added| path::child(&self.root.manifest.root, &added.name) == file)
    }
}

impl Tree for Sources<'_> {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        let mut names = path::names_in(&self.root.manifest.files, dir);
        if dir == self.root.manifest.root {
            names.extend(self.added.iter().map(|added| added.name.clone()));
        }
        Ok(names)
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        if let Some(added) = self.find_added(file) {
            return Ok(added.content.clone());
        }
        // The file may lie in a declared directory.
        let declared = |part| Some((self.root.manifest.files.get(part)?, part));
        let (key, part) =
            path::ancestors(file).find_map(declared).ok_or(io::ErrorKind::NotFound)?;
        let real = self
            .root
            .launch
            .runfiles
            .path(key)
            .map_err(|problem| io::Error::other(problem.text()))?;
        fs_err::read(if part == file { real } else { real.join(path::relative(part, file)) })
    }

    fn describe(&self, file: &str) -> String {
        match (self.find_added(file), self.root.manifest.files.get(file)) {
            (Some(added), _) => added.origin.clone(),
            (None, Some(key)) => key.source_path().to_owned(),
            (None, None) => file.to_owned(),
        }
    }
}
