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
    Assignment, Assignments, Attributes, DiskTree, Inputs, Loader, Scope, Tree, read_attributes,
};
use tf_engine::Invocation;

impl Root<'_> {
    /// The root module with this run's variables, for static evaluation.
    pub fn scope(&self, invocation: &Invocation) -> Rc<Scope> {
        let module =
            Loader::new(self.manifest.engine, Sources::of(self)).module(&self.manifest.root);
        let inputs = Inputs::Root(Rc::new(self.assignments(invocation)));
        Scope::new(module, inputs, ".", &self.env.workspace())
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

/// The declared files, and the variable files that the target and the checkout add to the root, by
/// their stage paths.
struct Sources<'a> {
    root: &'a Root<'a>,
    added: Vec<AddedFile>,
}

impl<'a> Sources<'a> {
    fn of(root: &'a Root<'a>) -> Self {
        let mut added = variables::added_files(root);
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
