//! What the rules tell the action: one JSON record a line.

use anyhow::{Context, Result};
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};
use tf_address::path;
use tf_config::Tree;
use tf_manifest::{Engine, source_path};

pub struct Request {
    pub root: Root,
    /// The root module and its transitive local deps, by label.
    pub modules: BTreeMap<String, LocalModule>,
    pub externals: Vec<ExternalModule>,
    /// Those nearest to the root come first.
    pub hubs: Vec<Hub>,
    pub providers: Vec<ProviderDep>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    Root(Root),
    Module(LocalModule),
    External(ExternalModule),
    Hub(Hub),
    Provider(ProviderDep),
}

#[derive(Clone, Deserialize)]
pub struct SourceFile {
    pub key: String,
    /// Only files that may be configuration are inputs, so others cannot be read.
    pub path: PathBuf,
}

#[derive(Deserialize)]
pub struct Root {
    pub engine: Engine,
    pub label: String,
    pub disposable_state: bool,
    pub install_providers: bool,
    pub lock: Option<LockDep>,
    pub registry: Option<String>,
}

#[derive(Deserialize)]
pub struct LockDep {
    /// The key that the committed file has, or would have.
    pub name: String,
    /// The target that updates it, unless that is the one beside it.
    pub updater: Option<String>,
    /// Absent if a hub's lock does not exist yet.
    pub file: Option<SourceFile>,
}

#[derive(Deserialize)]
pub struct LocalModule {
    pub label: String,
    /// The key of the directory.
    dir: String,
    pub files: Vec<SourceFile>,
    pub deps: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Deserialize)]
pub struct ExternalModule {
    pub label: String,
    pub source: String,
    pub version: String,
    pub subdir: String,
    pub files: Vec<SourceFile>,
}

#[derive(Deserialize)]
pub struct Hub {
    pub index: SourceFile,
    /// By the name of the repository.
    pub packages: BTreeMap<String, SourceFile>,
}

#[derive(Deserialize)]
pub struct ProviderDep {
    pub label: String,
    /// Absent for a provider built in the repository, whose host the lock decides.
    pub host: Option<String>,
    pub source: String,
    pub version: String,
    /// Absent if the lock gave nothing to verify a download with.
    pub record: Option<SourceFile>,
    /// From the path inside the package to its key.
    pub files: BTreeMap<String, String>,
}

impl Request {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&fs_err::read_to_string(path)?)
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut root = None;
        let (mut modules, mut externals, mut hubs, mut providers) =
            (BTreeMap::new(), Vec::new(), Vec::new(), Vec::new());
        for record in serde_json::Deserializer::from_str(text).into_iter() {
            match record.context("the helper binaries do not match the rules\n  fix: build them from the same version")? {
                Record::Root(record) => root = Some(record),
                Record::Module(record) => drop(modules.insert(record.label.clone(), record)),
                Record::External(record) => externals.push(record),
                Record::Hub(record) => hubs.push(record),
                Record::Provider(record) => providers.push(record),
            }
        }
        Ok(Self {
            root: root.context("the request has no root")?,
            modules,
            externals,
            hubs,
            providers,
        })
    }
}

impl LocalModule {
    pub fn dir(&self) -> &str {
        source_path(&self.dir)
    }

    pub fn is_in_workspace(&self) -> bool {
        tf_manifest::workspace_path(&self.dir).is_some()
    }
}

/// Declared files, by their path from wherever the tree starts.
#[derive(Default)]
pub struct DeclaredTree(pub BTreeMap<String, SourceFile>);

impl Tree for DeclaredTree {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        Ok(path::names_in(&self.0, dir))
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        fs_err::read(&self.0.get(path).ok_or(io::ErrorKind::NotFound)?.path)
    }

    fn describe(&self, path: &str) -> String {
        self.0.get(path).map_or(path, |file| source_path(&file.key)).to_owned()
    }
}
