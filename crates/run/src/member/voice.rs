//! What a member tells whoever started it.

use crate::secrets::Redactor;
use std::io::{self, Write};
use tf_manifest::member::Report;

/// A member goes on if nobody listens, because an apply has to end in order.
pub fn send(report: &Report) {
    if let Ok(line) = serde_json::to_string(report) {
        let _ = io::stdout().write_all((line + "\n").as_bytes());
    }
}

pub fn say(redactor: &Redactor, is_stderr: bool, text: &str) {
    if !text.is_empty() {
        send(&Report::Said { is_stderr, text: redactor.redact(text) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tf_engine::Lines;

    #[test]
    fn a_secret_is_masked_wherever_the_reads_split_it() {
        let mut secrets = crate::secrets::Secrets::default();
        secrets.add("hünter22");
        let (redactor, text) = (secrets.redactor().unwrap(), "a hünter22\nb hünter22".as_bytes());
        for at in 0..text.len() {
            let mut heard = String::new();
            let mut lines = Lines::to(|text: &str| heard += &redactor.redact(text));
            [&text[..at], &text[at..]].iter().for_each(|read| lines.write_all(read).unwrap());
            drop(lines);
            assert_eq!(heard, "a (redacted)\nb (redacted)");
        }
    }
}
