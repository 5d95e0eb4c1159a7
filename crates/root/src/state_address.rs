//! Where a root keeps its state, in a form that tells whether two roots share it.

use crate::{RootModel, RootSettings, model::ReadFlagFile};
use serde_json::json;
use std::path::Path;
use tf_address::path;
use tf_base::{Result, files, problem};
use tf_config::{Attributes, Expr, Scope, syntax};
use tf_engine::{
    BackendAddress, BackendSettings, EngineCommand, EngineEnv, Invocation, LocalPaths,
};
use tf_protocol::{
    member::{OtherState, StateAddress},
    names::OTHER_REPOSITORIES_STATE_DIR,
};

impl RootModel {
    /// `None` if each run starts from empty state.
    pub fn state(&self) -> Result<Option<StateAddress>> {
        match &self.module().backend {
            Some(_) => self.state_with(&self.backend.clone()?, &self.workspace()),
            None => self.state_with(&BackendSettings::default(), &self.workspace()),
        }
    }

    /// The same, from settings that an engine has resolved.
    pub fn state_with(
        &self,
        backend: &BackendSettings,
        workspace: &str,
    ) -> Result<Option<StateAddress>> {
        if let Some(block) = &self.module().backend {
            let address = backend.address(&block.kind, &self.env)?;
            return Ok(Some(self.settings.locate(&address, workspace)));
        }
        if !self.settings.has_lasting_state {
            return Ok(None);
        }
        let RootSettings { module, source_dir, .. } = &self.settings;
        let mut home = source_dir.clone();
        if !module.is_in_workspace() {
            home =
                path::child(OTHER_REPOSITORIES_STATE_DIR, &files::slashed(&module.to_directory()));
        }
        let file = path::child(&home, &LocalPaths::default().file_of(workspace));
        Ok(Some(BackendAddress::of_local_file(file).of_workspace(workspace)))
    }

    /// How another root's binary can read this root's state. `None` if that cannot be worked out.
    pub fn state_for_others(&self) -> Option<OtherState> {
        let (identity, workspace) = (self.state().ok()??.identity, self.workspace());
        let (backend, settings) = match &self.module().backend {
            Some(block) => (block.kind.clone(), self.backend.clone().ok()?),
            None => ("local".to_owned(), BackendSettings::default()),
        };
        if let Some(paths) = settings.address(&backend, &self.env).ok()?.local_paths() {
            // The root's directory may be gone, so the path must not lead through it.
            let (dir, checkout) = (&self.settings.source_dir, self.settings.checkout.as_deref()?);
            let file = checkout.join(local_file(dir, Some(checkout), &paths.file_of(&workspace)));
            let config = json!({ "path": files::slashed(&file) }).to_string();
            return Some(OtherState { identity, backend, config, workspace: "default".to_owned() });
        }
        let mut config = json!({});
        for (name, value) in settings.known().as_object()? {
            match name.split_once('.') {
                Some((block, name)) if config[block].is_null() || config[block].is_object() => {
                    config[block][name] = value.clone()
                }
                _ => config[name] = value.clone(),
            }
        }
        Some(OtherState { identity, backend, config: config.to_string(), workspace })
    }

    /// Whether the settings lead to that state from here too. Some of an address may come from the environment.
    pub fn can_reach(&self, state: &OtherState) -> bool {
        // Its settings are the whole path of its file.
        if state.backend == "local" {
            return true;
        }
        let config: serde_json::Value = serde_json::from_str(&state.config).unwrap_or_default();
        let settings = BackendSettings::from_record(&json!({"backend": {"config": config}}));
        settings.address(&state.backend, &self.env).is_ok_and(|address| {
            self.settings.locate(&address, &state.workspace).identity == state.identity
        })
    }

    /// The backend's address, whichever workspace is used. `None` if the module has no backend.
    pub fn backend_address(&self) -> Result<Option<BackendAddress>> {
        let Some(block) = &self.module().backend else { return Ok(None) };
        self.backend.as_ref().map_err(Clone::clone)?.address(&block.kind, &self.env).map(Some)
    }
}

impl RootSettings {
    /// The state of one workspace at an address, as this root reaches it.
    pub fn locate(&self, address: &BackendAddress, workspace: &str) -> StateAddress {
        let Some(paths) = address.local_paths() else { return address.of_workspace(workspace) };
        let file =
            local_file(&self.source_dir, self.checkout.as_deref(), &paths.file_of(workspace));
        BackendAddress::of_local_file(file).of_workspace(workspace)
    }

    /// Weakest first: the block, `TF_CLI_ARGS_init`, the target's files, its `backend_config`, and the
    /// command line of an `init`.
    pub(crate) fn merge_backend(
        &self,
        scope: &Scope,
        read_flag_file: ReadFlagFile,
        command: &Invocation,
    ) -> Result<BackendSettings> {
        let evaluate = |expr: &Expr| {
            let variables = scope.module().variables_behind(expr);
            match variables.intersection(&self.awaited_inputs).next() {
                Some(name) => Err(problem!("var.{name} is another root's output").at(expr.place())),
                None => scope.evaluate(expr),
            }
        };
        let add = |settings: &mut BackendSettings, prefix: &str, attributes: &Attributes| {
            for (name, expr) in attributes {
                settings.set(format!("{prefix}{name}"), evaluate(expr));
            }
        };
        let add_flag = |settings: &mut BackendSettings, given: &str| -> Result<()> {
            match given.split_once('=') {
                Some((name, value)) => settings.set(name.to_owned(), Ok(value.into())),
                None => add(settings, "", &read_flag_file(given)?),
            }
            Ok(())
        };

        let mut settings = BackendSettings::default();
        if let Some(block) = &scope.module().backend {
            add(&mut settings, "", &block.settings);
            for (kind, attributes) in &block.nested {
                add(&mut settings, &format!("{kind}."), attributes);
            }
        }
        let env = EngineEnv::only(self.environment.clone());
        for given in Invocation::parse(&["init".to_owned()], &env)?.values("backend-config") {
            add_flag(&mut settings, given)?;
        }
        for file in &self.backend_config_files {
            let file = file.clone()?;
            add(&mut settings, "", &syntax::parse_attributes(&file.name, file.content)?);
        }
        for (name, value) in &self.backend_config {
            settings.set(name.clone(), Ok(value.as_str().into()));
        }
        let typed = Invocation::internal(EngineCommand::Init)
            .with_flags_of(command, |flag| !flag.is_from_variable());
        if command.command() == EngineCommand::Init {
            for given in typed.values("backend-config") {
                add_flag(&mut settings, given)?;
            }
        }
        Ok(settings)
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
