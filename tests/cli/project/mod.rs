//! The project itself: its layout, its manual and its upkeep.

mod bots;
mod layout;
mod manual;
mod releases;
mod troubleshooting;
mod upkeep;
