//! Local state that must outlive the stage is reached through links in it.
//!
//! The engine so writes straight to the lasting file and locks that file, and a saved plan names
//! only relative paths, which hold in another checkout or output base too.

use crate::{Target, invocation::Invocation};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_engine::{LocalState, Session, StateLocation, files, os, report::note};

#[derive(Default)]
pub struct Links {
    /// The current workspace's state file: its path in the stage, and where it really is.
    state: Option<(PathBuf, PathBuf)>,
    is_in_bazel_out: bool,
}

impl Links {
    pub fn make(
        target: &Target,
        session: &Session,
        location: &StateLocation,
        invocation: &Invocation,
    ) -> Result<Self> {
        let Some(local) = &location.local else { return Ok(Self::default()) };
        let (root, workspace) = (&session.stage.root, session.env.workspace());
        let file = local.file_of(&workspace);
        if target.manifest.backend.is_none() && !invocation.has("state") {
            warn_of_native_state(target, &file);
        }
        let Some(home) = target.launch.state_home(&target.manifest)? else {
            return Ok(Self::default());
        };
        let is_in_bazel_out = target.manifest.backend.is_none();
        let writes = invocation.writes_state();
        if is_in_bazel_out && writes {
            os::create_private_dir(&home)?;
        }

        // A command that only reads must not leave empty files behind, so it links only what exists.
        let link = |name: &str, is_wanted: bool| {
            let (real, staged) = (home.join(name), root.join(name));
            if Path::new(name).is_relative() && (is_wanted || real.exists()) {
                files::remove(&staged)?;
                files::create_parent(&staged)?;
                files::create_parent(&real)?;
                os::symlink(&real, &staged).context("lasting local state needs symbolic links\n  fix: allow them, or use another backend\n  cause")?;
            }
            anyhow::Ok(())
        };
        let is_default = workspace == "default";
        if writes && (!is_default || invocation.command().ends_with(" new")) {
            fs_err::create_dir_all(home.join(&local.workspace_dir))?;
        }
        link(&local.workspace_dir, false)?;
        link(&local.path, writes && is_default)?;
        link(&format!("{}.backup", local.path), writes && is_default)?;
        Ok(Self { state: Some((root.join(&file), home.join(&file))), is_in_bazel_out })
    }

    pub fn describe(&self) -> Option<String> {
        self.state.as_ref().map(|(_, real)| format!("local path={}", real.display()))
    }

    pub fn finish(self, invocation: &Invocation) -> Result<()> {
        let Some((staged, real)) = self.state.filter(|_| invocation.writes_state()) else {
            return Ok(());
        };
        // The `state` commands put backups beside the link, with the time in their names.
        let (staged_dir, real_dir) = (staged.with_file_name(""), real.with_file_name(""));
        let prefix = format!("{}.", real.file_name().unwrap_or_default().to_string_lossy());
        for entry in fs_err::read_dir(&staged_dir).into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let kept = real_dir.join(&name);
            if entry.file_type()?.is_file()
                && name.starts_with(&prefix)
                && name.ends_with(".backup")
                && !kept.exists()
            {
                fs_err::copy(entry.path(), kept)?;
                fs_err::remove_file(entry.path())?;
            }
        }
        if self.is_in_bazel_out
            && !invocation.has("state")
            && real.metadata().is_ok_and(|file| file.len() > 0)
        {
            note(format_args!(
                "the state is in {}\n  `bazel clean` deletes it: copy it first, or move it to a backend",
                real.display()
            ));
        }
        Ok(())
    }
}

/// The `init` flags that make a local backend's paths absolute, if one of them climbs out of the
/// workspace, where the stage has no room for a link.
pub fn beyond_links(target: &Target, location: &StateLocation) -> Result<Option<Vec<String>>> {
    let Some(LocalState { path, workspace_dir }) = &location.local else { return Ok(None) };
    let settings = [("path", path), ("workspace_dir", workspace_dir)];
    if settings
        .iter()
        .all(|(_, value)| path::join(&target.manifest.root, &value.replace('\\', "/")).is_some())
    {
        return Ok(None);
    }
    let home = target.launch.source_dir(&target.manifest)?;
    let flags = settings
        .iter()
        .map(|(name, value)| format!("-backend-config={name}={}", home.join(value).display()));
    Ok(Some(flags.chain(["-reconfigure".to_owned()]).collect()))
}

fn warn_of_native_state(target: &Target, file: &str) {
    let is_staged = target.manifest.files.contains_key(&path::child(&target.manifest.root, file));
    let native = target.launch.source_dir(&target.manifest).map(|dir| dir.join(file));
    if let Ok(native) = native
        && !is_staged
        && native.metadata().is_ok_and(|file| file.len() > 0)
    {
        note(format_args!(
            "this run does not use {}\n  to share that state with the native CLI, declare backend \"local\" {{}} in the module",
            native.display()
        ));
    }
}
