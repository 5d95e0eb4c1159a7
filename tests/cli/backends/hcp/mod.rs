//! `cloud` blocks and the `remote` backend, against the mock. A case runs the native CLI first, which
//! shows that the mock is good enough for what follows.

mod abandoned_runs;
mod generic_host;
mod reviews;
mod runs;
mod stacks;
mod uploads;
mod workspaces;

use support::fixture::*;
use testkit::{HCP_HOST, Hcp, HcpRun, HcpWorkspace};

const CLOUD: &str = "cloud";
const REMOTE: &str = "backend \"remote\"";

fn start(context: &CliContext) -> Hcp {
    context.remote.start_hcp(&context.releases().next().unwrap().program).unwrap()
}

/// `kind` is [`CLOUD`] or [`REMOTE`].
fn block(kind: &str, workspaces: &str) -> String {
    format!(
        "terraform {{\n{kind} {{\nhostname = \"{HCP_HOST}\"\norganization = \"acme\"\nworkspaces {{ {workspaces} }}\n}}\n}}\n"
    )
}

fn named(kind: &str, name: &str) -> String {
    block(kind, &format!("name = \"{name}\""))
}

fn remote_workspace() -> HcpWorkspace {
    HcpWorkspace { runs_remotely: true, ..HcpWorkspace::default() }
}

fn last_run(hcp: &Hcp) -> HcpRun {
    hcp.runs().pop().unwrap()
}

/// Runs `init` and then `line` natively, and leaves the directory as it was.
fn natively(context: &CliContext, dir: &str, line: &str) -> support::Outcome {
    context.native(dir, "init -input=false").passes();
    let outcome = context.native(dir, line);
    context.remove(&format!("./{dir}/.terraform"));
    outcome
}
