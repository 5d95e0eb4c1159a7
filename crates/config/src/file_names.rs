//! Which of a directory's files an engine reads, and in what order.

use crate::Tree;
use std::io;
use tf_address::path;
use tf_protocol::Engine;

/// The configuration files among `names`, sorted.
pub fn configuration(engine: Engine, names: &[String]) -> Vec<&str> {
    select(engine, names, engine.dialect().source_suffixes)
}

/// The test files of the module in `dir`, by their path from there.
pub fn tests(engine: Engine, tree: &dyn Tree, dir: &str) -> io::Result<Vec<String>> {
    tests_in(engine, tree, dir, ["", "tests"])
}

/// The test files in these subdirectories of `dir`, by their path from `dir`.
pub fn tests_in<'a>(
    engine: Engine,
    tree: &dyn Tree,
    dir: &str,
    subdirs: impl IntoIterator<Item = &'a str>,
) -> io::Result<Vec<String>> {
    let mut found = Vec::new();
    for subdir in subdirs {
        let names = tree.list(&path::child(dir, subdir))?;
        found.extend(
            select(engine, &names, engine.dialect().test_suffixes)
                .into_iter()
                .map(|name| path::child(subdir, name)),
        );
    }
    Ok(found)
}

/// The variable files among `names` that are loaded unasked, weakest first.
pub fn auto_variables(names: &[String]) -> Vec<&str> {
    let rank = |name: &str| match name {
        "terraform.tfvars" | "terraform.tfvars.json" => Some(0),
        _ => (name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json")).then_some(1),
    };
    let mut found: Vec<_> =
        names.iter().filter_map(|name| Some((rank(name)?, name.as_str()))).collect();
    found.sort_unstable();
    found.into_iter().map(|(_, name)| name).collect()
}

/// `name` with a prefix that makes it sort after all of `others`. The engines load variable files and
/// override files in that order, and the last one wins.
pub fn sorting_last(name: &str, others: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let last = others.into_iter().max_by(|a, b| a.as_ref().cmp(b.as_ref()));
    // `~` comes after all that is usual in a name, but not after another `~` or a letter outside ASCII.
    let start = last.iter().flat_map(|last| last.as_ref().chars()).take_while(|c| *c >= '~');
    format!("{}~{name}", String::from_iter(start))
}

/// Whether the engine would take this file for a test, if it lay in a root module or its `tests`.
pub fn is_test(engine: Engine, name: &str) -> bool {
    engine.dialect().test_suffixes.iter().any(|suffix| name.ends_with(suffix))
}

/// Whether some engine might read this file as configuration.
pub fn is_configuration(name: &str) -> bool {
    Engine::ALL.into_iter().any(|engine| engine.reads(name))
}

pub fn is_override(name: &str) -> bool {
    let name = name.strip_suffix(".json").unwrap_or(name);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    stem == "override" || stem.ends_with("_override")
}

fn select<'a>(engine: Engine, names: &'a [String], suffixes: &[&str]) -> Vec<&'a str> {
    let is_hidden = |name: &str| {
        engine.dialect().hidden_suffixes.iter().any(|(hidden, hiding)| {
            name.strip_suffix(hidden).is_some_and(|stem| names.contains(&format!("{stem}{hiding}")))
        })
    };
    let is_read =
        |name: &&str| suffixes.iter().any(|suffix| name.ends_with(suffix)) && !is_hidden(name);
    let visible = names.iter().map(String::as_str).filter(|name| !name.starts_with('.'));
    let mut selected: Vec<_> = visible.filter(is_read).collect();
    selected.sort_unstable();
    selected
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Vec<String> {
        text.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn tofu_files_hide_only_their_own_twin() {
        let names =
            names("a.tf a.tofu a.tf.json b.tf.json b.tofu.json #e.tf .hidden.tf c.TF d.tf~");
        assert_eq!(
            configuration(Engine::Terraform, &names),
            ["#e.tf", "a.tf", "a.tf.json", "b.tf.json"]
        );
        assert_eq!(
            configuration(Engine::Tofu, &names),
            ["#e.tf", "a.tf.json", "a.tofu", "b.tofu.json"]
        );
    }

    #[test]
    fn an_added_file_sorts_after_any_other() {
        assert_eq!(sorting_last("0.tf", names("a.tf z.tf")), "~0.tf");
        for other in ["~0.tf", "~~x.tf", "~é.tf", "équipe.tf", "设置.tf", "😀.tf", "\u{10ffff}"]
        {
            assert!(*sorting_last("0.tf", ["z.tf", other]) > *other, "{other}");
        }
    }

    #[test]
    fn variable_files_come_weakest_first() {
        let names = names(
            "z.auto.tfvars a.auto.tfvars.json prod.tfvars terraform.tfvars.json terraform.tfvars",
        );
        let expected =
            ["terraform.tfvars", "terraform.tfvars.json", "a.auto.tfvars.json", "z.auto.tfvars"];
        assert_eq!(auto_variables(&names), expected);
    }
}
