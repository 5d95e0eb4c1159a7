//! The test rules.

mod cut_schemas;
mod drift;
mod hermetic;
mod native_tests;
mod plans;
mod policies;
mod sources;
mod tools;
mod versions;
