//! What the build has learned of a root's providers.

use crate::Root;
use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
};
use tf_base::{Result, digest, os, problem};
use tf_protocol::{Provider, names::PROVIDERS_DIR};
use tf_relay::{SMALLEST_TO_CUT, Schema};

pub(super) struct Known {
    pub installed: Provider,
    /// From the engine's directory.
    pub program: PathBuf,
    pub protocol: u8,
    /// It was read in another environment, so it serves only `validate`.
    pub saved_schema: PathBuf,
    /// Whether that is worth cutting down.
    pub is_large: bool,
}

impl Known {
    /// Fails if the provider did not start in the build.
    pub fn read(root: &Root, provider: &Provider) -> Result<Self> {
        let saved = |(name, key)| Some((name, root.saved_schemas.get(key)?));
        let found = provider.files.iter().find_map(saved);
        let (executable, schema) = found.ok_or_else(|| problem!("there is no saved schema"))?;
        let saved_schema = root.launch.runfiles.path(schema)?;
        let (mut file, mut start) = (fs_err::File::open(&saved_schema)?, [0]);
        file.read_exact(&mut start)?;
        Ok(Self {
            installed: provider.clone(),
            program: Path::new(PROVIDERS_DIR).join(provider.dir()).join(executable),
            protocol: Schema::from_bytes(&start)?.protocol,
            saved_schema,
            is_large: file.metadata()?.len() >= SMALLEST_TO_CUT as u64,
        })
    }

    /// The file in `dir` by which the roots of a stack share its schema, if they have the same
    /// environment. Their directories differ, so this is only for providers that are known not to look there.
    pub fn shared_schema(
        &self,
        dir: &Path,
        environment: &BTreeMap<String, String>,
    ) -> Option<PathBuf> {
        if !self.is_large || !tf_root::only_calls_an_api(&self.installed.address) {
            return None;
        }
        let key = serde_json::to_vec(&(&self.installed.h1, environment)).ok()?;
        os::create_private_dir(dir).ok()?;
        Some(dir.join(digest::hex_of_bytes(&key)))
    }
}
