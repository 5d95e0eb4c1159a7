//! Cases that run the real helpers, engines and providers, and need no Bazel server.
//!
//! They know only what the rules know: each helper's command line, and the JSON that Starlark writes
//! for it. What one helper writes for another is opaque to them.

#![allow(clippy::unwrap_used, reason = "all of this is test code")]

#[macro_use]
extern crate support;

mod adoption;
mod backends;
mod checks;
mod logins;
mod modules;
mod project;
mod providers;
mod relay;
mod released;
mod runner;
mod secrets;
mod stacks;
mod terragrunt;
mod updater;
mod within;
