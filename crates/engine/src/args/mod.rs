//! The engines' command line. Whatever we need to know about a command or a flag is in one of the
//! two tables here, and every start of an engine goes through [`Invocation`].

mod command;
mod flags;
mod invocation;
mod paths;
mod steps;

pub use command::EngineCommand;
pub use flags::FlagKind;
pub use invocation::{Argument, Invocation};
