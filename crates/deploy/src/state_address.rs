//! Where a root keeps its state, in a form that tells whether two roots share it.

use crate::Root;
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_base::{Label, Result, files, problem};
use tf_config::{Attributes, Expr, Scope, Value, syntax};
use tf_engine::{BackendAddress, BackendSettings, EngineEnv, Invocation};
use tf_protocol::{Settings, member::StateAddress};

/// The backend's settings before any engine has run. They are merged as `init` will merge them: the
/// block, then `TF_CLI_ARGS_init`, then the target's attributes.
pub fn declared_settings(root: &Root, scope: &Scope) -> Result<BackendSettings> {
    declared_settings_with(root, scope, &[])
}

/// The same, with the values of more `-backend-config` flags, which beat all others.
pub fn declared_settings_with(
    root: &Root,
    scope: &Scope,
    more: &[&str],
) -> Result<BackendSettings> {
    let evaluate = |expr: &Expr| {
        let variables = scope.module().variables_behind(expr);
        let Settings { inputs, inputs_from, .. } = &root.settings;
        match variables
            .iter()
            .find(|name| inputs_from.contains_key(*name) && !inputs.contains_key(*name))
        {
            Some(name) => Err(problem!("var.{name} is another root's output").at(expr.place())),
            None => scope.evaluate(expr),
        }
    };
    let add = |settings: &mut BackendSettings, attributes: &Attributes| {
        for (name, expr) in attributes {
            settings.set(name.clone(), evaluate(expr));
        }
    };

    let mut settings = settings_of_block(scope, evaluate);
    let add_flag = |settings: &mut BackendSettings, given: &str| -> Result<()> {
        match given.split_once('=') {
            Some((name, value)) => settings.set(name.to_owned(), Ok(value.into())),
            None => add(settings, &root.read_input_file(given)?),
        }
        Ok(())
    };
    for given in Invocation::parse(&["init".to_owned()], &root.env)?.values("backend-config") {
        add_flag(&mut settings, given)?;
    }
    for key in &root.settings.backend_config_files {
        let content = root.launch.runfiles.read(key)?;
        add(&mut settings, &syntax::parse_attributes(key.source_path(), content)?);
    }
    for (name, value) in &root.settings.backend_config {
        settings.set(name.clone(), Ok(value.as_str().into()));
    }
    for given in more {
        add_flag(&mut settings, given)?;
    }
    Ok(settings)
}

/// What the backend block alone says.
pub fn settings_of_block(
    scope: &Scope,
    evaluate: impl Fn(&Expr) -> Result<Value>,
) -> BackendSettings {
    let mut settings = BackendSettings::default();
    let Some(block) = &scope.module().backend else { return settings };
    for (name, expr) in &block.settings {
        settings.set(name.clone(), evaluate(expr));
    }
    for (kind, attributes) in &block.nested {
        for (name, expr) in attributes {
            settings.set(format!("{kind}.{name}"), evaluate(expr));
        }
    }
    settings
}

/// The state of a module with no backend and `disposable_state = False`.
pub fn of_lasting_state(module: &Label, workspace: &str) -> StateAddress {
    let shown = format!("the lasting local state of {module}, workspace {workspace}");
    StateAddress { identity: shown.clone(), shown }
}

/// `None` if each run starts from empty state.
pub fn of(
    root: &Root,
    settings: &BackendSettings,
    workspace: &str,
) -> Result<Option<StateAddress>> {
    let manifest = &root.manifest;
    let Some(backend) = &manifest.backend else {
        if manifest.disposable_state {
            return Ok(None);
        }
        return Ok(Some(of_lasting_state(&manifest.label, workspace)));
    };
    Ok(Some(in_workspace(root, &settings.address(&backend.kind, &root.env)?, workspace)))
}

/// The state of one workspace in a backend of the root's module.
pub fn in_workspace(root: &Root, address: &BackendAddress, workspace: &str) -> StateAddress {
    Surroundings::of(root).locate(address, workspace)
}

/// What an address depends on besides a backend's settings.
pub struct Surroundings<'a> {
    /// The root module's directory in the workspace.
    pub dir: &'a str,
    pub checkout: Option<PathBuf>,
    pub env: &'a EngineEnv,
}

impl<'a> Surroundings<'a> {
    pub fn of(root: &'a Root) -> Self {
        Self { dir: root.dir(), checkout: root.launch.workspace(), env: &root.env }
    }

    pub fn locate(&self, address: &BackendAddress, workspace: &str) -> StateAddress {
        let Some(paths) = address.local_paths() else { return address.of_workspace(workspace) };
        let file = local_file(self.dir, self.checkout.as_deref(), &paths.file_of(workspace));
        BackendAddress::of_local_file(file).of_workspace(workspace)
    }
}

/// The file's path in the workspace, unless it lies outside.
fn local_file(root: &str, checkout: Option<&Path>, file: &str) -> String {
    let checkout = files::slashed(checkout.unwrap_or(Path::new("/")));
    let base =
        if Path::new(file).is_absolute() { String::new() } else { format!("{checkout}/{root}") };
    let normal = |path: &str| {
        path::join("", path.trim_start_matches('/')).unwrap_or_else(|| path.to_owned())
    };
    let file = normal(&format!("{base}/{file}"));
    path::below(&normal(&checkout), &file).map_or_else(|| format!("/{file}"), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_file_is_the_same_by_any_path() {
        let checkout = Some(Path::new("/src/repo"));
        for (root, file) in
            [("a", "../s/x"), ("b/c", "./../../s/x"), ("", "s/x"), ("a", "/src/repo/s/x")]
        {
            assert_eq!(local_file(root, checkout, file), "s/x");
        }
        assert_eq!(local_file("a", checkout, "../../x"), "/src/x");
    }
}
