//! A module with all that it calls, in a temporary directory, for a program other than the engine.

use serde::Deserialize;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::{TempDir, TempPath};
use tf_address::path;
use tf_base::{Context, Label, Result, files, os, text};
use tf_deploy::install;
use tf_engine::EngineEnv;
use tf_protocol::{Manifest, RunfilesKey, names::LOCK_FILE};
use tf_workspace::{ConfiguredTool, Launch, Runfiles};

#[derive(Deserialize)]
pub struct Request {
    pub label: Label,
    manifest: RunfilesKey,
    program: RunfilesKey,
    /// The module's committed lock, if that lies in its directory.
    lock: Option<RunfilesKey>,
    data: Vec<RunfilesKey>,
    env: BTreeMap<String, String>,
}

/// The configuration that the target names, or else the nearest that the extension has found.
#[derive(Deserialize)]
pub struct ConfigRequest {
    file: RunfilesKey,
    path: String,
    is_named: bool,
}

pub struct StagedModule<'a> {
    pub manifest: Manifest,
    /// Stands for the top of the workspace.
    pub top: PathBuf,
    /// The module's directory.
    pub dir: PathBuf,
    request: &'a Request,
    runfiles: &'a Runfiles,
    scratch: TempDir,
    /// A plugin's socket must have a short path.
    short_tmpdir: Option<TempPath>,
}

impl<'a> StagedModule<'a> {
    pub fn create(launch: &'a Launch, request: &'a Request) -> Result<Self> {
        let runfiles = &launch.runfiles;
        let manifest = runfiles.read_json::<Manifest>(&request.manifest)?.checked()?;
        let scratch = tempfile::tempdir()?;
        let top = fs_err::canonicalize(scratch.path())?.join("workspace");
        let dir = top.join(&manifest.root);
        install::sources(&manifest, runfiles, &top)?;
        for key in &request.data {
            files::copy(&runfiles.path(key)?, &top.join(key.source_path()))?;
        }
        if let Some(lock) = &request.lock {
            files::copy(&runfiles.path(lock)?, &dir.join(LOCK_FILE))?;
        }
        fs_err::create_dir(scratch.path().join("home"))?;
        let short_tmpdir = os::short_link_to(&std::env::temp_dir());
        Ok(Self { manifest, top, dir, request, runfiles, scratch, short_tmpdir })
    }

    /// A place for a file of our own.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The target's program in the module's directory, with an empty home.
    pub fn command(&self) -> Result<Command> {
        let program = std::path::absolute(self.runfiles.path(&self.request.program)?)?;
        let mut command = EngineEnv::hermetic(&[]).command(&program, &self.dir);
        self.runfiles.lend_to(&mut command, &self.request.program);
        command.current_dir(&self.dir).env("HOME", self.scratch("home"));
        if let Some(link) = &self.short_tmpdir {
            command.env("TMPDIR", link.as_os_str());
        }
        command.env("STAGE_WORKSPACE_DIRECTORY", &self.top).envs(&self.request.env);
        Ok(command)
    }

    /// The path and text of the tool's configuration. One that the module declares itself is the nearest.
    pub fn config(
        &self,
        tool: ConfiguredTool,
        given: Option<&ConfigRequest>,
    ) -> Result<Option<(String, String)>> {
        let is_staged = |file: &str| Some(self.top.join(file)).filter(|file| file.is_file());
        let (name, file) = match (given, tool.find_config(&self.manifest.root, is_staged)) {
            (Some(given), own) if given.is_named || own.is_none() => {
                (given.path.clone(), self.runfiles.path(&given.file)?)
            }
            (_, Some(own)) => own,
            (_, None) => return Ok(None),
        };
        Ok(Some((name, text::decode(&fs_err::read(file)?))))
    }

    /// What the workspace calls a file that a program has named from the module's directory.
    pub fn source_path(&self, file: &str) -> String {
        let stage_path = match Path::new(file).strip_prefix(&self.top) {
            Ok(inside) => Some(files::slashed(inside)),
            Err(_) => path::join(&self.manifest.root, &file.replace('\\', "/")),
        };
        let Some(stage_path) = stage_path else { return file.to_owned() };
        match self.manifest.files.get(&stage_path) {
            Some(key) => key.source_path().to_owned(),
            None => stage_path,
        }
    }

    /// Turns absolute paths into the stage into paths from the workspace.
    pub fn without_stage(&self, text: &str) -> String {
        text.replace(&format!("{}{}", self.top.display(), std::path::MAIN_SEPARATOR), "")
    }
}

#[derive(Deserialize)]
pub struct ProgramRequest {
    stage: Request,
}

/// Runs a program of the user's, with the test's arguments.
pub fn run_program(launch: &Launch, request: &ProgramRequest) -> Result<i32> {
    let staged = StagedModule::create(launch, &request.stage)?;
    let status = staged.command()?.args(&launch.arguments).status();
    let name = request.stage.program.source_path();
    let status =
        status.with_context(|| format!("cannot start {name}")).fix("make it executable")?;
    Ok(status.code().unwrap_or(1))
}
