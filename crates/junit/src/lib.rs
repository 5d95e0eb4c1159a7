//! From the events of `test -json` to a readable log and a JUnit report. Unlike `-junit-xml`, the
//! events exist on every version of both engines, and also when the configuration fails to load.

mod event;
mod report;
mod xml;

pub use report::Report;
