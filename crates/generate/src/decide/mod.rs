//! Chooses the targets.

mod collected;
pub mod globs;
pub mod packages;
pub mod targets;
mod unit_rules;
