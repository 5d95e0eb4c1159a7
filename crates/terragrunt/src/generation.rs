//! Generates a unit of a stack file in the stage, at the path that it has natively.

use std::path::{Path, PathBuf};
use tf_address::{SafeUrl, path};
use tf_base::{Problem, Result, files, problem};
use tf_config::{DiskTree, Tree, unit::template_calls};
use tf_deploy::Root;
use tf_engine::EngineEnv;
use tf_lockfile::Lock;
use tf_protocol::{
    Generation, Template,
    names::{LOCK_FILE, STACK_DIR, STACK_FILE},
};
use tf_stage::Stage;
use tf_units::{Site, WithoutEngine};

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
        WithoutEngine { program, env, top: &stage.top }.generate(&generation.stack_dir, &site)?;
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
    let stack_dirs = Vec::from_iter(generated.stacks.iter().map(String::as_str));
    root.check_generated_reads(stage, generation, &stack_dirs)?;
    site.refuse_other_configuration()?;
    site.require_locked_versions()
}

impl Site for InStage<'_> {
    fn prepare(&self, paths: &[String]) -> Result<()> {
        self.stage.claim(paths).map(drop)
    }

    fn locate(&self, copy: &str, template: &Template) -> Result<PathBuf> {
        let declared = self.generation.templates().find(|(dir, _)| dir == copy).map(|it| it.1);
        if declared.as_ref() != Some(template) {
            let shown = |it: &Template| SafeUrl::new(it.written_in(&self.generation.stack_dir));
            let (label, source) = (&self.root.label, shown(template));
            let declared = declared.map_or("none".to_owned(), |it| format!("{:?}", shown(&it)));
            return Err(self.outdated(problem!(
                "the source is {source:?} in this run, but {label} declares {declared}"
            )));
        }
        self.directory_of(template)
    }

    fn wants(&self, dir: &str) -> bool {
        self.generation.templates().any(|(copy, _)| path::contains(dir, &copy))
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

    /// With `no_dot_terragrunt_stack`, the template is copied to wherever the user's own files may lie.
    fn refuse_other_configuration(&self) -> Result<()> {
        let (dir, engine) = (self.generation.unit_dir(), self.root.manifest.engine);
        let is_users = !dir.split('/').any(|part| part == STACK_DIR);
        let Some(top) =
            self.root.launch.workspace().filter(|_| is_users && self.root.has_checkout())
        else {
            return Ok(());
        };
        for name in DiskTree(top).list(&dir)? {
            let file = path::child(&dir, &name);
            if engine.reads(&name) && !self.stage.top.join(&file).exists() {
                return Err(problem!("Terragrunt itself would load {file}, which no template has")
                    .fix("move it into the unit's template, or remove it"));
            }
        }
        Ok(())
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
