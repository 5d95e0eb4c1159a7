//! Edits one file of configuration, in either syntax. What stays keeps its line, so that the engine's
//! messages still lead to the user's own text.

use crate::{
    Expr,
    syntax::{Block, Source},
};
use serde_json::Value;
use std::{ops::Range, rc::Rc};

pub(super) struct EditedFile {
    pub source: Rc<Source>,
    replacements: Vec<(Range<usize>, String)>,
    added_blocks: Vec<String>,
}

/// The body of a new block. Each expression is text in the syntax of its file.
#[derive(Default)]
pub(super) struct NewBody {
    pub attributes: Vec<(String, String)>,
    pub blocks: Vec<(&'static str, NewBody)>,
}

impl EditedFile {
    pub fn new(source: Rc<Source>) -> Self {
        Self { source, replacements: Vec::new(), added_blocks: Vec::new() }
    }

    /// The spans of two calls must not overlap.
    pub fn replace(&mut self, span: Range<usize>, mut text: String) {
        let lines = |text: &str| text.matches('\n').count();
        let lost = lines(&self.source.text[span.clone()]).saturating_sub(lines(&text));
        text += &"\n".repeat(lost);
        self.replacements.push((span, text));
    }

    pub fn remove(&mut self, block: &Block) {
        let nothing = if self.source.is_json { "null" } else { "" };
        self.replace(block.extent.span.clone(), nothing.to_owned());
    }

    pub fn add_call(&mut self, name: &str, body: &NewBody) {
        self.added_blocks.push(block_text("module", name, body, self.source.is_json));
    }

    /// A native expression, as this file has to spell it.
    pub fn expression(&self, native: &str) -> String {
        if self.source.is_json {
            Value::from(format!("${{{native}}}")).to_string()
        } else {
            native.to_owned()
        }
    }

    /// The text with its replacements, for a file to which no block has been added.
    pub fn finish_in_place(self) -> String {
        replaced(&self.source.text, self.replacements)
    }

    /// `None` if nothing has changed.
    pub fn finish(self) -> Option<String> {
        if self.replacements.is_empty() && self.added_blocks.is_empty() {
            return None;
        }
        let (text, added) = (replaced(&self.source.text, self.replacements), self.added_blocks);
        if !self.source.is_json {
            return Some(format!("{text}\n{}", added.concat()));
        }
        // A file may also be an array of objects.
        let objects = text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let all = [vec![objects.unwrap_or(&text).to_owned()], added].concat();
        Some(format!("[{}]\n", all.join(",\n")))
    }
}

/// `text` with each span replaced.
pub(super) fn replaced(text: &str, mut replacements: Vec<(Range<usize>, String)>) -> String {
    replacements.sort_by_key(|(span, _)| span.start);
    let (mut result, mut at) = (String::new(), 0);
    for (span, new) in replacements {
        result += &text[at..span.start];
        result += &new;
        at = span.end;
    }
    result + &text[at..]
}

/// A whole file that holds one block.
pub(super) fn block_text(kind: &str, label: &str, body: &NewBody, is_json: bool) -> String {
    let label = Value::from(label);
    if is_json {
        format!("{{\"{kind}\": {{{label}: {}}}}}", body.json())
    } else {
        format!("{kind} {label} {}\n", body.native())
    }
}

impl NewBody {
    /// With those attributes of `block` that have these names. `text` gives each one's expression.
    pub fn copy_of(block: &Block, names: &[&str], text: &dyn Fn(&Expr) -> String) -> Self {
        let copy = |name: &&str| Some(((*name).to_owned(), text(block.get(name)?)));
        Self { attributes: names.iter().filter_map(copy).collect(), blocks: Vec::new() }
    }

    pub fn with(mut self, name: &str, expression: String) -> Self {
        self.attributes.push((name.to_owned(), expression));
        self
    }

    fn native(&self) -> String {
        let attributes =
            self.attributes.iter().map(|(name, value)| format!("  {name} = {value}\n"));
        let blocks = self.blocks.iter().map(|(kind, body)| format!("{kind} {}\n", body.native()));
        format!("{{\n{}}}", String::from_iter(attributes.chain(blocks)))
    }

    /// A key that repeats stands for several blocks.
    fn json(&self) -> String {
        let attributes = self.attributes.iter().map(|(name, value)| format!("\"{name}\": {value}"));
        let blocks = self.blocks.iter().map(|(kind, body)| format!("\"{kind}\": {}", body.json()));
        format!("{{{}}}", Vec::from_iter(attributes.chain(blocks)).join(", "))
    }
}
