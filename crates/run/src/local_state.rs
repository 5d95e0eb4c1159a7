//! Local state that must outlive the stage is reached through links in it.
//!
//! The engine so writes straight to the lasting file and locks that file, and a saved plan names
//! only relative paths, which hold in another checkout or output base too.

use crate::{Target, invocation::Invocation};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_engine::{
    LocalState, Session, StateLocation, files, os,
    report::{note, path_word, word},
};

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
        let (root, workspace) = (&session.stage.root, invocation.workspace(&session.env));
        let file = local.file_of(&workspace);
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
        if writes && !is_default {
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

/// The `init` flags that send a local backend straight to the checkout, if links cannot: its paths
/// climb out of the workspace, name the stage itself, or might lie inside one another.
pub fn beyond_links(
    target: &Target,
    top: &Path,
    location: &StateLocation,
) -> Result<Option<Vec<String>>> {
    let Some(LocalState { path, workspace_dir }) = &location.local else { return Ok(None) };
    let root = &target.manifest.root;
    let is_elsewhere =
        |value: &str| Path::new(value).is_absolute() && !Path::new(value).starts_with(top);
    let usual_dir = LocalState::default().workspace_dir;
    let can_link_path = Path::new(path).is_relative()
        && path::join(root, &path.replace('\\', "/"))
            .is_some_and(|stage| stage.split('/').all(|part| part != usual_dir));
    if (can_link_path || is_elsewhere(path))
        && (*workspace_dir == usual_dir || is_elsewhere(workspace_dir))
    {
        return Ok(None);
    }
    let (checkout, home) =
        (target.launch.require_workspace()?, target.launch.source_dir(&target.manifest)?);
    let real = |value: &str| {
        Path::new(value)
            .strip_prefix(top)
            .map_or_else(|_| home.join(value), |inside| checkout.join(inside))
    };
    let flags = [("path", path), ("workspace_dir", workspace_dir)]
        .map(|(name, value)| format!("-backend-config={name}={}", real(value).display()));
    Ok(Some([&flags[..], &["-reconfigure".to_owned()]].concat()))
}

/// Points out local state that this run will not see, as after a backend has been added, and a
/// workspace that only the native CLI has selected.
pub fn warn_of_unused(target: &Target, session: &Session, links: &Links) {
    let Target { launch, manifest, label, .. } = target;
    let Ok(source_dir) = launch.source_dir(manifest) else { return };
    let workspace = session.env.workspace();
    let file = LocalState::default().file_of(&workspace);
    let in_use = links.state.as_ref().and_then(|(_, real)| real.canonicalize().ok());
    let is_staged = manifest.files.contains_key(&path::child(&manifest.root, &file));
    let homes = (!is_staged)
        .then_some(source_dir.clone())
        .into_iter()
        .chain(launch.lasting_state_dir(manifest));
    for state in homes.filter_map(|home| home.join(&file).canonicalize().ok()) {
        if Some(&state) != in_use.as_ref() && state.metadata().is_ok_and(|file| file.len() > 0) {
            let remedy = match (&manifest.backend, links.is_in_bazel_out) {
                (None, false)
                    if state.starts_with(source_dir.canonicalize().unwrap_or_default()) =>
                {
                    "to share it with the native CLI, declare backend \"local\" {} in the module"
                        .to_owned()
                }
                (None, false) => "to go on with it, set disposable_state = False".to_owned(),
                _ => format!(
                    "to go on with it, run bazel run {} -- state push {}, and then remove it",
                    word(label),
                    path_word(&state)
                ),
            };
            note(format_args!(
                "warning: this run does not use the state in {}\n  {remedy}",
                state.display()
            ));
        }
    }
    let selected =
        fs_err::read_to_string(source_dir.join(".terraform/environment")).unwrap_or_default();
    if session.env.get("TF_WORKSPACE").is_none() && !["", &workspace].contains(&selected.trim()) {
        note(format_args!(
            "warning: the native CLI has {:?} selected here, but this run uses {workspace:?}\n  set TF_WORKSPACE to choose",
            selected.trim()
        ));
    }
}
