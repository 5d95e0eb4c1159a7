//! Finds the references in an expression by their place in its text, so that they can be replaced.

use super::{Expr, scanner::Scanner};
use std::ops::Range;

/// A part of a file that the engine evaluates: a native expression, or one string of a JSON value.
pub(crate) struct Code {
    /// In the file.
    pub span: Range<usize>,
    /// A JSON string has lost its quotes and escapes, and is a template.
    pub text: String,
    pub is_json: bool,
}

/// Names with dots between them, such as `var.a.b`.
pub(crate) struct Mention {
    pub names: Vec<String>,
    /// For each name, the text from the start of the first up to its own end.
    pub spans: Vec<Range<usize>>,
    /// How many names it has before the first index. Those after it follow as if there were none.
    pub unindexed: usize,
}

impl Mention {
    /// The name that follows `prefix`, if it starts with that.
    pub fn name_after(&self, prefix: &[&str]) -> Option<&String> {
        let (start, rest) = self.names.split_at_checked(prefix.len())?;
        if start == prefix { rest.first() } else { None }
    }
}

impl Code {
    pub fn all_in(expr: &Expr) -> Vec<Self> {
        let text = &expr.source.text[expr.span.clone()];
        if !expr.source.is_json {
            return vec![Self { span: expr.span.clone(), text: text.to_owned(), is_json: false }];
        }
        let (mut found, mut at) = (Vec::new(), 0);
        while let Some(start) = text[at..].find('"').map(|offset| at + offset) {
            let mut strings = serde_json::Deserializer::from_str(&text[start..]).into_iter();
            let Some(Ok(string)) = strings.next() else { break };
            at = start + strings.byte_offset();
            let span = expr.span.start + start..expr.span.start + at;
            found.push(Self { span, text: string, is_json: true });
        }
        found
    }

    /// `text` as it has to stand in this one's place.
    pub fn encode(&self, text: &str) -> String {
        if self.is_json { serde_json::Value::from(text).to_string() } else { text.to_owned() }
    }

    pub fn mentions(&self) -> Vec<Mention> {
        // In JSON, `depends_on` names a data source with no `${`.
        let is_bare = self.text.starts_with("data.") && !self.text.contains([' ', '$']);
        let mut scanner = Scanner::new(&self.text);
        scanner.code = Some(Vec::new());
        // The engine reports an expression that is not whole.
        let _ = if self.is_json && !is_bare {
            scanner.skip_template()
        } else {
            scanner.skip_expression()
        };
        let mut code = vec![b' '; self.text.len()];
        for span in scanner.code.into_iter().flatten() {
            code[span.clone()].copy_from_slice(&self.text.as_bytes()[span]);
        }
        let mut mentions = mentions_in(&code);
        for mention in &mut mentions {
            let has_no_index = |span: &&Range<usize>| !self.text[(*span).clone()].contains('[');
            mention.unindexed = mention.spans.iter().take_while(has_no_index).count();
        }
        mentions
    }
}

fn mentions_in(code: &[u8]) -> Vec<Mention> {
    let starts_name = |byte: u8| byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii();
    let is_in_name = |byte: &&u8| starts_name(**byte) || byte.is_ascii_digit() || **byte == b'-';
    let (mut found, mut at) = (Vec::<Mention>::new(), 0);
    while at < code.len() {
        if !starts_name(code[at]) {
            at += 1;
            continue;
        }
        let end = at + code[at..].iter().take_while(is_in_name).count();
        let name = String::from_utf8_lossy(&code[at..end]).into_owned();
        let last = found.last().and_then(|mention| mention.spans.last().cloned());
        let between = code[last.as_ref().map_or(0, |last| last.end)..at].trim_ascii();
        match (found.last_mut(), last) {
            (Some(mention), Some(last)) if between == b"." => {
                mention.names.push(name);
                mention.spans.push(last.start..end);
            }
            // It is an attribute of what a splat or a number has given.
            _ if between.ends_with(b".") => {}
            _ => found.push(Mention {
                names: vec![name],
                spans: Vec::from_iter(Some(at..end)),
                unindexed: 0,
            }),
        }
        at = end;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use tf_base::Place;

    fn mentions(expr: &Expr) -> String {
        let all = Code::all_in(expr).into_iter().flat_map(|code| code.mentions());
        Vec::from_iter(all.map(|mention| mention.names.join("."))).join(" ")
    }

    #[test]
    fn only_code_holds_references() {
        let place = || Place { file: "main.tf".to_owned(), line: 1 };
        for (text, expected) in [
            (r#""var.a ${var.b} $${var.c} %{ if var.d }é%{ endif }""#, "var.b if var.d endif"),
            ("(data /* var.a */\n . b .c) # var.d", "data.b.c"),
            ("<<E\nvar.a ${-var.b}\nE", "var.b"),
            ("a.b[*].var.c", "a.b"),
            ("1-var.a-b", "var.a-b"),
        ] {
            assert_eq!(mentions(&Expr::from_text(place(), text)), expected, "{text}");
        }
        let json = r#"{"var.a": ["${f(\"var.b\", var.c)}", "data.d.e", "data.f is text"]}"#;
        assert_eq!(mentions(&Expr::from_json(place(), json)), "f var.c data.d.e");
    }
}
