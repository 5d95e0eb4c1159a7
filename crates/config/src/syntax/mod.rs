//! The outline of a file in either syntax: its blocks, and where each attribute's expression lies.

pub(crate) mod code;
mod json;
mod native;
mod scanner;
mod source;

pub use json::Schema;
pub use source::Expr;

use crate::Tree;
pub(crate) use source::{Source, from_json};

use std::{collections::BTreeMap, rc::Rc};
use tf_base::{Place, Problem, Result};

pub type Attributes = BTreeMap<String, Expr>;

/// The functions with which a configuration makes an absolute path, or takes a name out of one.
pub(crate) const PATH_FUNCTIONS: [&str; 7] =
    ["abspath", "basename", "regex", "regexall", "replace", "split", "trimprefix"];

pub struct File {
    pub(crate) source: Rc<Source>,
    pub body: Body,
    /// Every call of a function that reads files, and every string with `../` in it.
    pub path_uses: Vec<Expr>,
    /// Every call of one of [`PATH_FUNCTIONS`].
    pub path_calls: Vec<Expr>,
    pub uses_absolute_path: bool,
    pub runs_commands: bool,
    pub runs_commands_in_plans: bool,
    pub uses_workspace: bool,
}

#[derive(Clone, Default)]
pub struct Body {
    pub attributes: Attributes,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub body: Body,
    /// All of it. In JSON that is only its body.
    pub(crate) extent: Expr,
}

impl Body {
    /// Those of its blocks too.
    pub fn expressions(&self) -> Vec<Expr> {
        let nested = self.blocks.iter().flat_map(|block| block.body.expressions());
        self.attributes.values().cloned().chain(nested).collect()
    }

    /// A file of backend settings may have a block such as `workspaces`. Its attributes get names with a dot.
    fn flattened(self) -> Attributes {
        let mut all = self.attributes;
        for Block { kind, body, .. } in self.blocks {
            all.extend(
                body.attributes.into_iter().map(|(name, value)| (format!("{kind}.{name}"), value)),
            );
        }
        all
    }

    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }
}

impl Block {
    pub fn place(&self) -> Place {
        self.extent.place()
    }

    /// The first label, which is a name or a type.
    pub fn label(&self) -> &str {
        self.labels.first().map_or("", String::as_str)
    }

    pub fn get(&self, attribute: &str) -> Option<&Expr> {
        self.body.attributes.get(attribute)
    }
}

impl File {
    /// A `name` that ends in `.json` picks the JSON syntax, whose blocks `schema` tells apart.
    pub fn parse(name: &str, bytes: Vec<u8>, schema: Schema) -> Result<Self, Problem> {
        let source = Source::decode(name, bytes)?;
        if source.is_json { json::outline(&source, schema) } else { native::outline(&source) }
    }

    pub fn read(tree: &dyn Tree, path: &str, schema: Schema) -> Result<Self, Problem> {
        let name = tree.describe(path);
        let bytes =
            tree.read(path).map_err(|why| Problem::new(format!("cannot read {name}: {why}")))?;
        Self::parse(&name, bytes, schema)
    }
}

/// All blocks and attributes of a file, also those that a [`File`] passes over.
pub(crate) fn whole_body(source: &Rc<Source>, schema: Schema) -> Result<Body> {
    if source.is_json {
        Ok(json::outline(source, schema)?.body)
    } else {
        native::whole_body(source)
    }
}

/// Reads a file of assignments, such as a `.tfvars` file.
pub fn read_attributes(tree: &dyn Tree, path: &str) -> Result<Attributes, Problem> {
    Ok(File::read(tree, path, |_, _| None)?.body.flattened())
}

/// The same, for a file that has been read already.
pub fn parse_attributes(name: &str, bytes: Vec<u8>) -> Result<Attributes> {
    Ok(File::parse(name, bytes, |_, _| None)?.body.flattened())
}

/// Divides what the scanner has found into a file's `path_calls` and its `path_uses`.
fn calls_and_uses(found: impl IntoIterator<Item = Expr>) -> (Vec<Expr>, Vec<Expr>) {
    let is_call = |expr: &Expr| {
        expr.text().split_once('(').is_some_and(|(name, _)| PATH_FUNCTIONS.contains(&name))
    };
    found.into_iter().partition(is_call)
}
