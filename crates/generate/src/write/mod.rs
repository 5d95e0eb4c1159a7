//! Merges the targets into BUILD files, or describes them to Gazelle.

mod binaries;
mod binary_arguments;
mod build_file;
mod copies;
pub mod gazelle;
mod generated;
mod ignored_file;
mod usual_checks;
pub mod workspace;
