//! The forms in which a secret may be printed, and how a credential is told from any other setting.

use crate::finder::{Finder, SHORTEST};
use base64::{
    Engine as _,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use serde_json::Value;

const LONGEST_WORD: usize = 10;

/// The engines' own text has these whatever the secrets are, so masking them there would hide nothing.
const WORDS_OF_A_PLAN: [&str; 20] = [
    "add", "and", "apply", "change", "create", "data", "delete", "destroy", "false", "for",
    "import", "module", "not", "null", "plan", "read", "replace", "the", "true", "update",
];

/// As keys these tell nothing, and a plan is hard to read without them.
const USUAL_ATTRIBUTES: [&str; 12] = [
    "host", "id", "key", "name", "password", "port", "region", "token", "type", "user", "username",
    "value",
];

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

impl Finder {
    /// Adds the text, each of its lines, and the encodings in which a log might have it.
    pub fn add(&mut self, text: &str) {
        if text.trim().len() < SHORTEST || !self.is_new(text) {
            return;
        }
        let json = Value::from(text).to_string();
        let json = &json[1..json.len() - 1];
        let mut add_form = |form: &str| self.add_form(form);
        for line in text.lines() {
            add_form(line);
            // As a heredoc spells it.
            add_form(&line.replace("${", "$${").replace("%{", "%%{"));
        }
        add_form(text);
        add_form(json);
        add_form(&json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"));
        add_form(&json.replace("${", "$${").replace("%{", "%%{"));
        // The search undoes percent-encoding itself, but cannot tell this `+` from a real one.
        add_form(&text.replace(' ', "+"));
        for encoded in base64_forms(text.as_bytes()) {
            add_form(&encoded.replace('+', "-").replace('/', "_"));
            add_form(&encoded);
        }
    }

    /// Adds every string, number and key in a value.
    pub fn add_value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add_of_any_length(text),
            // A plan is full of counts and line numbers.
            Value::Number(number) if number.to_string().len() < SHORTEST - 1 => {}
            Value::Number(number) => self.add_of_any_length(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_part(item)),
            Value::Object(members) => {
                for (key, member) in members {
                    self.add_key(key);
                    self.add_part(member);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub fn add_of_any_length(&mut self, text: &str) {
        if text.split_whitespace().map(str::len).sum::<usize>() < SHORTEST {
            self.add_word(text.trim());
        } else {
            self.add(text);
        }
    }

    /// A sensitive object also holds words such as `postgres`, which are part of many a name in a plan.
    pub fn add_part(&mut self, value: &Value) {
        match value.as_str() {
            Some(word)
                if word.len() <= LONGEST_WORD
                    && word.bytes().all(|byte| byte.is_ascii_lowercase()) =>
            {
                self.add_word(word)
            }
            _ => self.add_value(value),
        }
    }

    fn add_key(&mut self, key: &str) {
        if is_plain_name(key) {
            return;
        }
        if key.len() <= LONGEST_WORD && key.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            self.add_word(key);
        } else {
            self.add_of_any_length(key);
        }
    }

    /// Adds the keys that [`Self::add_value`] leaves out. That matters for a value that has lost its mark,
    /// since the engine then prints all of it.
    pub fn add_plain_keys(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add_plain_keys(item)),
            Value::Object(members) => {
                for (key, member) in members {
                    if is_plain_name(key) && !USUAL_ATTRIBUTES.contains(&key.as_str()) {
                        self.add_word(key);
                    }
                    self.add_plain_keys(member);
                }
            }
            _ => {}
        }
    }

    fn add_word(&mut self, word: &str) {
        if word.len() < SHORTEST - 1 || WORDS_OF_A_PLAN.contains(&word) {
            return self.add_quoted(word);
        }
        self.words.add(word);
        // A shorter one would be found by chance in many a hash.
        for encoded in
            base64_forms(word.as_bytes()).iter().filter(|encoded| encoded.len() > SHORTEST)
        {
            self.add_form(encoded);
        }
    }

    fn add_quoted(&mut self, text: &str) {
        let quoted = Value::from(text).to_string();
        if quoted.len() >= SHORTEST {
            self.add_form(&quoted);
        } else if !text.is_empty() {
            self.words.add(&quoted);
        }
    }

    /// Adds what `jsondecode` and `base64decode` make of the strings in a value. That matters for a value
    /// that has lost its mark, since the engine hides what it decodes from a marked one.
    pub fn add_decoded(&mut self, value: &Value) {
        match value {
            // Any other text gets shorter by decoding, so that this ends.
            Value::String(text) if !text.is_empty() => {
                if let Some(decoded) = decoded(text) {
                    self.add_value(&decoded);
                    self.add_decoded(&decoded);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_decoded(item)),
            Value::Object(members) => members.values().for_each(|member| self.add_decoded(member)),
            _ => {}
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
            // Such as `ARM_USE_AZUREAD_AUTH=true`.
            let is_switch = value
                .as_str()
                .is_some_and(|text| matches!(text, "true" | "false") || text.len() < SHORTEST);
            if !is_address && !is_switch && CREDENTIAL_NAMES.iter().any(|part| name.contains(part))
            {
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

    /// Adds what is a credential by its form: the login of a URL, an `Authorization` header, and a
    /// literal in `sensitive()` where a line of configuration is quoted.
    pub fn add_found_in(&mut self, text: &str) {
        for (at, _) in text.match_indices("://") {
            let authority = text[at + 3..].split(['/', '"', ' ', '\n']).next().unwrap_or("");
            if let Some((login, _)) = authority.rsplit_once('@') {
                self.add(login.split_once(':').map_or(login, |(_, password)| password));
            }
        }
        for (at, call) in text.match_indices("sensitive(\"") {
            if !text[..at].ends_with(char::is_alphabetic)
                && let Some((literal, _)) =
                    text[at + call.len()..].lines().next().unwrap_or("").split_once("\")")
            {
                self.add(literal);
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
}

/// Such a key looks just like the name of an attribute.
fn is_plain_name(key: &str) -> bool {
    key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

fn decoded(text: &str) -> Option<Value> {
    if text.trim_start().starts_with(['{', '[']) {
        return serde_json::from_str(text).ok();
    }
    Some(String::from_utf8(STANDARD.decode(text).ok()?).ok()?.into())
}

/// How the bytes look in base64, by themselves and inside a longer text such as `user:<secret>`.
///
/// Base64 works on groups of three bytes, so that depends on where in a group they start. The
/// characters at either end that also depend on their neighbours are left off.
fn base64_forms(bytes: &[u8]) -> Vec<String> {
    let mut forms = vec![STANDARD_NO_PAD.encode(bytes)];
    for bytes_before in 0..3 {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..bytes_before], bytes].concat());
        let (start, end) = ((bytes_before * 8).div_ceil(6), (bytes_before + bytes.len()) * 8 / 6);
        forms.push(encoded[start..end].to_owned());
    }
    forms
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use tf_base::Lines;

    fn redact(secrets: &[&str], text: &str) -> String {
        let mut known = Finder::default();
        secrets.iter().for_each(|secret| known.add(secret));
        known.redact(text)
    }

    impl Finder {
        fn redact(&self, text: &str) -> String {
            crate::finder::mask(text, self.spans(text))
        }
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
        let mut secrets = Finder::default();
        secrets.add("hünter22");
        let (redactor, text) = (secrets, "a hünter22\nb hünter22".as_bytes());
        for at in 0..text.len() {
            let mut heard = String::new();
            let mut lines = Lines::to(|text: &str| heard += &redactor.redact(text));
            [&text[..at], &text[at..]].iter().for_each(|read| lines.write_all(read).unwrap());
            drop(lines);
            assert_eq!(heard, "a (redacted)\nb (redacted)");
        }
    }

    #[test]
    fn every_percent_encoding_and_every_place_in_base64_is_found() {
        let secret = "p@ss word/ü+1";
        for printed in
            ["p%40ss%20word%2F%C3%BC%2B1", "p%40ss+word%2f%c3%bc%2b1", "p@ss%20word/%C3%BC+1"]
        {
            assert_eq!(redact(&[secret], &format!("?a={printed}&b")), "?a=(redacted)&b");
        }
        for login in ["root:", "admin:", "postgre:"] {
            let standard = STANDARD_NO_PAD.encode(format!("{login}{secret}\n"));
            for encoded in [standard.replace('+', "-").replace('/', "_"), standard] {
                let clean = redact(&[secret], &encoded);
                assert!(
                    clean.len() <= "(redacted)".len() + 14 && clean.contains("(redacted)"),
                    "{clean}"
                );
            }
        }
    }

    #[test]
    fn a_long_secret_is_masked_in_whole_and_in_part() {
        let varied: String = (0..20_000).map(|number| format!("{number},")).collect();
        for secret in [varied, "x".repeat(100_000)] {
            assert_eq!(redact(&[&secret], &format!("<{secret}>")), "<(redacted)>");
            assert!(redact(&[&secret], &secret[1000..50_000]).len() < 600);
        }
    }

    #[test]
    fn overlapping_secrets_leave_no_part_behind_and_short_ones_are_left() {
        assert_eq!(redact(&["abcdef", "defghi", "cdef"], "<abcdefghi>"), "<(redacted)>");
        assert_eq!(redact(&["1", ""], "1 to add"), "1 to add");
    }

    #[test]
    fn short_values_and_keys_are_masked_where_they_stand_alone() {
        let mut secrets = Finder::default();
        secrets.add_value(&json!({
            "on_delete": "destroy", "password": "swordfish", "pin": 739, "code": "x!9", "side": "b",
            "count": 1, "ann@acme.test": true, "Acme": true,
        }));
        for (text, expected) in [
            ("1 to destroy: \"destroy\"", "1 to destroy: _"),
            ("pw=swordfish a\\nswordfish u%3Aswordfish", "pw=_ a\\n_ u%3A_"),
            ("\u{1b}[1mswordfish\u{1b}[0m c3dvcmRmaXNo", "\u{1b}[1m_\u{1b}[0m _"),
            ("swordfishes 17390 Acmes", "swordfishes 17390 Acmes"),
            ("é 739, x!9; b \"b\"", "é _, _; b _"),
            ("ann@acme.test Acme password", "_ _ password"),
        ] {
            assert_eq!(secrets.redact(text).replace("(redacted)", "_"), expected);
        }
    }

    #[test]
    fn credentials_are_known_by_name_and_by_form() {
        let mut secrets = Finder::default();
        secrets.add_settings(&json!({
            "key": "prod.tfstate", "access_key": "AKIA1234", "workspace_key_prefix": "envs",
            "address": "https://user:hunter22@host/state?sig=abcdef", "assume_role": [{"web_identity_token": "jwtjwt"}],
        }));
        secrets.add_found_in("Authorization: Bearer 0123456789abcdef\r\nBearer token");
        let text = "prod.tfstate AKIA1234 envs hunter22 abcdef, jwtjwt, 0123456789abcdef, token";
        assert_eq!(
            secrets.redact(text),
            "prod.tfstate (redacted) envs (redacted) (redacted), (redacted), (redacted), token"
        );
    }
}
