//! The attributes of resources that flow into a sensitive variable or output of a called module.
//!
//! The engines mark such a value only from there on, and print it in plain wherever it is used before.
//! Only text is searched, so every attribute that the expression mentions counts.

use crate::{Expr, Module};
use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MarkedAttribute {
    /// Its address without any keys, such as `module.db.data.local_file.key`.
    pub resource: String,
    /// The names that lead to the attribute. It is empty for the whole resource.
    pub path: Vec<String>,
}

/// Each module of a root, by the names of the calls that lead to it. The root module has none.
pub type ModuleTree = BTreeMap<Vec<String>, Rc<Module>>;

pub fn marked_attributes(modules: &ModuleTree) -> BTreeSet<MarkedAttribute> {
    let mut search = Search { modules, seen: BTreeSet::new(), pending: Vec::new() };
    for (key, module) in modules.iter().filter(|(key, _)| !key.is_empty()) {
        module.sensitive_variables().iter().for_each(|name| search.add_argument(key, name));
        module.sensitive_outputs().iter().for_each(|name| search.add_outputs(key, Some(name)));
    }
    let mut found = BTreeSet::new();
    while let Some((key, names)) = search.pending.pop() {
        found.extend(search.follow(&key, &names));
    }
    found
}

/// A module's key, and the names in one of its references.
type Mention = (Vec<String>, Vec<String>);

struct Search<'a> {
    modules: &'a ModuleTree,
    seen: BTreeSet<Mention>,
    pending: Vec<Mention>,
}

impl Search<'_> {
    /// Gives the attribute if the reference names one. Otherwise it adds what lies behind the reference.
    fn follow(&mut self, key: &[String], names: &[String]) -> Option<MarkedAttribute> {
        let module = self.modules.get(key)?;
        let length = match (names.first()?.as_str(), names.get(1)?) {
            ("var", name) => {
                self.add_argument(key, name);
                return None;
            }
            ("local", name) => {
                self.add(key, module.locals.get(name)?);
                return None;
            }
            ("module", _) => {
                self.add_outputs(&[key, &names[1..2]].concat(), names.get(2));
                return None;
            }
            ("data", _) => 3,
            _ if module.names_in_state.contains(&names[..2].join(".")) => 2,
            _ => return None,
        };
        let (resource, path) = names.split_at_checked(length)?;
        let calls = String::from_iter(key.iter().map(|name| format!("module.{name}.")));
        Some(MarkedAttribute { resource: calls + &resource.join("."), path: path.to_vec() })
    }

    /// What the caller gives a variable of the module with this key.
    fn add_argument(&mut self, key: &[String], variable: &str) {
        let Some((name, caller)) = key.split_last() else { return };
        let calls = self.modules.get(caller).into_iter().flat_map(|module| &module.calls);
        for call in calls.filter(|call| call.name == *name) {
            let Some(argument) = call.arguments.get(variable) else { continue };
            self.add(caller, argument);
            if let Some(collection) = call.arguments.get("for_each")
                && argument.text().contains("each.value")
            {
                self.add(caller, collection);
            }
        }
    }

    /// One output of the module with this key, or all.
    fn add_outputs(&mut self, key: &[String], only: Option<&String>) {
        for (name, output) in self.modules.get(key).into_iter().flat_map(|module| &module.outputs) {
            if let Some(value) = output.get("value")
                && only.is_none_or(|only| only == name)
            {
                self.add(key, value);
            }
        }
    }

    fn add(&mut self, key: &[String], expr: &Expr) {
        for names in references(expr.text()) {
            if self.seen.insert((key.to_vec(), names.clone())) {
                self.pending.push((key.to_vec(), names));
            }
        }
    }
}

/// The names in each reference of an expression, without its indexes and splats.
fn references(text: &str) -> Vec<Vec<String>> {
    let is_in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let (mut outside, mut brackets) = (String::new(), Vec::new());
    for character in text.chars() {
        if character == '[' {
            // After a name this opens an index, and anywhere else a list.
            brackets.push(outside.ends_with(is_in_name));
        }
        if !brackets.contains(&true) {
            outside.push(character);
        }
        if character == ']' {
            brackets.pop();
        }
    }
    let outside = outside.replace(".*", "");
    let is_name = |name: &&str| name.starts_with(|c: char| !c.is_ascii_digit());
    let words = outside.split(|c| !is_in_name(c) && c != '.');
    words.map(|word| word.split('.').filter(is_name).map(str::to_owned).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Loader, MemoryTree};
    use tf_protocol::Engine;

    #[test]
    fn a_mark_is_followed_back_through_locals_variables_and_outputs() {
        let root = r#"
            resource "a" "b" {}
            locals { both = [a.b[0].c, "x-${data.d.e["k"].f[0].g}"] }
            module "child" {
              source = "./child"
              given  = local.both
              passed = a.b.*.h
              plain  = a.b.plain
            }"#;
        let child = r#"
            variable "given" { sensitive = true }
            resource "i" "j" {}
            output "plain" { value = var.plain }
            output "marked" {
              value     = try(i.j[*].k, var.passed)
              sensitive = true
            }"#;
        let files = MemoryTree::from_iter([("main.tf", root), ("child/main.tf", child)]);
        let loader = Loader::new(Engine::Terraform, &files);
        let tree =
            [(vec![], loader.module("")), (vec!["child".to_owned()], loader.module("child"))];
        let found = marked_attributes(&tree.into()).into_iter();
        let found =
            Vec::from_iter(found.map(|one| format!("{} {}", one.resource, one.path.join("."))));
        assert_eq!(found, ["a.b c", "a.b h", "data.d.e f.g", "module.child.i.j k"]);
    }
}
