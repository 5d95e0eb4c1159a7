//! A mirror of a repository, in which one unit's dependencies are stubs as they are in a run.
//!
//! Terragrunt would otherwise evaluate each dependency, run its hooks, and take its mocks if that fails. And
//! it cannot read an ordinary root at all.

use serde_json::Value;
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use tf_address::path;
use tf_base::{Result, files, os};
use tf_protocol::names::UNIT_FILE;

/// With this, Terragrunt asks the engine for outputs and needs no module.
const STUB: &str = "remote_state {\n  backend = \"local\"\n  config = {}\n  \
                    generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n}\n";

pub(crate) struct Stubbed {
    /// Stands for the top of the workspace.
    pub top: PathBuf,
    /// The repository in the mirror, and the real one.
    repositories: [String; 2],
    _scratch: TempDir,
}

impl Stubbed {
    /// `unit` and `dependencies` are directories below `top`.
    pub fn make(top: &Path, unit: &str, dependencies: &[String]) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let repository = top.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(top);
        let name = repository.file_name().unwrap_or_default();
        let mirror = fs_err::canonicalize(scratch.path())?.join(name);
        let workspace = files::slashed(top.strip_prefix(repository)?);

        let stubs = Vec::from_iter(dependencies.iter().map(|dir| path::child(&workspace, dir)));
        let mut dirs = stubs.clone();
        dirs.push(path::child(&workspace, unit));
        for dir in &dirs {
            fs_err::create_dir_all(mirror.join(dir))?;
        }
        for dir in &stubs {
            files::write(&mirror.join(dir).join(UNIT_FILE), STUB.as_bytes(), false)?;
        }
        link_the_rest(repository, &mirror)?;
        Ok(Self {
            top: mirror.join(workspace).components().collect(),
            repositories: [&mirror, repository].map(files::slashed),
            _scratch: scratch,
        })
    }

    /// Has each path in what Terragrunt has rendered name the original.
    pub fn restore_paths(&self, value: &mut Value) {
        let [from, to] = &self.repositories;
        match value {
            Value::String(text) => *text = text.replace(from, to),
            Value::Array(items) => items.iter_mut().for_each(|it| self.restore_paths(it)),
            Value::Object(members) => members.values_mut().for_each(|it| self.restore_paths(it)),
            _ => {}
        }
    }
}

/// Gives `mirror`, and each directory that it has, a link to all that it lacks.
fn link_the_rest(original: &Path, mirror: &Path) -> Result<()> {
    if !original.is_dir() {
        return Ok(());
    }
    for entry in fs_err::read_dir(original)? {
        let entry = entry?;
        let own = mirror.join(entry.file_name());
        // Terragrunt would prefer this one to a stub.
        let hides_stub = entry.file_name() == *format!("{UNIT_FILE}.json")
            && fs_err::symlink_metadata(mirror.join(UNIT_FILE)).is_ok_and(|it| it.is_file());
        if own.is_dir() {
            link_the_rest(&entry.path(), &own)?;
        } else if !own.exists() && !hides_stub {
            os::symlink(&entry.path(), &own)?;
        }
    }
    Ok(())
}
