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
use tf_engine::{Argument, FlagKind, Invocation};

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
    resolve_outputs(invocation, &root.launch.caller);
    for argument in invocation.arguments_mut() {
        let (is_state, is_operand) = (argument.is_flag("state"), argument.flag.is_none());
        let Some(file) = argument.input_file() else { continue };
        match find_input(root, file) {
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

/// Rewrites the paths in `invocation` for an engine that runs in the real directory `module`, where
/// every file counts as the module's own.
pub fn resolve_file_arguments(invocation: &mut Invocation, module: &Path, caller: &Path) {
    resolve_outputs(invocation, caller);
    for file in invocation.arguments_mut().iter_mut().filter_map(Argument::input_file) {
        if !module.join(&*file).exists() {
            *file = caller.join(&*file).to_string_lossy().into_owned();
        }
    }
}

fn resolve_outputs(invocation: &mut Invocation, caller: &Path) {
    for argument in invocation.arguments_mut() {
        if argument.kind == FlagKind::OutputFile
            && let Some(file) = &mut argument.value
            && !file.is_empty()
            && file != "-"
        {
            *file = caller.join(&*file).to_string_lossy().into_owned();
        }
    }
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

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;
    use tf_engine::EngineEnv;

    fn resolved(line: &str) -> String {
        let module = tempfile::tempdir().unwrap();
        fs_err::write(module.path().join("own"), "").unwrap();
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let mut invocation = Invocation::parse(&words, &EngineEnv::hermetic(&[])).unwrap();
        resolve_file_arguments(&mut invocation, module.path(), Path::new("/me"));
        invocation.command_line(Argument::words).join(" ")
    }

    #[test]
    fn outputs_go_to_the_caller_and_inputs_prefer_the_module() {
        assert_eq!(
            resolved(
                "plan -out own -var-file=own -var-file other -state=/abs -backup=- -target=own"
            ),
            "plan -out /me/own -var-file=own -var-file /me/other -state=/abs -backup=- -target=own"
        );
        assert_eq!(resolved("apply -var a=b p"), "apply -var a=b /me/p");
        assert_eq!(resolved("import a.b id"), "import a.b id");
        assert_eq!(
            resolved("init -backend-config=k=v -backend-config f"),
            "init -backend-config=k=v -backend-config /me/f"
        );
    }
}
