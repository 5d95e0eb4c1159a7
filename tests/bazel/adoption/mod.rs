//! From a repository with no BUILD file to green tests.

mod gazelle;
mod generate;
mod locks;
mod whole;

use crate::context::BazelContext;
use support::{Outcome, TOOLBOX};

const BACKEND: &str = "terraform {\n  backend \"local\" {}\n}\n";
const DISCOVER: &str = "$E.discover(name = 'tf', dirs = ['.'])\nuse_repo($E, 'tf')";

fn call(name: &str, source: &str) -> String {
    format!("\nmodule \"{name}\" {{\n  source = \"{source}\"\n}}\n")
}

fn generate(context: &BazelContext, flags: &str) -> Outcome {
    context.bazel(&format!("run @rules_terraform//$E:generate -- {flags}"))
}

fn lock(context: &BazelContext, flags: &str) -> Outcome {
    context.bazel(&format!("run @rules_terraform//$E:lock -- {flags}"))
}

#[track_caller]
fn assert_buildifier_is_content(context: &BazelContext) {
    let mut files = support::files_below(&context.path(""));
    files.retain(|file| file.ends_with("BUILD.bazel") || file.ends_with("terraform_ignored.bzl"));
    Outcome::of(
        context
            .command(TOOLBOX.program("buildifier"), "-mode=diff -diff_command=diff -lint=warn")
            .args(files),
    )
    .passes();
}
