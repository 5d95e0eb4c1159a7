//! Templates: quoted strings, heredocs, and the text of `templatefile` and `templatestring`.

use super::{Context, Names, Outcome, Scope, Typed, typed::check_size, unknown};
use crate::Expr;
use hcl::edit::{
    Decorated, Ident,
    expr::{Expression, ForIntro},
    parser,
    template::{Directive, Element, ForTemplateExpr, Strip, Template},
    visit::{self, Visit},
};
use std::collections::BTreeSet;
use tf_base::Result;

/// hcl-rs takes the indentation off a `<<-` heredoc by other rules than the engines. So it gets each
/// as a `<<` heredoc with this first line, which tells us to do it.
const INDENTED: &str = "\0indented\n";

pub fn parse(expr: &Expr, templates: bool) -> Result<Expression> {
    match mark_indented(expr.text()) {
        Some(marked) => Expr::from_text(expr.place(), &marked).parse(templates),
        None => expr.parse(templates),
    }
}

fn mark_indented(text: &str) -> Option<String> {
    let (before, rest) = text.split_once("<<-")?;
    let mut marked = before.to_owned();
    for part in rest.split("<<-") {
        marked += &match part.split_once('\n') {
            Some((name, body)) if Ident::try_new(name.trim_end_matches('\r')).is_ok() => {
                format!("<<{name}\n{INDENTED}{body}")
            }
            _ => format!("<<-{part}"),
        };
    }
    marked.contains(INDENTED).then_some(marked)
}

/// Undoes [`mark_indented`] in a literal, where `<<-` may only be text, as in a shell script.
fn unmarked(literal: &str) -> String {
    let mut text = String::new();
    for (index, part) in literal.split(INDENTED).enumerate() {
        if let Some(start) = text.rfind("<<").filter(|_| index > 0) {
            text.insert(start + 2, '-');
        }
        text += part;
    }
    text
}

impl Scope {
    pub(super) fn quoted_template(&self, template: &Template, context: Context) -> Outcome {
        self.trim_and_render(template, false, context)
    }

    pub(super) fn template(&self, template: &Template, context: Context) -> Outcome {
        self.trim_and_render(template, true, context)
    }

    /// Renders a template that may use only `variables`.
    pub(super) fn template_text(&self, text: &str, variables: &Typed, context: Context) -> Outcome {
        let marked = mark_indented(text);
        let template = parser::parse_template(marked.as_deref().unwrap_or(text))
            .map_err(|_| unknown("a template that cannot be read"))?;
        let mut names = Names::default();
        for (name, value) in variables.members()? {
            if Ident::try_new(name.as_str()).is_err() {
                return Err(unknown("a template whose variable has no valid name"));
            }
            names = names.with(name, value.clone());
        }
        // The engines refuse a missing variable even in a part that is not rendered.
        let mut used = UsedNames::default();
        used.visit_template(&template);
        if let Some(name) = used.read.difference(&used.bound).find(|name| names.get(name).is_none())
        {
            return Err(unknown(&format!("the template's variable {name:?}, which is not given,")));
        }
        let context = Context { names: &names, is_in_template: true, ..context };
        match template.as_single_element() {
            Some(Element::Interpolation(only)) => match self.value(&only.expr, context)? {
                Typed::Null(_) => Err(unknown("a template that is only a null")),
                value => Ok(value),
            },
            _ => self.template(&template, context),
        }
    }

    fn trim_and_render(&self, template: &Template, by_line: bool, context: Context) -> Outcome {
        let is_plain = |element: &Element| match element {
            Element::Literal(_) => true,
            Element::Interpolation(part) => part.strip == Strip::None,
            Element::Directive(_) => false,
        };
        let mut text = String::new();
        if !by_line && template.iter().all(is_plain) {
            self.render(template, &mut text, context)?;
        } else {
            let mut template = template.clone();
            trim(&mut template, by_line);
            self.render(&template, &mut text, context)?;
        }
        Ok(text.into())
    }

    fn render(&self, template: &Template, text: &mut String, context: Context) -> Outcome<()> {
        let context = context.deeper()?;
        for element in template {
            match element {
                Element::Literal(literal) => text.push_str(literal),
                Element::Interpolation(part) => {
                    *text += &self.value(&part.expr, context)?.path()?
                }
                Element::Directive(directive) => self.directive(directive, text, context)?,
            }
            check_size(text.len())?;
        }
        Ok(())
    }

