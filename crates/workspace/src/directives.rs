//! The `# gazelle:` comments of a BUILD file. All but `exclude` hold for everything below it.

use std::collections::BTreeMap;
use tf_address::path;
use tf_base::{Place, Problem, Result};
use tf_protocol::Engine;

#[derive(Clone, Default)]
pub struct Directives {
    pub engine: Option<Engine>,
    /// Absent for `auto`, where a backend makes a root.
    pub is_root: Option<bool>,
    /// Once set, even to nothing, these take the place of the default hub.
    pub hubs: Option<Vec<String>>,
    pub visibility: Vec<String>,
    /// From a rule to the macro that stands for it, and that macro's file.
    pub mapped_kinds: BTreeMap<String, (String, String)>,
    /// Paths in the workspace that get no targets.
    pub excluded: Vec<String>,
}

impl Directives {
    /// Applies the directives of the BUILD file `file`, and gives the problems with them.
    pub(crate) fn read(&mut self, file: &str, text: &str) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            let directive = line
                .strip_prefix('#')
                .and_then(|comment| comment.trim_start().strip_prefix("gazelle:"));
            let words: Vec<_> = directive.unwrap_or("").split_whitespace().collect();
            if let [name, values @ ..] = &words[..]
                && let Err(expected) = self.apply(path::split(file).0, name, values)
            {
                let problem =
                    Problem::new(format!("gazelle:{name} cannot be {:?}", values.join(" ")));
                problems.push(
                    problem
                        .at(Place { file: file.to_owned(), line: number })
                        .fix(format!("write {expected}")),
                );
            }
        }
        problems
    }

    fn apply(&mut self, dir: &str, name: &str, values: &[&str]) -> Result<(), &'static str> {
        let is_repository = |name: &&str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        let is_label = |label: &&str| label.starts_with("//") || label.starts_with(['@', ':']);
        let hubs: Vec<_> = values.iter().map(|name| name.trim_start_matches('@')).collect();
        match (name, values) {
            ("tf_engine", [name]) if Engine::named(name).is_some() => {
                self.engine = Engine::named(name)
            }
            ("tf_engine", _) => return Err("terraform or tofu"),
            ("tf_kind", ["root"]) => self.is_root = Some(true),
            ("tf_kind", ["module"]) => self.is_root = Some(false),
            ("tf_kind", ["auto"]) => self.is_root = None,
            ("tf_kind", _) => return Err("root, module or auto"),
            ("tf_deps_hub", _) if hubs.iter().all(is_repository) => {
                self.hubs = Some(hubs.into_iter().map(str::to_owned).collect())
            }
            ("tf_deps_hub", _) => return Err("the names of hubs, with spaces between them"),
            ("tf_default_visibility", _) if values.iter().all(is_label) => {
                self.visibility = values.iter().map(|label| label.to_string()).collect()
            }
            ("tf_default_visibility", _) => return Err("labels, with spaces between them"),
            ("map_kind", [rule, replacement, file]) => {
                self.mapped_kinds
                    .insert(rule.to_string(), (replacement.to_string(), file.to_string()));
            }
            ("map_kind", _) => return Err("a rule, your macro and the label of its file"),
            ("exclude", [_, ..]) => self.excluded.extend(path::join(dir, &values.join(" "))),
            _ => {}
        }
        Ok(())
    }
}
