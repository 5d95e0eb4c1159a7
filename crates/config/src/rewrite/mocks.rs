//! Rewrites the `dependency` blocks in the files of a Terragrunt unit, to find out what their mocks do.

use super::file::EditedFile;
use crate::{
    Expr, MemoryTree, Scope,
    syntax::{Block, File},
    unit::quote,
};
use std::collections::BTreeMap;
use tf_base::{Place, Problem, Result};

const COMMAND_CALL: &str = "get_terraform_command()";

/// What Terragrunt looks for among the allowed commands while it renders.
const RENDER_COMMANDS: &str = r#"["render", ""]"#;

const ALLOWED: &str = "mock_outputs_allowed_terraform_commands";

/// The first argument of a program that is told of a block. Its number and its `enabled` follow.
pub const ENABLED_REPORT: &str = "dependency-is-enabled";

/// The new text of each file that changes.
pub type Rewritten = BTreeMap<String, String>;

pub struct UnitFiles {
    files: Vec<(String, File)>,
    pub blocks: Vec<DependencyBlock>,
    /// The files that mention mocks and that we cannot parse, each with the reason. Terragrunt may be able to.
    pub unparsed: BTreeMap<String, Problem>,
}

pub struct DependencyBlock {
    pub file: String,
    block: Block,
}

impl DependencyBlock {
    pub fn name(&self) -> &str {
        self.block.label()
    }

    pub fn place(&self) -> Place {
        self.block.place()
    }

    pub fn has_mocks(&self) -> bool {
        self.block.get("mock_outputs").is_some()
    }

    pub fn may_be_disabled(&self) -> bool {
        self.block.get("enabled").is_some_and(|enabled| enabled.text() != "true")
    }

    /// Whether it lists the commands that may use its mocks, in plain words and without this one.
    pub fn forbids_mocks_in(&self, command: &str) -> bool {
        let allowed = self.block.get(ALLOWED).and_then(|list| Scope::constant(list).ok());
        let allowed = allowed.as_ref().and_then(|list| list.as_array());
        allowed.is_some_and(|list| !list.is_empty() && list.iter().all(|name| name != command))
    }
}

impl UnitFiles {
    pub fn read(tree: &MemoryTree) -> Self {
        let schema = |outer: &str, key: &str| match (outer, key) {
            ("", "dependency") => Some(1),
            ("", "locals" | "dependencies") => Some(0),
            _ => None,
        };
        let (mut files, mut unparsed) = (Vec::new(), BTreeMap::new());
        for (name, content) in &tree.files {
            match File::read(tree, name, schema) {
                Ok(file) => files.push((name.clone(), file)),
                Err(why) if String::from_utf8_lossy(content).contains("mock_outputs") => {
                    unparsed.insert(name.clone(), why);
                }
                Err(_) => {}
            }
        }
        let mut blocks = Vec::new();
        for (name, file) in &files {
            let own = file.body.blocks_of("dependency").cloned();
            blocks.extend(own.map(|block| DependencyBlock { file: name.clone(), block }));
        }
        Self { files, blocks, unparsed }
    }

    /// Whether a block may take some of its attributes from another of its name.
    pub fn may_merge_deeply(&self) -> bool {
        self.files.iter().any(|(name, _)| self.includes_deeply(name))
    }

    pub fn includes_deeply(&self, name: &str) -> bool {
        let is_deep =
            |strategy: &Expr| !matches!(strategy.plain_string(), Some("shallow" | "no_merge"));
        self.files.iter().filter(|(other, _)| other == name).any(|(_, file)| {
            let in_json = file.body.attributes.get("include");
            in_json.is_some_and(|include| include.text().contains("merge_strategy"))
                || file
                    .body
                    .blocks_of("include")
                    .filter_map(|it| it.get("merge_strategy"))
                    .any(is_deep)
        })
    }

    pub fn ask_for_the_command(&self) -> bool {
        let asks =
            |text: &str| text.contains(COMMAND_CALL) || text.contains("get_terraform_cli_args");
        self.files.iter().any(|(_, file)| asks(&file.source.text))
    }

    /// Whether the outputs that another file reads may decide which dependencies there are.
    pub fn may_choose_by_outputs(&self) -> bool {
        let blocks = self.files.iter().flat_map(|(_, file)| &file.body.blocks);
        let choosing = ["locals", "dependency", "dependencies"];
        let attributes = blocks
            .filter(|block| choosing.contains(&block.kind.as_str()))
            .flat_map(|block| &block.body.attributes);
        attributes
            .filter(|(name, _)| !name.starts_with("mock_outputs"))
            .any(|(_, expr)| expr.text().contains("outputs") || expr.text().contains("inputs"))
    }

    /// The blocks whose mocks Terragrunt may give to the command although they are enabled.
    pub fn risky_blocks(&self, command: &str) -> Vec<&DependencyBlock> {
        let is_risky = |one: &&DependencyBlock| {
            let allows = |other: &DependencyBlock| {
                other.block.get(ALLOWED).is_some() && !other.forbids_mocks_in(command)
            };
            one.has_mocks() && (!one.forbids_mocks_in(command) || self.merged_with(one).any(allows))
        };
        self.blocks.iter().filter(is_risky).collect()
    }

