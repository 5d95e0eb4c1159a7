//! Provider and module addresses, versions and the two constraint dialects. No I/O.

mod constraint;
mod location;
mod module;
mod platform;
mod provider;
mod version;

pub mod path;

pub use constraint::{ModuleConstraint, ProviderConstraint};
pub use location::{ArchiveFormat, Location, Package, redact, redact_message, without_secrets};
pub use module::{ModuleSource, RegistryModule};
pub use platform::Platform;
pub use provider::{ProviderAddress, normalize_host};
pub use version::Version;

/// Why a piece of text is not what it should be. The caller knows where it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid(pub String);

impl std::fmt::Display for Invalid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Invalid {}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        rng_seed,
        cases: 2000,
        failure_persistence: None,
        ..Default::default()
    }
}
