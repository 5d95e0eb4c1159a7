//! The rules, the extension, providers and their locks.

mod analysis;
mod engine_versions;
mod examples;
mod extension;
mod git_history;
mod listings;
mod providers;
mod updater;