    fn directive(&self, directive: &Directive, text: &mut String, context: Context) -> Outcome<()> {
        match directive {
            Directive::If(choice) => {
                if self.value(&choice.if_expr.cond_expr, context)?.bool()? {
                    self.render(&choice.if_expr.template, text, context)?;
                } else if let Some(other) = &choice.else_expr {
                    self.render(&other.template, text, context)?;
                }
            }
            Directive::For(each) => {
                let each = &each.for_expr;
                let collection = self.value(&each.collection_expr, context)?;
                let (key, value) = (each.key_var.as_deref(), &*each.value_var);
                for names in context.names.rounds(key, value, &collection)? {
                    self.render(&each.template, text, Context { names: &names, ..context })?;
                }
            }
        }
        Ok(())
    }
}

/// A template as the engines scan it, without its nesting.
enum Token<'a> {
    /// A literal, and its lines. In a quoted string the whole literal counts as one line.
    Text(&'a mut String, Vec<String>),
    /// An interpolation or a directive's tag.
    Tag(Strip),
}

fn scan<'a>(template: &'a mut Template, tokens: &mut Vec<Token<'a>>) {
    for element in template {
        match element {
            Element::Literal(text) => tokens.push(Token::Text(text.value_mut(), Vec::new())),
            Element::Interpolation(part) => tokens.push(Token::Tag(part.strip)),
            Element::Directive(directive) => match &mut **directive {
                Directive::If(choice) => {
                    tokens.push(Token::Tag(choice.if_expr.strip));
                    scan(&mut choice.if_expr.template, tokens);
                    if let Some(other) = &mut choice.else_expr {
                        tokens.push(Token::Tag(other.strip));
                        scan(&mut other.template, tokens);
                    }
                    tokens.push(Token::Tag(choice.endif_expr.strip));
                }
                Directive::For(each) => {
                    tokens.push(Token::Tag(each.for_expr.strip));
                    scan(&mut each.for_expr.template, tokens);
                    tokens.push(Token::Tag(each.endfor_expr.strip));
                }
            },
        }
    }
}

/// Takes away the spaces that `~` marks, which never reach past one line, and then the indentation.
fn trim(template: &mut Template, by_line: bool) {
    let mut tokens = Vec::new();
    scan(template, &mut tokens);
    let is_indented =
        matches!(tokens.first(), Some(Token::Text(text, _)) if text.starts_with(INDENTED));
    let strip_of = |token: &Token| if let Token::Tag(strip) = token { *strip } else { Strip::None };
    let strips = Vec::from_iter(tokens.iter().map(strip_of));
    for (at, token) in tokens.iter_mut().enumerate() {
        let Token::Text(text, lines) = token else { continue };
        let text = unmarked(text);
        lines.extend(text.split_inclusive(|c| by_line && c == '\n').map(str::to_owned));
        if let Some(first) = lines.first_mut().filter(|_| at > 0 && strips[at - 1].strip_end()) {
            *first = first.trim_start().to_owned();
        }
        let is_stripped = strips.get(at + 1).is_some_and(|strip| strip.strip_start());
        if let Some(last) = lines.last_mut().filter(|_| is_stripped) {
            *last = last.trim_end().to_owned();
        }
    }
    if is_indented {
        unindent(&mut tokens);
    }
    for token in tokens {
        if let Token::Text(text, lines) = token {
            *text = lines.concat();
        }
    }
}

fn unindent(tokens: &mut [Token]) {
    let (mut indented, mut starts_line) = (Vec::new(), true);
    for token in tokens {
        match token {
            Token::Tag(_) if starts_line => return,
            Token::Tag(_) => {}
            Token::Text(_, lines) => {
                for line in lines {
                    let ends_line = line.ends_with('\n');
                    if starts_line && !(ends_line && line.trim().is_empty()) {
                        indented.push(line);
                    }
                    starts_line = ends_line;
                }
            }
        }
    }
    let spaces = |line: &&mut String| line.chars().take_while(|c| c.is_whitespace()).count();
    let least = indented.iter().map(spaces).min().unwrap_or(0);
    for line in indented {
        *line = line.chars().skip(least).collect();
    }
}

/// The names that a template reads, and those that a `for` in it binds.
#[derive(Default)]
struct UsedNames {
    read: BTreeSet<String>,
    bound: BTreeSet<String>,
}

impl UsedNames {
    fn bind(&mut self, key: &Option<Decorated<Ident>>, value: &Decorated<Ident>) {
        self.bound.extend(key.iter().chain([value]).map(|name| name.as_str().to_owned()));
    }
}

impl Visit for UsedNames {
    fn visit_expr(&mut self, node: &Expression) {
        self.read.extend(node.as_variable().map(|name| name.as_str().to_owned()));
        visit::visit_expr(self, node);
    }

    fn visit_for_intro(&mut self, node: &ForIntro) {
        self.bind(&node.key_var, &node.value_var);
        visit::visit_for_intro(self, node);
    }

    fn visit_for_template_expr(&mut self, node: &ForTemplateExpr) {
        self.bind(&node.key_var, &node.value_var);
        visit::visit_for_template_expr(self, node);
    }
}
