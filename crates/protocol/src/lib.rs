//! The messages between layers, and the table of what differs between the two engines.
//!
//! A *stage* is the private directory in which an engine runs. A *stage path* counts from its top,
//! which stands for the top of the workspace.

mod engine;
mod generation;
mod hub;
mod key;
mod manifest;
mod request;

pub mod member;
pub mod names;
pub mod objects;
pub mod oci;
pub mod outdated;
pub mod overview;
pub mod pins;
pub mod preview;

pub use engine::{Dialect, Engine};
pub use generation::{Generation, Template};
pub use hub::{
    Fetched, HubIndex, ProviderOutcome, ProviderRecord, Variant, address_in_registry,
    unknown_backend_host,
};
pub use key::RunfilesKey;
pub use manifest::{
    Backend, BackendTraits, Installed, Manifest, ModuleCall, ModulePackage, Provider,
    RequiredVersion, Requirement, SourceDir, Unit,
};
pub use request::{Dependency, Environment, OutputOf, Program, RootRef, RootRequest, Settings};
