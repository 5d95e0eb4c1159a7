//! What the rules tell the action: one JSON record a line.

use serde::Deserialize;
use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    rc::Rc,
};
use tf_address::{SafeUrl, path};
use tf_base::{Context, Label, Result, problem};
use tf_config::{DeclaredFiles, Files, Tree};
use tf_protocol::{Engine, RunfilesKey, Unit};

pub struct Request {
    pub root: Root,
    /// The root module and its transitive local deps, by label.
    pub modules: BTreeMap<Label, LocalModule>,
    pub externals: Vec<ExternalModule>,
    /// Those nearest to the root come first.
    pub hubs: Vec<Hub>,
    pub providers: Vec<ProviderDep>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    Root(Root),
    Module(Box<LocalModule>),
    External(ExternalModule),
    Hub(Hub),
    Provider(ProviderDep),
}

#[derive(Clone, Deserialize)]
pub struct SourceFile {
    pub key: RunfilesKey,
    /// A generated file is an input only if it may be configuration, so others cannot be read.
    pub path: PathBuf,
}

#[derive(Deserialize)]
pub struct Root {
    pub engine: Engine,
    pub label: Label,
    pub disposable_state: bool,
    pub hermetic: bool,
    pub install_providers: bool,
    pub lock: Option<LockDep>,
    pub registry: Option<String>,
}

#[derive(Deserialize)]
pub struct LockDep {
    /// The key that the committed file has, or would have.
    pub name: RunfilesKey,
    /// The target that updates it, unless that is the one beside it.
    pub updater: Option<Label>,
    /// Absent if a hub's lock does not exist yet.
    pub file: Option<SourceFile>,
}

#[derive(Deserialize)]
pub struct LocalModule {
    pub label: Label,
    dir: RunfilesKey,
    pub files: Vec<SourceFile>,
    pub deps: Vec<Label>,
    pub exclude: Vec<String>,
    #[serde(default)]
    test_directories: Vec<String>,
    pub unit: Option<Unit>,
}

#[derive(Deserialize)]
pub struct ExternalModule {
    pub label: Label,
    pub source: SafeUrl,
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
    pub label: Label,
    /// Absent for a provider built in the repository, whose host the lock decides.
    pub host: Option<String>,
    pub source: String,
    pub version: String,
    /// Absent if the lock gave nothing to verify a download with.
    pub record: Option<SourceFile>,
    /// By their path inside the package.
    pub files: BTreeMap<String, RunfilesKey>,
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
            match record
                .context("the helper binaries do not match the rules")
                .fix("build them from the same version")?
            {
                Record::Root(record) => root = Some(record),
                Record::Module(record) => {
                    modules.insert(record.label.clone(), *record);
                }
                Record::External(record) => externals.push(record),
                Record::Hub(record) => hubs.push(record),
                Record::Provider(record) => providers.push(record),
            }
        }
        Ok(Self {
            root: root.ok_or_else(|| problem!("the request has no root"))?,
            modules,
            externals,
            hubs,
            providers,
        })
    }
}

impl LocalModule {
    pub fn dir(&self) -> &str {
        self.dir.source_path()
    }

    pub fn test_directories(&self) -> Result<Vec<String>> {
        let clean = |written: &String| {
            path::join("", written).ok_or_else(|| {
                problem!(
                    "{written:?} in the test_directories of {} lies outside the module",
                    self.label
                )
                .fix("name a directory below it, as the engines require")
            })
        };
        self.test_directories.iter().map(clean).collect()
    }

    pub fn is_in_workspace(&self) -> bool {
        self.dir.workspace_path().is_some()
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
        self.0.get(path).map_or(path, |file| file.key.source_path()).to_owned()
    }

    /// Only source files, which are all that the extension has seen when it chose what to fetch.
    fn files(&self) -> Option<Rc<dyn Files>> {
        let locate = |file: &SourceFile| {
            if file.path.starts_with("bazel-out") {
                return Err(io::Error::other("it is generated"));
            }
            Ok(file.path.clone())
        };
        Some(Rc::new(DeclaredFiles::only(self.0.clone(), locate)))
    }
}
