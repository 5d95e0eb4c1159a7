use crate::{Module, Tests, Tree, unit::WithCalls};
use std::{cell::RefCell, collections::HashMap, rc::Rc};
use tf_protocol::{Engine, Generation};

/// Reads the modules of one tree, each at most once.
///
/// This is the only way to get a [`Module`]. The same directory always gives the same `Rc`, which
/// is how [`crate::Walk`] recognises a cycle.
pub struct Loader<T> {
    engine: Engine,
    tree: T,
    loaded: RefCell<HashMap<String, Rc<Module>>>,
}

impl<T: Tree> Loader<T> {
    pub fn new(engine: Engine, tree: T) -> Self {
        Self { engine, tree, loaded: RefCell::default() }
    }

    pub fn tree(&self) -> &T {
        &self.tree
    }

    /// What cannot be read is in the module's `problems`.
    pub fn module(&self, dir: &str) -> Rc<Module> {
        let mut loaded = self.loaded.borrow_mut();
        let read = || Rc::new(Module::read(self.engine, &self.tree, dir));
        Rc::clone(loaded.entry(dir.to_owned()).or_insert_with(read))
    }

    /// The Terragrunt unit in `dir`, as a module that calls its declared source and templates.
    pub fn unit(&self, dir: &str, source: &str, generation: Option<&Generation>) -> Rc<Module> {
        let tree = WithCalls { tree: &self.tree, dir, source, generation };
        Rc::new(Module::read(self.engine, &tree, dir))
    }

    /// The test files of the module in `dir`: the usual ones, and those in `more_dirs` below it.
    pub fn tests(&self, dir: &str, more_dirs: &[String]) -> Tests {
        Tests::read(self.engine, &self.tree, dir, more_dirs, &self.module(dir))
    }
}
