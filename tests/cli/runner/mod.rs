//! The binary rule. Most cases build `//app:run` once, and then run it many times.

mod archives;
mod arguments;
mod backends;
mod differential;
mod environments;
mod hermetic;
mod in_place;
mod local_var_files;
mod mirror;
mod paths;
mod provisioners;
mod repository_names;
mod saved_plans;
mod signals;
mod stage_path;
mod state;
mod state_in_git;
mod undeclared;
mod unused_state;
mod whole_copy;
mod writes;

use support::files_below;
use support::fixture::*;

const APP: &str = "//app:run";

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

fn provisioner(command: &str) -> String {
    format!(
        "resource \"terraform_data\" \"a\" {{\nprovisioner \"local-exec\" {{ command = \"{command}\" }}\n}}\n"
    )
}

/// Writes and builds `//app:run`, with the null provider.
fn build_app(context: &CliContext, main: &str, module: Module) {
    context.app(main, &["null"], module);
    context.build(APP);
}

/// Every file that runs have left in the user's state directory.
fn left_behind(context: &CliContext) -> Vec<String> {
    files_below(&context.home.path().join(".local"))
}
