//! A checkout in which one unit's dependencies are stubs, as they are in a run.
//!
//! Terragrunt would otherwise evaluate each dependency, run its hooks, and take its mocks if that fails. And
//! it cannot read an ordinary root at all.

use crate::Overlay;
use std::path::Path;
use tf_address::path;
use tf_base::{Result, files};
use tf_protocol::names::UNIT_FILE;

/// With this, Terragrunt asks the engine for outputs and needs no module.
const STUB: &str = "remote_state {\n  backend = \"local\"\n  config = {}\n  \
                    generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n}\n";

/// `unit` and `dependencies` are directories below `top`.
pub(crate) fn with_stubs(top: &Path, unit: &str, dependencies: &[String]) -> Result<Overlay> {
    let overlay = Overlay::of(top)?;
    overlay.make_real(unit)?;
    for dir in dependencies {
        // Terragrunt would prefer this one to a stub.
        overlay.remove(&path::child(dir, &format!("{UNIT_FILE}.json")))?;
        files::write(&overlay.top.join(dir).join(UNIT_FILE), STUB.as_bytes(), false)?;
    }
    Ok(overlay)
}
