//! The test rules.

mod drift;
mod hermetic;
mod native_tests;
mod plans;
mod sources;
mod tools;
mod versions;
