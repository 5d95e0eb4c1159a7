//! Stored JSON that carries the number of its format, and JSON objects as they were written.

use crate::{Context, Result, problem, text};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use std::{fmt, marker::PhantomData};

/// Reads an object whose `"format"` is at most `newest`. `name` is what messages call it.
///
/// The problem for damaged content has no remedy, so that the caller can give one with `fix`.
pub fn read_numbered<T: de::DeserializeOwned>(
    name: &str,
    content: &[u8],
    newest: u32,
) -> Result<T> {
    let text = text::decode_file(content).with_context(|| format!("cannot read {name}"))?;
    let value = serde_json::from_str(&text).with_context(|| format!("{name} is damaged"))?;
    from_numbered(name, value, newest)
}

/// The same as [`read_numbered`], for an object that is stored inside other JSON.
pub fn from_numbered<T: de::DeserializeOwned>(name: &str, value: Value, newest: u32) -> Result<T> {
    refuse_newer(name, &value["format"], newest)?;
    serde_json::from_value(value).with_context(|| format!("{name} is damaged"))
}

/// The fields of a later format may mean something else, even if they can be read.
pub fn refuse_newer(name: &str, format: &Value, newest: u32) -> Result<()> {
    if format.as_u64() > Some(newest.into()) {
        return Err(problem!("{name} was written by a newer rules_terraform")
            .fix("upgrade rules_terraform"));
    }
    Ok(())
}

/// An object's members in their order, with any key that comes twice.
pub struct Members<T>(pub Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Members<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Visitor(PhantomData))
    }
}

struct Visitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
    type Value = Members<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some(member) = map.next_entry()? {
            members.push(member);
        }
        Ok(Members(members))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize)]
    struct Record {
        size: u32,
    }

    fn read(content: &str) -> Result<Record> {
        read_numbered("a.json", content.as_bytes(), 1).fix("restore it")
    }

    #[test]
    fn a_known_format_is_read_however_it_was_saved() {
        assert_eq!(read("\u{feff}{\r\n\"format\": 1, \"size\": 3\r\n}\r\n").unwrap().size, 3);
    }

    #[test]
    fn a_newer_format_is_told_apart_from_damage() {
        assert_eq!(
            read(r#"{"format": 2, "size": "large"}"#).unwrap_err().to_string(),
            "a.json was written by a newer rules_terraform\n  fix: upgrade rules_terraform"
        );
        for damaged in ["", "null", r#"{"format": 1, "size": "large"}"#] {
            let problem = read(damaged).unwrap_err();
            assert!(problem.text().starts_with("a.json is damaged: "), "{problem}");
            assert_eq!(problem.remedy(), Some("restore it"));
        }
    }
}
