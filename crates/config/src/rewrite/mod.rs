//! Rewrites a module for a preview, in which some of what it reads is not known yet.
//!
//! The engines have no way to be given an unknown variable, or a state that is partly unknown. So each such
//! `variable` or `terraform_remote_state` block is taken out, and a call of a small module, its *stand-in*,
//! takes its place in every reference. No resource changes its address. The caller writes the stand-ins.

mod file;
pub mod mocks;
mod reach;
pub mod stack_file;
pub mod unit;

use crate::{
    Expr, Module, module,
    syntax::{
        self, Block,
        code::{Code, Mention},
    },
};
use file::{EditedFile, NewBody, block_text, replaced};
use std::collections::{BTreeMap, BTreeSet};
use tf_address::path;
use tf_base::{Place, Result};

const REMOTE_STATE: &str = "terraform_remote_state";

/// The name of a call is one of these, and then that of the block for which it stands.
const READ_CALL: &str = "previewed_terraform_remote_state_";
const VARIABLE_CALL: &str = "previewed_var_";
const VALUE_CALL: &str = "previewed_value_";
const GUARD_CALL: &str = "previewed_setting_";

/// The `source` of every such call. The list of installed modules says where each really is.
pub const STAND_IN_SOURCE: &str = "./preview";

/// What to take out of a module.
#[derive(Default)]
pub struct Replaced {
    /// The names of `terraform_remote_state` blocks.
    pub reads: BTreeSet<String>,
    pub variables: BTreeSet<String>,
    /// The outputs of those reads that may have an unknown part.
    pub unknown_outputs: BTreeSet<String>,
    /// Whether anything in the whole preview is unknown, so that providers have to be kept from it.
    pub has_unknowns: bool,
    pub is_root: bool,
}

#[derive(Default)]
pub struct Rewritten {
    /// The new text of each file that changes, by its name.
    pub files: BTreeMap<String, String>,
    /// By the name of the call.
    pub stand_ins: BTreeMap<String, StandIn>,
    /// The names of the reads in `check` blocks. They stay as they are, since no resource can use them.
    pub reads_in_checks: BTreeSet<String>,
}

pub enum StandIn {
    /// It takes a `terraform_remote_state`'s arguments, and gives its attributes.
    Read { has_depends_on: bool },
    /// Its output `value` is what this variable is to be given.
    Value { variable: String },
    /// Its output `value` is this variable, which these files declare. So the type and the validations hold.
    Variable { variable: String, files: BTreeMap<String, String> },
    /// It passes on a provider's setting as `value`, and fails if that is unknown.
    Guard { provider: String, place: Place },
}

/// Gives the engine's messages the names that the user has written.
pub fn with_original_names(text: &str, variables: &BTreeSet<String>) -> String {
    let mut text = text.replace(&format!("module.{READ_CALL}"), &format!("data.{REMOTE_STATE}."));
    for name in variables {
        text = text.replace(&format!("module.{VARIABLE_CALL}{name}.value"), &format!("var.{name}"));
    }
    text
}

fn schema(parent: &str, key: &str) -> Option<usize> {
    match (parent, key) {
        ("data", "lifecycle") | ("variable", "validation") => Some(0),
        _ => module::schema(parent, key),
    }
}

fn with_source(body: NewBody) -> NewBody {
    body.with("source", format!("\"{STAND_IN_SOURCE}\""))
}

fn read_name(block: &Block) -> Option<&String> {
    block.labels.get(1).filter(|_| block.kind == "data" && block.label() == REMOTE_STATE)
}

