//! The engine runs in the module's directory, but the user names files from their own.

use super::{Argument, FlagKind, Invocation};
use std::path::Path;

impl Invocation {
    /// Rewrites the paths for an engine that runs in the real directory `module`. An input file is
    /// the module's if that has one of the name, and otherwise the caller's.
    pub fn resolve_files(&mut self, module: &Path, caller: &Path) {
        self.resolve_output_files(caller);
        for file in self.arguments_mut().iter_mut().filter_map(Argument::input_file) {
            if !module.join(&*file).exists() {
                *file = caller.join(&*file).to_string_lossy().into_owned();
            }
        }
    }

    /// Has each file that the command writes land in the caller's directory.
    pub fn resolve_output_files(&mut self, caller: &Path) {
        for argument in self.arguments_mut() {
            if argument.kind == FlagKind::OutputFile
                && let Some(file) = &mut argument.value
                && !file.is_empty()
                && file != "-"
            {
                *file = caller.join(&*file).to_string_lossy().into_owned();
            }
        }
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;
    use crate::EngineEnv;

    fn resolved(line: &str) -> String {
        let module = tempfile::tempdir().unwrap();
        fs_err::write(module.path().join("own"), "").unwrap();
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let mut invocation = Invocation::parse(&words, &EngineEnv::hermetic(&[])).unwrap();
        invocation.resolve_files(module.path(), Path::new("/me"));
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
