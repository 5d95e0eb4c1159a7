//! Makes a run see what the native CLI would see in the user's checkout.

mod fill;
mod hermetic;
mod rules;
mod shape;
mod undeclared;

pub use fill::configure_git;
pub(crate) use fill::fill_stage;

use crate::Root;
use hermetic::HermeticReads;
use std::{collections::BTreeSet, path::PathBuf};
use tf_address::path;
use tf_base::{Context, Problem, Result, text};
use tf_config::{DiskTree, Tree, file_names};
use tf_engine::Invocation;
use tf_root::{AddedFile, NamedPaths, Patterns};
use tf_stage::Stage;

const LARGEST_SCRIPT: u64 = 64 << 10;

/// What a run knows of its checkout before anything is staged.
#[derive(Clone)]
pub(crate) struct SourceCheckout {
    pub top: PathBuf,
    /// What the modules' `exclude` attributes hide.
    pub excluded: Patterns,
    /// The undeclared files that the native CLI would load by itself, if the root is hermetic.
    pub hidden_variable_files: Vec<String>,
}

impl Root<'_> {
    /// Lets the run see the checkout, if there is one. Without this, only declared files exist.
    pub fn use_checkout(&mut self) -> Result<()> {
        self.read_local_variable_files()?;
        let Some(top) = self.launch.workspace() else { return Ok(()) };
        for manifest in [&mut self.manifest].into_iter().chain(&mut self.other_manifests) {
            tf_root::follow_links(manifest, &DiskTree(top.clone()));
        }
        self.writes.add_real_paths(|path| DiskTree(top.clone()).real_dir(path))?;

        // From here on, the module's file functions see the checkout.
        self.module.take();

        let excluded = Patterns::of_exclude(&self.manifest.sources)?;
        let mut hidden_variable_files = Vec::new();
        if self.source_dir().is_ok() {
            let names = DiskTree(top.clone()).list(&self.manifest.root)?;
            for name in file_names::auto_variables(&names) {
                let name = path::child(&self.manifest.root, name);
                if self.manifest.files.contains_key(&name) || excluded.covers(&name) {
                    continue;
                }
                if self.manifest.hermetic {
                    hidden_variable_files.push(name);
                } else {
                    let content = fs_err::read(top.join(&name))
                        .with_context(|| format!("cannot read {name}"))
                        .fix(format!(
                            "mend it, or add it to the exclude of {}",
                            self.manifest.label
                        ))?;
                    let (origin, name) = (name.clone(), path::split(&name).1.to_owned());
                    self.undeclared_files.push(AddedFile { name, origin, content });
                }
            }
        }
        self.checkout = Some(SourceCheckout { top, excluded, hidden_variable_files });
        Ok(())
    }

    /// The text of each small file that is declared, or lies in the root's directory. Its scripts are
    /// most likely among them. This gives only hints, so a file that cannot be read is passed over.
    pub(crate) fn texts_nearby(&self) -> Vec<String> {
        let (Some(checkout), dir) = (&self.checkout, &self.manifest.root) else {
            return Vec::new();
        };
        let beside = DiskTree(checkout.top.clone()).list(dir).unwrap_or_default();
        let beside = beside.iter().map(|name| path::child(dir, name));
        let mut texts = Vec::new();
        for name in BTreeSet::from_iter(beside.chain(self.manifest.files.keys().cloned())) {
            let file = checkout.top.join(name);
            if file.metadata().is_ok_and(|is| is.is_file() && is.len() <= LARGEST_SCRIPT)
                && let Ok(content) = fs_err::read(file)
            {
                texts.push(text::decode(&content).to_string());
            }
        }
        texts
    }
}

/// What was found out while the stage was filled.
#[derive(Default)]
pub(crate) struct Mirrored {
    pub named: NamedPaths,
    /// Present if the root is hermetic, and has a checkout.
    pub hermetic: Option<HermeticReads>,
    /// The stage paths of the test files that were staged, although they are not declared.
    pub undeclared_tests: Vec<String>,
    /// As in [`shape::Shape`].
    pub configuration_needs_names: bool,
}

impl Mirrored {
    /// Refuses what would make the plan differ from the native one, and points out undeclared files.
    pub fn check(&self, stage: &Stage, root: &Root, invocation: &Invocation) -> Result<()> {
        match &root.checkout {
            Some(checkout) if invocation.command().acts_on_configuration() => {
                if let Some(hermetic) = &self.hermetic {
                    Problem::check(hermetic.problems(root, checkout, invocation)?)?;
                }
                undeclared::check(stage, root, checkout, &self.named, invocation)
            }
            _ => Ok(()),
        }
    }
}
