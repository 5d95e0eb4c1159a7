//! Provider and module addresses, versions and the two constraint dialects, and URLs that
//! hide their secrets when printed. No I/O.

mod checksum;
mod constraint;
mod engine_source;
mod git;
mod location;
mod module;
mod platform;
mod provider;
mod safe_url;
mod version;

pub mod path;

pub use checksum::{Algorithm, Checksum, Digest};
pub use constraint::{ModuleConstraint, ProviderConstraint};
pub use engine_source::EngineSource;
pub use git::GitSource;
pub use location::{Location, Package};
pub use module::{ModuleSource, RegistryModule};
pub use platform::Platform;
pub use provider::{ProviderAddress, normalize_host};
pub use safe_url::{SafeUrl, redact_message};
pub use version::Version;

/// Serialises a type as the text that it prints, and reads it back with `$parse`.
macro_rules! serialize_as_text {
    ($type:ty, $parse:expr) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
            }
        }
    };
}

serialize_as_text!(Platform, str::parse);
serialize_as_text!(ProviderAddress, ProviderAddress::parse_full);
serialize_as_text!(ProviderConstraint, str::parse);
serialize_as_text!(Version, Version::parse_lenient);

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
