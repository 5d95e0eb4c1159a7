//! The quick way to validate: the real engine and the real providers, with schemas that are cut down.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
};
use tf_address::path;
use tf_base::{Result, files, os, problem};
use tf_config::{DiskTree, Tree, file_names};
use tf_deploy::{Deployment, Streams};
use tf_engine::{EngineEnv, Invocation, RUNNING_PROVIDERS};
use tf_protocol::{RunfilesKey, names::PROVIDERS_DIR};
use tf_relay::{Relay, Relayed, Schema};
use tf_stage::Captured;

/// The engine decodes a smaller schema in less time than we would save.
const SMALLEST_TO_CUT: u64 = 200_000;

/// How the names start of the variables that Bazel, the shell and we set, and that mean nothing to a schema.
const USUAL_VARIABLES: &str = "BASH_FUNC_ BAZEL_ BUILD_ CHECKPOINT_DISABLE COVERAGE EXPERIMENTAL_SPLIT_ GIT_ GOGC \
    GTEST_ GUNIT_ HOME JAVA_RUNFILES LANG LC_ LD_LIBRARY_PATH LOGNAME OLDPWD PATH PWD PYTHON_RUNFILES \
    RULES_TERRAFORM_ RUNFILES_ RUN_UNDER_ SHLVL SSL_CERT_ TEST_ TESTBRIDGE_ TF_CLI_ TF_IN_AUTOMATION TF_VAR_ \
    TF_WORKSPACE TMPDIR TZ USER XDG_ XML_OUTPUT_FILE _";

/// From each provider's executable to its saved schema.
pub type SavedSchemas = BTreeMap<RunfilesKey, RunfilesKey>;

/// The build action. A provider that does not answer here must not fail the build, since it may be for
/// another platform. The file then says why, and the plain engine will show what is wrong.
pub fn save(output: &Path, provider: &Path) -> Result<i32> {
    let scratch = tempfile::tempdir()?;
    let short = os::short_link_to(scratch.path());
    let mut command =
        EngineEnv::hermetic(&[]).command(&std::path::absolute(provider)?, scratch.path());
    command.env("HOME", scratch.path()).env("GOGC", "off");
    let schema = tf_relay::read_schema(command, short.as_deref().unwrap_or(scratch.path()));
    let content = schema
        .and_then(|schema| schema.to_bytes())
        .unwrap_or_else(|problem| problem.text().into_bytes());
    files::write(output, &content[..], false)?;
    Ok(0)
}

/// What the engine printed if the module is valid, or `None` if the quick way is not worth taking.
/// An error says why the plain engine has to decide.
pub fn validate(
    deployment: &mut Deployment,
    schemas: &SavedSchemas,
    validate: &Invocation,
) -> Result<Option<Captured>> {
    let providers = large_providers(deployment, schemas)?;
    if providers.is_empty() || deployment.env().get(RUNNING_PROVIDERS).is_some() {
        return Ok(None);
    }
    // The schemas were read with no variables, and a feature flag of a provider's can change its schema.
    let is_usual = |name: &String| {
        USUAL_VARIABLES.split(' ').any(|start| name.starts_with(start))
            || name.to_uppercase().ends_with("_PROXY")
    };
    if let Some(name) = deployment.env().variables().into_keys().find(|name| !is_usual(name)) {
        return Err(problem!("the variable {name} could change the result"));
    }
    let sockets = deployment.stage.scratch("s");
    os::create_private_dir(&sockets)?;
    let relay = Relay::start(providers, &sockets)?;
    let printed =
        deployment.with_variable(RUNNING_PROVIDERS, &relay.reattach_setting(), |deployment| {
            deployment.run(validate, Streams::silent())
        });
    relay.finish()?;
    match printed? {
        printed if printed.code == 0 => Ok(Some(printed)),
        // Only the whole schema has the engine's "Did you mean", and a type may have been missed.
        _ => Err(problem!("the module seems to be invalid")),
    }
}

fn large_providers(deployment: &Deployment, schemas: &SavedSchemas) -> Result<Vec<Relayed>> {
    let (root, dir) = (deployment.root, &deployment.stage.work_dir);
    let (mut relayed, mut words) = (Vec::new(), None);
    for provider in root.manifest.installed.providers.iter().filter(|provider| provider.required) {
        let found = provider.files.iter().find_map(|(name, key)| Some((name, schemas.get(key)?)));
        let Some((executable, schema)) = found else { continue };
        let file = root.launch.runfiles.path(schema)?;
        if fs_err::metadata(&file)?.len() < SMALLEST_TO_CUT {
            continue;
        }
        let words = match &words {
            Some(words) => words,
            None => words.insert(words_in_configuration(deployment)?),
        };
        let schema = Schema::from_bytes(&fs_err::read(file)?)?.cut(|name| words.contains(name))?;
        let program = dir.join(PROVIDERS_DIR).join(provider.dir()).join(executable);
        let command = deployment.env().command(&program, dir);
        relayed.push(Relayed { address: provider.address.to_string(), command, schema });
    }
    Ok(relayed)
}

/// Every word in every file that the engine may load, in all modules.
///
/// So no kind of block that names a type can be overlooked, in either syntax, and a word too many costs
/// almost nothing. A name that is written with escapes is missed, and the engine then fails.
fn words_in_configuration(deployment: &Deployment) -> Result<HashSet<Vec<u8>>> {
    let (manifest, stage) = (&deployment.root.manifest, DiskTree(deployment.stage.top.clone()));
    let tests = path::child(&manifest.root, "tests");
    let dirs: BTreeSet<_> =
        manifest.calls.values().map(|call| &call.dir).chain([&manifest.root, &tests]).collect();
    let mut words = HashSet::new();
    for dir in dirs {
        for name in stage.list(dir)? {
            if !file_names::is_configuration(&name)
                && !name.ends_with(".hcl")
                && !name.ends_with(".json")
            {
                continue;
            }
            let content = stage.read(&path::child(dir, &name))?;
            let is_separator = |byte: &u8| {
                byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"_-".contains(byte)
            };
            for word in content.split(is_separator) {
                if !words.contains(word) {
                    words.insert(word.to_vec());
                }
            }
        }
    }
    Ok(words)
}
