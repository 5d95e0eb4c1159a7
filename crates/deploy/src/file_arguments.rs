//! The engine runs in the module's directory, but the user thinks from their own. So an output file
//! lands in the caller's directory. An input file is the first of these that exists:
//!
//! 1. A file of that name that the module declares.
//! 2. The caller's.
//! 3. An undeclared one in the module's directory in the checkout.

use crate::Root;
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_base::{Result, problem};
use tf_engine::Invocation;
use tf_stage::seal;

pub(crate) enum InputFile {
    /// With its stage path.
    Declared(String),
    OnDisk(PathBuf),
}

pub(crate) fn find_input(root: &Root, file: &str) -> InputFile {
    let manifest = &root.manifest;
    if Path::new(file).is_relative()
        && let Some(stage_path) = path::join(&manifest.root, file)
    {
        // A declared directory has one entry for all its files.
        let is_declared = |part: &str| {
            manifest.files.get(part).is_some_and(|key| {
                root.launch.runfiles.path(key).is_ok_and(|real| {
                    part == stage_path || real.join(path::relative(part, &stage_path)).is_file()
                })
            })
        };
        if path::ancestors(&stage_path).any(is_declared) {
            return InputFile::Declared(stage_path);
        }
    }
    let callers = root.launch.caller.join(file);
    match root.source_dir() {
        Ok(dir) if root.checkout.is_some() && !callers.exists() && dir.join(file).exists() => {
            InputFile::OnDisk(dir.join(file))
        }
        _ => InputFile::OnDisk(callers),
    }
}

/// Rewrites the paths in `invocation` for an engine that runs in a stage of `root`.
pub(crate) fn resolve_for_stage(invocation: &mut Invocation, root: &Root) -> Result<()> {
    invocation.resolve_output_files(&root.launch.caller);
    for argument in invocation.arguments_mut() {
        let (is_state, is_operand) = (argument.is_flag("state"), argument.flag.is_none());
        let Some(file) = argument.input_file() else { continue };
        match find_input(root, file) {
            InputFile::OnDisk(path) if is_state && seal::is_sealed(&path) => {
                return Err(problem!(
                    "-state cannot take the sealed {}, because the engine writes to that file",
                    path.display()
                )
                .fix(format!("open it first: {}", seal::command_to_open_state(&path))));
            }
            InputFile::OnDisk(path) => *file = path.to_string_lossy().into_owned(),
            // `-state` is written to as well, so it must be the real file and not its copy.
            InputFile::Declared(_) if is_state => {
                if let Ok(dir) = root.source_dir()
                    && dir.join(&*file).is_file()
                {
                    *file = dir.join(&*file).to_string_lossy().into_owned();
                }
            }
            InputFile::Declared(stage_path) => {
                if is_operand && let Some(key) = root.manifest.files.get(&stage_path) {
                    refuse_ambiguous(file, &root.launch.runfiles.path(key)?, &root.launch.caller)?;
                }
            }
        }
    }
    Ok(())
}

/// `plan -out` writes the caller's file, so taking the module's would apply an older plan.
fn refuse_ambiguous(file: &str, modules: &Path, caller: &Path) -> Result<()> {
    let callers = caller.join(file);
    if callers.is_file() && fs_err::read(modules)? != fs_err::read(callers)? {
        return Err(problem!("both the module and {} have a file {file}", caller.display())
            .fix("give its absolute path"));
    }
    Ok(())
}
