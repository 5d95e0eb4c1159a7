//! Decides which targets each directory needs, and writes BUILD files or tells Gazelle.

mod build_file;
mod collected;
mod data;
mod discover;
mod environments;
mod gazelle;
mod generated;
mod globs;
mod hints;
mod ignored_file;
mod layouts;
mod packages;
mod rule;
mod scan;
mod starlark;
mod targets;
mod usual_checks;
mod write;

use clap::Parser;
use scan::Scan;
use serde::Deserialize;
use std::path::Path;
use tf_base::console;
use tf_protocol::Engine;
use tf_workspace::Launch;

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
    console::main(|| match &std::env::args_os().collect::<Vec<_>>()[..] {
        [_, command, top] if command == "gazelle" => {
            gazelle::describe(&Scan::of(Path::new(top), Engine::Terraform)?)
        }
        _ => {
            let launch = Launch::find()?;
            let (Request { engine_name }, Flags { check }) =
                (launch.request()?, Flags::parse_from(launch.long_flags()));
            write::build_files(
                &Scan::of(&launch.require_workspace()?, engine_name)?,
                engine_name,
                check,
            )
        }
    })
}
