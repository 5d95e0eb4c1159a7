use crate::paths::Paths;
use anyhow::Result;
use serde_json::json;
use std::{io::Write, path::PathBuf};
use tf_engine::{Captured, EngineEnv, Keeper, Purpose, Runfiles, Session, Stage, files, os};
use tf_manifest::{Environment, Manifest, Subject};

/// A check that runs the engine on a staged module.
pub struct Check<'a> {
    pub label: String,
    pub manifest: Manifest,
    runfiles: &'a Runfiles,
    engine: PathBuf,
    environment: Environment,
}

impl<'a> Check<'a> {
    pub fn new(
        runfiles: &'a Runfiles,
        Subject { label, engine, manifest, .. }: Subject,
        environment: Environment,
    ) -> Result<Self> {
        Ok(Self {
            label,
            manifest: runfiles.read_json(&manifest)?,
            engine: runfiles.path(&engine)?,
            runfiles,
            environment,
        })
    }

    pub fn in_stage(
        &self,
        purpose: Purpose,
        work: impl FnOnce(&mut Session, &Paths) -> Result<i32>,
    ) -> Result<i32> {
        let env = EngineEnv::for_check(&self.manifest, &self.environment)?;
        let kept = outputs_dir().unwrap_or_else(os::fixed_temporary_dir).join("state");
        let keeper = Keeper::new(&kept, &self.label, &env.workspace());
        let create_stage =
            || Stage::create(&self.manifest, self.runfiles, purpose, keeper, "workspace");
        Session::within(&self.engine, env, create_stage, |session| {
            // The engines also look for plugins and credentials below the home directory.
            if purpose == Purpose::Check
                && !self.environment.env.contains_key("HOME")
                && !self.environment.env_inherit.iter().any(|name| name == "HOME")
            {
                let home = session.stage.scratch("home");
                fs_err::create_dir(&home)?;
                session.env.set("HOME", home);
            }
            let paths = Paths::new(&self.manifest, &session.stage.top);
            work(session, &paths)
        })
    }

    pub fn validate(&self, is_quiet: bool) -> Result<i32> {
        self.in_stage(Purpose::Check, |session, paths| {
            // A library expects these from its caller, and Terraform will not validate it without.
            let aliases = self
                .manifest
                .configuration_aliases
                .iter()
                .map(|(name, alias)| json!({name: {"alias": alias}}));
            let aliases: Vec<_> = aliases.collect();
            if !aliases.is_empty() {
                files::write_json(
                    &session.stage.root.join("~configuration_aliases.tf.json"),
                    &json!({ "provider": aliases }),
                )?;
            }
            // Much of the time goes into collecting garbage while a provider builds its schema.
            if session.env.get("GOGC").is_none() {
                session.env.set("GOGC", "400");
            }
            let output = session.capture(session.command().args(["validate", "-no-color"]))?;
            if output.code != 0 || !is_quiet {
                show(&output, paths);
            }
            Ok(output.code)
        })
    }
}

/// Where Bazel collects a test's artefacts.
pub fn outputs_dir() -> Option<PathBuf> {
    std::env::var_os("TEST_UNDECLARED_OUTPUTS_DIR").and_then(|dir| std::path::absolute(dir).ok())
}

pub fn show(output: &Captured, paths: &Paths) {
    print(&paths.rewrite(&output.stdout));
    let _ = std::io::stderr().write_all(paths.rewrite(&output.stderr).as_bytes());
    explain_missing_file(&output.stderr);
}

/// The engine cannot know that the file is there, and merely not declared.
pub fn explain_missing_file(said: &str) {
    if said.split_whitespace().collect::<Vec<_>>().join(" ").contains("no file exists at") {
        tf_engine::report::note(
            "the engine sees only the files that are declared\n  fix: if that file exists, add it to the module's data",
        );
    }
}

pub fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}
