//! Finds the variables that a root's binaries give it, although an extension cannot ask Bazel.
//!
//! 1. The root's own BUILD file tells those that it writes out.
//! 2. `lock` queries Bazel, and so sees macros and other packages too. The pins keep what it adds.
//! 3. Until there is a file of pins, each variable file near the root stands for a binary, unless the
//!    BUILD file names some.
//!
//! A mistake here cannot give a run the wrong module, because the run checks its calls against its own values.

use crate::pins::Pins;
use std::collections::{BTreeMap, BTreeSet};
use tf_address::path;
use tf_base::{Label, Result, text};
use tf_config::{Tree, file_names};
use tf_protocol::pins::{GivenVariables, Usage};
use tf_workspace::starlark::{self, Piece};

/// As in `envs/prod/eu/values.tfvars`.
const MAX_DEPTH_OF_FILES: usize = 3;

pub struct Binaries {
    /// What `lock` has found, now or earlier, by the root's directory.
    queried: BTreeMap<String, BTreeSet<GivenVariables>>,
    may_guess: bool,
}

/// What one binary may give its root.
pub struct Candidate {
    pub given: GivenVariables,
    /// Whether the next build will know of it only from the pins.
    pub needs_record: bool,
}

impl Binaries {
    pub fn new(usage: &Usage, known: &Result<Pins>, may_guess: bool) -> Self {
        let mut queried = usage.variables.clone();
        if !usage.is_whole {
            for (dir, given) in known.iter().flat_map(|known| known.variables.clone()) {
                queried.entry(dir).or_default().extend(given);
            }
        }
        Self { queried, may_guess }
    }

    /// `subdirs` gives the names of the directories in one.
    pub fn of_root(
        &self,
        dir: &str,
        tree: &dyn Tree,
        subdirs: &dyn Fn(&str) -> Vec<String>,
    ) -> Vec<Candidate> {
        let mut visible = written_out(dir, tree);
        if self.may_guess && visible.iter().all(|given| given.var_files.is_empty()) {
            let alone = |file| GivenVariables { var_files: vec![file], ..Default::default() };
            visible.extend(files_near(dir, 0, tree, subdirs).into_iter().map(alone));
        }
        let queried = self.queried.get(dir).into_iter().flatten();
        let queried = Vec::from_iter(queried.filter(|given| !visible.contains(given)).cloned());
        let visible = visible.into_iter().map(|given| Candidate { given, needs_record: false });
        let queried = queried.into_iter().map(|given| Candidate { given, needs_record: true });
        visible.chain(queried).collect()
    }
}

fn written_out(dir: &str, tree: &dyn Tree) -> BTreeSet<GivenVariables> {
    let mut files = ["BUILD.bazel", "BUILD"].iter().map(|name| tree.read(&path::child(dir, name)));
    let content = files.find_map(|content| content.ok()).unwrap_or_default();
    let statements = starlark::split(&text::decode(&content), '\n').unwrap_or_default();
    let given = statements.iter().filter_map(|call| given_by(call, dir));
    given.filter(|given| *given != GivenVariables::default()).collect()
}

/// `None` if the call is for another root, or computes any of it.
fn given_by(call: &Piece, dir: &str) -> Option<GivenVariables> {
    let mut given = GivenVariables::default();
    for argument in call.as_call()?.1 {
        let Some((name, code)) = argument.as_keyword() else { continue };
        match name {
            "root" if label(code, dir)?.package() != dir => return None,
            "workspace" => given.workspace = starlark::unquote(code)?,
            "env" => given.add_env(strings_by_name(code)?),
            "inputs" => {
                for (name, value) in strings_by_name(code)? {
                    given.inputs.insert(name, serde_json::json!(value).to_string());
                }
            }
            "var_files" if starlark::is_list(code) => {
                for item in starlark::items(code).iter().filter(|item| !item.code.is_empty()) {
                    given.var_files.push(label(&item.code, dir)?.file_path());
                }
            }
            "var_files" => return None,
            _ => {}
        }
    }
    Some(given)
}

/// A label of the workspace, as the BUILD file in `dir` writes it.
fn label(code: &str, dir: &str) -> Option<Label> {
    let text = starlark::unquote(code)?;
    let label = if text.contains("//") || text.starts_with('@') {
        Label::new(&text)
    } else {
        Label::of(dir, text.trim_start_matches(':'))
    };
    if text.starts_with('@') { None } else { Some(label) }
}

/// The members of a dict that is written out, and holds only strings.
fn strings_by_name(code: &str) -> Option<BTreeMap<String, String>> {
    let items = starlark::split(code.strip_prefix('{')?.strip_suffix('}')?, ',')?;
    let mut members = BTreeMap::new();
    for item in items.iter().filter(|item| !item.code.is_empty()) {
        let [name, value] = &starlark::split(&item.code, ':')?[..] else { return None };
        members.insert(starlark::unquote(&name.code)?, starlark::unquote(&value.code)?);
    }
    Some(members)
}

/// The variable files in `dir` and below it, except those that are loaded unasked or are another module's.
fn files_near(
    dir: &str,
    depth: usize,
    tree: &dyn Tree,
    subdirs: &dyn Fn(&str) -> Vec<String>,
) -> Vec<String> {
    let names = tree.list(dir).unwrap_or_default();
    if depth > 0 && names.iter().any(|name| file_names::is_configuration(name)) {
        return Vec::new();
    }
    let loaded = if depth == 0 { file_names::auto_variables(&names) } else { Vec::new() };
    let is_wanted = |name: &&String| {
        (name.ends_with(".tfvars") || name.ends_with(".tfvars.json"))
            && !loaded.contains(&name.as_str())
    };
    let mut files =
        Vec::from_iter(names.iter().filter(is_wanted).map(|name| path::child(dir, name)));
    if depth < MAX_DEPTH_OF_FILES {
        for name in subdirs(dir).iter().filter(|name| !name.starts_with('.')) {
            files.extend(files_near(&path::child(dir, name), depth + 1, tree, subdirs));
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use tf_config::MemoryTree;

    #[test]
    fn only_what_is_written_out_for_this_root_counts() {
        let text = r#"
tofu_binary(root = ":app", var_files = ["//all:a.tfvars", ":envs/b.tfvars"])  # var_files = ["c"]
our_macro(inputs = {"v": "git::x"}, env = {'TF_VAR_w': '2', "TF_WORKSPACE": "prod", "TOKEN": "t",})
tofu_binary(root = "//other", workspace = "other")
tofu_binary(var_files = ["d.tfvars"], inputs = {"v": VERSION})
tofu_binary(var_files = ["e.tfvars"] + MORE)
tofu_binary(var_files = ["@shared//:f.tfvars"])
"#;
        let expected = json!([
            {"var_files": ["all/a.tfvars", "app/envs/b.tfvars"]},
            {"env": {"w": "2"}, "inputs": {"v": "\"git::x\""}, "workspace": "prod"},
        ]);
        for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let tree = MemoryTree::from_iter([("app/BUILD", text.as_str())]);
            assert_eq!(json!(written_out("app", &tree)), expected);
        }
    }
}
