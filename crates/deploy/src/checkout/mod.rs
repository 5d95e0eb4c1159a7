//! Makes a run see what the native CLI would see in the user's checkout.

mod links;
mod mirror;
mod named_paths;
mod undeclared;

pub(crate) use named_paths::StagedModules;
pub use named_paths::paths_in_command;

use crate::{Root, patterns::Patterns};
use named_paths::NamedPaths;
use std::path::PathBuf;
use tf_address::path;
use tf_base::{Context, Result};
use tf_config::{DiskTree, Tree, file_names};
use tf_engine::{EngineCommand, Invocation};
use tf_protocol::{Manifest, member::VariableFile};
use tf_stage::Stage;

/// What a run knows of its checkout before anything is staged.
pub(crate) struct SourceCheckout {
    pub top: PathBuf,
    /// What the modules' `exclude` attributes hide.
    pub excluded: Patterns,
    /// The root's auto-loaded variable files that are not declared, under their paths in the checkout.
    pub variable_files: Vec<VariableFile>,
}

impl Root<'_> {
    /// Lets the run see the checkout, if there is one. Without this, only declared files exist.
    pub fn use_checkout(&mut self) -> Result<()> {
        self.read_local_variable_files()?;
        let Some(top) = self.launch.workspace() else { return Ok(()) };
        links::follow(&mut self.manifest, &top);
        self.writes.add_real_paths(|path| DiskTree(top.clone()).real_dir(path))?;

        let mut excluded = Patterns::default();
        for dir in &self.manifest.sources {
            for pattern in &dir.exclude {
                // A pattern that leads out of the workspace has nothing to hide.
                excluded
                    .add(&dir.source, pattern)
                    .with_context(|| format!("the exclude of {} has a bad pattern", dir.label))
                    .fix("correct it")?;
            }
        }

        let mut variable_files = Vec::new();
        if self.source_dir().is_ok() {
            let names = DiskTree(top.clone()).list(&self.manifest.root)?;
            for name in file_names::auto_variables(&names) {
                let name = path::child(&self.manifest.root, name);
                if !self.manifest.files.contains_key(&name) && !excluded.covers(&name) {
                    let content = fs_err::read(top.join(&name))
                        .with_context(|| format!("cannot read {name}"))
                        .fix(format!(
                            "mend it, or add it to the exclude of {}",
                            self.manifest.label
                        ))?;
                    variable_files.push(VariableFile { name, content });
                }
            }
        }
        self.checkout = Some(SourceCheckout { top, excluded, variable_files });
        Ok(())
    }
}

/// What [`mirror_into`] has found.
#[derive(Default)]
pub(crate) struct Mirrored {
    named: NamedPaths,
    /// The stage paths of the test files that were mirrored, although they are not declared.
    pub undeclared_tests: Vec<String>,
}

/// Adds the rest of the checkout to a stage that has the declared files.
pub(crate) fn mirror_into(stage: &Stage, root: &Root, invocation: &Invocation) -> Result<Mirrored> {
    let Some(checkout) = &root.checkout else { return Ok(Mirrored::default()) };
    let command = invocation.command();
    let evaluates = command.acts_on_configuration() || command == EngineCommand::Console;
    let named =
        if evaluates { NamedPaths::find(stage, root, invocation) } else { NamedPaths::default() };
    let applies =
        matches!(command, EngineCommand::Apply | EngineCommand::Destroy) || root.applies_its_plan;
    let options = mirror::Options {
        with_tests: evaluates,
        runs_commands: applies && root.manifest.runs_commands,
    };
    mirror::fill(stage, root, checkout, &named, options)?;

    let manifest = &root.manifest;
    let tests = file_names::tests(manifest.engine, &DiskTree(stage.top.clone()), &manifest.root)?;
    let mut undeclared_tests: Vec<_> =
        tests.iter().map(|name| path::child(&manifest.root, name)).collect();
    undeclared_tests.retain(|name| !manifest.files.contains_key(name));
    Ok(Mirrored { named, undeclared_tests })
}

impl Mirrored {
    /// Whether an archive or a `fileset` is seen to take in a file at this stage path.
    pub fn would_collect(&self, root: &Root, stage_path: &str) -> bool {
        self.named.would_collect(&root.manifest.root, stage_path)
    }
    /// Whether the configuration is seen to name this stage path, something in it or something around it.
    pub fn is_named(&self, stage_path: &str, root: &str) -> bool {
        let NamedPaths { reads, others, directories, read_directories, .. } = &self.named;
        let read = reads.iter().filter_map(|read| path::join(root, &read.path));
        let mut named =
            others.iter().chain(directories).chain(read_directories).cloned().chain(read);
        // `${path.module}/..` is a way to reach the rest of the checkout, and names no part of it.
        named.any(|named| {
            path::contains(stage_path, &named)
                || (path::contains(&named, stage_path) && !path::contains(&named, root))
        })
    }

    /// Whether any path is seen to lead out of the root module's directory.
    pub fn climbs(&self) -> bool {
        self.named.climbs
    }

    /// Refuses what would make the plan differ from the native one, and points out undeclared files.
    pub fn check(&self, stage: &Stage, root: &Root, invocation: &Invocation) -> Result<()> {
        match &root.checkout {
            Some(checkout) => undeclared::check(stage, root, checkout, &self.named, invocation),
            None => Ok(()),
        }
    }
}

/// Where a stage path is in the checkout. They differ below a module that the stage has moved.
pub(crate) fn source_of(manifest: &Manifest, stage_path: &str) -> String {
    let holders = manifest.sources.iter().filter(|dir| path::contains(&dir.stage, stage_path));
    let innermost = holders.max_by_key(|dir| dir.stage.len());
    let moved =
        innermost.and_then(|dir| path::join(&dir.source, &path::relative(&dir.stage, stage_path)));
    moved.unwrap_or_else(|| stage_path.to_owned())
}
