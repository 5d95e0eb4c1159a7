//! Stands between an engine and its providers, for one run of the engine.
//!
//! Most of a run's time goes into a large provider: the engine hashes it, starts it three times, and
//! decodes megabytes of its schema. An engine that is attached to the relay does none of that. It gets a
//! schema that is cut down to the types in use. Every call that reads or changes infrastructure goes to
//! the real provider unchanged, in a process that is configured for that connection alone.
//!
//! The relay is a process of its own, so that it lasts as long as the engine if the runner is killed.

mod messages;
mod schema;
mod words;

pub use messages::{Outcome, Query, Relayed, Setup};
pub use schema::{SMALLEST_TO_CUT, Schema};
pub use words::Words;

use std::time::Duration;

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::{Relay, read_schema, serve_as_relay_if_asked};

#[cfg(not(unix))]
mod unsupported;
#[cfg(not(unix))]
pub use unsupported::{Relay, read_schema, serve_as_relay_if_asked};

/// Whether commands that reach infrastructure may use the relay. They have been run only on Linux.
pub const MAY_REACH_INFRASTRUCTURE: bool = cfg!(target_os = "linux");

/// Waiting any longer for [`Setup::state_query`] would cost more than the whole schemas do.
pub const TIME_TO_READ_STATE: Duration = Duration::from_secs(3);
