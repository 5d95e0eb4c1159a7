//! The files of rules_terraform itself, for the cases that check them.

use crate::Outcome;
use std::{path::Path, process::Command};

pub fn source(name: &str) -> String {
    fs_err::read_to_string(testkit::checkout().join(name)).unwrap()
}

pub fn sources(is_wanted: impl Fn(&str) -> bool) -> Vec<(String, String)> {
    let names = testkit::source_files().unwrap().into_iter().filter(|name| is_wanted(name));
    names.map(|name| (source(&name), name)).map(|(text, name)| (name, text)).collect()
}

pub fn xtask(arguments: &[&str]) -> Outcome {
    match std::env::var_os(testkit::BUILT_PROGRAMS) {
        Some(dir) => Outcome::of(Command::new(Path::new(&dir).join("xtask")).args(arguments)),
        None => Outcome::of(testkit::cargo().arg("xtask").args(arguments)),
    }
}

/// The blocks of a page that are marked with this language.
pub fn snippets(page: &str, language: &str) -> Vec<String> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned()))
        .collect()
}

/// The one block of a page that holds `text`.
#[track_caller]
pub fn snippet(page: &str, language: &str, text: &str) -> String {
    let mut found = snippets(&source(page), language);
    found.retain(|block| block.contains(text));
    assert_eq!(found.len(), 1, "blocks in {page} with {text:?}");
    found.remove(0)
}
