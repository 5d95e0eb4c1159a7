//! The root as the engine will see it, read from the runfiles and without a stage.

use crate::{
    Purpose, Root,
    file_arguments::{self, InputFile},
};
use std::{cell::OnceCell, io, rc::Rc};
use tf_address::path;
use tf_base::{Problem, Result};
use tf_config::{
    Attributes, DeclaredFiles, DiskTree, Files, Found, Loader, Module, ModuleTree, PackageTree,
    Reference, Resolver, Scope, Tree, read_attributes,
};
use tf_engine::Invocation;
use tf_protocol::{RunfilesKey, member::VariableFile};
use tf_root::{AddedFile, RootModel, RootSettings, TargetVariables, WithAdded};

impl Root<'_> {
    /// What can be known of the root before the engine runs `command`.
    pub fn model(&self, command: &Invocation) -> RootModel {
        tf_root::describe(
            self.model_settings(),
            self.module(),
            &self.files(),
            &|file| self.read_input_file(file),
            command,
        )
    }

    pub fn model_settings(&self) -> RootSettings {
        let read = |key: &RunfilesKey| {
            let content = self.launch.runfiles.read(key)?;
            Ok(VariableFile { name: key.source_path().to_owned(), content })
        };
        let given = &self.settings;
        let awaited = given.inputs_from.keys().filter(|name| !given.inputs.contains_key(*name));
        RootSettings {
            engine: self.manifest.engine,
            module: self.manifest.label.clone(),
            dir: self.manifest.root.clone(),
            source_dir: self.dir.clone(),
            checkout: self.launch.lasting_workspace(),
            environment: self.env.variables(),
            inputs: given.inputs.clone(),
            awaited_inputs: awaited.cloned().collect(),
            variable_files: self.variable_files.iter().cloned().map(Ok).collect(),
            backend_config_files: given.backend_config_files.iter().map(read).collect(),
            backend_config: given.backend_config.clone(),
            has_lasting_state: !self.manifest.disposable_state,
        }
    }

    /// Fails if a variable file leads `command` to another state than the target has chosen.
    pub fn check_backend_choice(&self, command: &Invocation) -> Result<()> {
        if self.manifest.early_variables.is_empty() || self.purpose == Purpose::Check {
            return Ok(());
        }
        let var_files = self.settings.var_files.len();
        let rest = self.variable_files.iter().skip(var_files);
        let local = rest.take_while(|file| self.settings.local_var_files.contains(&file.name));
        let target = TargetVariables {
            hub_vars: &self.manifest.vars,
            env: &self.environment.env,
            var_files,
            local_var_files: local.count(),
        };
        let read = |file: &str| self.read_input_file(file);
        self.model(command).check_backend_choice(&target, &self.files(), &read, command)
    }

    /// The files that give the engine the target's variables, weakest first.
    pub(crate) fn added_files(&self) -> Vec<AddedFile> {
        self.model_settings().added_files(&self.files())
    }

    pub fn module(&self) -> Rc<Module> {
        let read = || Loader::new(self.manifest.engine, self.files()).module(&self.manifest.root);
        self.module.get_or_init(read).clone()
    }

    /// The root module and each call below it, with the variables of `model`.
    pub fn all_scopes(&self, model: &RootModel) -> Vec<Rc<Scope>> {
        model.all_scopes(&mut self.calls(), ())
    }

    /// The same, with why each part that is missing there could not be read.
    pub fn walk_calls(&self, model: &RootModel) -> (Vec<Rc<Scope>>, Vec<Problem>) {
        model.walk_calls(&mut self.calls(), ())
    }

    /// Whether the engine may encrypt the root's state and plans.
    pub fn has_encryption(&self) -> bool {
        self.env.get("TF_ENCRYPTION").is_some() || self.module().has_encryption
    }

    /// Reads a file of assignments that a flag names.
    pub(crate) fn read_input_file(&self, file: &str) -> Result<Attributes> {
        match file_arguments::find_input(self, file) {
            InputFile::Declared(stage_path) => read_attributes(&self.files(), &stage_path),
            InputFile::OnDisk(path) => {
                read_attributes(&DiskTree::default(), &path.to_string_lossy())
            }
        }
    }

    /// The root module and each module below it.
    pub(crate) fn module_tree(&self) -> Result<ModuleTree> {
        let calls = Calls { root: self, declared: Loader::new(self.manifest.engine, self.files()) };
        let mut tree = ModuleTree::from([(Vec::new(), self.module())]);
        for (key, call) in &self.manifest.calls {
            tree.insert(key.split('.').map(str::to_owned).collect(), calls.module_in(&call.dir)?);
        }
        Ok(tree)
    }

    pub(crate) fn calls(&self) -> impl Resolver<Dir = ()> {
        Calls { root: self, declared: Loader::new(self.manifest.engine, self.files()) }
    }

    /// All files by their stage paths, except those that give the engine the target's variables.
    pub(crate) fn files(&self) -> impl Tree {
        let (dir, added) = (self.manifest.root.as_str(), self.undeclared_files.clone());
        WithAdded { tree: Declared(self, OnceCell::new()), dir, added }
    }
}

