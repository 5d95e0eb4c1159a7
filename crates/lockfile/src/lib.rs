//! `.terraform.lock.hcl`: reading it, editing it in place, the hashes it holds, and whether it
//! covers what a module tree requires.

mod edit;
mod entry;
mod needs;
mod read;

pub mod hash;

pub use entry::{Entry, Mismatch, render};
pub use needs::{Need, Needs, update_command};
pub use read::Lock;
