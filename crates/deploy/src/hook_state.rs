//! Local state that a hook's doing puts into Terragrunt's copy of a unit, which ends with the run.
//!
//! That of a directory inside the module lasts at the same path in the unit's directory. Any other is refused.

use crate::{Deployment, HookCall, local_state::StateLink};
use serde_json::Value;
use std::path::{Path, PathBuf};
use tf_base::{Result, files, os, problem};
use tf_engine::{EngineEnv, Invocation, LocalPaths};
use tf_protocol::names::TERRAGRUNT_CACHE;
use tf_workspace::ignore_state_in_git;

/// Fails if the engine in a unit's working directory is not in the target's workspace `own`, and its state would be lost.
pub fn refuse_fleeting_workspace(dir: &Path, env: &EngineEnv, own: &str) -> Result<()> {
    let workspace = selected_workspace(dir, env)?;
    if workspace == own || fleeting_file(dir, env, None)?.is_none() {
        return Ok(());
    }
    Err(problem!(
        "a hook or env_vars has chosen the workspace {workspace:?}, whose local state would not outlast this run"
    )
    .fix(format!("take that out, and give the unit's target workspace = {workspace:?}")))
}

impl Deployment<'_> {
    /// Does `work`, in which the engine of the hook reaches a state that lasts. `is_own` says that it runs in
    /// the root's own working directory.
    pub(crate) fn with_state_of_hook<T>(
        &mut self,
        call: &HookCall,
        is_own: bool,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let link = if is_own && !call.command.has("state") {
            None
        } else {
            self.link_state_of_hook(call)?
        };
        let outcome = work(self);
        if let Some(link) = link {
            link.finish()?;
            // Terragrunt may copy the unit again, and must not write through the link.
            files::remove(&link.staged)?;
            if files::has_content(&link.real) {
                files::write_secret(&link.staged, &fs_err::read(&link.real)?)?;
            } else if link.real.exists() && !os::is_locked(&link.real)? {
                files::remove(&link.real)?;
            }
            self.stage.note_state_copies(&link.staged.with_file_name(""))?;
        }
        outcome
    }

    /// Fails before anybody is asked, if the state that the call would write cannot last.
    pub(crate) fn refuse_fleeting_state(&self, call: &HookCall, is_own: bool) -> Result<()> {
        if !is_own || call.command.has("state") {
            self.places_of_state(call).map(drop)
        } else if self.root.manifest.disposable_state {
            Ok(())
        } else {
            refuse_fleeting_workspace(&call.dir, &self.env_of(call), &self.state_workspace())
        }
    }

    fn link_state_of_hook(&self, call: &HookCall) -> Result<Option<StateLink>> {
        let Some((name, link)) = self.places_of_state(call)? else { return Ok(None) };
        files::create_parent(&link.real)?;
        if !files::has_content(&link.real) {
            // Terragrunt itself may have run the hook before, or the source may bring a state along.
            let natives = self.root.native_copies.iter().map(|copy| copy.join(&name));
            let natives = Vec::from_iter(natives.filter(|file| files::has_content(file)));
            if let [first, second, ..] = &natives[..] {
                let (first, second) = (first.display(), second.display());
                return Err(problem!("the hook has a state in both {first} and {second}")
                    .fix(format!("move the right one to {}", link.real.display())));
            }
            let older = natives.first().unwrap_or(&link.staged);
            if files::has_content(older) {
                files::replace_with_mode(&link.real, &fs_err::read(older)?, Some(0o600))?;
            }
        }
        ignore_state_in_git(&link.real);
        files::remove(&link.staged)?;
        files::create_parent(&link.staged)?;
        os::symlink(&link.real, &link.staged)?;
        Ok(Some(link))
    }

    /// `None` if it lasts by itself, or need not. It comes with its path from the working directory.
    fn places_of_state(&self, call: &HookCall) -> Result<Option<(PathBuf, StateLink)>> {
        if self.root.manifest.disposable_state || !call.command.command().writes_state() {
            return Ok(None);
        }
        let staged = fleeting_file(&call.dir, &self.env_of(call), Some(&call.command))?;
        let top = fs_err::canonicalize(&self.stage.top)?;
        let staged = staged.filter(|file| file.starts_with(top));
        let Some((staged, home)) = staged.zip(self.root.home_without_backend()) else {
            return Ok(None);
        };
        let Ok(name) = staged.strip_prefix(fs_err::canonicalize(&self.stage.work_dir)?) else {
            return Err(problem!(
                "{} is refused, because its local state would not outlast this run",
                call.describe()
            )
            .fix("make that directory a root of its own, or give it a backend"));
        };
        Ok(Some((name.to_owned(), StateLink::new(staged.clone(), home.join(name)))))
    }

    fn env_of(&self, call: &HookCall) -> EngineEnv {
        let mut env = self.runner.env.clone();
        env.extend(&call.variables);
        env
    }
}

/// The file in which an engine in `dir` keeps its state, if that lies in a copy of Terragrunt's.
pub fn fleeting_file(
    dir: &Path,
    env: &EngineEnv,
    command: Option<&Invocation>,
) -> Result<Option<PathBuf>> {
    let record = files::read_if_present(&data_dir(dir, env).join("terraform.tfstate"))?;
    // The engine itself reports a record that cannot be read.
    let record: Value = record.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
    let (backend, usual) = (&record["backend"], LocalPaths::default());
    if backend["type"].as_str().is_some_and(|kind| !["", "local"].contains(&kind)) {
        return Ok(None);
    }
    let setting = |name: &str, usual: String| {
        backend["config"][name].as_str().filter(|it| !it.is_empty()).map_or(usual, str::to_owned)
    };
    let paths = LocalPaths {
        path: setting("path", usual.path),
        workspace_dir: setting("workspace_dir", usual.workspace_dir),
    };
    let file = match command.and_then(|command| command.values("state").last()) {
        Some(file) => dir.join(file),
        None => dir.join(paths.file_of(&selected_workspace(dir, env)?)),
    };
    if file.metadata().is_ok_and(|metadata| os::has_other_names(&metadata)) {
        return Ok(None);
    }
    // A link may lead out of the stage, even if there is no file behind it yet.
    let file = files::behind_links(&file);
    let existing = file.ancestors().find(|part| part.exists()).unwrap_or(&file);
    let real = fs_err::canonicalize(existing)?;
    let real = PathBuf::from_iter(real.iter().chain(file.strip_prefix(existing)?));
    Ok(Some(real).filter(|real| real.iter().any(|part| part == TERRAGRUNT_CACHE)))
}

fn selected_workspace(dir: &Path, env: &EngineEnv) -> Result<String> {
    let selected = files::read_text_if_present(&data_dir(dir, env).join("environment"))?;
    let selected = selected.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
    Ok(env.get("TF_WORKSPACE").or(selected).unwrap_or_else(|| env.workspace()))
}

fn data_dir(dir: &Path, env: &EngineEnv) -> PathBuf {
    dir.join(env.get("TF_DATA_DIR").as_deref().unwrap_or(".terraform"))
}
