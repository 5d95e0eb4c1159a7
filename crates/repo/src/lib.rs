//! One model of a repository's roots: what the BUILD files declare, what the configuration says, and
//! how the roots depend on each other. Making it fetches no provider and builds no root.
//!
//! [`Targets`] is Bazel's answer to a query, and [`Declared`] one binary of it. A [`Reader`] reads that
//! binary's configuration, and a [`Survey`] has done so for all. A [`Repository`] holds what the roots say,
//! and finds the edges between them. Only Terragrunt can tell where a unit keeps its state, and a [`Side`] asks it.

mod calls;
mod checks;
mod copies;
mod declared;
mod downstream;
mod edges;
mod file_reads;
mod inputs;
mod modules;
mod order;
mod query;
mod reader;
mod repository;
mod side;
mod stack_files;
mod survey;
mod targets;
mod toolchains;
mod unit_state;
mod universe;

pub mod directories;

pub use checks::MissingOutput;
pub use declared::{Declared, Module};
pub use edges::{Doubt, Reads};
pub use file_reads::{FileReads, Reach, is_bazels, is_for_the_tools};
pub use inputs::Inputs;
pub use order::Order;
pub use query::{ReleaseFiles, those_that_do_not_exist};
pub use reader::{Reader, RootFiles};
pub use repository::{Repository, Root, RootId, TakenOutput, Upstreams, Wave};
pub use side::{Copied, Side, View};
pub use stack_files::GeneratedStack;
pub use survey::{Subject, Survey};
pub use targets::{Rule, Target, Targets};
pub use toolchains::OwnToolchains;
pub use unit_state::local_file;
pub use universe::Universe;
