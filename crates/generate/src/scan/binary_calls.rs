//! Finds what declares binaries in a BUILD file, whoever wrote it.

use crate::rule::{DIRECTIVE_MARK, role_of};
use std::{collections::BTreeSet, ops::Range};
use tf_address::path;
use tf_base::{Label, files};
use tf_workspace::{
    Checkout, Directives, UNIT_RULE,
    starlark::{self, Piece, Token},
};

pub struct BinaryCall {
    pub function: String,
    pub origin: Origin,
    /// Where it stands in the text.
    pub range: Range<usize>,
    /// Empty if the function is only mentioned, as in `declare = terraform_binary`.
    pub arguments: Vec<Piece>,
}

/// What is known of a function that declares binaries.
#[derive(Clone)]
pub struct Origin {
    /// The rule that it is, stands for or calls.
    pub rule: String,
    /// For a macro that no `map_kind` names, its file. It may not take the rule's attributes.
    pub unmapped_in: Option<String>,
}

/// `text` is that of the BUILD file in `dir`.
pub fn find(checkout: &Checkout, dir: &str, text: &str) -> Vec<BinaryCall> {
    let directives = &checkout.directories[dir].directives;
    let (tokens, loads) = (starlark::tokens(text), loads(text, dir));
    let (mut calls, mut is_in_load) = (Vec::new(), false);
    let origins = Vec::from_iter(loads.iter().filter_map(|load| {
        let origin = as_rule(&load.symbol, directives).or_else(|| {
            let rule = rule_behind(checkout, directives, load, &mut BTreeSet::new())?;
            Some(Origin { rule, unmapped_in: Some(load.file.to_string()) })
        });
        Some((load.name.as_str(), origin?))
    }));
    for (index, token) in tokens.iter().enumerate() {
        if token.depth == 0 && token.text != "(" {
            is_in_load = token.text == "load";
        }
        let loaded = origins.iter().find(|(name, _)| *name == token.text);
        let origin = as_rule(token.text, directives).or(loaded.map(|(_, origin)| origin.clone()));
        let next = tokens.get(index + 1).map_or("", |next| next.text);
        let Some(origin) = origin.filter(|_| !is_in_load && next != "=") else { continue };
        let close = tokens.iter().skip(index + 2).find(|later| later.depth == token.depth);
        let close = close.filter(|_| next == "(");
        let inside = close.map(|close| &text[tokens[index + 1].end()..close.start]);
        calls.push(BinaryCall {
            function: token.text.to_owned(),
            origin,
            range: token.start..close.map_or(token.end(), Token::end),
            arguments: inside.and_then(|inside| starlark::split(inside, ',')).unwrap_or_default(),
        });
    }
    calls
}

pub fn is_from_directive(piece: &Piece) -> bool {
    piece.after.trim_end() == DIRECTIVE_MARK
}

/// The names of a call's arguments, except those that hold only what a directive has put there.
pub fn own_arguments(call: &Piece) -> Vec<String> {
    let arguments = call.as_call().map(|(_, arguments)| arguments).unwrap_or_default();
    let own = arguments.iter().filter(|argument| !is_from_directive(argument));
    let is_own = |code: &str| {
        let items = starlark::items(code);
        items.is_empty() || !items.iter().all(is_from_directive)
    };
    let keywords = own.filter_map(Piece::as_keyword).filter(|(_, code)| is_own(code));
    keywords.map(|(name, _)| name.to_owned()).collect()
}

fn as_rule(function: &str, directives: &Directives) -> Option<Origin> {
    let rule = crate::rule::unmapped_kind(function, directives).to_owned();
    matches!(role_of(function, directives), Some("binary" | UNIT_RULE))
        .then_some(Origin { rule, unmapped_in: None })
}

/// One symbol of a `load` statement.
struct Load {
    file: Label,
    symbol: String,
    /// What the file that loads it calls it.
    name: String,
}

fn loads(text: &str, package: &str) -> Vec<Load> {
    let mut loads = Vec::new();
    for statement in starlark::split(text, '\n').unwrap_or_default() {
        let Some(("load", arguments)) = statement.as_call() else { continue };
        let Some(file) = arguments.first().and_then(|file| starlark::unquote(&file.code)) else {
            continue;
        };
        let file = full_label(&file, package);
        for argument in &arguments[1..] {
            let (name, code) = argument.as_keyword().unzip();
            let Some(symbol) = starlark::unquote(code.unwrap_or(&argument.code)) else { continue };
            let name = name.unwrap_or(&symbol).to_owned();
            loads.push(Load { file: file.clone(), symbol, name });
        }
    }
    loads
}

/// A label as it is written in `package`.
pub fn full_label(text: &str, package: &str) -> Label {
    if text.starts_with(['@', '/']) {
        Label::new(text)
    } else {
        Label::of(package, text.trim_start_matches(':'))
    }
}

/// The rule for binaries that a loaded macro comes to call. Another repository's files cannot be seen.
fn rule_behind(
    checkout: &Checkout,
    directives: &Directives,
    load: &Load,
    seen: &mut BTreeSet<(Label, String)>,
) -> Option<String> {
    let file = path::join("", &load.file.file_path()).filter(|_| load.file.is_in_workspace())?;
    // Bazel cannot load the package either, if this file cannot be read.
    let text = files::read_text_if_present(&checkout.top.join(file)).ok()??;
    let (tokens, loads) = (starlark::tokens(&text), loads(&text, load.file.package()));
    let goes_on = |_: &Token, next: &Token| {
        next.depth > 0 || ")]}".contains(next.text) || !text[..next.start].ends_with('\n')
    };
    let statements = Vec::from_iter(tokens.chunk_by(goes_on));
    let mut pending = vec![load.symbol.as_str()];
    while let Some(name) = pending.pop() {
        if !seen.insert((load.file.clone(), name.to_owned())) {
            continue;
        }
        if let Some(inner) = loads.iter().find(|inner| inner.name == name) {
            let rule = as_rule(&inner.symbol, directives).map(|origin| origin.rule);
            let rule = rule.or_else(|| rule_behind(checkout, directives, inner, seen));
            if rule.is_some() {
                return rule;
            }
        }
        for statement in &statements {
            if let [first, second, body @ ..] = statement
                && (first.text == name || (first.text == "def" && second.text == name))
            {
                pending.extend(body.iter().map(|token| token.text));
            }
        }
    }
    None
}
