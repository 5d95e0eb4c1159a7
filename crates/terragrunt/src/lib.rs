//! Runs a Terragrunt unit as a root.
//!
//! The real Terragrunt evaluates the unit, copies its source, generates files and runs hooks. When it
//! asks for `init`, its copy becomes the root module, and from there on a unit is a root like any other.

mod address;
mod arguments;
mod backend_alone;
mod by_name;
mod calls;
mod commands;
mod configuration;
mod copy;
mod dependencies;
mod description;
mod driver;
mod enter;
mod exclusion;
mod flags;
mod generation;
mod hooks;
mod init;
mod mock_refusal;
mod mocks;
mod nested;
mod plan_files;
mod preview;
mod process;
mod progress;
mod render;
mod settings;
mod stubs;
mod work_dir;

pub use calls::serve_terragrunt_if_asked;
pub use flags::take_own_flags;

use tf_deploy::{Direct, Root, Target};

/// What evidence calls the steps in which Terragrunt has a part.
const NAME: &str = "terragrunt";

/// The root with the driver that it needs. Only this crate asks whether it is a unit.
pub fn target_of(root: Root) -> Target {
    match root.manifest.unit.clone() {
        Some(unit) => Target::new(root, Box::new(driver::UnitDriver::new(unit))),
        None => Target::new(root, Box::new(Direct)),
    }
}
