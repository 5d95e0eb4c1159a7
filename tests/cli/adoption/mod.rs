//! The generator: from a repository with no BUILD file to one that Bazel can build.

mod binary_directives;
mod environments;
mod failures;
mod first_run;
mod harmless;
mod regeneration;
mod tool_configs;
mod versions;

use serde_json::json;
use support::{
    Outcome,
    adoption::DISCOVER,
    fixture::{CliContext, WorkspaceTool},
};

/// Does what `bazel run @rules_terraform//<engine>:generate -- <flags>` does.
pub fn generate(context: &CliContext, flags: &str) -> Outcome {
    let request = json!({"engine_name": context.engine});
    context.declare("//:generate", WorkspaceTool::new("generate", request));
    context.build_and_run("//:generate", flags)
}

pub fn write_discover_tag(context: &CliContext) {
    let extension = "$E = use_extension('@rules_terraform//$E:extensions.bzl', '$E')";
    context.write("MODULE.bazel", &format!("{extension}\n{DISCOVER}\n"));
}

/// These files of the workspace as one text, for a snapshot.
fn contents(context: &CliContext, names: &[impl AsRef<str>]) -> String {
    let mut text = String::new();
    for name in names {
        text += &format!("==> {} <==\n{}\n", name.as_ref(), context.read(name.as_ref()));
    }
    text
}
