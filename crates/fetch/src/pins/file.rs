//! The format of `terraform_pins.json` and `tofu_pins.json`.
//!
//! It is one JSON object, sorted, with one line for each pin. It is laid out so that git can merge it:
//! a blank line keeps the changes to two neighbours apart, and `format` sorts last, so that every pin
//! ends in a comma. The pins of one module sort together, so that two new modules seldom meet.

use super::{PackageRecord, Pins};
use crate::{
    modules::{is_full_commit, is_recordable},
    tools,
};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tf_base::{
    Place, Problem, Result,
    json::{Members, refuse_newer},
    problem,
};
use tf_protocol::Engine;

const FORMAT: u32 = 1;

/// Each pin, by its key in the file.
pub type Entries = BTreeMap<String, Value>;

pub fn file_name(engine: Engine) -> String {
    format!("{engine}_pins.json")
}

pub fn entries(engine: Engine, pins: &Pins) -> Entries {
    let mut entries = Entries::new();
    for (release, checksums) in &pins.engines {
        let is_tool = release.contains(' ');
        let key = if is_tool {
            format!("checksums {release}")
        } else {
            format!("checksums {engine} {release}")
        };
        entries.insert(key, json!(checksums));
    }
    for (key, version) in &pins.versions {
        entries.insert(format!("dependency {key} (version)"), json!(version));
    }
    for (key, record) in &pins.packages {
        // Facts of the first release may hold any URL that has no query.
        let mut record = record.clone();
        record.url = record.url.filter(|url| is_recordable(url));
        entries.insert(format!("dependency {key}"), json!(record));
    }
    for (dir, given) in &pins.variables {
        entries.insert(format!("environments of //{dir}"), json!(given));
    }
    entries
}

pub fn render(entries: &Entries) -> String {
    let lines: String =
        entries.iter().map(|(key, value)| format!("  {}: {value},\n\n", json!(key))).collect();
    format!("{{\n{lines}  \"format\": {FORMAT}\n}}\n")
}

/// One set of pins for each entry, in order, since a merge may have left a key twice.
pub fn parse(engine: Engine, text: &str) -> Result<Vec<(String, Pins)>> {
    let damaged = |why: String, line: usize| {
        problem!("the pins cannot be read: {why}")
            .at(Place { file: file_name(engine), line })
            .fix("correct the file, or restore it from version control")
    };
    let Members::<Value>(members) =
        serde_json::from_str(text).map_err(|why| damaged(why.to_string(), why.line().max(1)))?;
    let (formats, pins): (Vec<_>, Vec<_>) =
        members.into_iter().partition(|(key, _)| key == "format");
    for (_, format) in &formats {
        refuse_newer("the file of pins", format, FORMAT).map_err(|problem| {
            problem.at(Place { file: file_name(engine), line: line_of(text, "format") })
        })?;
    }
    if !formats.iter().any(|(_, format)| *format == FORMAT) {
        return Err(damaged(format!("\"format\": {FORMAT} is missing"), 1));
    }
    let read = |(key, value): (String, Value)| match read_entry(engine, &key, value) {
        Ok(pins) => Ok((key, pins)),
        Err(why) => Err(damaged(why.text(), line_of(text, &key))),
    };
    pins.into_iter().map(read).collect()
}

/// The last line that has this key.
pub fn line_of(text: &str, key: &str) -> usize {
    let start = text.rfind(&format!("{}:", json!(key))).unwrap_or(0);
    text[..start].matches('\n').count() + 1
}

fn read_entry(engine: Engine, key: &str, value: Value) -> Result<Pins> {
    let mut pins = Pins::default();
    if let Some(version) = key.strip_prefix(&format!("checksums {engine} ")) {
        pins.engines.insert(version.to_owned(), serde_json::from_value(value)?);
    } else if let Some(release) = key.strip_prefix("checksums ")
        && tools::table()?.keys().any(|name| release.starts_with(&format!("{name} ")))
    {
        pins.engines.insert(release.to_owned(), serde_json::from_value(value)?);
    } else if let Some(key) = key.strip_prefix("dependency ") {
        if let Some(key) = key.strip_suffix(" (version)") {
            pins.versions.insert(key.to_owned(), serde_json::from_value(value)?);
        } else {
            pins.packages.insert(key.to_owned(), read_package(value)?);
        }
    } else if let Some(dir) = key.strip_prefix("environments of //") {
        pins.variables.insert(dir.to_owned(), serde_json::from_value(value)?);
    } else {
        return Err(Problem::new(format!("{key:?} is no kind of pin")));
    }
    Ok(pins)
}

/// People edit this file, and a slip must not pass for a pin.
fn read_package(value: Value) -> Result<PackageRecord> {
    const FIELDS: [&str; 8] =
        ["arguments", "calls", "commit", "files", "integrity", "root", "subdir", "url"];
    let mut names = value.as_object().into_iter().flat_map(|fields| fields.keys());
    if let Some(name) = names.find(|name| !FIELDS.contains(&name.as_str())) {
        return Err(problem!("{name:?} is no field of a pin"));
    }
    let record: PackageRecord = serde_json::from_value(value)?;
    match (&record.pin.commit, record.pin.name()) {
        (_, None) => Err(problem!("this pin has neither a commit nor an integrity")),
        (Some(commit), _) if !is_full_commit(commit) => {
            Err(problem!("{commit:?} is not a whole commit hash"))
        }
        _ => Ok(record),
    }
}
