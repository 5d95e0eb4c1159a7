//! What is secret in a run, and how it is kept out of text.
//!
//! A run has one [`Secrets`], and tells it all that it comes to know. A stack's screen, summaries,
//! evidence and the output of plan checks are all masked by that one.

mod attributes;
mod finder;
mod forms;
mod mistyped;
mod quoted_lines;
mod remote_reads;
mod sources;
mod words;

use finder::Finder;
use remote_reads::RemoteReads;
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};
use tf_config::MarkedAttribute;

#[derive(Clone, Default)]
pub struct Secrets {
    known: Finder,
    /// The keys such as `prod` of another root's secrets. They are masked, but make no plain output secret.
    plain_keys: Finder,
    remote_reads: RemoteReads,
    is_incomplete: bool,
    /// Whether a sensitive variable has no value, so that the engine may ask for one.
    has_unset_variable: bool,
    /// The sensitive outputs that only an apply can tell, each with its value before.
    awaited: BTreeMap<String, Value>,
    /// These are secret although no plan or state marks them.
    marked_attributes: BTreeSet<MarkedAttribute>,
}

impl Secrets {
    /// False if some secret could not be worked out. No masked text can then be trusted to be free of it.
    pub fn is_complete(&self) -> bool {
        !self.is_incomplete
    }

    /// For a source of secrets that could not be read.
    pub fn mark_incomplete(&mut self) {
        self.is_incomplete = true;
    }

    pub fn mask(&self, text: &str) -> String {
        finder::mask(text, [self.spans(text), self.plain_keys.spans(text)].concat())
    }

    /// Whether the text holds one of the secrets that have been added, in any form that would be masked.
    pub fn has_known_secret(&self, text: &str) -> bool {
        // Some words are secrets only between quotes.
        !self.known.spans(&format!("\"{text}\"")).is_empty()
    }

    /// The secrets that stand in a value, which is given as JSON.
    pub fn found_in_value(&self, json: &str) -> Vec<String> {
        let mut pending = vec![serde_json::from_str(json).unwrap_or(Value::from(json))];
        let mut found = Vec::new();
        while let Some(value) = pending.pop() {
            let text = match value {
                Value::Array(items) => {
                    pending.extend(items);
                    continue;
                }
                Value::Object(members) => {
                    for (name, member) in members {
                        pending.extend([name.into(), member]);
                    }
                    continue;
                }
                // Some words are secrets only between quotes.
                Value::String(text) => format!("\"{text}\""),
                other => other.to_string(),
            };
            found.extend(self.spans(&text).into_iter().map(|span| text[span].to_owned()));
        }
        found
    }

    fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let mut by_form = Finder::default();
        by_form.add_found_in(text);
        let finders = [&self.known, &by_form].into_iter().chain(self.remote_reads.finders());
        let mut spans = quoted_lines::of_settings(text);
        spans.extend(finders.flat_map(|finder| finder.spans(text)));
        spans
    }
}
