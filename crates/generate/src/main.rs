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
    tf_units::serve_run_cmd_if_asked();
    console::main(|| {
        if let Some(answer) = tf_units::answer_of_idle_engine() {
            console::write(Stream::Stdout, &answer);
            return Ok(0);
        }
        match &std::env::args_os().collect::<Vec<_>>()[..] {
            [_, command, top, rules, terragrunt] if command == "gazelle" => {
                describe_to_gazelle(Path::new(top), &rules.to_string_lossy(), Path::new(terragrunt))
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

/// `rules` is the name of our repository. `terragrunt` is empty unless the user has named one.
fn describe_to_gazelle(top: &Path, rules: &str, terragrunt: &Path) -> Result<i32> {
    let scan = Scan::of(top, Engine::Terraform)?;
    let engine = scan.tags.discovers.first().map_or(Engine::Terraform, |tag| tag.engine);
    let program = || {
        if !terragrunt.as_os_str().is_empty() {
            return Ok(terragrunt.to_owned());
        }
        let target = format!("{rules}//{engine}:terragrunt");
        let built = Bazel::in_workspace(top).and_then(|bazel| build_terragrunt(&bazel, &target));
        built.map_err(|problem| {
            problem.fix_instead(
"see any message of Bazel's above. Run Gazelle with `bazel run`, or pass -tf_terragrunt=<path>")
        })
    };
    // Gazelle has other languages to serve, so it goes on without the units.
    let units = Units::of(&scan, Engine::Terraform, program)
        .unwrap_or_else(|why| Units::unknown(&scan, why));
    gazelle::describe(&Findings::of(scan, units))
}

fn find_terragrunt(launch: &Launch, request: &Request, flags: &Flags) -> Result<PathBuf> {
    if let Some(given) = &flags.terragrunt {
        return Ok(launch.program(given));
    }
    build_terragrunt(&Bazel::find(launch, flags.bazel.as_deref())?, &request.terragrunt)
}

fn build_terragrunt(bazel: &Bazel, target: &str) -> Result<PathBuf> {
    let built = bazel.build_what_it_can(&[Label::from_canonical(target)].into())?;
    bazel.executables(&built)?.into_values().next().ok_or_else(|| {
        problem!("Terragrunt, which has to evaluate the units, cannot be had")
            .fix("see Bazel's message above, or pass -terragrunt=<path>")
    })
}
