//! The modules that the engine is about to load, read from the stage. The manifest would miss what the
//! checkout, Terragrunt or a hook has added.

use serde::Deserialize;
use std::path::Path;
use tf_address::path;
use tf_base::{Problem, Result, files};
use tf_config::{DiskTree, Loader, Tree, file_names};
use tf_protocol::{Engine, Provider, names::MODULES_DIR};
use tf_relay::Words;

pub(super) struct Modules {
    engine: Engine,
    loader: Loader<DiskTree>,
    /// One for each call, and `.` for the root.
    dirs: Vec<String>,
}

/// What the engine finds its modules by.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    modules: Vec<Record>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    key: String,
    dir: String,
}

impl Modules {
    /// Fails unless every module can be read.
    pub fn read(engine: Engine, root: &Path) -> Result<Self> {
        let listing: Listing = files::read_json(&root.join(MODULES_DIR).join("modules.json"))?;
        let calls = listing.modules.into_iter().filter(|record| !record.key.is_empty());
        let dirs = [".".to_owned()].into_iter().chain(calls.map(|record| record.dir)).collect();
        let modules = Self { engine, loader: Loader::new(engine, DiskTree(root.to_owned())), dirs };
        for dir in &modules.dirs {
            Problem::check(modules.loader.module(dir).problems.clone())?;
        }
        Ok(modules)
    }

    /// Every word of their configuration, and of the tests that `validate` loads with it.
    pub fn words(&self) -> Result<Words> {
        let mut dirs = Vec::from_iter(self.dirs.iter().map(String::as_str).chain(["tests"]));
        dirs.sort_unstable();
        dirs.dedup();
        let (tree, mut words) = (self.loader.tree(), Words::default());
        for dir in dirs {
            for name in tree.list(dir)? {
                if file_names::is_configuration(&name) || file_names::is_test(self.engine, &name) {
                    words.add(&tree.read(&path::child(dir, &name))?);
                }
            }
        }
        Ok(words)
    }

    /// Whether the provider's version meets all their constraints.
    pub fn allow(&self, provider: &Provider) -> bool {
        self.dirs.iter().all(|dir| {
            let module = self.loader.module(dir);
            let own = module.requirements.iter().filter(|it| it.address == provider.address);
            own.filter_map(|it| it.constraint.as_ref()).all(|it| it.allows(&provider.version))
        })
    }

    /// The most configurations of the provider that the engine can use at once. A module that has a
    /// `provider` block cannot be repeated with `count` or `for_each`.
    ///
    /// `None` if that cannot be told, or if the engine will use so few of them that the number is no help.
    pub fn configurations_of(&self, provider: &Provider) -> Option<usize> {
        let (mut most, mut unused) = (0, 0);
        for (index, dir) in self.dirs.iter().enumerate() {
            let own = self.loader.module(dir).configurations_of(&provider.address)?;
            most += own.count;
            unused += own.unnamed;
            // The engine makes up an empty one.
            if index == 0 && !own.has_default {
                most += 1;
            }
        }
        // For each that is unused, one process of the plan may last through the apply.
        let used = most - unused;
        if unused.min(used) > 1 + used / 4 { None } else { Some(most) }
    }
}