impl Module {
    pub fn rewritten(&self, replaced: &Replaced) -> Result<Rewritten> {
        let blocks = &self.whole_body().blocks;
        let own_reads =
            blocks.iter().filter_map(read_name).filter(|name| replaced.reads.contains(*name));
        let in_checks = self.whole_body().blocks_of("check").flat_map(|check| &check.body.blocks);
        let mut rewriter = Rewriter {
            module: self,
            replaced: Replaced {
                reads: own_reads.cloned().collect(),
                variables: replaced.variables.clone(),
                unknown_outputs: replaced.unknown_outputs.clone(),
                ..*replaced
            },
            result: Rewritten::default(),
        };
        rewriter.result.reads_in_checks = in_checks.filter_map(read_name).cloned().collect();
        let mut files = Vec::<EditedFile>::new();
        for (source, is_override) in &self.sources {
            let (body, mut file) =
                (syntax::whole_body(source, schema)?, EditedFile::new(source.clone()));
            let earlier = BTreeSet::from_iter(rewriter.result.stand_ins.keys().cloned());
            body.blocks.iter().for_each(|block| rewriter.block(block, &mut file));
            body.attributes.values().for_each(|expr| rewriter.redirect(expr, &mut file));
            // An override file cannot declare a call, but only add to one. The first file is no override.
            if let Some(first) = files.first_mut().filter(|_| *is_override) {
                for call in rewriter.result.stand_ins.keys().filter(|call| !earlier.contains(*call))
                {
                    first.add_call(call, &with_source(NewBody::default()));
                }
            }
            files.push(file);
        }
        for file in files {
            let name = path::split(&file.source.name).1.to_owned();
            rewriter.result.files.extend(file.finish().map(|text| (name, text)));
        }
        Ok(rewriter.result)
    }
}

struct Rewriter<'a> {
    module: &'a Module,
    replaced: Replaced,
    result: Rewritten,
}

