//! The project itself: its manual and its upkeep.

mod manual;
mod troubleshooting;
mod upkeep;
