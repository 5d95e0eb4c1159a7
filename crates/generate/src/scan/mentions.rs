//! Follows names through a BUILD file and the `.bzl` files that it loads, without running any of them.

use std::collections::BTreeSet;
use tf_address::path;
use tf_base::{Label, files, text};
use tf_workspace::{
    Checkout,
    starlark::{self, Token},
};

/// One symbol of a `load` statement.
pub struct Load {
    pub file: Label,
    pub symbol: String,
    /// What the file that loads it calls it.
    pub name: String,
}

pub fn loads(tokens: &[Token], package: &str) -> Vec<Load> {
    let mut loads = Vec::new();
    for start in (0..tokens.len()).filter(|index| is_at_top(&tokens[*index], "load")) {
        let inside = (start + 2..tokens.len()).take_while(|index| tokens[*index].depth > 0);
        let mut strings =
            inside.filter_map(|index| Some((index, starlark::unquote(tokens[index].text)?)));
        let Some((_, file)) = strings.next() else { continue };
        for (index, symbol) in strings {
            let name = if tokens[index - 1].text == "=" { tokens[index - 2].text } else { &symbol };
            loads.push(Load { file: full_label(&file, package), name: name.to_owned(), symbol });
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

/// The label without its repository, if it is in the workspace, even by its module's own name.
pub fn in_workspace(checkout: &Checkout, label: &Label) -> Option<Label> {
    let is_own = label.is_in_workspace() || {
        // `module` is the file's first call, so both of its names are among the strings up to its end.
        let text = read(checkout, "MODULE.bazel")?;
        let tokens = starlark::tokens(&text);
        let start = tokens.iter().position(|token| is_at_top(token, "module"))?;
        let close = tokens[start..].iter().find(|token| is_at_top(token, ")"))?;
        let strings = starlark::literals(&text[..close.start]);
        strings.into_iter().filter_map(starlark::unquote).any(|name| name == label.repository())
    };
    is_own.then(|| Label::of(label.package(), label.name()))
}

/// All that some names lead to. Another repository's files cannot be seen.
#[derive(Default)]
pub struct Mentions {
    /// The words and quoted strings in their definitions, and in those of the names there.
    pub words: BTreeSet<String>,
    /// The symbols that are loaded on the way.
    pub symbols: BTreeSet<String>,
    /// Whether a statement that is no plain definition counts for every name in its file.
    is_cautious: bool,
    /// The names that have been followed, each with its file.
    seen: BTreeSet<(Label, String)>,
}

impl Mentions {
    /// Leaves out nothing that the symbol could stand for, and may hold more.
    pub fn possible_for(checkout: &Checkout, load: &Load) -> Self {
        let mut mentions = Self { is_cautious: true, ..Self::default() };
        mentions.follow_load(checkout, load);
        mentions
    }

    /// For the expression `code` in `text`, which is the BUILD file of `dir`.
    pub fn of_expression(checkout: &Checkout, dir: &str, text: &str, code: &str) -> Self {
        let mut mentions = Self::default();
        let names = starlark::tokens(code).iter().map(|token| token.text).collect();
        mentions.follow(checkout, &Label::of(dir, "BUILD"), text, names);
        mentions
    }

    fn follow_load(&mut self, checkout: &Checkout, load: &Load) {
        self.symbols.insert(load.symbol.clone());
        if let Some(file) = in_workspace(checkout, &load.file)
            && let Some(text) = read(checkout, &file.file_path())
        {
            self.follow(checkout, &file, &text, vec![&load.symbol]);
        }
    }

    fn follow(&mut self, checkout: &Checkout, file: &Label, text: &str, names: Vec<&str>) {
        let tokens = starlark::tokens(text);
        let loads = loads(&tokens, file.package());
        let goes_on = |last: &Token, next: &Token| {
            let starts_line = text[..next.start].ends_with('\n') && last.text != "\\";
            !starts_line || next.depth > 0 || ")]}".contains(next.text)
        };
        let statements = Vec::from_iter(tokens.chunk_by(goes_on));
        let mut pending = names;
        if self.is_cautious {
            let unclear = statements.iter().filter(|statement| !is_plain(statement));
            pending.extend(unclear.copied().flatten().map(|token| token.text));
        }
        while let Some(name) = pending.pop() {
            if !self.seen.insert((file.clone(), name.to_owned())) {
                continue;
            }
            self.words.insert(name.to_owned());
            for load in loads.iter().filter(|load| load.name == name) {
                self.follow_load(checkout, load);
            }
            for statement in &statements {
                if let [first, second, body @ ..] = statement
                    && ((first.text, second.text) == (name, "=")
                        || (first.text, second.text) == ("def", name))
                {
                    pending.extend(body.iter().map(|token| token.text));
                }
            }
        }
    }
}

/// Whether the statement cannot bear on any name but the one that it defines or loads.
fn is_plain(statement: &[Token]) -> bool {
    let has = |text: &str| statement.iter().any(|token| token.text == text);
    match statement {
        [first, ..] if first.text == "def" => true,
        [first, ..] if first.text == "load" => !has(";"),
        // A call may change a list or a dict that has another name.
        [_, second, ..] if second.text == "=" => !has(";") && !has("("),
        _ => false,
    }
}

fn is_at_top(token: &Token, text: &str) -> bool {
    token.depth == 0 && token.text == text
}

/// Bazel cannot load the package either, if this file cannot be read.
fn read(checkout: &Checkout, file: &str) -> Option<String> {
    let content = files::read_if_present(&checkout.top.join(path::join("", file)?)).ok()??;
    Some(text::decode(&content))
}
