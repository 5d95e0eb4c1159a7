//! Today's helpers open everything that the releases stored. `tests/released/README.md` says how
//! those files were made.

mod build_files;
mod evidence;
mod facts;
mod kept_state;
mod lasting_state;
mod pins;
mod places;
mod plans;
mod prepared_directory;
mod reviews;
mod sealed;
mod stage_paths;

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

/// An engine opens only the plans of its own version.
fn use_engine_of_the_plans(context: &CliContext) {
    let version = if context.engine == "tofu" { "1.9.1" } else { "1.9.8" };
    let release = context.releases().find(|release| release.version == version);
    let release = release.expect("environment.yml must keep the engines that made the plans");
    context.use_engine(&release.program, version);
}
