use crate::{Runfiles, files};
use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use std::{
    env,
    path::{Path, PathBuf},
};
use tf_manifest::Manifest;

const REQUEST_SUFFIX: &str = ".request.json";

/// How a runnable target was started. Its executable is a link to one of our binaries, and the
/// request beside that link says what to do.
pub struct Launch {
    pub runfiles: Runfiles,
    pub arguments: Vec<String>,
    /// The directory in which the user typed the command.
    pub caller: PathBuf,
    /// The executable whose runfiles are in use.
    pub(crate) origin: PathBuf,
    request: PathBuf,
}

impl Launch {
    pub fn find() -> Result<Self> {
        let mut words = env::args_os();
        let name = PathBuf::from(words.next().unwrap_or_default());
        let text = |word: std::ffi::OsString| {
            word.into_string().map_err(|word| anyhow!("the argument {word:?} is not UTF-8"))
        };
        let launcher = find_launcher(&name).with_context(|| {
            format!("{} is not a Bazel target's executable\n  fix: start it with bazel run or bazel test", name.display())
        })?;
        Ok(Self {
            runfiles: Runfiles::of(&launcher),
            arguments: words.map(text).collect::<Result<_>>()?,
            caller: env_path("BUILD_WORKING_DIRECTORY").map_or_else(env::current_dir, Ok)?,
            request: with_suffix(&launcher, REQUEST_SUFFIX),
            origin: launcher,
        })
    }

    /// Another target, as if it had been started from where this one was.
    pub fn other(&self, launcher: &Path) -> Self {
        Self {
            runfiles: Runfiles::of(launcher),
            arguments: Vec::new(),
            caller: self.caller.clone(),
            request: with_suffix(launcher, REQUEST_SUFFIX),
            origin: launcher.to_owned(),
        }
    }

    /// Takes the runfiles of the target that started this one. Bazel has not refreshed its own.
    pub fn adopt_runfiles_of(&mut self, origin: &Path) {
        self.runfiles = Runfiles::of(origin);
        origin.clone_into(&mut self.origin);
    }

    /// The command line for a parser of `--flags`. Users may write one dash, as the engines do.
    pub fn long_flags(&self) -> Vec<String> {
        let is_long_flag = |word: &str| {
            word.len() > 2 && word.starts_with('-') && word[1..].starts_with(char::is_alphabetic)
        };
        let words = self
            .arguments
            .iter()
            .map(|word| if is_long_flag(word) { format!("-{word}") } else { word.clone() });
        ["bazel run <target> --".to_owned()].into_iter().chain(words).collect()
    }

    pub fn request<T: DeserializeOwned>(&self) -> Result<T> {
        files::read_json(&self.request)
    }

    /// The `bazel-out` that holds this target, unless the target was copied out of it.
    pub fn bazel_out(&self) -> Option<PathBuf> {
        let request = self.request.canonicalize().ok()?;
        request.ancestors().find(|dir| dir.ends_with("bazel-out")).map(Path::to_owned)
    }

    /// The checkout. A target started without Bazel learns it from the note in the output base.
    pub fn workspace(&self) -> Option<PathBuf> {
        env_path("BUILD_WORKSPACE_DIRECTORY").or_else(|| {
            let note = self.bazel_out()?.ancestors().nth(3)?.join("DO_NOT_BUILD_HERE");
            Some(PathBuf::from(fs_err::read_to_string(note).ok()?.trim_end_matches('\n')))
                .filter(|dir| dir.is_dir())
        })
    }

    /// The root module's directory in the checkout.
    pub fn source_dir(&self, manifest: &Manifest) -> Result<PathBuf> {
        let is_in_workspace = manifest.sources.iter().any(|dir| dir.stage == manifest.root);
        ensure!(
            is_in_workspace,
            "this needs the module's directory in the checkout, but {} is another repository's",
            manifest.label
        );
        Ok(self.require_workspace()?.join(&manifest.root).components().collect())
    }

    /// The directory from which the local backend's paths count, unless state goes with the run.
    pub fn state_home(&self, manifest: &Manifest) -> Result<Option<PathBuf>> {
        if manifest.backend.as_ref().is_some_and(|backend| backend.kind == "local") {
            return self.source_dir(manifest).map(Some);
        }
        let missing = "this module keeps its state in bazel-out, which cannot be found\n  fix: start it with bazel run";
        (!manifest.disposable_state)
            .then(|| self.lasting_state_dir(manifest).context(missing))
            .transpose()
    }

    /// Where a module with `disposable_state = False` keeps its state.
    pub fn lasting_state_dir(&self, manifest: &Manifest) -> Option<PathBuf> {
        Some(self.bazel_out()?.join("rules_terraform").join(label_path(&manifest.label)))
    }

    pub fn require_workspace(&self) -> Result<PathBuf> {
        self.workspace().context("this command works on the checkout, which cannot be found\n  fix: start it with bazel run")
    }
}

/// Follows links one at a time, because the last of them leads to the binary that all targets share.
fn find_launcher(name: &Path) -> Option<PathBuf> {
    let search_path =
        env::var_os("PATH").filter(|_| name.components().count() == 1).unwrap_or_default();
    let mut candidates =
        env::split_paths(&search_path).map(|dir| dir.join(name)).chain([name.to_owned()]);
    candidates.find_map(|candidate| {
        let follow = |path: &PathBuf| Some(path.with_file_name("").join(path.read_link().ok()?));
        let mut chain = std::iter::successors(std::path::absolute(candidate).ok(), follow).take(40);
        let launcher = chain.find(|path| with_suffix(path, REQUEST_SUFFIX).exists())?;
        // `bazel-bin` may be pointed elsewhere while the engine runs.
        Some(launcher.parent()?.canonicalize().ok()?.join(launcher.file_name()?))
    })
}

/// Where the user wants evidence of this run, from the caller's directory.
pub fn evidence_dir() -> Option<PathBuf> {
    env::var_os("RULES_TERRAFORM_EVIDENCE").filter(|dir| !dir.is_empty()).map(PathBuf::from)
}

/// A relative path that reads like the label.
pub fn label_path(label: &str) -> PathBuf {
    label.split(['/', ':', '@']).filter(|part| !matches!(*part, "" | "." | "..")).collect()
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

pub(crate) fn env_path(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .and_then(|value| std::path::absolute(value).ok())
}
