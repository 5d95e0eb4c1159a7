//! Pins as facts of the extension, which Bazel keeps in `MODULE.bazel.lock`.

use super::Pins;
use serde::{Deserialize, Serialize};
use tf_base::{Context, Result, json};

const FORMAT: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Facts {
    format: u32,
    #[serde(flatten)]
    pub pins: Pins,
    /// Whether the other pins are in the file of pins. It tells a lost file from one that never was.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_file: bool,
}

impl Facts {
    pub fn new(pins: Pins, has_file: bool) -> Self {
        Self { format: FORMAT, pins, has_file }
    }

    pub fn read(stored: Option<serde_json::Value>) -> Result<Self> {
        let Some(stored) = stored else { return Ok(Self::default()) };
        json::from_numbered("the entry of rules_terraform in MODULE.bazel.lock", stored, FORMAT)
            .fix("restore the file from version control")
    }

    /// The form to store, which is nothing at all when there is nothing to say.
    pub fn stored(self) -> Option<Self> {
        if self.pins.is_empty() && !self.has_file { None } else { Some(self) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn format_1_reads_and_writes_unchanged() {
        let stored = json!({
            "format": 1,
            "engines": {"1.9.8": {"linux_amd64": "ab"}},
            "versions": {"h.test/a/b/c ~> 1.0": "1.2.0"},
            "packages": {"h.test/a/b/c 1.2.0": {
                "commit": "c", "integrity": "sha256-x", "url": "git::https://h.test/r", "subdir": "s", "arguments": {".": ["pin"]},
                "calls": {".": [{"source": "d/e/f", "version": "1"}, {"source": "github.com/o/r"}]},
            }},
        });
        assert_eq!(json!(Facts::read(Some(stored.clone())).unwrap().stored()), stored);
    }

    #[test]
    fn a_newer_format_is_refused_rather_than_dropped() {
        let problem = Facts::read(Some(json!({"format": 2}))).err().unwrap();
        assert!(problem.to_string().ends_with("fix: upgrade rules_terraform"));
    }
}
