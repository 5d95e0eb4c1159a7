//! Outputs that a root reads with `terraform_remote_state`, and that arrive without their marks.
//!
//! Each such value counts as a secret until the state that it comes from says otherwise. That state is
//! asked only once one of its values is about to be shown.

use crate::{Secrets, finder::Finder};
use serde_json::Value;
use std::{path::Path, sync::Arc};
use tf_engine::{RemoteRead, State, StateSource};

/// Reads a state, and gives `None` if that fails.
pub type Pull<'a> = &'a mut dyn FnMut(&StateSource) -> Option<State>;

#[derive(Clone, Default)]
pub(crate) struct RemoteReads {
    seen: Vec<RemoteRead>,
    /// Those whose state has not been asked yet, each with what finds its values.
    unsettled: Vec<(RemoteRead, Finder)>,
    pulled: Vec<(StateSource, Option<Arc<State>>)>,
}

impl RemoteReads {
    pub fn finders(&self) -> impl Iterator<Item = &Finder> {
        self.unsettled.iter().map(|(_, finder)| finder)
    }
}

impl Secrets {
    pub(crate) fn add_remote_read(&mut self, read: RemoteRead) {
        if self.remote_reads.seen.contains(&read) {
            return;
        }
        self.known.add_settings(&read.source.config.clone().into());
        let mut finder = Finder::default();
        for value in read.outputs.values() {
            finder.add_value(value);
            finder.add_decoded(value);
            finder.add_plain_keys(value);
        }
        self.remote_reads.seen.push(read.clone());
        self.remote_reads.unsettled.push((read, finder));
    }

    /// Whether `text` has a value that is masked only because its state has not been asked yet.
    pub fn is_unsure_of(&self, text: &str) -> bool {
        self.remote_reads.finders().any(|finder| !finder.spans(text).is_empty())
    }

    /// Finds out which of the values in `text` that came from other roots' states are really secret.
    pub fn settle(&mut self, text: &str, pull: Pull) {
        loop {
            let mut finders = self.remote_reads.finders();
            let Some(position) = finders.position(|finder| !finder.spans(text).is_empty()) else {
                return;
            };
            drop(finders);
            let (read, _) = self.remote_reads.unsettled.remove(position);
            let state = self.add_remote_state(&read.source, pull);
            for (name, value) in &read.outputs {
                if !self.is_harmless(value, name, state.as_deref(), pull) {
                    self.known.add_value(value);
                    self.known.add_decoded(value);
                    self.plain_keys.add_plain_keys(value);
                }
            }
        }
    }

    /// For a state from which the engine may have read anything. Gives it, unless it cannot be read.
    pub fn add_remote_state(&mut self, source: &StateSource, pull: Pull) -> Option<Arc<State>> {
        if let Some((_, state)) = self.remote_reads.pulled.iter().find(|(other, _)| other == source)
        {
            return state.clone();
        }
        let state = pull(source).map(Arc::new);
        self.remote_reads.pulled.push((source.clone(), state.clone()));
        let state = state?;
        state.sensitive_values().into_iter().for_each(|value| self.known.add_value(value));
        for output in state.outputs.values().filter(|output| output.sensitive) {
            self.known.add_decoded(&output.value);
            self.plain_keys.add_plain_keys(&output.value);
        }
        // That root may have read a secret in turn, and put it into a plain output.
        for mut read in state.remote_reads() {
            count_path_from(source, &mut read.source);
            self.add_remote_read(read);
        }
        Some(state)
    }

    /// Whether `value`, which was read as the output `name` of `state`, need not be masked as a whole.
    fn is_harmless(
        &mut self,
        value: &Value,
        name: &str,
        state: Option<&State>,
        pull: Pull,
    ) -> bool {
        let Some(now) = state.and_then(|state| state.outputs.get(name)) else { return false };
        if now.sensitive || now.value == *value {
            return !now.sensitive;
        }
        // If the output holds a secret now, its earlier value held one that nobody remembers.
        let text = now.value.to_string();
        self.settle(&text, pull);
        self.found_in_value(&text).is_empty()
    }
}

/// The path of local state counts from the root that reads it. All that we know of that root is its own
/// state, `reader`, which usually lies in its directory. If it does not, the values just stay masked.
fn count_path_from(reader: &StateSource, source: &mut StateSource) {
    let path_of = |source: &StateSource| {
        let path = source.config.get("path").filter(|_| source.backend == "local")?;
        Some(path.as_str()?.to_owned())
    };
    if let (Some(own), Some(read)) = (path_of(reader), path_of(source)) {
        let path = Path::new(&own).with_file_name(read);
        source.config.insert("path".to_owned(), path.to_string_lossy().into());
    }
}
