//! A workspace's checkout, tags and modules.

use std::{collections::BTreeMap, path::Path};
use tf_address::path;
use tf_base::Result;
use tf_protocol::Engine;
use tf_repo::directories::{ModuleDir, is_hidden};
use tf_workspace::{
    Checkout,
    discover::{self, DiscoverTag, Tags},
};

pub struct Scan {
    pub checkout: Checkout,
    pub modules: BTreeMap<String, ModuleDir>,
    pub tags: Tags,
}

impl Scan {
    pub fn of(top: &Path, default_engine: Engine) -> Result<Self> {
        let tags = discover::read_tags(top)?;
        let named = tags.discovers.iter().flat_map(|tag| tag.dirs.iter().cloned());
        let checkout = Checkout::scan(top, &Vec::from_iter(named.chain([String::new()])));
        checkout.check_git()?;
        let mut scan = Self { checkout, modules: BTreeMap::new(), tags };
        let engines: BTreeMap<_, _> = (scan.checkout.directories.keys())
            .filter_map(|dir| {
                let default = match scan.discover(dir) {
                    Some(tag) if tag.engine.dialect().tag_chooses_engine => tag.engine,
                    _ => default_engine,
                };
                Some((dir.clone(), scan.checkout.engine_of(dir, default)?))
            })
            .collect();
        scan.modules = ModuleDir::all(&scan.checkout, &engines);
        Ok(scan)
    }

    /// A module that Terragrunt runs is no root, although it may have a backend block for Terragrunt to fill in.
    pub fn leave_to_terragrunt(&mut self, dir: &str) {
        let Some((module, directory)) =
            self.modules.get_mut(dir).zip(self.checkout.directories.get(dir))
        else {
            return;
        };
        let binary_rule = format!("{}_binary", module.engine);
        if directory.directives.is_root.is_none() && !directory.calls(&binary_rule) {
            (module.is_root, module.is_run_by_terragrunt) = (false, true);
        }
    }

    /// The file that each local backend names, whether or not it exists yet.
    pub fn local_states(&self) -> Vec<String> {
        let state_of = |(dir, module): (&String, &ModuleDir)| {
            let backend = module.source.backend.as_ref().filter(|block| block.kind == "local")?;
            path::join(dir, backend.settings.get("path")?.plain_string()?)
        };
        self.modules.iter().filter_map(state_of).collect()
    }

    /// The label of the hub package that `discover` gives a directory, whose target is in `package`.
    pub fn discovered_hub(&self, package: &str, dir: &str) -> Option<String> {
        let dir = tf_workspace::hub_package(dir);
        self.discover(package).map(|tag| {
            if dir.is_empty() { format!("@{}", tag.name) } else { format!("@{}//{dir}", tag.name) }
        })
    }

    pub fn discover(&self, dir: &str) -> Option<&DiscoverTag> {
        // A tag finds nothing hidden below its directories.
        let covers = |covered: &String| {
            path::contains(covered, dir) && !is_hidden(path::below(covered, dir).unwrap_or(""))
        };
        self.tags.discovers.iter().find(|tag| tag.dirs.iter().any(covers))
    }
}
