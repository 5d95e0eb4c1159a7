//! The Bazel side: how a target was started, its runfiles, the scan of a checkout, and calling
//! Bazel again, or git.

mod bazel;
mod checkout;
mod directives;
mod git;
mod launch;
mod runfiles;

pub use bazel::{Bazel, QueryAnswer, union_of_patterns};
pub use checkout::{Checkout, Directory};
pub use directives::Directives;
pub use git::{FileChange, Git};
pub use launch::Launch;
pub use runfiles::Runfiles;
