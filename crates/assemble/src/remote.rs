//! Finds the package behind a remote call: an external module if there is one, else a hub's.

use crate::request::{DeclaredTree, ExternalModule, Hub, LocalModule, Request, SourceFile};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};
use tf_address::{ModuleConstraint, ModuleSource, Version, path};
use tf_base::{Problem, Result, files};
use tf_config::{Loader, Module, PackageTree, Reference, Tree, call_id};
use tf_protocol::{HubIndex, ModulePackage, RunfilesKey, Variant};

pub struct Remotes<'a> {
    request: &'a Request,
    hubs: Vec<(&'a Hub, HubIndex)>,
    /// By the key of the archive, or the label of the external module.
    opened: HashMap<&'a str, Rc<RemotePackage>>,
    /// Whether a call has asked for something that could not be fetched.
    pub has_met_failure: bool,
}

enum RemotePackage {
    /// From a hub.
    Archive { key: RunfilesKey, loader: Loader<PackageTree> },
    /// From an external module.
    Declared(Loader<DeclaredTree>),
}

/// A package at the place where one call installs it.
pub struct Mounted {
    package: Rc<RemotePackage>,
    pub mount: String,
    pub version: Option<String>,
}

impl<'a> Remotes<'a> {
    pub fn new(request: &'a Request) -> Result<Self> {
        let hubs = request.hubs.iter().map(|hub| Ok((hub, files::read_json(&hub.index.path)?)));
        Ok(Self {
            request,
            hubs: hubs.collect::<Result<_>>()?,
            opened: HashMap::new(),
            has_met_failure: false,
        })
    }

    /// The hubs' `vars`. Where two disagree, the one nearer to the root wins.
    pub fn vars(&self) -> BTreeMap<String, String> {
        self.hubs.iter().rev().flat_map(|(_, index)| index.vars.clone()).collect()
    }

    pub fn variants_of(&self, root: &LocalModule) -> BTreeSet<Variant> {
        let hubs = self.hubs.iter().filter(|_| root.is_in_workspace());
        hubs.filter_map(|(_, index)| index.variants.get(root.dir())).flatten().cloned().collect()
    }

    /// What `localterraform.com` stands for in the hub that is nearest to the root.
    pub fn backend_host(&self) -> Option<String> {
        self.hubs.first().and_then(|(_, index)| index.backend_host.clone())
    }

    /// The real directory behind `dir`, if a hub has seen that the way there leads through a link.
    pub fn behind_link(&self, dir: &str) -> Option<String> {
        self.hubs.iter().find_map(|(_, index)| index.links.get(dir)).cloned()
    }

    /// Gives the package, and the module's directory inside it.
    pub fn mount(
        &mut self,
        reference: &Reference,
        mount: String,
    ) -> Result<(Mounted, String), Problem> {
        let engine = self.request.root.engine;
        if let Some(external) = self.external(reference)? {
            let open =
                || Rc::new(RemotePackage::Declared(Loader::new(engine, rooted(&external.files))));
            let package =
                Rc::clone(self.opened.entry(external.label.as_str()).or_insert_with(open));
            let dir = external_subdir(external, reference, package.tree())?;
            let is_versioned = matches!(reference.parsed, ModuleSource::Registry { .. })
                && !external.version.is_empty();
            let version = if is_versioned { Some(external.version.clone()) } else { None };
            return Ok((Mounted { package, mount, version }, dir));
        }

        let id = call_id(&reference.source, reference.version.as_deref());
        let answers =
            self.hubs.iter().filter_map(|(hub, index)| Some((*hub, index.modules.get(&id)?)));
        let (hub, answer) = answers
            .min_by_key(|(_, answer)| answer.is_err())
            .ok_or_else(|| self.not_fetched(reference))?;
        self.has_met_failure |= answer.is_err();
        let fetched = answer.clone().map_err(|problem| problem.fix(self.by_hand(reference)))?;
        let SourceFile { key, path } =
            hub.packages.get(&fetched.package).ok_or_else(|| self.not_fetched(reference))?;
        if !self.opened.contains_key(key.as_str()) {
            let tree = PackageTree::open(path, &package_name(reference));
            self.has_met_failure |= tree.is_err();
            // A package that could not be fetched has left its problem in its place.
            let tree = tree.map_err(|error| files::read_json(path).unwrap_or(error))?;
            let package =
                RemotePackage::Archive { key: key.clone(), loader: Loader::new(engine, tree) };
            self.opened.insert(key.as_str(), Rc::new(package));
        }
        let package = Rc::clone(&self.opened[key.as_str()]);
        let dir = match &*package {
            RemotePackage::Archive { loader, .. } => loader.tree().expand(&fetched.subdir),
            RemotePackage::Declared(_) => fetched.subdir,
        };
        Ok((Mounted { package, mount, version: fetched.version }, dir))
    }

