//! Decides which targets each directory needs, and writes BUILD files or tells Gazelle.

mod build_file;
mod data;
mod gazelle;
mod globs;
mod plan;
mod starlark;
mod survey;
mod write;

use clap::Parser;
use serde::Deserialize;
use std::path::Path;
use survey::Survey;
use tf_engine::Launch;
use tf_manifest::Engine;

#[derive(Deserialize)]
struct Request {
    engine_name: Engine,
}

/// Writes a BUILD file for every directory of configuration.
#[derive(Parser)]
struct Flags {
    /// Change nothing, and fail if anything would change
    #[arg(long)]
    check: bool,
}

fn main() {
    tf_engine::report::main(|| match &std::env::args_os().collect::<Vec<_>>()[..] {
        [_, command, top] if command == "gazelle" => {
            gazelle::describe(&Survey::of(Path::new(top), Engine::Terraform)?)
        }
        _ => {
            let launch = Launch::find()?;
            let (Request { engine_name }, Flags { check }) =
                (launch.request()?, Flags::parse_from(launch.long_flags()));
            write::build_files(
                &Survey::of(&launch.require_workspace()?, engine_name)?,
                engine_name,
                check,
            )
        }
    })
}
