//! From a repository with no BUILD file to green tests.

mod gazelle;
mod generated_targets;
mod inputs;
mod locks;
mod terragrunt;
mod whole;

use crate::context::BazelContext;
use support::{
    Outcome,
    adoption::{BACKEND, DISCOVER, assert_buildifier_is_content, call},
};

fn generate(context: &BazelContext, flags: &str) -> Outcome {
    context.bazel(&format!("run @rules_terraform//$E:generate -- {flags}"))
}

fn lock(context: &BazelContext, flags: &str) -> Outcome {
    context.bazel(&format!("run @rules_terraform//$E:lock -- {flags}"))
}
