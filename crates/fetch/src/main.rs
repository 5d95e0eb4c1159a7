//! Everything that needs the network: engines' checksums, providers and remote modules.
//!
//! Most archives come through Bazel's downloader, so each call is one step of a loop that Starlark
//! drives. A step either finishes, or asks for downloads and is then run again.

mod dirs;
mod hubs;
mod listings;
mod modules;
mod net;
mod outdated;
mod pins;
mod provider;
mod releases;
mod repository;
mod resolve;
mod step;
mod tools;
mod unpack;

use clap::{Parser, ValueEnum};
use std::path::PathBuf;
use tf_base::console;

#[derive(Parser)]
struct Arguments {
    job: FetchJob,
    /// Holds `step.json`, and receives `reply.json`.
    scratch: PathBuf,
}

#[derive(Clone, ValueEnum)]
enum FetchJob {
    /// Turns the extension's tags and pins into repositories and new pins.
    Resolve,
    /// Fills the repository of one release of an engine or another tool for one platform.
    Tool,
    /// Fills the repository of one provider version for one platform.
    Provider,
    /// Fills the repository of one module package.
    Module,
    /// Chooses and hashes a provider in an OCI mirror, for the updater.
    OciProvider,
    /// Records the entries of the directories that the extension listed.
    SaveListings,
    /// Tells whether those entries have changed.
    CompareListings,
    /// Creates a file with a new name among the notes.
    Mark,
    /// Removes that file.
    Unmark,
}

fn main() {
    console::main(|| {
        let Arguments { job, scratch } = Arguments::parse();
        match job {
            FetchJob::Resolve => step::run(&scratch, resolve::resolve),
            FetchJob::Tool => step::run(&scratch, tools::install),
            FetchJob::Provider => step::run(&scratch, provider::install),
            FetchJob::Module => step::run(&scratch, modules::install),
            FetchJob::OciProvider => step::run(&scratch, net::hash_provider),
            FetchJob::SaveListings => step::run(&scratch, listings::save),
            FetchJob::CompareListings => step::run(&scratch, listings::compare),
            FetchJob::Mark => step::run(&scratch, |step, (): ()| {
                fs_err::create_dir_all(&step.notes)?;
                let file = tempfile::NamedTempFile::new_in(&step.notes)?.into_temp_path();
                Ok(file.keep().map_err(|failure| failure.error)?)
            }),
            FetchJob::Unmark => {
                step::run(&scratch, |_, file: PathBuf| Ok(fs_err::remove_file(file)?))
            }
        }?;
        Ok(0)
    })
}
