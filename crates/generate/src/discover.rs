//! Finds our `discover` tags in MODULE.bazel and in the files that it includes.

use crate::starlark::{self, Piece};
use std::{collections::BTreeMap, path::Path};
use tf_address::path;
use tf_base::{Label, Result, files, problem};
use tf_protocol::Engine;

pub struct DiscoverTag {
    pub name: String,
    pub dirs: Vec<String>,
    /// The engine whose extension has the tag.
    pub engine: Engine,
}

pub fn read_tags(top: &Path) -> Result<Vec<DiscoverTag>> {
    let mut tags = Vec::new();
    let (mut pending, mut seen) = (vec!["MODULE.bazel".to_owned()], Vec::new());
    while let Some(file) = pending.pop() {
        let text = files::read_text_if_present(&top.join(&file))?.unwrap_or_default();
        // A variable holds only in the file that assigns it.
        let mut extensions = BTreeMap::new();
        // Bazel has read the file before it could start us, and reports its syntax errors itself.
        for statement in starlark::split(&text, '\n').unwrap_or_default() {
            if let Some((variable, value)) = statement.as_keyword() {
                let engine = engine_of_extension(value, &extensions);
                extensions.insert(variable.to_owned(), engine);
            }
            let Some((function, arguments)) = statement.as_call() else { continue };
            if function == "include" {
                let labels = arguments.iter().filter_map(|label| starlark::unquote(&label.code));
                let included = labels.map(|label| Label::new(label).file_path());
                pending.extend(included.filter(|included| !seen.contains(included)));
            } else if let Some(variable) = function.strip_suffix(".discover")
                && let Some(&Some(engine)) = extensions.get(variable)
            {
                tags.push(read_tag(&statement, engine).ok_or_else(|| {
                    problem!("{file}: cannot read the discover tag")
                        .fix("write its name and dirs out as plain strings")
                })?);
            }
        }
        seen.push(file);
    }
    Ok(tags)
}

/// The engine whose extension an assignment's `value` is, if it is one of ours.
fn engine_of_extension(value: &str, earlier: &BTreeMap<String, Option<Engine>>) -> Option<Engine> {
    if let Some(engine) = earlier.get(value) {
        return *engine;
    }
    let call = Piece::of(value.to_owned());
    let ("use_extension", arguments) = call.as_call()? else { return None };
    let argument = |position: usize, name: &str| {
        let code = call.argument(name).or_else(|| Some(arguments.get(position)?.code.clone()))?;
        starlark::unquote(&code)
    };
    // The user may have given our module any repository name, so only the path can be checked.
    let engine = Engine::named(&argument(1, "extension_name")?)?;
    let file = Label::new(argument(0, "extension_bzl_file")?).file_path();
    if file == format!("{engine}/extensions.bzl") { Some(engine) } else { None }
}

fn read_tag(call: &Piece, engine: Engine) -> Option<DiscoverTag> {
    let written = call.argument("dirs").unwrap_or_else(|| "[\".\"]".to_owned());
    let mut dirs = Vec::new();
    for item in starlark::items(&written).iter().filter(|item| !item.code.is_empty()) {
        dirs.push(path::join("", &starlark::unquote(&item.code)?)?);
    }
    if dirs.is_empty() {
        return None;
    }
    Some(DiscoverTag { name: call.name()?, dirs, engine })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_belongs_to_the_extension_that_its_variable_holds() {
        let top = tempfile::tempdir().unwrap();
        let module = r#"
tf = use_extension("@rules_terraform//tofu:extensions.bzl", "tofu")
tofu_ish = use_extension("@renamed//terraform:extensions.bzl", extension_name = "terraform")
other = use_extension("@other//:extensions.bzl", "terraform")
same = tf
tf.discover(name = "a", dirs = ["./x"])
tofu_ish.discover(name = "b")
other.discover(path = "p")
same.discover(name = "c", dirs = ["y"])
"#;
        fs_err::write(
            top.path().join("MODULE.bazel"),
            "\u{feff}include(\"//:tf.MODULE.bazel\")\r\n",
        )
        .unwrap();
        fs_err::write(top.path().join("tf.MODULE.bazel"), module).unwrap();
        let tags = read_tags(top.path()).unwrap();
        let found: Vec<_> =
            tags.iter().map(|tag| format!("{} {} {:?}", tag.name, tag.engine, tag.dirs)).collect();
        assert_eq!(found, [r#"a tofu ["x"]"#, r#"b terraform [""]"#, r#"c tofu ["y"]"#]);
    }
}
