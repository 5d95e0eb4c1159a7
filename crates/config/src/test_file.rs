use crate::{Call, Expr, Module, Tree, file_names, syntax::File};
use tf_address::path;
use tf_base::{Problem, Result};
use tf_protocol::{Engine, Requirement};

/// What the test files of a root module add to its needs.
#[derive(Default)]
pub struct Tests {
    /// By their path from the module.
    pub files: Vec<String>,
    /// The modules that `run` blocks name, each under its key in `modules.json`.
    pub calls: Vec<Call>,
    pub requirements: Vec<Requirement>,
    pub problems: Vec<Problem>,
    /// As in a module, with the `source` of each `mock_provider`.
    pub(crate) path_uses: Vec<Expr>,
}

impl Tests {
    pub(crate) fn read(
        engine: Engine,
        tree: &dyn Tree,
        dir: &str,
        more_dirs: &[String],
        root: &Module,
    ) -> Self {
        let mut tests = Self::default();
        let subdirs = ["", "tests"].into_iter().chain(more_dirs.iter().map(String::as_str));
        match file_names::tests_in(engine, tree, dir, subdirs) {
            Ok(names) => tests.files = names,
            Err(why) => tests.problems.push(why.into()),
        }
        for name in tests.files.clone() {
            let outcome = File::read(tree, &path::child(dir, &name), schema)
                .and_then(|file| tests.add(engine, &name, &file, root));
            tests.problems.extend(outcome.err());
        }
        tests
    }

    fn add(
        &mut self,
        engine: Engine,
        name: &str,
        file: &File,
        root: &Module,
    ) -> Result<(), Problem> {
        // The engines strip this one suffix, and keep `.tftest.json` and `.tofutest.hcl`.
        let prefix = name.strip_suffix(".tftest.hcl").unwrap_or(name).replace('/', ".");
        for run in file.body.blocks_of("run") {
            for block in run.body.blocks_of("module") {
                let call = Call::read(run.label(), block, &[])?;
                let key = format!("test.{prefix}.{}", call.name);
                if self.calls.iter().all(|other| other.name != key) {
                    self.calls.push(Call { name: key, ..call });
                }
            }
        }
        let is_source =
            |expr: &&Expr| self.calls.iter().any(|call| call.source.text() == expr.text());
        let path_uses: Vec<_> =
            file.path_uses.iter().filter(|expr| !is_source(expr)).cloned().collect();
        self.path_uses.extend(path_uses);
        let mocks = file.body.blocks_of("mock_provider");
        self.path_uses.extend(mocks.filter_map(|block| block.get("source").cloned()));
        if engine.dialect().test_files_require_providers {
            for block in file.body.blocks_of("provider") {
                self.requirements.extend(root.declared.require(
                    engine,
                    block.label(),
                    None,
                    block.place(),
                )?);
            }
        }
        Ok(())
    }
}

fn schema(parent: &str, key: &str) -> Option<usize> {
    match (parent, key) {
        ("", "run" | "provider" | "mock_provider") => Some(1),
        ("run", "module") => Some(0),
        _ => None,
    }
}
