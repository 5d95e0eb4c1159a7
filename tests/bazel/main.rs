//! Cases that need a Bazel server: the contract between the rules and Bazel.
//! They are one program, so that they can share servers.

#![allow(clippy::unwrap_used, reason = "all of this is test code")]

#[macro_use]
extern crate support;

mod adoption;
mod checks;
mod context;
mod fixture;
mod modules;
mod pipeline;
mod project;
mod rules;
mod runner;
mod stacks;
