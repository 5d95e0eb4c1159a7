//! Generates the stack files of a checkout, so that their units can be evaluated like any other.

use super::{files, templates};
use crate::scan::modules::Scan;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};
use tf_address::{SafeUrl, path};
use tf_base::{Problem, Result, problem};
use tf_protocol::{Engine, Template, names::STACK_DIR};
use tf_units::{Downloads, Generated, Overlay, Site, Terragrunt, WithoutEngine};
use tf_workspace::pinned_commits;

#[derive(Default)]
pub struct Stacks {
    /// By the directory of the stack file.
    pub generated: BTreeMap<String, Stack>,
    pub failed: BTreeMap<String, Problem>,
}

pub struct Stack {
    pub generated: Generated,
    /// Its stack files and what they read. Some may lie in copies.
    pub files: BTreeSet<String>,
    /// Whether a test can generate it, with no variables and no credentials.
    pub works_offline: bool,
}

struct InCheckout<'a> {
    scan: &'a Scan,
    overlay: &'a Overlay,
    downloads: &'a Downloads,
    /// With the user's variables, which a download may need.
    downloader: &'a WithoutEngine<'a>,
}

impl Stacks {
    /// Generates the stack files in `dirs` into `overlay`, where `terragrunt` works.
    pub fn of(
        scan: &Scan,
        dirs: &[&str],
        overlay: &Overlay,
        terragrunt: &Terragrunt,
    ) -> Result<Self> {
        let mut commits = BTreeMap::new();
        for engine in Engine::ALL {
            commits.extend(pinned_commits(&scan.checkout.top, engine)?);
        }
        let (downloads, program) = (Downloads::new(commits)?, terragrunt.program());
        let [own, as_test] = [false, true].map(|is_as_test| terragrunt.environment(is_as_test));
        let downloader = WithoutEngine { program, env: &own, top: &overlay.top };
        let generate = |dir: &str, overlay: &Overlay, env| {
            overlay.remove(&path::child(dir, STACK_DIR))?;
            let site = InCheckout { scan, overlay, downloads: &downloads, downloader: &downloader };
            WithoutEngine { program, env, top: &overlay.top }.generate(dir, &site)
        };

        let (mut stacks, for_tests) = (Self::default(), Overlay::of(&scan.checkout.top)?);
        for &dir in dirs {
            if stacks.has_in_a_copy(dir) {
                continue;
            }
            match generate(dir, overlay, &own) {
                Ok(generated) => {
                    let in_test = generate(dir, &for_tests, &as_test);
                    let stack = Stack {
                        works_offline: in_test.is_ok_and(|it| it.templates == generated.templates),
                        files: files::of_stacks(&overlay.top, &generated.stacks),
                        generated,
                    };
                    stacks.generated.insert(dir.to_owned(), stack);
                }
                Err(problem) => drop(stacks.failed.insert(dir.to_owned(), problem)),
            }
        }
        Ok(stacks)
    }

    /// The directories of the workspace that are copied. A stack that has failed still has its targets' word.
    pub fn local_templates(&self, scan: &Scan) -> BTreeSet<String> {
        let found = self.generated.values().flat_map(|it| it.generated.templates.values().cloned());
        let mut templates = Vec::from_iter(found);
        for dir in self.failed.keys() {
            templates.extend(templates::declared_in(scan, dir));
        }
        templates.iter().filter_map(Template::local_dir).map(str::to_owned).collect()
    }

    /// Whether the directory is generated. It may still be in the checkout, if Terragrunt itself has run.
    pub fn has_in_a_copy(&self, dir: &str) -> bool {
        self.generated.values().any(|stack| stack.generated.original_of(dir).is_some())
    }

    pub fn of_unit(&self, dir: &str) -> Option<&Stack> {
        self.generated.values().find(|stack| stack.generated.units.contains(dir))
    }
}

impl Site for InCheckout<'_> {
    fn prepare(&self, paths: &[String]) -> Result<()> {
        self.overlay.prepare(paths)
    }

    fn locate(&self, _: &str, template: &Template) -> Result<PathBuf> {
        let checkout = &self.scan.checkout;
        match template {
            Template::Local(dir) if checkout.directories.contains_key(dir) => {
                Ok(checkout.top.join(dir))
            }
            Template::Local(dir) => Err(problem!(
                "its source {dir} is hidden, ignored or behind a link"
            )
            .fix("name the real directory, and add a hidden one to the dirs of the discover tag")),
            Template::Remote(source) if !is_public(source) => {
                Err(problem!("its source holds a credential, which must not go into a BUILD file")
                    .fix("give it to git or in ~/.netrc instead"))
            }
            Template::Remote(source) => self.downloads.get(self.downloader, source),
        }
    }
}

pub(super) fn is_public(source: &str) -> bool {
    source.starts_with("tfr://") || SafeUrl::new(source).is_public()
}
