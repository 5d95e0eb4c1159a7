//! Rewrites a `terragrunt.stack.hcl` so that Terragrunt evaluates it, but fetches and copies nothing.
//!
//! Each block gets an empty directory for its source, and a place of ours for its path. So all that it
//! generates is its file of values. One more block beside it gives its real source and path as values.

use super::file::EditedFile;
use crate::{
    syntax::{self, Block, Source},
    unit::quote,
};
use tf_base::{Place, Result, problem};
use tf_protocol::names::STACK_DIR;

/// The attributes that say what a block copies, and where to.
const ADDRESS: [&str; 4] = ["source", "path", "no_dot_terragrunt_stack", "no_validation"];

pub struct Rewritten {
    pub text: String,
    pub blocks: Vec<StackBlock>,
}

/// A `unit` or a `stack` block. The directories count from [`STACK_DIR`].
pub struct StackBlock {
    pub is_stack: bool,
    pub place: Place,
    /// Is made if the block generates anything, and then holds its values if it has any.
    pub values_dir: String,
    /// Its values are the block's [`ADDRESS`].
    pub address_dir: String,
}

/// The result generates only below `scratch` in [`STACK_DIR`], where `empty` must be an empty directory.
pub fn rewrite(name: &str, content: Vec<u8>, scratch: &str) -> Result<Rewritten> {
    let source = Source::decode(name, content)?;
    let body = syntax::whole_body(&source, |_, _| None)?;
    let (mut edited, mut added, mut blocks) =
        (EditedFile::new(source.clone()), String::new(), Vec::new());
    let empty = quote(&format!("./{STACK_DIR}/{scratch}/empty"));
    for block in &body.blocks {
        refuse_experiments(block)?;
        if !["unit", "stack"].contains(&block.kind.as_str()) {
            continue;
        }
        let (Some(written_source), Some(written_path)) = (block.get("source"), block.get("path"))
        else {
            let problem = problem!("this {} needs a source and a path", block.kind);
            return Err(problem.at(block.place()).fix("give it both"));
        };
        let number = blocks.len();
        let [values_dir, address_dir] =
            ["values", "address"].map(|part| format!("{scratch}/{part}{number}"));
        if let Some(written) = block.get("no_dot_terragrunt_stack") {
            edited.replace(written.span.clone(), " false".to_owned());
        }
        edited.replace(written_source.span.clone(), format!(" {empty}"));
        edited.replace(written_path.span.clone(), format!(" {}", quote(&values_dir)));

        let address = ADDRESS.iter().filter_map(|name| Some((name, block.get(name)?.text())));
        let address = String::from_iter(address.map(|(name, text)| format!("{name} = {text}\n")));
        added += &format!(
            "unit {0} {{\nsource = {empty}\npath = {0}\nvalues = {{\n{address}}}\n}}\n",
            quote(&address_dir)
        );
        let (is_stack, place) = (block.kind == "stack", block.place());
        blocks.push(StackBlock { is_stack, place, values_dir, address_dir });
    }
    let text = edited.finish().unwrap_or_else(|| source.text.clone());
    Ok(Rewritten { text: text + &added, blocks })
}

fn refuse_experiments(block: &Block) -> Result<()> {
    let inner = block.body.blocks_of("autoinclude").next();
    match Some(block).filter(|block| block.kind == "include").or(inner) {
        Some(block) => Err(problem!("{} blocks in a stack file are not supported", block.kind)
            .at(block.place())
            .fix("write the units in this file, and give them the paths of their dependencies as values")),
        None => Ok(()),
    }
}
