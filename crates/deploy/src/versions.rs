//! Finds the versions that do not fit, which the engine would report without a remedy.

use crate::{Deployment, checkout::StagedModules};
use std::rc::Rc;
use tf_address::{ModuleConstraint, Version};
use tf_base::{Problem, Result, files, problem};
use tf_config::{Found, Inputs, Reference, Resolver, Tests, Walk};
use tf_engine::{EngineCommand, Invocation};
use tf_protocol::{Manifest, RequiredVersion};

impl Deployment<'_> {
    pub(crate) fn check_versions(&mut self) -> Result<()> {
        let (manifest, command) = (&self.root.manifest, self.invocation.command());
        let evaluates = (command.acts_on_configuration()
            && self.invocation.applied_plan().is_none())
            || command == EngineCommand::Console;
        let loads_configuration = evaluates
            || matches!(command, EngineCommand::Validate | EngineCommand::Test)
            || (manifest.backend.is_some() && self.invocation.needs_backend());
        if loads_configuration {
            self.check_required_versions()?;
        }
        if evaluates && manifest.has_variable_calls {
            self.check_calls()?;
        }
        Ok(())
    }

    fn check_required_versions(&mut self) -> Result<()> {
        let root = self.root;
        let (engine, text) = (root.manifest.engine, &root.engine_version);
        // The engines leave out their own prerelease tag.
        let Ok(version) = text.split('-').next().unwrap_or(text).parse::<Version>() else {
            return Ok(());
        };
        let mut problems = Vec::new();
        for required in &root.manifest.required_versions {
            let RequiredVersion { constraint, place } = required;
            let may_fit = ModuleConstraint::parse(constraint, true)
                .map_or(true, |constraint| constraint.allows(&version));
            if !may_fit && self.engine_refuses(required)? {
                let module = &root.manifest.label;
                problems.push(
                    problem!("required_version is {constraint:?}, but {} uses {engine} {text}", root.label)
                        .at(place.clone())
                        .fix(format!(
                            "change the constraint, or add {engine}.release(version = \"<one that fits>\") to MODULE.bazel and give {module} that engine_version.\n\
                             Under discover, write the version into {} beside the module instead, and run generate",
                            engine.dialect().version_file
                        )),
                );
            }
        }
        Problem::check(problems)
    }

    /// The verdict is the engine's, because some releases ignore this setting in some files.
    fn engine_refuses(&mut self, required: &RequiredVersion) -> Result<bool> {
        let suffixes = self.root.manifest.engine.dialect().source_suffixes;
        let name = required.place.file.trim_end_matches(".json");
        let suffix =
            suffixes.iter().find(|suffix| name.ends_with(**suffix)).unwrap_or(&suffixes[0]);
        let dir = self.stage.scratch("required_version");
        files::remove(&dir)?;
        let text = format!("terraform {{\n  required_version = \"{}\"\n}}\n", required.constraint);
        files::write(&dir.join(format!("main{suffix}")), text.as_bytes(), false)?;
        Ok(self.runner.capture(&dir, &Invocation::internal(EngineCommand::Validate))?.code != 0)
    }

    /// The build has installed each module for the values that it could see, and this run may have others.
    fn check_calls(&self) -> Result<()> {
        let (root, workspace) = (self.root, self.workspace());
        let mut calls = InstalledCalls {
            manifest: &root.manifest,
            staged: StagedModules::new(&self.stage, &root.manifest),
            problems: Vec::new(),
        };
        let start = calls.staged.enter(&root.manifest.root);
        let inputs = Inputs::Root(Rc::new(root.assignments(&self.invocation)));
        // What cannot be evaluated is left to the engine.
        let mut walk = Walk::every_call(root.manifest.engine.registry(), &workspace);
        walk.run(&mut calls, &start, inputs, &Tests::default());
        Problem::check(calls.problems)
    }
}

struct InstalledCalls<'a> {
    manifest: &'a Manifest,
    staged: StagedModules<'a>,
    problems: Vec<Problem>,
}

impl Resolver for InstalledCalls<'_> {
    type Dir = ();

    fn resolve(&mut self, (): &(), reference: &Reference) -> Result<Option<Found<()>>> {
        let Some(call) = self.manifest.calls.get(&reference.key) else { return Ok(None) };
        let mut difference = None;
        if call.source != reference.source {
            difference = Some(format!("the source {:?}, but {:?}", reference.source, call.source));
        } else if let (Some(wanted), Some(installed)) = (&reference.version, &call.version)
            && let (Ok(constraint), Ok(version)) =
                (ModuleConstraint::parse(wanted, true), Version::parse_lenient(installed))
            && !version.is_prerelease()
            && !constraint.allows(&version)
        {
            difference = Some(format!("version {wanted:?}, but {installed}"));
        }
        let Some(difference) = difference else { return self.staged.resolve(&(), reference) };
        self.problems.push(
            problem!("with this run's variables, module {:?} has {difference} was fetched", reference.key)
                .at(reference.place.clone())
                .fix(format!(
                    "give the same values in the vars of the {0}.deps or {0}.discover tag. Binaries whose values differ need a tag and a module each",
                    self.manifest.engine
                )),
        );
        Ok(None)
    }
}
