//! Runs many roots in order, by starting their binaries.

mod graph;
mod jobs;
mod options;
mod preflight;
mod run;
mod screen;
mod summary;

use anyhow::Result;
use graph::Graph;
use options::{Command, Options};
use serde::Deserialize;
use tf_engine::{Launch, member::Members, report};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Run(Graph),
    Test(Graph),
}

fn main() {
    report::main(|| {
        let launch = Launch::find()?;
        match launch.request()? {
            Request::Run(graph) => command(&launch, &graph),
            Request::Test(graph) => {
                let states = preflight::check(
                    &Members::of(&launch),
                    &graph,
                    &graph.select(&[])?,
                    preflight::Unknown::Fails,
                )?;
                for (root, state) in graph.roots.iter().zip(states) {
                    let shown = state.map_or("keeps no state".to_owned(), |state| state.shown);
                    screen::write(false, &format!("{}: {shown}\n", root.label));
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
        screen::write(false, &graph.mermaid(&selected));
        return Ok(0);
    }
    let members = Members { var_files: options.var_files(&launch.caller)?, ..Members::of(launch) };
    let jobs = run::all(&members, graph, &selected, &options)?;
    if options.command == Command::Output {
        screen::write(false, &summary::outputs(graph, &jobs, options.json));
    }
    report::print(summary::table(graph, &jobs));
    Ok(summary::exit_code(&jobs, options.detailed_exitcode))
}
