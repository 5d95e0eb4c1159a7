//! The relay for a plan that has been made. With the schemas that it was made with, it can be shown
//! without a provider.

use super::{CutSchemas, Known, LOCAL_PROVISIONER, Relaying, environment_of_schemas};
use std::{
    collections::BTreeMap,
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
};
use tf_base::Result;
use tf_engine::{EngineCommand, EngineEnv};
use tf_relay::{Schema, Words};
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

/// The entry of a saved plan that holds them, by each provider's `h1:` hash. A plan may lack it.
const SCHEMAS: &str = "rules_terraform/schemas.json";

/// The plan that this run has made.
pub(super) struct LastPlan {
    pub file: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub has_provisioner: bool,
    /// By the provider's address.
    pub schemas: BTreeMap<String, Schema>,
}

/// Any other plan, unless it is encrypted.
struct PlanFile {
    /// Those of its own copies of the configuration and the state.
    words: Words,
    /// By the provider's address. One is missing if the plan was made with another build of that.
    schemas: BTreeMap<String, Schema>,
    /// Whether it was made with a provider that the lock no longer has.
    is_of_other_lock: bool,
}

impl CutSchemas {
    /// For `show` or `apply` of a plan.
    pub(super) fn for_plan(
        &self,
        file: &Path,
        kind: EngineCommand,
        env: &EngineEnv,
    ) -> Option<Relaying> {
        let applies = kind == EngineCommand::Apply;
        let own = self.last_plan.as_ref().filter(|plan| {
            plan.file == file && (!applies || plan.environment == environment_of_schemas(env))
        });
        let (words, schemas, has_provisioner) = match own {
            Some(plan) => (None, plan.schemas.clone(), plan.has_provisioner),
            None => {
                let PlanFile { words, mut schemas, is_of_other_lock } =
                    PlanFile::read(file, &self.providers).ok()?;
                // The engine will refuse this plan. Only without the relay does it say which
                // provider has changed.
                if applies && is_of_other_lock {
                    return None;
                }
                // The stored schemas may come from another environment, so an apply asks the
                // providers again. `show` uses the stored ones.
                if applies {
                    schemas.clear();
                }
                let has_provisioner = words.contains(LOCAL_PROVISIONER);
                (Some(words), schemas, has_provisioner)
            }
        };
        if applies && has_provisioner {
            return None;
        }
        Some(Relaying { setup: self.setup(kind, env, words, schemas), plan: None })
    }
}

impl PlanFile {
    fn read(file: &Path, providers: &[Known]) -> Result<Self> {
        let mut zip = ZipArchive::new(io::Cursor::new(fs_err::read(file)?))?;
        let (mut words, mut stored) = (Words::default(), BTreeMap::<String, Schema>::new());
        for index in 0..zip.len() {
            let (mut entry, mut content) = (zip.by_index(index)?, Vec::new());
            let name = entry.name()?.into_owned();
            if name == SCHEMAS {
                entry.read_to_end(&mut content)?;
                stored = serde_json::from_slice(&content)?;
            } else if !name.starts_with("rules_terraform/") {
                entry.read_to_end(&mut content)?;
                words.add(&content);
            }
        }
        let schemas = providers.iter().filter_map(|Known { installed, .. }| {
            Some((installed.address.to_string(), stored.remove(&installed.h1)?))
        });
        let schemas = schemas.collect();
        Ok(Self { words, schemas, is_of_other_lock: !stored.is_empty() })
    }
}

/// Adds the schemas to the zip of the plan that this run has made.
pub(crate) fn add_schemas(
    zip: &mut ZipWriter<impl Write + Seek>,
    cut_schemas: Option<&CutSchemas>,
) -> Result<()> {
    let Some(CutSchemas { providers, last_plan: Some(plan), .. }) = cut_schemas else {
        return Ok(());
    };
    let schemas = providers.iter().filter_map(|Known { installed, .. }| {
        Some((&installed.h1, plan.schemas.get(&installed.address.to_string())?))
    });
    zip.start_file(SCHEMAS, SimpleFileOptions::default())?;
    Ok(zip.write_all(&serde_json::to_vec(&BTreeMap::from_iter(schemas))?)?)
}
