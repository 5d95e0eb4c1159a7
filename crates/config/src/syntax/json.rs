//! The outline of a file in HCL's JSON syntax.

use super::{
    Block, Body, Expr, File,
    scanner::Scanner,
    source::{Source, syntax_error},
};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::{Value, value::RawValue};
use std::{fmt, rc::Rc};
use tf_base::{Place, Problem, Result};

/// JSON cannot tell a block from an attribute. Given the enclosing block's kind (empty at the top)
/// and a key, a schema says how many labels that block has, or `None` for an attribute.
pub type Schema = fn(&str, &str) -> Option<usize>;

pub(super) fn outline(source: &Rc<Source>, schema: Schema) -> Result<File, Problem> {
    let top: &RawValue = serde_json::from_str(&source.text).map_err(|error| {
        let place = Place { line: error.line().max(1), ..source.place(0) };
        syntax_error(place, &format!("this is not JSON: {error}"))
    })?;
    let mut reader = Reader { source, schema, path_uses: Vec::new() };
    let body = reader.body("", top)?;
    let (path_calls, path_uses) = super::calls_and_uses(reader.path_uses);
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

struct Reader<'a> {
    source: &'a Rc<Source>,
    schema: Schema,
    path_uses: Vec<Expr>,
}

impl Reader<'_> {
    fn body(&mut self, kind: &str, raw: &RawValue) -> Result<Body, Problem> {
        let mut body = Body::default();
        for (key, value) in self.members(raw)? {
            match (self.schema)(kind, &key) {
                _ if key == "//" => {}
                Some(labels) => self.blocks(&key, Vec::new(), labels, value, &mut body.blocks)?,
                None => {
                    let value = self.expr(value);
                    self.find_path_uses(&value);
                    body.attributes.insert(key, value);
                }
            }
        }
        Ok(body)
    }

    fn blocks(
        &mut self,
        kind: &str,
        labels: Vec<String>,
        wanted: usize,
        raw: &RawValue,
        into: &mut Vec<Block>,
    ) -> Result<(), Problem> {
        if labels.len() < wanted {
            for (label, value) in self.members(raw)?.into_iter().filter(|(label, _)| label != "//")
            {
                self.blocks(kind, [&labels[..], &[label]].concat(), wanted, value, into)?;
            }
            return Ok(());
        }
        for raw in one_or_many(raw) {
            let (body, extent) = (self.body(kind, raw)?, self.expr(raw));
            into.push(Block { kind: kind.to_owned(), labels: labels.clone(), body, extent });
        }
        Ok(())
    }

    fn members<'j>(&self, raw: &'j RawValue) -> Result<Vec<(String, &'j RawValue)>, Problem> {
        let mut all = Vec::new();
        for object in one_or_many(raw) {
            let Members(members) = serde_json::from_str(object.get())
                .map_err(|_| syntax_error(self.expr(object).place(), "expected an object"))?;
            all.extend(members);
        }
        Ok(all)
    }

    fn expr(&self, raw: &RawValue) -> Expr {
        let start = raw.get().as_ptr().addr() - self.source.text.as_ptr().addr();
        self.source.expr(start..start + raw.get().len())
    }

    fn find_path_uses(&mut self, value: &Expr) {
        if !["file"].iter().chain(&super::PATH_FUNCTIONS).any(|name| value.text().contains(name)) {
            return;
        }
        let mut pending = Vec::from_iter(serde_json::from_str::<Value>(value.text()));
        while let Some(next) = pending.pop() {
            match next {
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => pending.extend(members.into_values()),
                Value::String(text) => {
                    let template = Source::new(value.place(), text, false);
                    let mut scanner = Scanner::new(&template.text);
                    if scanner.skip_template().is_ok() {
                        self.path_uses
                            .extend(scanner.path_uses.into_iter().map(|span| template.expr(span)));
                    }
                }
                _ => {}
            }
        }
    }
}

/// Wherever the syntax takes an object, it also takes an array of them, or `null` for none.
fn one_or_many(raw: &RawValue) -> Vec<&RawValue> {
    serde_json::from_str::<Option<Vec<_>>>(raw.get())
        .map_or_else(|_| vec![raw], Option::unwrap_or_default)
}

/// An object's members with every repeat of a key, which a map would drop.
struct Members<'j>(Vec<(String, &'j RawValue)>);

impl<'j> Deserialize<'j> for Members<'j> {
    fn deserialize<D: Deserializer<'j>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'j> Visitor<'j> for Members<'j> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'j>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
