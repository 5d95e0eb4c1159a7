//! Stands between an engine and a provider while the engine validates.
//!
//! Nearly all the time of `validate` goes into the provider's schema: the provider builds megabytes of
//! it, and the engine decodes them. The relay answers that one request from a saved copy, cut down to the
//! types that the module uses. Every other call goes to the real provider.
//!
//! One process serves all configurations of a provider, so they would overwrite each other's
//! credentials. The relay therefore refuses to configure a provider at all.

mod schema;

pub use schema::Schema;

// Only Linux can end the provider when we are killed.
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::{Relay, read_schema};

#[cfg(not(target_os = "linux"))]
mod unsupported;
#[cfg(not(target_os = "linux"))]
pub use unsupported::{Relay, read_schema};

/// A provider to stand in front of.
pub struct Relayed {
    /// As `<host>/<namespace>/<name>`.
    pub address: String,
    /// Starts it as the engine would.
    pub command: std::process::Command,
    pub schema: Schema,
}
