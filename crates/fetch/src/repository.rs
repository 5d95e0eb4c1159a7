//! What the job of a repository tells its rule.
//!
//! Such a job does not fail when the thing cannot be had. Bazel would print that three times with a
//! traceback, and stop every target of the hub. It leaves the problem in the repository instead, for
//! the build action of each target that needs the thing.

use serde::Serialize;
use std::path::PathBuf;
use tf_base::console;

#[derive(Default, Serialize)]
pub struct Filled {
    /// The names of what was installed in the directory `files`.
    pub files: Vec<String>,
    /// Paths whose change calls for another try.
    pub watch: Vec<PathBuf>,
    /// Whether a hash vouches for the result, so that Bazel may reuse it anywhere.
    pub reproducible: bool,
    /// Whether the next command must try again.
    pub must_retry: bool,
}

impl Filled {
    /// After a failure that may go away.
    pub fn not_now(what: &str) -> Self {
        // `bazel fetch` runs no action, and would otherwise look like a success.
        console::note(format_args!(
            "{what} was not fetched; building a target that needs it tells why"
        ));
        Self { must_retry: true, ..Self::default() }
    }
}
