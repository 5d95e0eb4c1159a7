//! Today's helpers open everything that the release stored. `tests/released/README.md` says how
//! those files were made.

mod build_files;
mod evidence;
mod facts;
mod kept_state;
mod places;
mod plans;

use support::{
    fixture::{Binary, CliContext, Module, Output},
    released,
};

/// Copies a root's sources into the workspace, and declares `module` and `run`.
fn copy_root(context: &CliContext, dir: &str, module: Module, binary: Binary) {
    released::copy(context, &format!("roots/{dir}"), &context.path(dir));
    context.declare(&format!("//{dir}:module"), module);
    context.declare(&format!("//{dir}:run"), binary);
}

/// Applies the root from whose output `//network:id` other roots take an input.
fn apply_network(context: &CliContext) {
    copy_root(context, "network", Module::new(), Binary::new(":module"));
    context.declare("//network:id", Output::new(":run"));
    context.build_and_run("//network:run", "apply -auto-approve").passes();
}
