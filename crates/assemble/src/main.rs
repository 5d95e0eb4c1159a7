//! The build actions: laying out a root module, and hashing a provider built in the repository.

mod layout;
mod manifest;
mod providers;
mod remote;
mod request;
mod unit;

use clap::Parser;
use request::Request;
use std::{collections::BTreeMap, path::PathBuf};
use tf_base::{Result, console, digest, files};
use tf_lockfile::hash;
use tf_protocol::{ProviderOutcome, ProviderRecord};

#[derive(Parser)]
enum Action {
    /// Writes the manifest of one root module.
    Module { output: PathBuf, request: PathBuf },
    /// Writes the record of a provider built in the repository.
    Provider { output: PathBuf, platform: String, files: Vec<PathBuf> },
    /// Fails with the problem that a repository holds in place of its engine.
    Report { problem: PathBuf },
}

fn main() {
    console::main(|| {
        match Action::parse() {
            Action::Module { output, request } => {
                files::write_json(&output, &manifest::of(&Request::read(&request)?)?)
            }
            Action::Provider { output, platform, files } => {
                files::write_json(&output, &hash_provider(&platform, &files)?)
            }
            Action::Report { problem } => Err(files::read_json(&problem)?),
        }?;
        Ok(0)
    })
}

fn hash_provider(platform: &str, paths: &[PathBuf]) -> Result<ProviderRecord> {
    let platform = platform.parse()?;
    let mut digests = BTreeMap::new();
    for path in paths {
        digests.insert(
            path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            digest::of_file(path)?,
        );
    }
    Ok(ProviderRecord { platform, outcome: ProviderOutcome::Built { h1: hash::h1(&digests) } })
}
