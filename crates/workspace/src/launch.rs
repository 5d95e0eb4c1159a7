use crate::Runfiles;
use serde::de::DeserializeOwned;
use std::{
    env,
    path::{Path, PathBuf},
};
use tf_base::{Result, files, problem};

const REQUEST_SUFFIX: &str = ".request.json";

/// A stack sets this for a binary whose checkout is a temporary copy of another commit. It names the user's own.
pub const REAL_WORKSPACE_VARIABLE: &str = "RULES_TERRAFORM_REAL_WORKSPACE";

/// How a runnable target was started. Its executable is a link to one of our binaries, and the
/// request beside that link says what to do.
pub struct Launch {
    pub runfiles: Runfiles,
    pub arguments: Vec<String>,
    /// The directory in which the user typed the command.
    pub caller: PathBuf,
    /// The executable whose runfiles are in use.
    pub origin: PathBuf,
    request: PathBuf,
}

impl Launch {
    pub fn find() -> Result<Self> {
        let mut words = env::args_os();
        let name = PathBuf::from(words.next().unwrap_or_default());
        let text = |word: std::ffi::OsString| {
            word.into_string().map_err(|word| problem!("the argument {word:?} is not UTF-8"))
        };
        let Some(launcher) = find_launcher(&name) else {
            return Err(problem!("{} is not a Bazel target's executable", name.display())
                .fix("start it with bazel run or bazel test"));
        };
        Ok(Self {
            runfiles: Runfiles::of(&launcher),
            arguments: words.map(text).collect::<Result<_>>()?,
            caller: files::path_from_environment("BUILD_WORKING_DIRECTORY")
                .map_or_else(env::current_dir, Ok)?,
            request: files::with_suffix(&launcher, REQUEST_SUFFIX),
            origin: launcher,
        })
    }

    /// A build action, which has inputs in place of runfiles, and no request file.
    pub fn of_action(inputs: Runfiles) -> Result<Self> {
        Ok(Self {
            runfiles: inputs,
            arguments: Vec::new(),
            caller: env::current_dir()?,
            origin: PathBuf::new(),
            request: PathBuf::new(),
        })
    }

    /// Another target, as if it had been started from where this one was.
    pub fn other(&self, launcher: &Path) -> Self {
        Self {
            runfiles: Runfiles::of(launcher),
            arguments: Vec::new(),
            caller: self.caller.clone(),
            request: files::with_suffix(launcher, REQUEST_SUFFIX),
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

    /// The top of the checkout, if there is one.
    pub fn workspace(&self) -> Option<PathBuf> {
        if let Some(dir) = files::path_from_environment("BUILD_WORKSPACE_DIRECTORY") {
            return Some(dir);
        }
        // Only `bazel run` sets that variable. Bazel also writes the path into this file.
        let note = self.bazel_out()?.ancestors().nth(3)?.join("DO_NOT_BUILD_HERE");
        let dir = PathBuf::from(fs_err::read_to_string(note).ok()?.trim_end_matches('\n'));
        if dir.is_dir() { Some(dir) } else { None }
    }

    /// The checkout in which local state lies. It differs from [`Self::workspace`] only if that is a temporary copy.
    pub fn lasting_workspace(&self) -> Option<PathBuf> {
        files::path_from_environment(REAL_WORKSPACE_VARIABLE).or_else(|| self.workspace())
    }

    /// What a path in [`Self::workspace`], or near it, stands for in [`Self::lasting_workspace`].
    pub fn lasting_path(&self, path: &Path) -> PathBuf {
        if let (Some(copy), Some(real)) = (self.workspace(), self.lasting_workspace()) {
            for (in_copy, original) in copy.ancestors().zip(real.ancestors()) {
                if let Ok(rest) = path.strip_prefix(in_copy) {
                    return original.components().chain(rest.components()).collect();
                }
            }
        }
        path.to_owned()
    }

    pub fn require_workspace(&self) -> Result<PathBuf> {
        self.workspace().ok_or_else(|| {
            problem!("this command works on the checkout, which cannot be found")
                .fix("start it with bazel run")
        })
    }

    /// A program that the user named. A bare name is left for the `PATH`, and any other path counts
    /// from the caller's directory.
    pub fn program(&self, given: &Path) -> PathBuf {
        if given.components().count() == 1 { given.to_owned() } else { self.caller.join(given) }
    }
}

/// Follows links one at a time, because the last of them leads to the binary that all targets share.
fn find_launcher(name: &Path) -> Option<PathBuf> {
    let is_bare_name = name.components().count() == 1;
    let search_path =
        if is_bare_name { env::var_os("PATH").unwrap_or_default() } else { Default::default() };
    let mut candidates =
        env::split_paths(&search_path).map(|dir| dir.join(name)).chain([name.to_owned()]);
    candidates.find_map(|candidate| {
        let follow = |path: &PathBuf| Some(path.with_file_name("").join(path.read_link().ok()?));
        let mut chain = std::iter::successors(std::path::absolute(candidate).ok(), follow).take(40);
        let launcher = chain.find(|path| files::with_suffix(path, REQUEST_SUFFIX).exists())?;
        // `bazel-bin` may be pointed elsewhere while the engine runs.
        Some(launcher.parent()?.canonicalize().ok()?.join(launcher.file_name()?))
    })
}
