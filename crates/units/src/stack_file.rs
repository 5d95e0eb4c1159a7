//! Asks Terragrunt what the blocks of one stack file come to.

use crate::{WithoutEngine, command::WITHOUT_FILTER_FILES};
use serde::Deserialize;
use serde_json::Value;
use std::path::Path;
use tf_address::path;
use tf_base::{Context, Place, Result, files, problem};
use tf_config::{
    DiskTree, Scope, read_attributes,
    rewrite::stack_file::{self, StackBlock},
    unit,
};
use tf_protocol::{
    Template,
    names::{STACK_DIR, STACK_FILE, UNIT_FILE, VALUES_FILE},
};

/// Lies in the stack's directory while its file is evaluated.
const SCRATCH: &str = "rules_terraform-blocks";

/// A `unit` or a `stack` block.
pub(crate) struct Block {
    pub is_stack: bool,
    pub place: Place,
    /// Where it copies to.
    pub dir: String,
    /// A local one may lie in another copy. An error counts only if the block is wanted.
    pub source: Result<Template>,
    /// Whether its source must have the file of a unit, or that of a stack.
    pub is_validated: bool,
    /// False if it says `no_validation`, as one does that only copies some files.
    pub promises_unit: bool,
    /// The content of its file of values.
    pub values: Option<Vec<u8>>,
}

#[derive(Deserialize)]
struct Address {
    source: String,
    path: Value,
    no_dot_terragrunt_stack: Option<Value>,
    no_validation: Option<Value>,
}

/// The paths that [`WithoutEngine::blocks`] writes to.
pub(crate) fn written_paths(dir: &str) -> [String; 2] {
    [path::child(dir, STACK_FILE), path::child(dir, &format!("{STACK_DIR}/{SCRATCH}"))]
}

impl WithoutEngine<'_> {
    /// Those of the stack file in `dir`. Messages call it `shown`.
    pub(crate) fn blocks(&self, dir: &str, shown: &str) -> Result<Vec<Block>> {
        let [file, scratch] = written_paths(dir).map(|name| self.top.join(name));
        let original = fs_err::read(&file)?;
        let rewritten = stack_file::rewrite(shown, original.clone(), SCRATCH)?;
        fs_err::create_dir_all(scratch.join("empty"))?;
        files::write(&file, rewritten.text.as_bytes(), false)?;
        let generated = self.generate_in(&self.top.join(dir));
        // A unit may read it.
        files::write(&file, &original[..], false)?;
        generated.map_err(|errors| {
            // These quote our own text, so Terragrunt is shown the user's.
            let errors = self.native_error(&file, &scratch).unwrap_or(errors.text());
            problem!("Terragrunt cannot evaluate this stack file\n{errors}")
                .at(Place { file: shown.to_owned(), line: 1 })
                .fix("mend it, or supply the variable, file or credentials that it names")
        })?;

        let mut blocks = Vec::new();
        for block in rewritten.blocks {
            let place = block.place.clone();
            blocks.extend(self.read_block(dir, block).map_err(|problem| problem.at(place))?);
        }
        files::remove(&scratch)?;
        Ok(blocks)
    }

    /// Runs `terragrunt stack generate` for the file in `dir` alone.
    pub(crate) fn generate_in(&self, dir: &Path) -> Result<()> {
        let arguments = ["stack", "generate", "--no-stack-validate", "--filter=./ | type=stack"];
        self.run(dir, &arguments, &WITHOUT_FILTER_FILES).map(drop)
    }

    /// Has a unit in `scratch` read the stack file, which generates nothing.
    fn native_error(&self, file: &Path, scratch: &Path) -> Option<String> {
        let path = unit::quote(&files::slashed(file));
        let text = format!("locals {{\n  stack = read_terragrunt_config({path})\n}}\n");
        files::write(&scratch.join(UNIT_FILE), text.as_bytes(), false).ok()?;
        let errors = self.run(scratch, &["render"], &[]).err()?.text();
        let cause = errors.split_once("\"read_terragrunt_config\" failed: ")?.1.lines().next()?;
        Some(format!("    {cause}"))
    }

    /// `None` if Terragrunt has passed over it.
    fn read_block(&self, dir: &str, block: StackBlock) -> Result<Option<Block>> {
        let generated = DiskTree(self.top.join(dir).join(STACK_DIR));
        let values_dir = generated.0.join(&block.values_dir);
        if !values_dir.is_dir() {
            return Ok(None);
        }
        let attributes =
            read_attributes(&generated, &path::child(&block.address_dir, VALUES_FILE))?;
        let values = attributes.iter().map(|(name, expr)| Ok((name, Scope::constant(expr)?)));
        let address: Address = serde_json::from_value(values.collect::<Result<Value>>()?)
            .context("its source or its path is no text")
            .fix("correct it")?;
        // Terragrunt converts a number to a text, and a text to a bool.
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let is_set = |flag: &Option<Value>| flag.as_ref().is_some_and(|flag| text(flag) == "true");

        let written = text(&address.path);
        let inside = path::join("", &written).filter(|_| Path::new(&written).is_relative());
        let inside = inside.filter(|_| !written.trim().is_empty()).ok_or_else(|| {
            problem!("the path {written:?} does not lie in the stack's directory").fix("correct it")
        })?;
        let base = if is_set(&address.no_dot_terragrunt_stack) { "" } else { STACK_DIR };
        Ok(Some(Block {
            is_stack: block.is_stack,
            place: block.place,
            dir: path::child(dir, &path::child(base, &inside)),
            source: self.source_of(dir, &address.source),
            is_validated: !is_set(&address.no_validation) && !base.is_empty(),
            promises_unit: !is_set(&address.no_validation),
            values: files::read_if_present(&values_dir.join(VALUES_FILE))?,
        }))
    }

    /// To Terragrunt, a source is local if it exists.
    fn source_of(&self, dir: &str, written: &str) -> Result<Template> {
        let local = written.strip_prefix("file://").unwrap_or(written);
        match unit::path_in_workspace(local, self.top, dir) {
            Some(inside) if self.top.join(&inside).is_dir() => Ok(Template::Local(inside)),
            _ if unit::is_remote(written) => Ok(Template::Remote(written.to_owned())),
            Some(inside) => Err(problem!("its source is {inside}, which is no directory")
                .fix("correct the source, or run generate if it is right")),
            None => Err(problem!("its source {written:?} lies outside the workspace")
                .fix("move it there, or name it by its git address")),
        }
    }
}
