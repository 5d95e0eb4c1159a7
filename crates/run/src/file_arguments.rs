//! The engine runs in the module's directory, but the user thinks from their own. An output lands
//! in the caller's directory. An input is the module's file if it has one, and else the caller's.

use crate::invocation::Invocation;
use anyhow::{Result, ensure};
use std::path::Path;

#[derive(PartialEq)]
enum Role {
    Input,
    Output,
}

/// `-state` is written to as well, so the module's file must be the real one and not its copy.
pub fn resolve_state(invocation: &mut Invocation, staged: &Path, source_dir: &Path, caller: &Path) {
    let states =
        invocation.arguments_mut().filter(|argument| argument.flag.as_deref() == Some("state"));
    for value in states.filter_map(|argument| argument.value.as_mut()) {
        let real = source_dir.join(&*value);
        if real.is_file() && (staged.join(&*value).exists() || !caller.join(&*value).exists()) {
            *value = real.to_string_lossy().into_owned();
        }
    }
}

pub fn resolve(invocation: &mut Invocation, module: &Path, caller: &Path) -> Result<()> {
    let command = invocation.command().to_owned();
    for argument in invocation.arguments_mut() {
        let Some(value) =
            argument.value.as_mut().filter(|value| !matches!(value.as_str(), "" | "-"))
        else {
            continue;
        };
        let role = match (argument.flag.as_deref(), command.as_str()) {
            (
                Some(
                    "out"
                    | "generate-config-out"
                    | "state-out"
                    | "backup"
                    | "backup-out"
                    | "junit-xml"
                    | "json-into",
                ),
                _,
            )
            | (None, "providers mirror") => Role::Output,
            (Some("var-file" | "state" | "plan" | "target-file" | "exclude-file"), _)
            | (None, "apply" | "show" | "state push" | "fmt") => Role::Input,
            (Some("backend-config"), _) if !value.contains('=') => Role::Input,
            _ => continue,
        };
        if role == Role::Output || !module.join(&*value).exists() {
            *value = caller.join(&*value).to_string_lossy().into_owned();
        } else if argument.flag.is_none()
            && command != "fmt"
            && let Ok(callers) = fs_err::read(caller.join(&*value))
        {
            // `plan -out` writes the caller's, so taking the module's would apply an older plan.
            ensure!(
                fs_err::read(module.join(&*value))? == callers,
                "both the module and {} have a file {value}\n  fix: give its absolute path",
                caller.display()
            );
        }
    }
    Ok(())
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;
    use std::process::Command;

    fn resolved(line: &str) -> String {
        let module = tempfile::tempdir().unwrap();
        fs_err::write(module.path().join("own"), "").unwrap();
        let mut invocation = crate::invocation::parse(line);
        resolve(&mut invocation, module.path(), Path::new("/me")).unwrap();
        let mut command = Command::new("engine");
        invocation
            .apply_to(&mut command)
            .get_args()
            .map(|word| word.to_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn outputs_go_to_the_caller_and_inputs_prefer_the_module() {
        assert_eq!(
            resolved(
                "plan -out own -var-file=own -var-file other -state=/abs -backup=- -target=own"
            ),
            "plan -out=/me/own -var-file=own -var-file=/me/other -state=/abs -backup=- -target=own"
        );
        assert_eq!(resolved("apply -var a=b p"), "apply -var=a=b /me/p");
        assert_eq!(resolved("import a.b id"), "import a.b id");
        assert_eq!(
            resolved("init -backend-config=k=v -backend-config f"),
            "init -backend-config=k=v -backend-config=/me/f"
        );
    }
}
