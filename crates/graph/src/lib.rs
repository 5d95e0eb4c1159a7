//! The walk over module calls, and what the whole tree requires of a lock.

mod needs;
mod walk;

pub use needs::{Need, Needs, update_command};
pub use walk::{Found, Reference, Resolver, Walk, call_id};
