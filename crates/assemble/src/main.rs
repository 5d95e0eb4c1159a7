//! The build actions: laying out a root module, and hashing a provider built in the repository.

mod layout;
mod providers;
mod remote;
mod request;
mod unit;

use clap::Parser;
use layout::Layout;
use request::{Request, SourceFile};
use std::{collections::BTreeMap, path::PathBuf};
use tf_base::{Result, console, digest, files};
use tf_lockfile::hash;
use tf_protocol::{Backend, Installed, Manifest, ProviderOutcome, ProviderRecord};

#[derive(Parser)]
enum Action {
    /// Writes the manifest of one root module.
    Module { output: PathBuf, request: PathBuf },
    /// Writes the record of a provider built in the repository.
    Provider { output: PathBuf, platform: String, files: Vec<PathBuf> },
    /// Fails with the problem that a repository holds in place of its engine.
    Report { problem: PathBuf },
}

fn main() {
    console::main(|| {
        match Action::parse() {
            Action::Module { output, request } => {
                files::write_json(&output, &assemble(&Request::read(&request)?)?)
            }
            Action::Provider { output, platform, files } => {
                files::write_json(&output, &hash_provider(&platform, &files)?)
            }
            Action::Report { problem } => Err(files::read_json(&problem)?),
        }?;
        Ok(0)
    })
}

fn assemble(request: &Request) -> Result<Manifest> {
    let (mut layout, root) = (Layout::of(request)?, &request.root);
    let declared_unit = request.modules.get(&root.label).and_then(|module| module.unit.as_ref());
    let unit =
        declared_unit.map(|unit| unit::complete(unit, root.engine, &mut layout)).transpose()?;
    let built = request.providers.iter().filter(|provider| provider.host.is_none());
    Ok(Manifest {
        engine: root.engine,
        label: root.label.clone(),

        installed: if root.install_providers {
            providers::install(request, &layout.root, &layout.requirements, unit.is_some())?
        } else {
            Installed::default()
        },
        built_providers: built
            .map(|provider| (provider.source.to_lowercase(), provider.version.clone()))
            .collect(),
        registry: root.registry.clone(),
        backend_host: layout.backend_host.clone(),
        backend: (layout.module.backend.as_ref())
            .map(|block| Backend { kind: block.kind.clone(), place: block.place.clone() }),
        disposable_state: root.disposable_state && layout.module.backend.is_none(),
        variables: layout.module.variables.keys().cloned().collect(),
        sensitive_variables: layout.module.sensitive_variables(),
        early_variables: layout.module.early_variables(),
        has_const_variables: !layout.module.variables_with("const").is_empty(),
        has_ephemeral_variables: !layout.module.variables_with("ephemeral").is_empty(),
        configuration_aliases: layout.module.configuration_aliases.clone(),
        files: layout
            .files
            .iter()
            .map(|(name, SourceFile { key, .. })| (name.clone(), key.clone()))
            .collect(),
        sources: layout.sources.into_iter().collect(),
        required_versions: layout.required_versions,
        test_directories: layout.test_directories,
        has_variable_calls: layout.has_variable_calls,
        names_paths: layout.names_paths,
        uses_absolute_path: layout.uses_absolute_path,
        runs_commands: layout.runs_commands,
        runs_commands_in_plans: layout.runs_commands_in_plans,
        reads_state: layout.reads_state,
        failed_fetch: layout.failed_fetch,
        packages: layout.packages,
        calls: layout.calls,
        requirements: layout.requirements,
        vars: layout.vars,
        root: layout.root,
        unit,
    })
}

fn hash_provider(platform: &str, paths: &[PathBuf]) -> Result<ProviderRecord> {
    let platform = platform.parse()?;
    let mut digests = BTreeMap::new();
    for path in paths {
        digests.insert(
            path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            digest::of_file(path)?,
        );
    }
    Ok(ProviderRecord { platform, outcome: ProviderOutcome::Built { h1: hash::h1(&digests) } })
}
