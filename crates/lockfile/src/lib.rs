//! `.terraform.lock.hcl`: reading it, editing it in place, and the hashes it holds.

mod edit;
mod entry;
mod read;

pub mod hash;

pub use entry::{Entry, Mismatch, render};
pub use read::Lock;
