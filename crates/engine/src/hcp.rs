//! What the engines write and print when they talk to HCP Terraform. Whether a workspace runs its
//! plans remotely is a setting on the server, so these messages are the only way for us to learn it.

use serde_json::{Map, Value, json};
use tf_base::text::without_colour;

/// The default of `-parallelism`, and the only value that a remote run accepts.
pub const DEFAULT_PARALLELISM: &str = "10";

/// What `plan -out` writes for a remote run: not the plan, but where to find it. The engines ignore
/// members that they do not know.
pub struct Bookmark(pub Map<String, Value>);

impl Bookmark {
    /// `None` if the file is something else.
    pub fn parse(content: &[u8]) -> Option<Self> {
        let members: Map<_, _> = serde_json::from_slice(content).ok()?;
        if members.contains_key("remote_plan_format") { Some(Self(members)) } else { None }
    }

    /// How to find the run. A bookmark lacks the organization and the workspace, which a link needs.
    pub fn describe(&self) -> Option<String> {
        Some(format!(
            "{} on {}",
            self.0.get("run_id")?.as_str()?,
            self.0.get("hostname")?.as_str()?
        ))
    }

    /// The bookmark of the run whose link a plan has printed. `show` takes it like a saved one.
    pub fn of_printed_run(stdout: &str) -> Option<Self> {
        let link = run_link(stdout)?;
        let (hostname, run_id) = (link.split('/').nth(2)?, link.rsplit('/').next()?);
        let members = json!({"remote_plan_format": 1, "run_id": run_id, "hostname": hostname});
        members.as_object().cloned().map(Self)
    }
}

/// The page of the remote run that a plan has started.
pub fn run_link(stdout: &str) -> Option<String> {
    let text = without_colour(stdout);
    let is_link = |word: &&str| word.starts_with("https://") && word.contains("/runs/run-");
    text.split_whitespace().find(is_link).map(str::to_owned)
}

/// Whether a plan was refused, before anything was uploaded, for a flag that only a local run takes.
pub fn needs_local_execution(stderr: &str) -> bool {
    const REFUSALS: [&str; 3] = [
        "Saving a generated plan is currently not",
        "Saved plans not allowed for workspaces with a VCS connection",
        "Custom parallelism values are currently not",
    ];
    REFUSALS.iter().any(|message| stderr.contains(message))
}

/// Whether `output` failed because the workspace has never had any state.
pub fn has_no_state_version(stderr: &str) -> bool {
    stderr.contains("could not read state version outputs: resource not found")
}

/// Whether `init` failed because no workspace matches the block's `tags` or `prefix`.
pub fn has_no_workspaces(said: &str) -> bool {
    said.contains("No existing workspaces")
}

/// Whether `init` failed because several workspaces match, and none of them is selected.
pub fn needs_selection(said: &str) -> bool {
    said.contains("Currently selected workspace")
}
