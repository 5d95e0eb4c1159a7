//! Runs many roots in order, by starting their binaries.

mod graph;
mod jobs;
mod options;
mod preflight;
mod run;
mod screen;
mod summary;

use graph::Graph;
use options::{Command, Options};
use serde::Deserialize;
use tf_base::{
    Result,
    console::{self, Stream},
};
use tf_deploy::{PipedInputs, members::Members};
use tf_engine::EngineEnv;
use tf_workspace::Launch;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Run(Graph),
    Test(Graph),
}

fn main() {
    console::main(|| {
        let launch = Launch::find()?;
        match launch.request()? {
            Request::Run(graph) => command(&launch, &graph),
            Request::Test(graph) => {
                let states = preflight::check(
                    &Members { uses_checkout: false, ..Members::of(&launch) },
                    &graph,
                    &graph.select(&[])?,
                    preflight::Unknown::Fails,
                )?;
                for (root, state) in graph.roots.iter().zip(states) {
                    let shown = state.map_or("keeps no state".to_owned(), |state| state.shown);
                    console::write(Stream::Stdout, &format!("{}: {shown}\n", root.label));
                }
                Ok(0)
            }
        }
    })
}

fn command(launch: &Launch, graph: &Graph) -> Result<i32> {
    let Some(options) = Options::read(launch)? else { return Ok(0) };
    let selected = graph.select(&options.only)?;
    if options.command == Command::Graph {
        console::write(Stream::Stdout, &graph.mermaid(&selected));
        return Ok(0);
    }
    // Every member reads the same `TF_CLI_ARGS`, so a pipe in them would serve only the first.
    let (mut piped_inputs, mut env) = (PipedInputs::default(), EngineEnv::default());
    piped_inputs.capture(&[options.name()], &mut env, &launch.caller)?;
    let variable_files = options.read_variable_files(&launch.caller)?;
    let members = Members { env, variable_files, ..Members::of(launch) };
    let jobs = run::all(&members, graph, &selected, &options)?;
    if options.command == Command::Output {
        console::write(Stream::Stdout, &summary::outputs(graph, &jobs, options.json));
    }
    console::print(summary::table(graph, &jobs));
    Ok(summary::exit_code(&jobs, options.detailed_exitcode))
}
