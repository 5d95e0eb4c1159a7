//! Reads a file of pins that a merge may have left in conflict.

use super::{Pins, file};
use std::collections::BTreeMap;
use tf_address::Version;
use tf_base::Result;
use tf_protocol::Engine;

pub struct Merged {
    /// Those of both sides.
    pub pins: Pins,
    /// The line of the first conflict marker, or of a pin that stands twice with different values.
    pub conflict: Option<usize>,
    /// What was chosen where the sides disagree.
    pub choices: Vec<String>,
}

pub fn read(engine: Engine, text: &str) -> Result<Merged> {
    let mut conflict = text.lines().position(|line| line.starts_with("<<<<<<<")).map(|at| at + 1);
    let mut entries = file::parse(engine, &side(text, Side::Ours))?;
    if conflict.is_some() {
        entries.extend(file::parse(engine, &side(text, Side::Theirs))?);
    }

    let (mut by_key, mut choices) = (BTreeMap::<String, Pins>::new(), Vec::new());
    for (key, mut pins) in entries {
        if let Some(mut first) = by_key.remove(&key) {
            if value(&first) != value(&pins) {
                conflict.get_or_insert_with(|| file::line_of(text, &key));
                // Of two versions the newer wins. Two commits or hashes have no order, so the first stays.
                if version(&pins) > version(&first) {
                    std::mem::swap(&mut first, &mut pins);
                }
                choices.push(format!(
                    "kept {} and dropped {} for {key}",
                    value(&first),
                    value(&pins)
                ));
            }
            first.fill_from(&pins);
            for (dir, given) in pins.variables {
                first.variables.entry(dir).or_default().extend(given);
            }
            pins = first;
        }
        by_key.insert(key, pins);
    }

    let mut pins = Pins::default();
    for one in by_key.into_values() {
        pins.engines.extend(one.engines);
        pins.versions.extend(one.versions);
        pins.packages.extend(one.packages);
        pins.variables.extend(one.variables);
    }
    Ok(Merged { pins, conflict, choices })
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Ours,
    /// What `merge.conflictStyle = diff3` adds.
    Base,
    Theirs,
}

/// The text as one side has it. The other lines are left blank, so that errors name the right line.
fn side(text: &str, wanted: Side) -> String {
    let (mut result, mut current) = (String::new(), None);
    for line in text.lines() {
        match line.get(..7) {
            Some("<<<<<<<") => current = Some(Side::Ours),
            Some("|||||||") => current = Some(Side::Base),
            Some("=======") => current = Some(Side::Theirs),
            Some(">>>>>>>") => current = None,
            _ if current.is_none_or(|side| side == wanted) => result += line,
            _ => {}
        }
        result.push('\n');
    }
    result
}

/// What a single entry pins.
fn value(entry: &Pins) -> String {
    let content = entry.packages.values().find_map(|record| record.pin.name());
    match entry.versions.values().next().or(content) {
        Some(text) => text.clone(),
        None => serde_json::json!(entry.engines).to_string(),
    }
}

fn version(entry: &Pins) -> Option<Version> {
    Version::parse_lenient(entry.versions.values().next()?).ok()
}
