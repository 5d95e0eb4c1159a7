//! `validate` as a check. It reaches no infrastructure, so it can do with the schemas that the build has saved.

use super::{CutSchemas, Modules};
use crate::{Deployment, Streams};
use std::collections::BTreeMap;
use tf_base::{Result, problem};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_relay::{Schema, Setup};
use tf_stage::Captured;

/// How the names start of the variables that Bazel, the shell and we set, and that mean nothing to a schema.
const USUAL_VARIABLES: &str = "BASH_FUNC_ BAZEL_ BUILD_ CHECKPOINT_DISABLE COVERAGE EXPERIMENTAL_SPLIT_ GIT_ GOGC \
    GTEST_ GUNIT_ HOME JAVA_RUNFILES LANG LC_ LD_LIBRARY_PATH LOGNAME OLDPWD PATH PWD PYTHON_RUNFILES \
    RULES_TERRAFORM_ RUNFILES_ RUN_UNDER_ SHLVL SSL_CERT_ TEST_ TESTBRIDGE_ TF_CLI_ TF_IN_AUTOMATION TF_VAR_ \
    TF_WORKSPACE TMPDIR TZ USER XDG_ XML_OUTPUT_FILE _";

impl Deployment<'_> {
    /// What the engine printed if the module is valid, or `None` if the quick way is not worth taking.
    /// An error says why the plain engine has to decide.
    pub fn validate_with_cut_schemas(&mut self, validate: &Invocation) -> Result<Option<Captured>> {
        let Some(cut_schemas) = &mut self.runner.cut_schemas else { return Ok(None) };
        // The schemas were read with no variables, and a feature flag of a provider's can change its schema.
        let is_usual = |name: &String| {
            USUAL_VARIABLES.split(' ').any(|start| name.starts_with(start))
                || name.to_uppercase().ends_with("_PROXY")
        };
        if let Some(name) = self.runner.env.variables().into_keys().find(|name| !is_usual(name)) {
            return Err(problem!("the variable {name} could change the result"));
        }
        cut_schemas.validation = Some(cut_schemas.setup_from_build(&self.runner.env)?);
        let printed = self.run(validate, Streams::silent());
        // The plain engine may run next.
        let has_relayed = self.runner.cut_schemas.take().is_some_and(|it| it.has_relayed);
        match printed? {
            _ if !has_relayed => Err(problem!("the relay cannot be used here")),
            printed if printed.code == 0 => Ok(Some(printed)),
            _ => Err(problem!("the module seems to be invalid")),
        }
    }
}

impl CutSchemas {
    fn setup_from_build(&self, env: &EngineEnv) -> Result<Setup> {
        let words = Modules::read(self.engine, &self.dir)?.words()?;
        let mut schemas = BTreeMap::new();
        for known in self.providers.iter().filter(|known| known.installed.required) {
            let whole = Schema::from_bytes(&fs_err::read(&known.saved_schema)?)?;
            schemas.insert(known.installed.address.to_string(), whole.cut(&words, &[])?);
        }
        let mut setup = self.setup(EngineCommand::Validate, env, None, schemas);
        // A check installs no other.
        setup.providers.retain(|provider| provider.schema.is_some());
        Ok(setup)
    }
}
