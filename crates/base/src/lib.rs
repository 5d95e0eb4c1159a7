//! What every other crate needs and nothing about Terraform: the error type, Bazel labels, files,
//! text, digests and the console. Only `os` knows one operating system from another.

mod label;
mod lines;
mod problem;

pub mod console;
pub mod digest;
pub mod files;
pub mod glob;
pub mod json;
pub mod os;
pub mod parallel;
pub mod random;
pub mod seal_key;
pub mod text;
pub mod timed;

pub use label::Label;
pub use lines::{Lines, WholeLines};
pub use problem::{Context, Place, Problem, Result};
