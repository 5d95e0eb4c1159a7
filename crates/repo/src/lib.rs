//! One model of a repository's roots: what the BUILD files declare, what the configuration says, and
//! how the roots depend on each other. Making it fetches no provider and builds no root.

mod declared;
mod file_reads;
mod inputs;
mod reader;
mod targets;
mod universe;

pub use declared::{Declared, Module};
pub use file_reads::{FileReads, NamedPath};
pub use inputs::Inputs;
pub use reader::{Reader, RootFiles};
pub use targets::{ReleaseFiles, Rule, Target, Targets, those_that_do_not_exist};
pub use universe::Universe;
