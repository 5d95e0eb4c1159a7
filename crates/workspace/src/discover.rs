//! Finds our `discover` and `toolchain` tags in MODULE.bazel and in the files that it includes.

use crate::starlark::{self, Piece};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_address::path;
use tf_base::{Label, Result, files, problem};
use tf_protocol::Engine;

/// All that our `discover` tag takes.
const ATTRIBUTES: [&str; 5] = ["dirs", "external", "name", "registry", "vars"];

pub struct DiscoverTag {
    pub name: String,
    pub dirs: Vec<String>,
    /// The engine whose extension has the tag.
    pub engine: Engine,
}

#[derive(Default)]
pub struct Tags {
    pub discovers: Vec<DiscoverTag>,
    /// The engines that have a `toolchain` tag.
    pub toolchains: BTreeSet<Engine>,
    /// Every string in the files. A tag may get its version from a list or a variable.
    pub strings: BTreeSet<String>,
}

pub fn read_tags(top: &Path) -> Result<Tags> {
    let mut tags = Tags::default();
    let (mut pending, mut seen) = (vec!["MODULE.bazel".to_owned()], Vec::new());
    while let Some(file) = pending.pop() {
        let text = files::read_text_if_present(&top.join(&file))?.unwrap_or_default();
        tags.strings.extend(starlark::literals(&text).into_iter().filter_map(starlark::unquote));
        // A variable holds only in the file that assigns it.
        let mut variables = Variables::default();
        for statement in statements(&text) {
            if let Some((variable, value)) = statement.as_keyword() {
                variables.assign(variable, value);
            }
            let Some((function, arguments)) = statement.as_call() else { continue };
            if function == "include" {
                let labels = arguments.iter().filter_map(|label| starlark::unquote(&label.code));
                let included = labels.map(|label| Label::new(label).file_path());
                pending.extend(included.filter(|included| !seen.contains(included)));
            } else if let Some(variable) = function.strip_suffix(".toolchain") {
                let name = variables.extension_argument(variable, 1, "extension_name");
                tags.toolchains
                    .extend(name.as_deref().and_then(Engine::named).or(Engine::named(variable)));
            } else if let Some(variable) = function.strip_suffix(".discover")
                && let Some(engine) = engine_of_tag(variable, &arguments, &variables)
            {
                tags.discovers.push(read_tag(&statement, engine).ok_or_else(|| {
                    problem!("{file}: cannot read the discover tag")
                        .fix("write its name and dirs out as plain strings")
                })?);
            }
        }
        seen.push(file);
    }
    Ok(tags)
}

fn statements(text: &str) -> Vec<Piece> {
    // Bazel has read the file before it could start us, and reports its syntax errors itself.
    let lines = starlark::split(text, '\n').unwrap_or_default();
    lines.iter().flat_map(|line| starlark::split(&line.code, ';').unwrap_or_default()).collect()
}

/// The code that each variable was last given.
#[derive(Default)]
struct Variables(BTreeMap<String, String>);

impl Variables {
    fn assign(&mut self, variable: &str, code: &str) {
        self.0.insert(variable.to_owned(), self.resolve(code).to_owned());
    }

    fn resolve<'a>(&'a self, code: &'a str) -> &'a str {
        self.0.get(code).map_or(code, String::as_str)
    }

    /// An argument of the `use_extension` call that `variable` holds, if it is a known string.
    fn extension_argument(&self, variable: &str, position: usize, name: &str) -> Option<String> {
        let call = Piece::of(self.resolve(variable).to_owned());
        let ("use_extension", arguments) = call.as_call()? else { return None };
        let code = call.argument(name).or_else(|| Some(arguments.get(position)?.code.clone()))?;
        starlark::unquote(self.resolve(&code))
    }
}

