//! The outline of a file in HCL's native syntax.

use super::{
    Block, Body, File,
    scanner::{Flaw, Scanner},
    source::{Source, plain_string, syntax_error},
};
use std::{borrow::Cow, rc::Rc};
use tf_base::{Problem, Result};

/// Nothing that we read lies deeper, and a shallow tree is safe to clone and drop recursively.
const KEPT_DEPTH: usize = 4;

/// The same where every attribute is wanted. Dynamic blocks take two levels each.
const WHOLE_DEPTH: usize = 64;

/// Unlike [`outline`], this keeps all that lies in resources.
pub(super) fn whole_body(source: &Rc<Source>) -> Result<Body> {
    read_body(source, &mut Scanner::new(&source.text), true)
        .map_err(|(at, what)| syntax_error(source.place(at), &what))
}

pub(super) fn outline(source: &Rc<Source>) -> Result<File, Problem> {
    let mut scanner = Scanner::new(&source.text);
    let body = read_body(source, &mut scanner, false)
        .map_err(|(at, what)| syntax_error(source.place(at), &what))?;
    let found = scanner.path_uses.into_iter().map(|span| source.expr(span));
    let (path_calls, path_uses) = super::calls_and_uses(found);
    Ok(File {
        source: Rc::clone(source),
        body,
        path_calls,
        path_uses,
        uses_absolute_path: source.uses_absolute_path(),
        uses_workspace: source.uses_workspace(),
        runs_commands: source.runs_commands(),
        runs_commands_in_plans: source.runs_commands_in_plans(),
    })
}

fn read_body<'a>(
    source: &'a Rc<Source>,
    scanner: &mut Scanner<'a>,
    keeps_all: bool,
) -> Result<Body, Flaw> {
    let kept_depth = if keeps_all { WHOLE_DEPTH } else { KEPT_DEPTH };
    let mut top = Body::default();
    let mut open: Vec<Block> = Vec::new();
    // Where each open block starts. The innermost may be ones that are not kept.
    let mut starts = Vec::new();
    let mut words = Vec::new();
    loop {
        scanner.skip_space(true)?;
        let start = scanner.at;
        match scanner.peek() {
            None => {
                return starts
                    .pop()
                    .map_or(Ok(top), |at| Err((at, "this block is never closed".to_owned())));
            }
            Some(b'}') => {
                scanner.at += 1;
                let opened =
                    starts.pop().ok_or_else(|| (start, "this `}` closes nothing".to_owned()))?;
                if let Some(mut block) = (open.len() > starts.len()).then(|| open.pop()).flatten() {
                    block.extent = source.expr(opened..scanner.at);
                    innermost(&mut top, &mut open).blocks.push(block);
                }
            }
            Some(_) => {
                read_words(source, scanner, &mut words)?;
                let is_kept = |name: &str| {
                    open.len() == starts.len() && (keeps_all || is_needed(&open, name))
                };
                match (&words[..], scanner.peek()) {
                    ([name], Some(b'=')) => {
                        scanner.at += 1;
                        let value_start = scanner.at;
                        scanner.skip_expression()?;
                        if source.text[value_start..scanner.at].trim_start().is_empty() {
                            return Err((start, format!("`{name}` has no value")));
                        }
                        if is_kept(name) {
                            let value = source.expr(value_start..scanner.at);
                            innermost(&mut top, &mut open)
                                .attributes
                                .insert(name.as_ref().to_owned(), value);
                        }
                    }
                    ([kind, labels @ ..], Some(b'{')) => {
                        scanner.at += 1;
                        if is_kept(kind) && open.len() < kept_depth {
                            open.push(Block {
                                kind: kind.as_ref().to_owned(),
                                labels: labels
                                    .iter()
                                    .map(|label| label.as_ref().to_owned())
                                    .collect(),
                                body: Body::default(),
                                extent: source.expr(start..start),
                            });
                        }
                        starts.push(start);
                    }
                    _ if scanner.sees("<<<<<<<") => {
                        return Err((start, "this is a merge conflict".to_owned()));
                    }
                    _ => {
                        return Err((
                            start,
                            "expected `name = value`, or a block with its `{`".to_owned(),
                        ));
                    }
                }
            }
        }
    }
}

/// Most of a configuration lies inside these blocks, and storing it would take most of the time.
fn is_needed(open: &[Block], name: &str) -> bool {
    let [block] = open else { return true };
    match block.kind.as_str() {
        "data" if crate::module::STATE_READERS.contains(&block.label()) => true,
        "resource" | "data" | "ephemeral" | "action" => {
            matches!(
                name,
                "provider" | "filename" | "source_dir" | "excludes" | "exclude_symlink_directories"
            )
        }
        "variable" | "output" => !matches!(name, "description" | "validation" | "precondition"),
        _ => true,
    }
}

fn innermost<'a>(top: &'a mut Body, open: &'a mut [Block]) -> &'a mut Body {
    open.last_mut().map_or(top, |block| &mut block.body)
}

/// Reads an attribute's name, or a block's kind and labels, in place of what `words` holds.
fn read_words<'a>(
    source: &'a Rc<Source>,
    scanner: &mut Scanner<'a>,
    words: &mut Vec<Cow<'a, str>>,
) -> Result<(), Flaw> {
    words.clear();
    loop {
        let start = scanner.at;
        if scanner.sees("\"") {
            scanner.skip_string()?;
            let plain = plain_string(&source.text[start..scanner.at]).map(Cow::from);
            let unescaped = || {
                Some(source.expr(start..scanner.at).parse(false).ok()?.as_str()?.to_owned().into())
            };
            words.push(
                plain
                    .or_else(unescaped)
                    .ok_or_else(|| (start, "a label must be a plain string".to_owned()))?,
            );
        } else {
            match scanner.name() {
                "" => return Ok(()),
                name => words.push(name.into()),
            }
        }
        scanner.skip_space(false)?;
    }
}
