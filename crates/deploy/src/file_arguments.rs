//! The engine runs in the module's directory, but the user thinks from their own. So an output file
//! lands in the caller's directory. An input file is the module's if it has one of that name, and
//! otherwise the caller's.

use crate::Root;
use std::path::Path;
use tf_address::path;
use tf_base::{Result, problem};
use tf_engine::{EngineCommand, FlagKind, Invocation};
use tf_protocol::Manifest;

/// The stage path of an input file, if it is one that the module declares.
pub(crate) fn declared_input(manifest: &Manifest, file: &str) -> Option<String> {
    let stage_path = path::join(&manifest.root, file)?;
    if Path::new(file).is_relative() && manifest.files.contains_key(&stage_path) {
        Some(stage_path)
    } else {
        None
    }
}

pub(crate) fn resolve_in_stage(
    invocation: &mut Invocation,
    root: &Root,
    staged: &Path,
) -> Result<()> {
    let caller = &root.launch.caller;
    if let Ok(source_dir) = root.source_dir() {
        // `-state` is written to as well, so the module's file must be the real one and not its copy.
        for argument in invocation.arguments_mut() {
            if argument.is_flag("state")
                && argument.kind == FlagKind::InputFile
                && let Some(value) = &mut argument.value
            {
                let real = source_dir.join(&*value);
                if real.is_file()
                    && (staged.join(&*value).exists() || !caller.join(&*value).exists())
                {
                    *value = real.to_string_lossy().into_owned();
                }
            }
        }
    }
    resolve_file_arguments(invocation, staged, caller)
}

/// Rewrites the paths in `invocation` for an engine that runs in `module`.
pub fn resolve_file_arguments(
    invocation: &mut Invocation,
    module: &Path,
    caller: &Path,
) -> Result<()> {
    let is_formatting = invocation.command() == EngineCommand::Fmt;
    for argument in invocation.arguments_mut() {
        let Some(value) = &mut argument.value else { continue };
        let is_input = match argument.kind {
            _ if value.is_empty() || value == "-" => continue,
            FlagKind::InputFile => true,
            FlagKind::SettingOrFile if !value.contains('=') => true,
            FlagKind::OutputFile => false,
            FlagKind::SettingOrFile | FlagKind::Switch | FlagKind::Text => continue,
        };
        if !is_input || !module.join(&*value).exists() {
            *value = caller.join(&*value).to_string_lossy().into_owned();
        } else if argument.flag.is_none() && !is_formatting {
            refuse_ambiguous(value, module, caller)?;
        }
    }
    Ok(())
}

/// `plan -out` writes the caller's file, so taking the module's would apply an older plan.
fn refuse_ambiguous(file: &str, module: &Path, caller: &Path) -> Result<()> {
    let (modules, callers) = (module.join(file), caller.join(file));
    if modules != callers && callers.is_file() && fs_err::read(modules)? != fs_err::read(callers)? {
        return Err(problem!("both the module and {} have a file {file}", caller.display())
            .fix("give its absolute path"));
    }
    Ok(())
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;
    use tf_engine::{Argument, EngineEnv};

    fn resolved(line: &str) -> String {
        let module = tempfile::tempdir().unwrap();
        fs_err::write(module.path().join("own"), "").unwrap();
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let mut invocation = Invocation::parse(&words, &EngineEnv::hermetic(&[])).unwrap();
        resolve_file_arguments(&mut invocation, module.path(), Path::new("/me")).unwrap();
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