/// The engine of a `discover` tag on `variable`, or `None` if the tag is clearly someone else's.
///
/// Any file may export our extension again, under any name, so a tag in doubt counts as ours.
fn engine_of_tag(variable: &str, arguments: &[Piece], variables: &Variables) -> Option<Engine> {
    let file = variables.extension_argument(variable, 0, "extension_bzl_file");
    let name = variables.extension_argument(variable, 1, "extension_name");
    let engine = name.as_deref().and_then(Engine::named);
    // The user may have given our module any repository name, so only the path can be checked.
    if let (Some(file), Some(engine)) = (&file, engine)
        && Label::new(file).file_path() == format!("{engine}/extensions.bzl")
    {
        return Some(engine);
    }

    let keywords: Vec<_> =
        arguments.iter().filter_map(|piece| Some(piece.as_keyword()?.0)).collect();
    if !keywords.contains(&"name") || !keywords.iter().all(|keyword| ATTRIBUTES.contains(keyword)) {
        return None;
    }
    let is_in_another_module =
        file.is_some_and(|file| file.starts_with('@') && !file.starts_with("@//"));
    if is_in_another_module && name.is_some() && engine.is_none() {
        return None;
    }
    let by_variable = if variable.starts_with("tofu") { Engine::Tofu } else { Engine::Terraform };
    Some(engine.unwrap_or(by_variable))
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
        let tags = read_tags(top.path()).unwrap().discovers;
        let found: Vec<_> =
            tags.iter().map(|tag| format!("{} {} {:?}", tag.name, tag.engine, tag.dirs)).collect();
        assert_eq!(found, [r#"a tofu ["x"]"#, r#"b terraform [""]"#, r#"c tofu ["y"]"#]);
    }

    /// The name and engine of each tag in this MODULE.bazel.
    fn tags_of(module: &str) -> Result<Vec<String>> {
        let top = tempfile::tempdir().unwrap();
        fs_err::write(top.path().join("MODULE.bazel"), module).unwrap();
        let tags = read_tags(top.path())?.discovers;
        Ok(tags.iter().map(|tag| format!("{} {}", tag.name, tag.engine)).collect())
    }

    #[test]
    fn a_tag_counts_however_its_extension_is_written() {
        let module = r#"
EXT = "@rules_terraform//terraform:extensions.bzl"
ENGINE = "tofu"
terraform = use_extension(EXT, "terraform")
terraform.discover(name = "constant")
tf = use_extension("@rules_terraform//%s:extensions.bzl" % ENGINE, ENGINE)
tf.discover(name = "formatted")
exported = use_extension("//tools:ext.bzl", "terraform")
exported.discover(name = "exported")
shared = use_extension("@company//:ext.bzl", "tofu")
shared.discover(name = "shared")
tofu_renamed = use_extension("//tools:ext.bzl", "infra")
tofu_renamed.discover(name = "renamed")
one = use_extension("@rules_terraform//tofu:extensions.bzl", "tofu"); one.toolchain(version = "1")
one.discover(name = "after"); one.discover(name = "beside")
unknown = [terraform][0]
unknown.discover(name = "unknown")
"#;
        let expected = [
            "constant terraform",
            "formatted tofu",
            "exported terraform",
            "shared tofu",
            "renamed tofu",
            "after tofu",
            "beside tofu",
            "unknown terraform",
        ];
        assert_eq!(tags_of(module).unwrap(), expected);
    }

    #[test]
    fn only_a_tag_that_is_clearly_anothers_is_skipped() {
        let module = r#"
terraform = use_extension("@other//:extensions.bzl", "packages")
terraform.discover(name = "a", dirs = DIRS)
local = use_extension("//tools:ext.bzl", "local")
local.discover(name = "b", pattern = "*")
local.discover()
"#;
        assert!(tags_of(module).unwrap().is_empty());
        let unreadable = "tf = use_extension(EXT, NAME)\ntf.discover(name = 'a', dirs = DIRS)\n";
        assert!(tags_of(unreadable).unwrap_err().text().contains("cannot read the discover tag"));
    }
}