    fn external(&self, reference: &Reference) -> Result<Option<&'a ExternalModule>, Problem> {
        let engine = self.request.root.engine;
        let is_same = |external: &&ExternalModule| {
            let is_registry = matches!(reference.parsed, ModuleSource::Registry { .. });
            external.source == reference.source
                || (is_registry
                    && ModuleSource::parse(external.source.expose(), engine.registry()).as_ref()
                        == Ok(&reference.parsed))
        };
        let mut candidates: Vec<_> = self.request.externals.iter().filter(is_same).collect();
        let Some(&first) = candidates.first() else { return Ok(None) };
        let version = |external: &ExternalModule| Version::parse_lenient(&external.version).ok();
        if let Some(text) = &reference.version {
            let constraint = ModuleConstraint::parse(text, engine.dialect().v_pins_prerelease)
                .map_err(|why| why.fix("correct the version"))?;
            candidates.retain(|external| {
                version(external).is_some_and(|version| constraint.allows(&version))
            });
        }
        candidates.sort_by_key(|external| std::cmp::Reverse(version(external)));
        match candidates[..] {
            [] => Err(Problem::new(format!(
                "module {:?} asks for version {:?}, but {} has version {:?}",
                reference.key,
                reference.version.as_deref().unwrap_or(""),
                first.label,
                first.version
            ))
            .fix("set that target's version to the one it holds, or change the constraint")),
            [best, next, ..] if version(best) == version(next) => Err(Problem::new(format!(
                "both {} and {} supply this source",
                best.label, next.label
            ))
            .fix("remove one of them from deps")),
            [best, ..] => Ok(Some(best)),
        }
    }

    fn not_fetched(&self, reference: &Reference) -> Problem {
        let (engine, root) = (self.request.root.engine, &self.request.root.label);
        if self.request.modules.get(root).is_some_and(|module| module.unit.is_some()) {
            return Problem::new(format!("no dep supplies {:?}", reference.source)).fix(format!(
                "cover the unit with a {engine}.discover tag, and run generate. The tag reads the source from the BUILD file, where it has to be a plain string"
            ));
        }
        let first_file = self.request.modules.get(root).and_then(|module| module.files.first());
        let (dir, name) = path::split(first_file.map_or("", |file| file.key.source_path()));
        let message =
            format!("no dep supplies module {:?} (source {:?})", reference.key, reference.source);
        Problem::new(message).fix(format!(
            "in MODULE.bazel, give a {engine}.deps tag roots = [\"//{dir}:{name}\"], and put its hub in the deps of {root}.\n\
             If that is done, list in data any .tfvars file on which the source depends"
        ))
    }

    fn by_hand(&self, reference: &Reference) -> String {
        let source = if reference.source.is_public() {
            reference.source.expose()
        } else {
            "<the source, exactly as in the block>"
        };
        format!(
            "fetch it with a repository rule such as http_archive, and put this target of it in the deps of {}:\n\
             {}_external_module(\n    name = \"module\",\n    srcs = glob([\"**\"]),\n    source = {},\n    \
             visibility = [\"//visibility:public\"],\n)",
            self.request.root.label,
            self.request.root.engine,
            serde_json::json!(source),
        )
    }
}

impl RemotePackage {
    fn tree(&self) -> &dyn Tree {
        match self {
            Self::Archive { loader, .. } => loader.tree(),
            Self::Declared(loader) => loader.tree(),
        }
    }
}

impl Mounted {
    pub fn load(&self, dir: &str) -> Rc<Module> {
        match &*self.package {
            RemotePackage::Archive { loader, .. } => loader.module(dir),
            RemotePackage::Declared(loader) => loader.module(dir),
        }
    }

    pub fn archive(&self) -> Option<ModulePackage> {
        let RemotePackage::Archive { key, .. } = &*self.package else { return None };
        Some(ModulePackage { dir: self.mount.clone(), archive: key.clone() })
    }

    pub fn declared_files(&self) -> impl Iterator<Item = (&String, &SourceFile)> {
        let tree = if let RemotePackage::Declared(loader) = &*self.package {
            Some(loader.tree())
        } else {
            None
        };
        tree.into_iter().flat_map(|tree| &tree.0)
    }
}

/// An external module starts at the deepest directory that holds all of its files.
fn rooted(files: &[SourceFile]) -> DeclaredTree {
    let mut top = files.first().map_or("", |file| path::split(file.key.as_str()).0);
    while !files.iter().all(|file| path::below(top, file.key.as_str()).is_some()) {
        top = path::split(top).0;
    }
    DeclaredTree(
        files
            .iter()
            .filter_map(|file| {
                Some((path::below(top, file.key.as_str())?.to_owned(), file.clone()))
            })
            .collect(),
    )
}

/// Without a `subdir`, that of the source applies, unless the files have been cut down to it.
fn external_subdir(
    external: &ExternalModule,
    reference: &Reference,
    tree: &dyn Tree,
) -> Result<String, Problem> {
    let has_files = |dir: &str| tree.list(dir).is_ok_and(|names| !names.is_empty());
    let subdir = path::join("", &external.subdir).ok_or_else(|| {
        Problem::new(format!("the subdir of {} leads out of its srcs", external.label))
            .fix("correct the subdir")
    })?;
    let wanted = if subdir.is_empty() { reference.parsed.subdir() } else { &subdir };
    // When `srcs` hold nothing above the subdirectory, the tree already starts inside it.
    let starts_there =
        external.files.iter().all(|file| file.key.as_str().contains(&format!("/{wanted}/")));
    Ok(if has_files(wanted) || !(subdir.is_empty() || starts_there) {
        wanted.to_owned()
    } else {
        String::new()
    })
}

fn package_name(reference: &Reference) -> String {
    let source = reference.source.to_string();
    let address = source.split('?').next().unwrap_or("");
    address.strip_suffix(&format!("//{}", reference.parsed.subdir())).unwrap_or(address).to_owned()
}
