//! Our version of one `.terraformignore`: the user's rules, and then ours. The last rule
//! that matches a path decides.

use std::path::{MAIN_SEPARATOR, Path};
use tf_base::{Result, files, text};
use tf_protocol::names::IGNORE_FILE;

pub struct IgnoreFile {
    users: Option<Vec<u8>>,
    ours: Vec<String>,
}

impl IgnoreFile {
    pub fn new(users: Option<Vec<u8>>) -> Self {
        Self { users, ours: Vec::new() }
    }

    /// `path` counts from the file's directory. If it ends in `/`, it covers all that is below.
    pub fn exclude(&mut self, path: &str) {
        self.ours.push(pattern_for(path));
    }

    pub fn exclude_all_that_start_with(&mut self, start: &str) {
        self.ours.push(pattern_for(start) + "*");
    }

    /// Has `path` uploaded whatever the user's rules say.
    pub fn include(&mut self, path: &str) {
        let Some(users) = &self.users else { return };
        // The engine skips a whole directory for a rule such as `dir/*`, but only if no `!` rule
        // follows. Ours will, so this says outright what the user's last rules have meant so far.
        if !self.ours.iter().any(|rule| rule.starts_with('!')) {
            let users = text::decode(users);
            let last_rules =
                users.lines().rev().map(str::trim).take_while(|rule| !rule.starts_with('!'));
            let directories = last_rules.filter_map(|rule| rule.strip_suffix('*'));
            let directories =
                directories.filter(|rule| rule.len() > 1 && rule.ends_with(MAIN_SEPARATOR));
            self.ours.extend(directories.map(str::to_owned));
        }
        self.ours.push(format!("!{}", pattern_for(path)));
    }

    pub fn is_changed(&self) -> bool {
        !self.ours.is_empty()
    }

    /// Always a real file, because newer engines pass over one that is a link out of the top.
    pub fn write(mut self, file: &Path) -> Result<()> {
        let mut content = match &self.users {
            None if !self.is_changed() => return Ok(()),
            users => text::without_bom(users.as_deref().unwrap_or_default()).to_vec(),
        };
        if self.is_changed() {
            self.exclude(IGNORE_FILE);
            content.extend(format!("\n{}\n", self.ours.join("\n")).bytes());
        }
        Ok(files::write(file, &content[..], false)?)
    }
}

/// The engines turn a pattern into a regular expression, and trim the line.
fn pattern_for(path: &str) -> String {
    let mut pattern = String::from(MAIN_SEPARATOR);
    for c in path.chars() {
        match c {
            '/' => pattern.push(MAIN_SEPARATOR),
            c if c.is_whitespace() || c.is_control() => pattern.push('?'),
            c if !c.is_ascii_punctuation() || "._-~@".contains(c) => pattern.push(c),
            // Where the backslash separates paths, it escapes nothing.
            _ if MAIN_SEPARATOR == '\\' => pattern.push('?'),
            c => pattern.extend(['\\', c]),
        }
    }
    pattern
}
