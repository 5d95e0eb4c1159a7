//! The key that opens sealed files. Every binary takes it out of its environment as it starts, so that no
//! engine, provider, hook or other program inherits it.

use std::{
    ffi::{OsStr, OsString},
    sync::OnceLock,
};

pub const VARIABLE: &str = "RULES_TERRAFORM_SEAL_KEY";

static KEY: OnceLock<Option<OsString>> = OnceLock::new();

/// Must be called before any other thread starts.
pub(crate) fn take_from_environment() {
    KEY.get_or_init(|| std::env::var_os(VARIABLE));
    // SAFETY: there is no other thread yet that could be reading the environment.
    unsafe { std::env::remove_var(VARIABLE) };
}

/// The variable's value, as the user has given it.
pub fn get() -> Option<&'static OsStr> {
    KEY.get()?.as_deref()
}
