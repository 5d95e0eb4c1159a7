//! What Terragrunt makes of one unit. Every file is read below the top at which Terragrunt works.

use super::files;
use std::collections::{BTreeMap, BTreeSet};
use tf_base::Result;
use tf_config::{MemoryTree, UnitOutline, rewrite::mocks::UnitFiles};
use tf_engine::terragrunt::Rendered;
use tf_units::{Evaluation, Listed, Terragrunt, placeholders};

pub struct Evaluated {
    /// With the variables of whoever runs us.
    pub own: Rendered,
    /// With no variables, as in a test. This is the same for everybody.
    pub as_test: Option<Evaluation>,
    pub outline: UnitOutline,
    pub files: BTreeSet<String>,
    /// Whether a dependency that `render` does not show keeps its mocks from `validate`.
    hides_forbidden_mocks: bool,
}

impl Evaluated {
    pub fn of(terragrunt: &Terragrunt, dir: &str, listed: &Listed) -> Result<Self> {
        let top = terragrunt.top();
        let outline = files::outline(top, dir);
        let files = files::of_unit(top, dir, listed, &outline);
        let mut texts = BTreeMap::new();
        for name in outline.files().chain(listed.include.values()) {
            let content = tf_base::files::read_if_present(&top.join(name))?;
            texts.extend(content.map(|content| (name.as_str(), tf_base::text::decode(&content))));
        }
        let own = terragrunt.render(dir, false, "{}").or_else(|problem| {
            // It may only lack the outputs of a dependency that has no mocks.
            let text = String::from_iter(texts.values().map(String::as_str));
            if !text.contains(".outputs") {
                return Err(problem);
            }
            terragrunt.render(dir, false, &placeholders(&text))
        })?;
        let read = texts.iter().filter(|(name, _)| outline.read_files.contains(**name));
        let read = MemoryTree::from_iter(read.map(|(name, text)| (*name, text.as_str())));
        let hides_forbidden_mocks = (UnitFiles::read(&read).blocks.iter())
            .any(|block| !block.has_mocks() || block.forbids_mocks_in("validate"));
        let as_test = terragrunt.render(dir, true, "{}").ok();
        Ok(Self { own: own.rendered, as_test, outline, files, hides_forbidden_mocks })
    }

    /// The one that is the same for everybody comes first.
    pub fn renderings(&self) -> impl Iterator<Item = &Rendered> {
        self.as_test.iter().map(|test| &test.rendered).chain([&self.own])
    }

    /// Whether a test can evaluate it, with no credentials and no outputs of other units.
    pub fn works_offline(&self) -> bool {
        self.as_test.as_ref().is_some_and(|test| {
            // A test has a stub in place of each dependency, so the errors of those do not count.
            let are_others =
                !test.faulty_files.is_empty() && test.faulty_files.is_disjoint(&self.files);
            (!test.has_errors || are_others)
                && !self.hides_forbidden_mocks
                && test.rendered.source() == self.own.source()
                && test.rendered.dependencies().all(|block| block.has_mocks_for("validate"))
        })
    }
}