impl Rewriter<'_> {
    fn block(&mut self, block: &Block, file: &mut EditedFile) {
        if let Some(name) = read_name(block).filter(|name| self.replaced.reads.contains(*name)) {
            self.replace_read(name, block, file);
        } else if block.kind == "variable" && self.replaced.variables.contains(block.label()) {
            self.replace_variable(block, file);
        } else if block.kind == "provider" && self.replaced.has_unknowns {
            self.guard_provider(block, file);
        } else {
            block.body.expressions().iter().for_each(|expr| self.redirect(expr, file));
        }
    }

    /// A block in an override file becomes an override of the call.
    fn replace_read(&mut self, name: &String, block: &Block, file: &mut EditedFile) {
        let text = |expr: &Expr| self.redirected_expression(expr);
        let arguments =
            ["backend", "config", "count", "defaults", "depends_on", "for_each", "workspace"];
        let mut body = NewBody::copy_of(block, &arguments, &text);
        // A call takes no conditions. The final plan checks them.
        for lifecycle in block.body.blocks_of("lifecycle").filter(|it| it.get("enabled").is_some())
        {
            body.blocks.push(("lifecycle", NewBody::copy_of(lifecycle, &["enabled"], &text)));
        }
        file.remove(block);
        let mut merged =
            self.module.whole_body().blocks.iter().filter(|it| read_name(it) == Some(name));
        let has_depends_on = merged.any(|it| it.get("depends_on").is_some());
        self.add_call(format!("{READ_CALL}{name}"), StandIn::Read { has_depends_on }, body, file);
    }

    fn replace_variable(&mut self, block: &Block, file: &mut EditedFile) {
        let (name, text) = (block.label(), |expr: &Expr| expr.text().to_owned());
        let mut body =
            NewBody::copy_of(block, &["ephemeral", "nullable", "sensitive", "type"], &text);
        // The stand-in has no other variables or locals. The final plan checks the validations that need them.
        let is_foreign = |mention: Mention| match &mention.names[..] {
            [first, second, ..] if first == "var" => second != name,
            [first, _, ..] => {
                ["data", "local", "module"].contains(&first.as_str())
                    || self.module.names_in_state.contains(&mention.names[..2].join("."))
            }
            _ => false,
        };
        for validation in block.body.blocks_of("validation") {
            if !validation.body.expressions().iter().flat_map(reach::mentions).any(is_foreign) {
                let copy = NewBody::copy_of(validation, &["condition", "error_message"], &text);
                body.blocks.push(("validation", copy));
            }
        }
        file.remove(block);

        let (call, variable) = (format!("{VARIABLE_CALL}{name}"), name.to_owned());
        if !self.result.stand_ins.contains_key(&call) {
            let value_call = format!("{VALUE_CALL}{name}");
            let given = NewBody::default()
                .with(name, file.expression(&format!("module.{value_call}.value")));
            self.add_call(
                value_call,
                StandIn::Value { variable: variable.clone() },
                NewBody::default(),
                file,
            );
            self.add_call(
                call.clone(),
                StandIn::Variable { variable, files: BTreeMap::new() },
                given,
                file,
            );
        }
        if let Some(StandIn::Variable { files, .. }) = self.result.stand_ins.get_mut(&call) {
            let declaration = block_text("variable", name, &body, file.source.is_json);
            files.insert(path::split(&file.source.name).1.to_owned(), declaration);
        }
    }

    /// A provider takes an unknown setting for one that is not set, and would plan against its default account.
    /// With the setting behind a guard, the engine fails before it configures the provider.
    fn guard_provider(&mut self, block: &Block, file: &mut EditedFile) {
        for code in block.body.expressions().iter().flat_map(Code::all_in) {
            if !reach::may_be_unknown(self.module, &self.replaced, code.mentions()) {
                self.redirect_code(&code, file);
                continue;
            }
            let call = format!("{GUARD_CALL}{}", self.result.stand_ins.len());
            let body = NewBody::default().with("value", code.encode(&self.redirected(&code)));
            let (provider, place) = (block.label().to_owned(), file.source.place(code.span.start));
            file.replace(code.span, file.expression(&format!("module.{call}.value")));
            self.add_call(call, StandIn::Guard { provider, place }, body, file);
        }
    }

    fn add_call(&mut self, name: String, stand_in: StandIn, body: NewBody, file: &mut EditedFile) {
        file.add_call(&name, &with_source(body));
        self.result.stand_ins.insert(name, stand_in);
    }

    fn redirect(&self, expr: &Expr, file: &mut EditedFile) {
        Code::all_in(expr).iter().for_each(|code| self.redirect_code(code, file));
    }

    fn redirect_code(&self, code: &Code, file: &mut EditedFile) {
        let text = self.redirected(code);
        if text != code.text {
            file.replace(code.span.clone(), code.encode(&text));
        }
    }

    fn redirected_expression(&self, expr: &Expr) -> String {
        let start = expr.span.start;
        let replacement = |code: Code| {
            (code.span.start - start..code.span.end - start, code.encode(&self.redirected(&code)))
        };
        let replacements = Code::all_in(expr).into_iter().map(replacement).collect();
        replaced(&expr.source.text[expr.span.clone()], replacements)
    }

    /// The text of `code`, with each reference to a replaced block leading to its stand-in.
    fn redirected(&self, code: &Code) -> String {
        let mut replacements = Vec::new();
        for mention in code.mentions() {
            if let Some(name) = self.replaced.read_in(&mention) {
                replacements.push((mention.spans[2].clone(), format!("module.{READ_CALL}{name}")));
            } else if let Some(name) = self.replaced.variable_in(&mention) {
                let reference = format!("module.{VARIABLE_CALL}{name}.value");
                replacements.push((mention.spans[1].clone(), reference));
            }
        }
        replaced(&code.text, replacements)
    }
}

impl Replaced {
    fn read_in<'m>(&self, mention: &'m Mention) -> Option<&'m String> {
        mention.name_after(&["data", REMOTE_STATE]).filter(|name| self.reads.contains(*name))
    }

    fn variable_in<'m>(&self, mention: &'m Mention) -> Option<&'m String> {
        mention.name_after(&["var"]).filter(|name| self.variables.contains(*name))
    }
}
