//! Works out from which directory people run the test files that lie outside a module's usual places.

use crate::Checkout;
use std::collections::BTreeMap;
use tf_address::path;
use tf_config::{DiskTree, Loader, file_names};
use tf_protocol::Engine;

impl Checkout {
    /// For each module, the paths that `-test-directory` would be given there.
    pub fn test_directories(&self, default: Engine) -> BTreeMap<String, Vec<String>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for (dir, directory) in &self.directories {
            let engine = directory.directives.engine.unwrap_or(default);
            if let Some(home) = self.test_home(dir, engine)
                && home != dir
                && *dir != path::child(home, "tests")
                && !directory.directives.excludes(dir)
            {
                found.entry(home.to_owned()).or_default().push(path::relative(home, dir));
            }
        }
        found
    }

    /// Whether tests are run from `dir`, although it has no configuration.
    pub(crate) fn has_only_tests(&self, dir: &str, engine: Engine) -> bool {
        let places = [dir.to_owned(), path::child(dir, "tests")];
        places.iter().any(|place| self.test_home(place, engine) == Some(dir))
    }

    /// The directory in which the engine runs the test files of `dir`, if it has any.
    fn test_home<'a>(&self, dir: &'a str, engine: Engine) -> Option<&'a str> {
        let names = &self.directories.get(dir)?.files;
        if !names.iter().any(|name| file_names::is_test(engine, name)) {
            return None;
        }
        let is_module = |dir: &str| self.has_configuration(dir, engine);
        let module = path::ancestors(dir).find(|above| is_module(above));
        let (parent, name) = path::split(dir);
        let usual_home = if name == "tests" { parent } else { dir };
        if module == Some(dir) || module == Some(usual_home) {
            return module;
        }

        // The sources of `run` blocks count from that directory, and so give it away.
        let tests = Loader::new(engine, DiskTree(self.top.clone())).tests(dir, &[]);
        let sources = tests.calls.iter().filter_map(|call| call.source.plain_string());
        let local: Vec<_> = sources.filter(|source| source.starts_with('.')).collect();
        let fits = |home: &&str| {
            local.iter().all(|source| path::join(home, source).is_some_and(|dir| is_module(&dir)))
        };
        let mut candidates = module.into_iter().chain([usual_home, dir]);
        candidates.find(fits).or(module).or(Some(usual_home))
    }
}
