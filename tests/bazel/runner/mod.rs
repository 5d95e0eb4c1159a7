//! The binary rule. Most cases build once and then start the executable directly, which is faster.

mod backends;
mod environments;
mod in_place;
mod omissions;
mod paths;
mod saved_plans;
mod signals;
mod sources;
mod state;

use crate::context::BazelContext;
use support::files_below;

/// The loopback `http` backend, with its state called `app`.
const BACKEND: &str = r#"
terraform {
  backend "http" {
    address        = "$URL/state/app"
    lock_address   = "$URL/state/app"
    unlock_address = "$URL/state/app"
  }
}
"#;

const RESOURCE: &str = "resource \"null_resource\" \"a\" {}\n";

/// Writes and builds `//app:run`, with the null provider.
fn build_app(context: &BazelContext, main: &str, attributes: &str) {
    context.app(main, &["null"], attributes);
    context.build("//app:run");
}

/// Every file that runs have left in the user's state directory.
fn left_behind(context: &BazelContext) -> Vec<String> {
    files_below(&context.home.path().join(".local"))
}

/// Runs a command that the runner printed.
fn follow_advice(context: &BazelContext, advice: &str) -> support::Outcome {
    context.bazel(&advice.replacen("bazel ", "", 1))
}
