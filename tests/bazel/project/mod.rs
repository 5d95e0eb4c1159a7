//! The project itself: how it is installed, its public surface and its manual.

mod build_with;
mod doc_extract;
mod install;
mod manual;
mod older_bazel;
mod other_modules;
mod reference;
mod reference_examples;
pub mod surface;
mod tutorial;

use support::checkout::{snippet, source, xtask};
