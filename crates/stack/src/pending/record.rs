//! What has been applied of each root. Users store this, so every later release has to read the format.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, Result, json, problem};

const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// The commit of the last apply that has started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub newest: Option<String>,
    pub roots: BTreeMap<Label, Entry>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    /// The last commit that was applied whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied: Option<String>,
    /// An apply since then that is not known to have finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub begun: Option<Begun>,
    /// A run that has begun to change a root which it depends on, since then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstream_begun: Option<String>,
    /// A commit at which an apply has passed it over, as a Terragrunt unit's `exclude` asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excluded: Option<String>,
    /// Present once an apply has found it removed. These roots then seemed to take over its resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successors: Option<BTreeSet<Label>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Begun {
    pub commit: String,
    /// Tells two runs of one commit apart.
    pub run: String,
    /// When it was last known to be running, in milliseconds since 1970.
    pub time: i64,
}

impl Default for Record {
    fn default() -> Self {
        Self { format: FORMAT, newest: None, roots: BTreeMap::new() }
    }
}

impl Record {
    /// `name` is what messages call it.
    pub fn read(name: &str, content: &[u8]) -> Result<Self> {
        let record: Self = json::read_numbered(name, content, FORMAT)?;
        // Git would take other text for a branch, or for a flag.
        let is_id =
            |text: &&String| text.len() >= 40 && text.chars().all(|c| c.is_ascii_hexdigit());
        let of_roots =
            (record.roots.values()).flat_map(|entry| entry.own_commits().chain(&entry.excluded));
        if let Some(text) = of_roots.chain(&record.newest).find(|text| !is_id(text)) {
            return Err(problem!("{name} has {text:?}, which is no commit's full id"));
        }
        Ok(record)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok((serde_json::to_string_pretty(self)? + "\n").into_bytes())
    }

    /// It is empty for a root that the record does not have.
    pub fn of(&self, label: &Label) -> Entry {
        self.roots.get(label).cloned().unwrap_or_default()
    }

    pub fn set(&mut self, label: &Label, entry: Entry) {
        if entry == Entry::default() {
            self.roots.remove(label);
        } else {
            self.roots.insert(label.clone(), entry);
        }
    }
}

impl Entry {
    pub fn applied_at(commit: &str) -> Self {
        Self { applied: Some(commit.to_owned()), ..Self::default() }
    }

    /// Those whose configuration its resources may come from, the older first.
    pub fn own_commits(&self) -> impl Iterator<Item = &String> {
        self.applied.iter().chain(self.begun.iter().map(|begun| &begun.commit))
    }

    /// The commit whose apply has nothing left to do for it, if there is one.
    pub fn finished_at(&self) -> Option<&String> {
        let is_settled = self.begun.is_none() && self.upstream_begun.is_none();
        self.excluded.as_ref().or(self.applied.as_ref().filter(|_| is_settled))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0123456789abcdef0123456789abcdef01234567";

    fn read(entry: &str) -> Result<Record> {
        let text =
            format!("\u{feff}{{\"format\": 1,\r\n\"roots\": {{\"//a:a\": {{{entry}}}}}}}\r\n");
        Record::read("the record", text.replace("ID", ID).as_bytes())
    }

    #[test]
    fn the_first_format_is_read_however_it_was_saved() {
        let entry = r#""applied": "ID", "begun": {"commit": "ID", "run": "r", "time": 1},
            "upstream_begun": "r", "excluded": "ID", "successors": ["//b:b"]"#;
        assert_eq!(read(entry).unwrap().of(&Label::new("//a:a")).own_commits().count(), 2);
    }

    #[test]
    fn a_slip_in_an_edit_by_hand_is_an_error() {
        for (entry, said) in [
            (r#""applied": "main""#, "no commit's full id"),
            (r#""applied": "--upload-pack=x""#, "no commit's full id"),
            (r#""aplied": "ID""#, "damaged"),
        ] {
            assert!(read(entry).err().unwrap().to_string().contains(said), "{entry}");
        }
    }
}
