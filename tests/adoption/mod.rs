//! From a repository with no BUILD file to green tests.

mod gazelle;
mod generate;
mod locks;
mod whole;

use crate::bed::{Bed, Outcome, POOL};

const BACKEND: &str = "terraform {\n  backend \"local\" {}\n}\n";
const DISCOVER: &str = "$E.discover(name = 'tf', dirs = ['.'])\nuse_repo($E, 'tf')";

fn call(name: &str, source: &str) -> String {
    format!("\nmodule \"{name}\" {{\n  source = \"{source}\"\n}}\n")
}

fn generate(bed: &Bed, flags: &str) -> Outcome {
    bed.bazel(&format!("run @rules_terraform//$E:generate -- {flags}"))
}

fn lock(bed: &Bed, flags: &str) -> Outcome {
    bed.bazel(&format!("run @rules_terraform//$E:lock -- {flags}"))
}

#[track_caller]
fn assert_buildifier_is_content(bed: &Bed) {
    let mut files = crate::bed::files_below(&bed.path(""));
    files.retain(|file| file.ends_with("BUILD.bazel") || file.ends_with("terraform_ignored.bzl"));
    Outcome::of(
        bed.command(POOL.toolbox.program("buildifier"), "-mode=diff -diff_command=diff -lint=warn")
            .args(files),
    )
    .passes();
}
