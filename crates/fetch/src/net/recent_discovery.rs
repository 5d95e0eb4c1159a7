//! Where a host has just said that its module registry is.
//!
//! Each package's repository is filled by a process of its own, and all would ask the host the same
//! question. So the answer is left in a note, which is good for a minute.

use super::Network;
use std::{path::PathBuf, time::Duration};
use tf_address::SafeUrl;
use tf_base::{Result, digest, files};

const NOTE_LIFETIME: Duration = Duration::from_secs(60);

impl Network<'_> {
    /// `base` is `None` if the host has no such registry.
    pub(super) fn note_module_registry(&self, host: &str, base: Option<&String>) -> Result<()> {
        let note = self.discovery_note(host);
        // An address with a login or a query is not left on the disk.
        match base.filter(|base| SafeUrl::new(*base).is_public()) {
            Some(base) => {
                files::create_parent(&note)?;
                files::write_json(&note, base)
            }
            None => Ok(files::remove(&note)?),
        }
    }

    /// A note that another process is just writing is not yet JSON, and so counts as none.
    pub(super) fn noted_module_registry(&self, host: &str) -> Option<String> {
        let note = self.discovery_note(host);
        let age = note.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        files::read_json(&note).ok().filter(|_| age < NOTE_LIFETIME)
    }

    fn discovery_note(&self, host: &str) -> PathBuf {
        self.step.notes.join(format!("discovery-{}", digest::fingerprint(&[host])))
    }
}
