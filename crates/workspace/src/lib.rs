//! The Bazel side: how a target was started, its runfiles, the scan of a checkout, and calling
//! Bazel again.

mod bazel;
mod checkout;
mod directives;
mod launch;
mod runfiles;

pub use bazel::{Bazel, union_of_patterns};
pub use checkout::{Checkout, Directory};
pub use directives::Directives;
pub use launch::Launch;
pub use runfiles::Runfiles;
