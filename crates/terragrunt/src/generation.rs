//! Generates a unit of a stack file in the stage, at the path that it has natively.

use std::path::{Path, PathBuf};
use tf_address::{SafeUrl, path};
use tf_base::{Problem, Result, files, problem};
use tf_config::unit::template_calls;
use tf_deploy::Root;
use tf_engine::EngineEnv;
use tf_lockfile::Lock;
use tf_protocol::{
    Generation, Template,
    names::{LOCK_FILE, STACK_FILE},
};
use tf_stage::Stage;
use tf_units::{Site, StackFiles};

struct InStage<'s> {
    root: &'s Root<'s>,
    generation: &'s Generation,
    stage: &'s Stage,
}

/// `program` is Terragrunt.
pub(crate) fn generate(
    root: &Root,
    generation: &Generation,
    stage: &Stage,
    program: &Path,
    env: &EngineEnv,
) -> Result<()> {
    let site = InStage { root, generation, stage };
    let generated =
        StackFiles { program, env, top: &stage.top }.generate(&generation.stack_dir, &site)?;
    let dirs = generation.templates().map(|(dir, _)| dir);
    let mut missing = dirs.filter(|dir| !generated.templates.contains_key(dir));
    let unit_dir = generation.unit_dir();
    if let Some(dir) = missing.next().or((!generated.units.contains(&unit_dir)).then_some(unit_dir))
    {
        let file = path::child(&generation.stack_dir, STACK_FILE);
        return Err(site.outdated(problem!(
            "{file} does not generate {dir} in this run, but {} declares it",
            root.label
        )));
    }
    site.require_locked_versions()
}

impl Site for InStage<'_> {
    fn prepare(&self, paths: &[String]) -> Result<()> {
        self.stage.claim(paths).map(drop)
    }

    fn locate(&self, copy: &str, template: &Template) -> Result<Option<PathBuf>> {
        let Some((_, declared)) = self.generation.templates().find(|(dir, _)| dir == copy) else {
            return Ok(None);
        };
        if declared != *template {
            let [source, declared] =
                [template, &declared].map(|it| SafeUrl::new(it.written_in("")));
            return Err(self.outdated(problem!(
                "the source is {source:?} in this run, but {} declares {declared:?}",
                self.root.label
            )));
        }
        self.directory_of(template).map(Some)
    }

    fn wants_stack(&self, dir: &str) -> bool {
        self.generation.templates().any(|(copy, _)| path::below(dir, &copy).is_some())
    }
}

impl InStage<'_> {
    fn directory_of(&self, template: &Template) -> Result<PathBuf> {
        let name = template_calls(self.generation).into_iter().find(|call| call.1 == *template);
        let call = name.and_then(|(name, _)| self.root.manifest.calls.get(&name));
        let dir = template.local_dir().or(call.map(|call| call.dir.as_str()));
        dir.map(|dir| self.stage.top.join(dir)).filter(|dir| dir.is_dir()).ok_or_else(|| {
            let source = SafeUrl::new(template.written_in(""));
            problem!("there is no directory at {source:?}").fix("correct the source")
        })
    }

    /// Natively the unit takes the lock that comes with its template. Bazel cannot read one that lies in a
    /// remote package, so `generate` keeps a copy, and that must agree.
    fn require_locked_versions(&self) -> Result<()> {
        let template = self.generation.original_of(&self.generation.unit_dir());
        let Some(template @ Template::Remote(_)) = template else { return Ok(()) };
        let file = self.directory_of(&template)?.join(LOCK_FILE);
        let Some(content) = files::read_if_present(&file)? else { return Ok(()) };
        let source = SafeUrl::new(template.written_in(""));
        for entry in Lock::parse(&format!("the lock of {source}"), content)?.entries() {
            let mut installed = self.root.manifest.installed.providers.iter();
            if let Some(other) =
                installed.find(|it| it.address == entry.address && it.version != entry.version)
            {
                return Err(self.outdated(problem!(
                    "{source} locks {} at {}, but {} would use {}",
                    entry.address,
                    entry.version,
                    self.root.label,
                    other.version
                )));
            }
        }
        Ok(())
    }

    fn outdated(&self, problem: Problem) -> Problem {
        problem.fix(format!(
            "bazel run @rules_terraform//{}:generate\nIf a variable decides this, set it in the target's env",
            self.root.manifest.engine
        ))
    }
}
