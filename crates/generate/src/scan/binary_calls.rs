//! Finds what declares binaries in a BUILD file, whoever wrote it.

use super::mentions::{Load, Mentions, loads};
use crate::rule::{DIRECTIVE_MARK, role_of};
use std::ops::Range;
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
    /// The rule that it is, stands for or may call.
    pub rule: String,
    /// For a macro that no `map_kind` names, its file. It may not take the rule's attributes.
    pub unmapped_in: Option<String>,
}

/// `text` is that of the BUILD file in `dir`.
pub fn find(checkout: &Checkout, dir: &str, text: &str) -> Vec<BinaryCall> {
    let directives = &checkout.directories[dir].directives;
    let tokens = starlark::tokens(text);
    let loads = loads(&tokens, dir);
    let (mut calls, mut is_in_load) = (Vec::new(), false);
    let origins = Vec::from_iter(loads.iter().filter_map(|load| {
        let origin = as_rule(&load.symbol, directives).or_else(|| {
            let rule = rule_behind(checkout, directives, load)?;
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

/// The rule for binaries that a loaded symbol may come to call.
fn rule_behind(checkout: &Checkout, directives: &Directives, load: &Load) -> Option<String> {
    let symbols = Mentions::possible_for(checkout, load).symbols;
    let rules = symbols.iter().filter_map(|symbol| Some(as_rule(symbol, directives)?.rule));
    // More settings hold for a plain binary than for a unit.
    rules.min_by_key(|rule| rule == UNIT_RULE)
}