/// Finds each call where the manifest has put it.
struct Calls<'a, T> {
    root: &'a Root<'a>,
    declared: Loader<T>,
}

impl<T: Tree> Calls<'_, T> {
    /// `dir` is a stage path.
    fn module_in(&self, dir: &str) -> Result<Rc<Module>> {
        let manifest = &self.root.manifest;
        let package = manifest.packages.iter().find(|package| path::contains(&package.dir, dir));
        let Some(package) = package else { return Ok(self.declared.module(dir)) };
        let archive = self.root.launch.runfiles.path(&package.archive)?;
        let tree = PackageTree::open(&archive, &package.dir)?;
        Ok(Loader::new(manifest.engine, tree).module(path::below(&package.dir, dir).unwrap_or("")))
    }
}

impl<T: Tree> Resolver for Calls<'_, T> {
    type Dir = ();

    fn resolve(&mut self, (): &(), reference: &Reference) -> Result<Option<Found<()>>> {
        let manifest = &self.root.manifest;
        let Some(call) = manifest.calls.get(&reference.key) else { return Ok(None) };
        let module = self.module_in(&call.dir)?;
        Ok(Some(Found { dir: (), module, path: path::relative(&manifest.root, &call.dir) }))
    }
}

struct Declared<'a>(&'a Root<'a>, OnceCell<Rc<dyn Files>>);

impl Tree for Declared<'_> {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        Ok(path::names_in(&self.0.manifest.files, dir))
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        // The file may lie in a declared directory.
        let declared = |part| Some((self.0.manifest.files.get(part)?, part));
        let (key, part) =
            path::ancestors(file).find_map(declared).ok_or(io::ErrorKind::NotFound)?;
        let real = self.0.launch.runfiles.path(key).map_err(|why| io::Error::other(why.text()))?;
        fs_err::read(if part == file { real } else { real.join(path::relative(part, file)) })
    }

    fn describe(&self, file: &str) -> String {
        self.0.manifest.files.get(file).map_or(file, RunfilesKey::source_path).to_owned()
    }

    /// A run sees the rest of its checkout too.
    fn files(&self) -> Option<Rc<dyn Files>> {
        let gather = || -> Rc<dyn Files> {
            let (root, runfiles) = (self.0, self.0.launch.runfiles.clone());
            let locate =
                move |key: &_| runfiles.path(key).map_err(|why| io::Error::other(why.text()));
            let mut files = DeclaredFiles::only(root.manifest.files.clone(), locate);
            if let Some(checkout) = root.checkout.clone().filter(|_| root.source_dir().is_ok()) {
                files.checkout = DiskTree(checkout.top).files();
                files.is_excluded = Box::new(move |path| checkout.excluded.covers(path));
            }
            Rc::new(files)
        };
        Some(self.1.get_or_init(gather).clone())
    }
}
