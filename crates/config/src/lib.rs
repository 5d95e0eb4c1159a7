//! Reads HCL: one directory's module calls, providers and backend, the values that are known before
//! an engine runs, and the walk from a module to those that it calls.
//!
//! hcl-rs rejects files that the engines accept, so an outline pass of our own finds where blocks
//! and attributes lie, and hcl-rs parses only the expressions that are needed. Judging whether a
//! configuration is valid stays the engine's job.

mod eval;
mod files;
mod lint_config;
mod loader;
mod marks;
mod module;
mod package;
mod providers;
mod template;
mod test_file;
mod tree;
mod undeclared;
mod walk;

pub mod file_names;
pub mod rewrite;
pub mod syntax;
pub mod unit;

pub use eval::{
    ArchivedDir, Assignment, Assignments, Inputs, KnownArchive, OutputUses, PathRead, Reach,
    ReadKind, ReadSearch, ReadSettings, Reads, Scope, SeenRead, SensitiveValues, UnitOutline,
    Value,
};
pub use files::{DeclaredFiles, Entry, Files};
pub use lint_config::{LintConfig, LintPlugin};
pub use loader::Loader;
pub use marks::{MarkedAttribute, ModuleTree, marked_attributes};
pub use module::{BackendBlock, Call, Configurations, Module, STATE_READERS};
pub use package::{PackageFile, PackageTree, expand_subdir, is_empty_directory, write_package};
pub use syntax::{Attributes, Expr, read_attributes};
pub use template::needs_values;
pub use test_file::Tests;
pub use tree::{DiskTree, MemoryTree, Tree};
pub use walk::{Found, Reference, Resolver, Walk, call_id};
