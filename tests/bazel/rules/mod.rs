//! The rules, the extension, providers and their locks.

mod analysis;
mod examples;
mod extension;
mod inference;
mod providers;
mod updater;
