//! The files that a stack file would generate for a unit, read from their templates.

use crate::{
    Module,
    calls::{Calls, Dir},
};
use tf_address::path;
use tf_config::unit::template_calls;
use tf_protocol::Template;

/// The directory of each copy, and its template. The outermost is first.
#[derive(Default)]
pub(crate) struct Copies(Vec<(String, Dir)>);

impl Copies {
    /// `own` is the unit's directory, and `calls` have been followed.
    pub fn of(unit: &Module, own: &Dir, calls: &Calls) -> Self {
        let Some(generation) = &unit.generation else { return Self::default() };
        let names = template_calls(generation);
        let with_dir = |(copy, template): (String, Template)| {
            let dir = match template {
                Template::Local(path) => Dir { path, ..own.clone() },
                remote => {
                    let (name, _) = names.iter().find(|call| call.1 == remote)?;
                    calls.layers.get(name)?.clone()
                }
            };
            Some((copy, dir))
        };
        Self(generation.templates().filter_map(with_dir).collect())
    }

    pub fn read(&self, file: &str) -> Option<Vec<u8>> {
        self.0.iter().rev().find_map(|(copy, template)| {
            template.tree.tree().read(&path::child(&template.path, path::below(copy, file)?)).ok()
        })
    }

    /// Each directory of the workspace that is copied, and its copy.
    pub fn of_workspace(&self) -> impl Iterator<Item = (&str, &str)> {
        let local = self.0.iter().filter(|(_, template)| template.is_in_workspace);
        local.map(|(copy, template)| (template.path.as_str(), copy.as_str()))
    }
}
