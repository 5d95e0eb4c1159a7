//! Which target has prepared a module's directory.
//!
//! Several binaries can share one module, each with its own state. The engine knows only that the
//! backend's settings have changed, and would offer to move one target's state over another's.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::Path;
use tf_base::{Label, Result, digest, files};
use tf_protocol::names::BACKEND_RECORD;

const OWNER_FILE: &str = ".terraform/rules_terraform.json";

/// A later release reads this, so its fields must keep their names.
#[derive(Serialize, Deserialize)]
pub struct Owner {
    pub target: Label,
    /// The state address as it was then. Part of it may have come from the environment.
    pub address: String,
    /// Tells whether the native CLI has configured another backend since.
    backend: String,
}

impl Owner {
    /// `None` if it is not known who has configured the directory's backend.
    pub fn of(dir: &Path) -> Result<Option<Self>> {
        let Some(content) = files::read_if_present(&dir.join(OWNER_FILE))? else { return Ok(None) };
        let backend = backend_fingerprint(dir)?;
        Ok(serde_json::from_slice(&content).ok().filter(|owner: &Self| owner.backend == backend))
    }

    pub fn record(dir: &Path, target: &Label, address: &str) -> Result<()> {
        let owner = Self {
            target: target.clone(),
            address: address.to_owned(),
            backend: backend_fingerprint(dir)?,
        };
        files::replace(&dir.join(OWNER_FILE), &serde_json::to_vec(&owner)?)
    }
}

/// What the engine has noted of the directory's backend. It is null if there is nothing usable.
pub fn backend_record(dir: &Path) -> Result<Value> {
    let content = files::read_if_present(&dir.join(BACKEND_RECORD))?;
    Ok(serde_json::from_slice(&content.unwrap_or_default()).unwrap_or_default())
}

pub fn backend_fingerprint(dir: &Path) -> Result<String> {
    let backend = &backend_record(dir)?["backend"];
    Ok(digest::fingerprint(&[&backend["type"].to_string(), &backend["config"].to_string()]))
}
