//! Has Terragrunt download remote templates, for `generate`, which runs before Bazel knows of them.

use crate::WithoutEngine;
use std::{collections::BTreeMap, path::PathBuf, sync::Mutex};
use tempfile::TempDir;
use tf_address::{Location, Package, SafeUrl};
use tf_base::{Result, files, problem};
use tf_config::unit::quote;
use tf_protocol::names::{STACK_DIR, STACK_FILE};

pub struct Downloads {
    /// The commit of each pinned package, by its key.
    commits: BTreeMap<String, String>,
    /// By the address of a package.
    done: Mutex<BTreeMap<String, Result<PathBuf>>>,
    dir: TempDir,
}

impl Downloads {
    pub fn new(commits: BTreeMap<String, String>) -> Result<Self> {
        Ok(Self { commits, done: Mutex::default(), dir: tempfile::tempdir()? })
    }

    /// The directory of a template. If its package is pinned, it has the files that a run will get.
    pub fn get(&self, terragrunt: &WithoutEngine, source: &str) -> Result<PathBuf> {
        let (address, subdir) = self.split(source);
        let mut done = self.done.lock().map_err(|_| problem!("another download has failed"))?;
        let dir = self.dir.path().join(done.len().to_string());
        let download = || {
            let block = format!("unit \"a\" {{\nsource = {}\npath = \"a\"\n}}\n", quote(&address));
            files::write(&dir.join(STACK_FILE), block.as_bytes(), false)?;
            terragrunt.generate_in(&dir).map_err(|errors| {
                problem!("Terragrunt cannot download {}\n{}", SafeUrl::new(source), errors.text())
                    .fix("correct the source, or log in to its host")
            })?;
            Ok(dir.join(STACK_DIR).join("a"))
        };
        let template = done.entry(address.clone()).or_insert_with(download).clone()?.join(&subdir);
        if !template.is_dir() {
            return Err(problem!("{} has no directory {subdir}", SafeUrl::new(&address))
                .fix("correct the source"));
        }
        Ok(template)
    }

    /// What to download, and the directory in that. All templates of a git repository share one clone.
    fn split(&self, source: &str) -> (String, String) {
        let Ok(Location { package, subdir }) = Location::parse(source) else {
            return (source.to_owned(), String::new());
        };
        let Package::Git(git) = &package else { return (source.to_owned(), String::new()) };
        let query = source.split_once('?').map_or("", |(_, query)| query);
        let mut parameters = Vec::from_iter(query.split('&').map(str::to_owned));
        if let Some(commit) = self.commits.get(&package.key()) {
            // A shallow clone cannot start from a commit.
            parameters.retain(|pair| !pair.starts_with("ref=") && !pair.starts_with("depth="));
            parameters.push(format!("ref={commit}"));
        }
        parameters.retain(|pair| !pair.is_empty());
        // With no subdirectory at all, Terragrunt fails to clone the default branch.
        let address = format!("git::{}//.?{}", git.remote.expose(), parameters.join("&"));
        (address.trim_end_matches('?').to_owned(), subdir)
    }
}
