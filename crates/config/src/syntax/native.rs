//! The outline of a file in HCL's native syntax.

use super::{
    Block, Body, File,
    scanner::{Flaw, Scanner},
    source::{Source, syntax_error},
};
use std::rc::Rc;
use tf_manifest::Problem;

/// Nothing that we read lies deeper, and a shallow tree is safe to clone and drop recursively.
const KEPT_DEPTH: usize = 4;

pub(super) fn outline(source: &Rc<Source>) -> Result<File, Problem> {
    let mut scanner = Scanner::new(&source.text);
    let body = read_body(source, &mut scanner)
        .map_err(|(at, what)| syntax_error(source.place(at), &what))?;
    Ok(File {
        body,
        path_uses: scanner.path_uses.into_iter().map(|span| source.expr(span)).collect(),
    })
}

fn read_body(source: &Rc<Source>, scanner: &mut Scanner) -> Result<Body, Flaw> {
    let mut top = Body::default();
    let mut open: Vec<(Block, usize)> = Vec::new();
    loop {
        scanner.skip_space(true)?;
        let start = scanner.at;
        match scanner.peek() {
            None => {
                return open
                    .pop()
                    .map_or(Ok(top), |(_, at)| Err((at, "this block is never closed".to_owned())));
            }
            Some(b'}') => {
                scanner.at += 1;
                let (block, _) =
                    open.pop().ok_or_else(|| (start, "this `}` closes nothing".to_owned()))?;
                if open.len() < KEPT_DEPTH {
                    innermost(&mut top, &mut open).blocks.push(block);
                }
            }
            Some(_) => {
                let mut words = read_words(source, scanner)?.into_iter();
                match (words.next(), scanner.peek()) {
                    (Some(name), Some(b'=')) if words.len() == 0 => {
                        scanner.at += 1;
                        let value_start = scanner.at;
                        scanner.skip_expression()?;
                        let value = source.expr(value_start..scanner.at);
                        if value.text().is_empty() {
                            return Err((start, format!("`{name}` has no value")));
                        }
                        innermost(&mut top, &mut open).attributes.insert(name, value);
                    }
                    (Some(kind), Some(b'{')) => {
                        scanner.at += 1;
                        let (labels, body) = (words.collect(), Body::default());
                        open.push((
                            Block { kind, labels, body, start: source.expr(start..start) },
                            start,
                        ));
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

fn innermost<'a>(top: &'a mut Body, open: &'a mut [(Block, usize)]) -> &'a mut Body {
    open.last_mut().map_or(top, |(block, _)| &mut block.body)
}

/// Reads an attribute's name, or a block's kind and labels.
fn read_words(source: &Rc<Source>, scanner: &mut Scanner) -> Result<Vec<String>, Flaw> {
    let mut words = Vec::new();
    loop {
        let start = scanner.at;
        if scanner.sees("\"") {
            scanner.skip_string()?;
            let quoted = source.expr(start..scanner.at);
            let unescaped = || quoted.parse(false).ok()?.as_str().map(str::to_owned);
            let word = quoted.plain_string().map(str::to_owned).or_else(unescaped);
            words.push(word.ok_or_else(|| (start, "a label must be a plain string".to_owned()))?);
        } else {
            match scanner.name() {
                "" => return Ok(words),
                name => words.push(name.to_owned()),
            }
        }
        scanner.skip_space(false)?;
    }
}
