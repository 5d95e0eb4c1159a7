//! From one directory to its module calls, providers, backend and the files it reads.
//!
//! hcl-rs rejects files that the engines accept, so an outline pass of our own finds where blocks
//! and attributes lie, and hcl-rs parses only the expressions that are needed. Judging whether a
//! configuration is valid stays the engine's job.

mod checkout;
mod cli;
mod directives;
mod eval;
mod module;
mod providers;
mod syntax;
mod test_file;
mod tree;

pub mod files;

pub use checkout::{Checkout, Directory};
pub use cli::{CliConfig, Method};
pub use directives::Directives;
pub use eval::{Assignment, Assignments, FileRead, Inputs, Reach, Scope, Value};
pub use module::{BackendBlock, Call, Module};
pub use syntax::{Attributes, Expr, read_attributes};
pub use test_file::Tests;
pub use tree::{DiskTree, MemoryTree, Tree};
