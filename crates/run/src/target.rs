use crate::{evidence::Findings, invocation::Invocation};
use anyhow::Result;
use serde::Deserialize;
use std::{cell::RefCell, path::PathBuf, process::Command};
use tf_engine::{Driver, EngineEnv, Launch, Transcript, member::Members, upstream};
use tf_manifest::{Environment, Manifest, Settings, Subject};

#[derive(Deserialize)]
pub struct Request {
    subject: Subject,
    environment: Environment,
    settings: Settings,
}

/// One `terraform_binary`, about to run.
pub struct Target {
    pub launch: Launch,
    pub label: String,
    pub engine_version: String,
    pub manifest: Manifest,
    pub environment: Environment,
    pub env: EngineEnv,
    pub settings: Settings,
    /// Present while evidence is wanted.
    pub transcript: Option<Transcript>,
    pub findings: RefCell<Findings>,
    engine_key: String,
}

impl Target {
    pub fn new(
        launch: Launch,
        Request { subject, environment, settings }: Request,
    ) -> Result<Self> {
        let manifest = launch.runfiles.read_json(&subject.manifest)?;
        Ok(Self {
            env: EngineEnv::for_run(&manifest, &environment, &launch.caller)?,
            label: subject.label,
            engine_key: subject.engine,
            engine_version: subject.engine_version,
            transcript: None,
            findings: RefCell::default(),
            launch,
            manifest,
            environment,
            settings,
        })
    }

    pub fn engine(&self) -> Result<PathBuf> {
        self.launch.runfiles.path(&self.engine_key)
    }

    /// Fills in those of `inputs_from` that the command needs.
    pub fn read_upstream(&mut self, invocation: &Invocation) -> Result<()> {
        if !invocation.acts_on_configuration() && invocation.command() != "console" {
            upstream::keep_early(&self.manifest, &mut self.settings);
            if !invocation.needs_backend() && invocation.command() != "show" {
                return Ok(());
            }
        }
        upstream::read(&Members::of(&self.launch), &self.manifest, &mut self.settings)
    }

    /// Runs the engine outside a stage, and outlives an interrupt in order to clean up.
    pub fn supervise(&self, command: &mut Command) -> Result<i32> {
        let mut driver = Driver::start()?;
        driver.transcript.clone_from(&self.transcript);
        driver.run(command)
    }
}
