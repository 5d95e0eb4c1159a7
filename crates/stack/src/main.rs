//! Runs many roots in order, by starting their binaries, and finds the roots that a change affects.

mod affected;
mod choice;
mod command;
mod destroying;
mod diagram;
mod graph;
mod jobs;
mod new_state;
mod options;
mod pending;
mod preflight;
mod retiring;
mod review;
mod run;
mod screen;
mod table;
mod unlisted;
mod waiting;
mod waves;

use choice::Stack;
use graph::{Graph, ListedRoot};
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
        roots: Vec<ListedRoot>,
        releases: ReleaseFiles,
    },
    /// `//terraform:stack`
    RunUnlisted {
        fetch_scope: String,
        releases: ReleaseFiles,
    },
    Affected {
        releases: ReleaseFiles,
    },
    Test(Vec<ListedRoot>),
}

fn main() {
    tf_units::serve_run_cmd_if_asked();
    console::main(|| {
        if let Some(answer) = tf_units::answer_of_idle_engine() {
            console::write(Stream::Stdout, &answer);
            return Ok(0);
        }
        let launch = Launch::find()?;
        match launch.request()? {
            Request::Run { label, roots, releases } => {
                command::run(&launch, &Stack::Listed { label, roots }, &releases)
            }
            Request::RunUnlisted { fetch_scope, releases } => {
                command::run(&launch, &Stack::Unlisted { fetch_scope }, &releases)
            }
            Request::Affected { releases } => affected::print(&launch, &releases),
            Request::Test(roots) => test(&launch, &roots),
        }
    })
}

fn test(launch: &Launch, roots: &[ListedRoot]) -> Result<i32> {
    let members = Members { uses_checkout: false, ..Members::of(launch) };
    let listed = (0..roots.len()).filter(|&id| roots[id].is_listed).collect();
    preflight::check_offline(&members, &mut Graph::of_listed(roots, None), &listed)?;
    Ok(0)
}
