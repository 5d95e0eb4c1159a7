//! Everything that needs the network: engines' checksums, providers and remote modules.
//!
//! Archives must come through Bazel's downloader, so each call is one step of a loop that Starlark
//! drives. A step either finishes, or asks for downloads and is then run again.

mod engines;
mod facts;
mod hubs;
mod listings;
mod modules;
mod net;
mod provider;
mod resolve;
mod step;
mod unpack;

use clap::{Parser, ValueEnum};
use std::path::PathBuf;

#[derive(Parser)]
struct Arguments {
    job: Job,
    /// Holds `step.json`, and receives `reply.json`.
    scratch: PathBuf,
}

#[derive(Clone, ValueEnum)]
enum Job {
    /// Turns the extension's tags and facts into repositories and new facts.
    Resolve,
    /// Fills the repository of one engine release for one platform.
    Engine,
    /// Fills the repository of one provider version for one platform.
    Provider,
    /// Fills the repository of one module package.
    Module,
    /// Records the entries of the directories that the extension listed.
    SaveListings,
    /// Tells whether those entries have changed.
    CompareListings,
    /// Creates a file with a new name in a directory.
    Mark,
    /// Removes that file.
    Unmark,
}

fn main() {
    tf_engine::report::main(|| {
        let Arguments { job, scratch } = Arguments::parse();
        match job {
            Job::Resolve => step::run(&scratch, resolve::resolve),
            Job::Engine => step::run(&scratch, engines::install),
            Job::Provider => step::run(&scratch, provider::install),
            Job::Module => step::run(&scratch, modules::install),
            Job::SaveListings => step::run(&scratch, listings::save),
            Job::CompareListings => step::run(&scratch, listings::compare),
            Job::Mark => step::run(&scratch, |_, dir: PathBuf| {
                Ok(tempfile::NamedTempFile::new_in(dir)?
                    .into_temp_path()
                    .keep()
                    .map_err(|failure| failure.error)?)
            }),
            Job::Unmark => step::run(&scratch, |_, file: PathBuf| Ok(fs_err::remove_file(file)?)),
        }?;
        Ok(0)
    })
}
