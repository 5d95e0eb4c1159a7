//! Seals the state that an engine prints when it can store it nowhere.

use serde_json::value::RawValue;
use std::{
    collections::BTreeMap,
    io::{self, Write},
};
use tf_base::console::{self, Stream};
use tf_engine::find_last_resort_state;
use tf_stage::seal::Recipients;

/// What is to be shown in place of `state`. It may be the only copy, so a failure leaves it as it is.
pub(super) fn sealed(state: &str, recipients: Option<&Recipients>) -> String {
    let sealed = recipients.and_then(|recipients| recipients.seal_as_text(state.as_bytes()).ok());
    sealed.as_deref().unwrap_or(state).trim_end().to_owned()
}

fn with_advice(state: &str, recipients: &Recipients) -> String {
    let advice = "The state is sealed. Save it in a file, from BEGIN to END with their dashes, and give that to state push.";
    format!("{advice}\n{}", sealed(state, Some(recipients)))
}

/// Passes on the engine's stderr as it comes, until the print starts. The rest follows when this is dropped.
pub(super) struct SealedErrors<'a, W: Write> {
    user: W,
    recipients: &'a Recipients,
    held: Vec<u8>,
    is_at_line_start: bool,
}

impl<'a, W: Write> SealedErrors<'a, W> {
    pub fn to(user: W, recipients: &'a Recipients) -> Self {
        Self { user, recipients, held: Vec::new(), is_at_line_start: true }
    }
}

impl<W: Write> Write for SealedErrors<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.extend_from_slice(bytes);
        let mut harmless = 0;
        for line in self.held.split_inclusive(|&byte| byte == b'\n') {
            if self.is_at_line_start && may_start_state(line) {
                break;
            }
            harmless += line.len();
            self.is_at_line_start = line.ends_with(b"\n");
        }
        self.user.write_all(self.held.drain(..harmless).as_slice())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.user.flush()
    }
}

impl<W: Write> Drop for SealedErrors<'_, W> {
    fn drop(&mut self) {
        let held = String::from_utf8_lossy(&self.held);
        let (mut shown, mut rest) = (String::new(), &*held);
        // Terragrunt may have started the engine more than once.
        while let Some(state) = find_last_resort_state(rest)
            && let Some((before, after)) = rest.split_once(state)
        {
            shown = shown + before + &with_advice(state, self.recipients);
            rest = after;
        }
        // Nobody may be listening any more.
        let _ = self.user.write_all((shown + rest).as_bytes());
    }
}

/// Terraform prints the state over many lines, and OpenTofu in one. Any other whole line of JSON is a log's.
fn may_start_state(line: &[u8]) -> bool {
    line.starts_with(b"{")
        && (line == b"{\n"
            || !line.ends_with(b"\n")
            || find_last_resort_state(&String::from_utf8_lossy(line)).is_some())
}

/// With `-json`, the state comes on stdout as one event. This prints `lines` but for that, which goes to stderr.
pub(super) fn print_events(lines: &str, recipients: &Recipients) {
    for line in lines.split_inclusive('\n') {
        let event: BTreeMap<String, &RawValue> = serde_json::from_str(line).unwrap_or_default();
        match event.get("state").and_then(|state| find_last_resort_state(state.get())) {
            Some(state) => console::print(with_advice(state, recipients)),
            None => console::write(Stream::Stdout, line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_print_is_sealed_however_it_is_cut_into_pieces() {
        let public = r#"["age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"]"#;
        let recipients: Recipients = serde_json::from_str(public).unwrap();
        let log = "{\"@level\":\"trace\"}\nEnter the code: ";
        for state in ["{\n  \"lineage\": \"Hunter\"\n}", "{\"lineage\":\"Hunter\"}"] {
            for size in [1, 7, 1000] {
                let mut shown = Vec::new();
                let mut errors = SealedErrors::to(&mut shown, &recipients);
                log.as_bytes().chunks(size).for_each(|piece| errors.write_all(piece).unwrap());
                assert_eq!(errors.user, log.as_bytes());
                let rest = format!("\n{state}\nError: once\n{state}\nError: twice\n");
                rest.as_bytes().chunks(size).for_each(|piece| errors.write_all(piece).unwrap());
                drop(errors);
                let shown = String::from_utf8(shown).unwrap();
                assert_eq!(shown.matches("FILE-----\nError: ").count(), 2, "{shown}");
                assert!(!shown.contains("Hunter"), "{shown}");
            }
        }
    }
}