    fn merged_with<'s>(
        &'s self,
        one: &'s DependencyBlock,
    ) -> impl Iterator<Item = &'s DependencyBlock> {
        let is_deep = self.may_merge_deeply();
        self.blocks
            .iter()
            .filter(move |other| is_deep && other.name() == one.name() && other.file != one.file)
    }

    /// Has each block that may be disabled tell `program` whether it is.
    pub fn reporting_to(&self, program: &str, command: &str) -> Result<Rewritten> {
        self.rewrite(Some(command), &|number, one| {
            let Some(enabled) = one.block.get("enabled").filter(|_| one.may_be_disabled()) else {
                return Ok(None);
            };
            let (enabled, program) = (native_text(enabled)?, quote(program));
            let words = format!(
                r#"{program}, "{ENABLED_REPORT}", "{number}", jsonencode(tobool({enabled}))"#
            );
            Ok(Some((
                "enabled",
                format!(r#"[{enabled}, run_cmd("--terragrunt-quiet", {words})][0]"#),
            )))
        })
    }

    /// Has `render` use the mocks that `command` would use.
    pub fn as_seen_by(&self, command: &str) -> Result<Rewritten> {
        self.rewrite(Some(command), &|_, _| Ok(None))
    }

    /// Has `other` use the mocks that `command` may use.
    pub fn lending_mocks(&self, command: &str, other: &str) -> Result<Rewritten> {
        self.rewrite(None, &|_, one| {
            let list = one.block.get(ALLOWED).filter(|_| !one.forbids_mocks_in(command));
            list.map(|list| {
                Ok((ALLOWED, also_allowing(list, command, &format!("[{}]", quote(other)))?))
            })
            .transpose()
        })
    }

    /// Leaves no mocks to an enabled block. `is_disabled` tells what a block comes to once it is merged, if
    /// that is known. With `is_for_render`, this does what [`Self::as_seen_by`] does too.
    pub fn without_mocks(
        &self,
        command: &str,
        is_for_render: bool,
        is_disabled: &dyn Fn(&DependencyBlock) -> Option<bool>,
    ) -> Result<Rewritten> {
        let risky = self.risky_blocks(command);
        self.rewrite(Some(command).filter(|_| is_for_render), &|_, one| {
            let is_risky = risky.iter().any(|other| std::ptr::eq(*other, one));
            let Some(mocks) = one.block.get("mock_outputs").filter(|_| is_risky) else {
                return Ok(None);
            };
            let may_be_overruled = self.merged_with(one).any(|other| {
                other.block.get("enabled").is_some() && self.includes_deeply(&other.file)
            });
            let new = match (is_disabled(one), one.block.get("enabled")) {
                (Some(true), _) => return Ok(None),
                // Unlike a conditional, an index does not make the two types agree.
                (None, Some(enabled)) if !may_be_overruled => format!(
                    "[{{}}, {}][tobool({}) == false ? 1 : 0]",
                    native_text(mocks)?,
                    native_text(enabled)?
                ),
                _ => "{}".to_owned(),
            };
            Ok(Some(("mock_outputs", new)))
        })
    }

    /// `change` may give a block one attribute's new expression. `render` is to stand for `rendered_command`.
    fn rewrite(&self, rendered_command: Option<&str>, change: &Change) -> Result<Rewritten> {
        let mut rewritten = Rewritten::new();
        for (name, file) in &self.files {
            let mut edited = EditedFile::new(file.source.clone());
            for (number, one) in self.blocks.iter().enumerate().filter(|(_, one)| one.file == *name)
            {
                let mut changes = Vec::from_iter(change(number, one)?);
                if let Some((command, list)) = rendered_command.zip(one.block.get(ALLOWED))
                    && !one.forbids_mocks_in(command)
                {
                    changes.push((ALLOWED, also_allowing(list, command, RENDER_COMMANDS)?));
                }
                for (attribute, new) in changes {
                    if let Some(old) = one.block.get(attribute) {
                        edited.replace(old.span.clone(), format!(" {}", edited.expression(&new)));
                    }
                }
            }
            let mut text = edited.finish_in_place();
            if let Some(command) = rendered_command {
                let quoted = quote(command);
                let quoted = if file.source.is_json { quoted.replace('"', "\\\"") } else { quoted };
                text = text.replace(COMMAND_CALL, &quoted);
            }
            if text != file.source.text {
                rewritten.insert(name.clone(), text);
            }
        }
        Ok(rewritten)
    }
}

type Change<'a> = dyn Fn(usize, &DependencyBlock) -> Result<Option<(&'static str, String)>> + 'a;

/// The `list` of allowed commands, and the list `others` too if that has `command`.
fn also_allowing(list: &Expr, command: &str, others: &str) -> Result<String> {
    let (list, command) = (native_text(list)?, quote(command));
    Ok(format!("try(flatten([{list}, contains({list}, {command}) ? {others} : []]), {list})"))
}

/// The expression in the native syntax, in a form that can stand inside another.
fn native_text(expr: &Expr) -> Result<String> {
    let text =
        if expr.source.is_json { expr.parse(true)?.to_string() } else { expr.text().to_owned() };
    // A comment and a heredoc go on to the end of their line.
    let needs_newline = ["#", "//", "<<"].iter().any(|mark| text.contains(mark));
    Ok(if needs_newline { format!("({text}\n)") } else { format!("({text})") })
}
