//! Finds the versions that do not fit, which the engine would report without a remedy.

use crate::{Deployment, Streams};
use tf_address::{ModuleConstraint, Version};
use tf_base::{Problem, Result, files, problem};
use tf_engine::{EngineCommand, Invocation};
use tf_protocol::RequiredVersion;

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
            self.root.check_modules(&self.invocation)?;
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
        let validate = Invocation::internal(EngineCommand::Validate);
        Ok(self.runner.run(&dir, &validate, Streams::silent())?.code != 0)
    }
}
