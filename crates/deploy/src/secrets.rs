//! Values that no log of ours may hold, and their removal from text.

use aho_corasick::AhoCorasick;
use base64::{Engine as _, engine::general_purpose::STANDARD_NO_PAD};
use serde_json::Value;
use std::{collections::BTreeSet, ops::Range};
use tf_base::Result;

const MASK: &str = "(redacted)";

/// Masking `1` or `on` everywhere would leave no plan readable.
const SHORTEST: usize = 4;

const LONGEST_WORD: usize = 10;

/// Parts of the names of settings and environment variables that hold credentials.
const CREDENTIAL_NAMES: [&str; 11] = [
    "token",
    "secret",
    "password",
    "passphrase",
    "credential",
    "_key",
    "apikey",
    "conn_str",
    "_auth",
    "encryption",
    "certificate",
];

/// Each is kept without white space, because the engines wrap and indent what they print.
#[derive(Clone, Default)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    /// Adds the text, each of its lines, and the encodings in which a log might have it.
    pub fn add(&mut self, text: &str) {
        if text.trim().len() < SHORTEST {
            return;
        }
        let json = Value::from(text).to_string();
        let json = &json[1..json.len() - 1];
        let encoded = [
            json.to_owned(),
            json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"),
            json.replace("${", "$${").replace("%{", "%%{"),
            form_urlencoded::byte_serialize(text.as_bytes()).collect(),
            STANDARD_NO_PAD.encode(text),
        ];
        let forms = text.lines().chain([text]).chain(encoded.iter().map(String::as_str));
        self.0.extend(forms.map(|form| squeeze(form).0).filter(|form| form.len() >= SHORTEST));
    }

    /// Adds every string and number in a value.
    pub fn add_value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_part(item)),
            Value::Object(members) => members.values().for_each(|member| self.add_part(member)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// A sensitive object also holds words such as `postgres`, which a plan must be free to use.
    fn add_part(&mut self, value: &Value) {
        match value.as_str() {
            Some(word)
                if word.len() <= LONGEST_WORD
                    && word.bytes().all(|byte| byte.is_ascii_lowercase()) =>
            {
                if word.len() >= SHORTEST {
                    self.0.insert(format!("\"{word}\""));
                }
            }
            _ => self.add_value(value),
        }
    }

    pub fn add_json(&mut self, json: &str) {
        self.add_value(&serde_json::from_str(json).unwrap_or_default());
        // A number may have more digits than a parsed one keeps.
        if json.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            self.add(json);
        }
    }

    /// Adds the credentials among a backend's settings or the environment: by name, and inside URLs.
    pub fn add_settings(&mut self, settings: &Value) {
        for (name, value) in settings.as_object().into_iter().flatten() {
            let name = name.to_lowercase();
            let is_address = ["secret_suffix", "workspace_key_prefix"].contains(&name.as_str());
            if !is_address && CREDENTIAL_NAMES.iter().any(|part| name.contains(part)) {
                self.add_value(value);
            }
            match value {
                Value::String(text) => {
                    self.add_found_in(text);
                    let query = text.split_once('?').filter(|(url, _)| url.contains("://"));
                    let parameters =
                        form_urlencoded::parse(query.map_or(&[], |(_, query)| query.as_bytes()));
                    parameters.for_each(|(_, value)| self.add(&value));
                }
                Value::Array(blocks) => blocks.iter().for_each(|block| self.add_settings(block)),
                nested => self.add_settings(nested),
            }
        }
    }

    /// Adds what is a credential by its form: the login of a URL, and an `Authorization` header.
    pub fn add_found_in(&mut self, text: &str) {
        for (at, _) in text.match_indices("://") {
            let authority = text[at + 3..].split(['/', '"', ' ', '\n']).next().unwrap_or("");
            if let Some((login, _)) = authority.rsplit_once('@') {
                self.add(login.split_once(':').map_or(login, |(_, password)| password));
            }
        }
        for scheme in ["Bearer ", "Authorization: Basic "] {
            for (at, _) in text.match_indices(scheme) {
                let value = text[at + scheme.len()..].split(['"', ' ', '\r', '\n', '\\']).next();
                // Shorter ones are prose.
                if let Some(value) = value
                    && value.len() >= 12
                {
                    self.add(value);
                }
            }
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn redactor(&self) -> Result<Redactor> {
        Ok(Redactor(AhoCorasick::new(&self.0)?))
    }
}

pub struct Redactor(AhoCorasick);

impl Redactor {
    pub fn finds(&self, text: &str) -> bool {
        self.0.is_match(&squeeze(text).0)
    }

    pub fn redact(&self, text: &str) -> String {
        let (squeezed, offsets) = squeeze(text);
        let found = self.0.find_overlapping_iter(&squeezed);
        let mut spans: Vec<Range<usize>> =
            found.map(|found| offsets[found.start()]..offsets[found.end() - 1] + 1).collect();
        spans.sort_by_key(|span| span.start);
        let (mut clean, mut done) = (String::new(), 0);
        for span in spans {
            if span.start >= done {
                clean += &text[done..span.start];
                clean += MASK;
            }
            done = done.max(span.end);
        }
        clean + &text[done..]
    }
}

/// The text without white space, the engines' margin and colours, and where each byte came from.
fn squeeze(text: &str) -> (String, Vec<usize>) {
    let (mut squeezed, mut offsets, mut is_in_colour) = (String::new(), Vec::new(), false);
    for (at, c) in text.char_indices() {
        if is_in_colour || text[at..].starts_with("\u{1b}[") {
            is_in_colour = !c.is_ascii_alphabetic();
        } else if !c.is_whitespace() && c != '│' {
            squeezed.push(c);
            offsets.extend(at..at + c.len_utf8());
        }
    }
    (squeezed, offsets)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use tf_base::Lines;

    fn redact(secrets: &[&str], text: &str) -> String {
        let mut known = Secrets::default();
        secrets.iter().for_each(|secret| known.add(secret));
        known.redactor().unwrap().redact(text)
    }

    #[test]
    fn a_secret_is_found_however_the_engine_prints_it() {
        let secret = "pä\"ss <word> ${x}";
        for printed in [
            secret,
            "pä\"ss\n\u{1b}[31m│\u{1b}[0m \u{1b}[0m<word> ${x}",
            r#"pä\"ss <word> $${x}"#,
            r#"pä\"ss \u003cword\u003e ${x}"#,
            "p%C3%A4%22ss+%3Cword%3E+%24%7Bx%7D",
            &STANDARD_NO_PAD.encode(secret),
        ] {
            assert_eq!(redact(&[secret], &format!("é {printed} é")), "é (redacted) é");
        }
        assert_eq!(redact(&["first line\nsecond line"], "  + second line\n"), "  + (redacted)\n");
    }

    #[test]
    fn a_secret_is_masked_wherever_the_reads_split_it() {
        use std::io::Write;
        let mut secrets = Secrets::default();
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

    #[test]
    fn overlapping_secrets_leave_no_part_behind_and_short_ones_are_left() {
        assert_eq!(redact(&["abcdef", "defghi", "cdef"], "<abcdefghi>"), "<(redacted)>");
        assert_eq!(redact(&["1", ""], "1 to add"), "1 to add");
    }

    #[test]
    fn a_plain_word_in_a_sensitive_object_is_masked_only_as_a_value() {
        let mut secrets = Secrets::default();
        secrets.add_value(&json!({"on_delete": "destroy", "password": "hunter22"}));
        let clean = secrets.redactor().unwrap().redact("1 to destroy: \"destroy\" hunter22");
        assert_eq!(clean, "1 to destroy: (redacted) (redacted)");
    }

    #[test]
    fn credentials_are_known_by_name_and_by_form() {
        let mut secrets = Secrets::default();
        secrets.add_settings(&json!({
            "key": "prod.tfstate", "access_key": "AKIA1234", "workspace_key_prefix": "envs",
            "address": "https://user:hunter22@host/state?sig=abcdef", "assume_role": [{"web_identity_token": "jwtjwt"}],
        }));
        secrets.add_found_in("Authorization: Bearer 0123456789abcdef\r\nBearer token");
        let text = "prod.tfstate AKIA1234 envs hunter22 abcdef, jwtjwt, 0123456789abcdef, token";
        assert_eq!(
            secrets.redactor().unwrap().redact(text),
            "prod.tfstate (redacted) envs (redacted) (redacted), (redacted), (redacted), token"
        );
    }
}
