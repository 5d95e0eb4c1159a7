//! Runs many roots in order, by starting their binaries, and finds the roots that a change affects.

mod affected;
mod command;
mod graph;
mod jobs;
mod new_state;
mod options;
mod preflight;
mod review;
mod run;
mod screen;
mod table;
mod unlisted;

use graph::Graph;
use serde::Deserialize;
use tf_base::{
    Label, Result,
    console::{self, Stream},
};
use tf_member::Members;
use tf_repo::ReleaseFiles;
use tf_workspace::Launch;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Run {
        label: Label,
        roots: Graph,
        releases: ReleaseFiles,
    },
    /// `//terraform:stack`
    RunUnlisted {
        releases: ReleaseFiles,
    },
    Affected {
        releases: ReleaseFiles,
    },
    Test(Graph),
}

fn main() {
    console::main(|| {
        let launch = Launch::find()?;
        match launch.request()? {
            Request::Run { label, roots, releases } => {
                command::run(&launch, Some((label, roots)), &releases)
            }
            Request::RunUnlisted { releases } => command::run(&launch, None, &releases),
            Request::Affected { releases } => affected::print(&launch, &releases),
            Request::Test(graph) => test(&launch, graph),
        }
    })
}

fn test(launch: &Launch, mut graph: Graph) -> Result<i32> {
    let members = Members { uses_checkout: false, ..Members::of(launch) };
    let selected = graph.select(&[])?;
    preflight::check(&members, &mut graph, &selected, preflight::Unknown::Fails)?;
    for root in &graph.roots {
        let shown = root.state.as_ref().map_or("keeps no state", |state| &state.shown);
        console::write(Stream::Stdout, &format!("{}: {shown}\n", root.label));
    }
    Ok(0)
}
