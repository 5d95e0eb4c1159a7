//! Reads the workspace.

pub mod data;
pub mod environments;
pub mod existing;
pub mod files;
pub mod hints;
mod layouts;
pub mod modules;
pub mod terragrunt;
pub mod units;
