//! Decides which targets each directory needs, and writes BUILD files or tells Gazelle.

mod decide;
mod rule;
mod scan;
mod write;

use clap::Parser;
use scan::{Findings, modules::Scan, units::Units};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use tf_base::{
    Label, Result,
    console::{self, Stream},
    problem,
};
use tf_protocol::Engine;
use tf_workspace::{Bazel, Launch};
use write::gazelle;

#[derive(Deserialize)]
struct Request {
    engine_name: Engine,
    /// The target that runs Terragrunt.
    #[serde(default)]
    terragrunt: String,
}

/// Writes a BUILD file for every directory of configuration, and for every Terragrunt unit.
#[derive(Parser)]
struct Flags {
    /// Change nothing, and fail if anything would change
    #[arg(long)]
    check: bool,
    /// The Terragrunt to ask about units [default: the one that Bazel fetches]
    #[arg(long)]
    terragrunt: Option<PathBuf>,
    /// The Bazel that fetches it [default: $BAZEL_REAL, else bazel or bazelisk on PATH]
    #[arg(long)]
    bazel: Option<PathBuf>,
}

fn main() {
    console::main(|| {
        if let Some(answer) = tf_units::answer_of_idle_engine() {
            console::write(Stream::Stdout, &answer);
            return Ok(0);
        }
        match &std::env::args_os().collect::<Vec<_>>()[..] {
            [_, command, top] if command == "gazelle" => {
                let scan = Scan::of(Path::new(top), Engine::Terraform)?;
                gazelle::describe(&Findings::of(scan, Units::default()))
            }
            _ => generate(&Launch::find()?),
        }
    })
}

fn generate(launch: &Launch) -> Result<i32> {
    let (request, flags): (Request, _) =
        (launch.request()?, Flags::parse_from(launch.long_flags()));
    let scan = Scan::of(&launch.require_workspace()?, request.engine_name)?;
    let units =
        Units::of(&scan, request.engine_name, || find_terragrunt(launch, &request, &flags))?;
    write::workspace::build_files(&Findings::of(scan, units), request.engine_name, flags.check)
}

fn find_terragrunt(launch: &Launch, request: &Request, flags: &Flags) -> Result<PathBuf> {
    if let Some(given) = &flags.terragrunt {
        return Ok(launch.program(given));
    }
    let bazel = Bazel::find(launch, flags.bazel.as_deref())?;
    let built = bazel.build_what_it_can(&[Label::from_canonical(&request.terragrunt)].into())?;
    bazel.executables(&built)?.into_values().next().ok_or_else(|| {
        problem!("Terragrunt, which has to evaluate the units, cannot be had")
            .fix("see Bazel's message above, or pass -terragrunt=<path>")
    })
}
