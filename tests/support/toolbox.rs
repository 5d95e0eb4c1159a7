//! The real programs that the cases run. Each is set up when it is first needed.

use std::{path::PathBuf, sync::LazyLock};
use testkit::{ProviderRelease, Toolbox};

/// Bazel, the engines and the providers.
pub static TOOLBOX: LazyLock<Toolbox> = LazyLock::new(|| Toolbox::install().unwrap());

/// The directory of the helper binaries, freshly built.
pub static HELPERS: LazyLock<PathBuf> = LazyLock::new(|| testkit::build_helpers().unwrap());

/// A real provider, such as `null` or `random`.
pub fn provider(name: &str) -> &'static ProviderRelease {
    TOOLBOX.providers.iter().find(|release| release.name() == name).unwrap()
}

/// `google` or `kubernetes`, whose schemas are large. A case must publish it.
pub fn large_provider(name: &str) -> ProviderRelease {
    TOOLBOX.extra_provider("LARGE_PROVIDERS", name).unwrap()
}
