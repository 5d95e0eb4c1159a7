//! What Bazel's `starlark_doc_extract` says about our `.bzl` files.

/// A macro stands in front of these rules, and would hide their attributes.
/// Each is a rule's name after the engine's, and its file in `terraform/private`.
pub const BEHIND_MACROS: [(&str, &str); 3] =
    [("binary", "binary.bzl"), ("docs_test", "tool_checks.bzl"), ("plan_test", "plan_test.bzl")];

/// A message in protobuf's text format, as Bazel writes it: one field a line.
#[derive(Default)]
pub struct Message {
    name: String,
    value: String,
    fields: Vec<Message>,
}

impl Message {
    pub fn read<'a>(name: &str, lines: &mut impl Iterator<Item = &'a str>) -> Self {
        let mut message = Self { name: name.to_owned(), ..Self::default() };
        while let Some(line) = lines.next().map(str::trim).filter(|line| *line != "}") {
            message.fields.push(match line.split_once(": ") {
                Some((name, value)) => {
                    let value = serde_json::from_str(&value.replace("\\'", "'"))
                        .unwrap_or_else(|_| value.to_owned());
                    Self { name: name.to_owned(), value, fields: Vec::new() }
                }
                None => Self::read(line.trim_end_matches(" {"), lines),
            });
        }
        message
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.fields.iter().filter(move |field| field.name == name)
    }

    pub fn get<'a>(&'a self, name: &'a str) -> &'a str {
        self.all(name).next().map_or("", |field| &field.value)
    }
}
