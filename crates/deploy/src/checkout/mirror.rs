//! Which of a checkout's files a run copies, links or leaves out.

use super::SourceCheckout;
use crate::Root;
use std::{collections::BTreeSet, fs::FileType};
use tf_address::path;
use tf_base::Result;
use tf_config::{DiskTree, Loader, Tree, file_names};
use tf_protocol::names::{self, LOCK_FILE};
use tf_root::{NamedPaths, source_of};
use tf_stage::{Mirror, MirrorRules, Stage, Treatment};

/// All paths count from the top of the checkout.
struct Rules<'a> {
    root: &'a Root<'a>,
    checkout: &'a SourceCheckout,
    has_undeclared_tests: bool,
    modules: BTreeSet<&'a str>,
    /// Paths outside the modules that the configuration names, and so may write.
    copied: BTreeSet<String>,
    /// An archive would hold a link differently from what it leads to, or not at all.
    archived: BTreeSet<String>,
    /// Whether an archive packs the top itself, and so `.git`.
    is_top_archived: bool,
    /// These directories and all above them cannot be links.
    real_dirs: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Options {
    /// The engine takes undeclared test files for part of the configuration, and would miss the
    /// modules that they call. So they are mirrored only for commands that do not load tests.
    pub with_tests: bool,
    /// A command may copy any directory and then change the copy. `cp -r` copies a link as a link,
    /// so the change would reach the checkout. The stage then has as few links as its bounds allow.
    pub runs_commands: bool,
}

pub(super) fn fill(
    stage: &Stage,
    root: &Root,
    checkout: &SourceCheckout,
    named: &NamedPaths,
    options: Options,
) -> Result<()> {
    let manifest = &root.manifest;
    let disk = DiskTree(checkout.top.clone());
    let in_checkout = |stage_path: &String| disk.real_dir(&source_of(manifest, stage_path));
    let written_dirs = named.directories.difference(&named.read_directories);
    let mut rules = Rules {
        root,
        checkout,
        has_undeclared_tests: options.with_tests,
        modules: manifest.sources.iter().map(|dir| dir.source.as_str()).collect(),
        copied: named.others.iter().chain(written_dirs).map(in_checkout).collect(),
        archived: named.archived.union(&named.above_archived).map(in_checkout).collect(),
        is_top_archived: named.archived.contains(""),
        real_dirs: BTreeSet::new(),
    };
    // `${path.module}/..` is a common way to reach the rest of the checkout, and no reason to copy it.
    rules.copied.retain(|named| !path::contains(named, &manifest.root));
    let parents =
        rules.copied.iter().chain(&rules.archived).map(|named| path::split(named).0.to_owned());
    let writable = root.writes.starts().map(str::to_owned).chain(named.directories.iter().cloned());
    for dir in parents.chain(writable.map(|dir| in_checkout(&dir))).collect::<Vec<_>>() {
        rules.real_dirs.extend(path::ancestors(&dir).map(str::to_owned));
    }

    let mirror = Mirror { checkout: &checkout.top, stage, rules: &rules };
    for moved in manifest.sources.iter().filter(|dir| dir.source != dir.stage) {
        // A module whose files are all generated may have no directory in the checkout.
        if checkout.top.join(&moved.source).is_dir() {
            mirror.fill(&moved.source, &moved.stage, Treatment::Copy)?;
        }
    }
    let usual = if options.runs_commands { Treatment::Copy } else { Treatment::Link };
    mirror.fill("", "", rules.treatment_of_named("").unwrap_or(usual))?;
    mirror.link_neighbours()
}

impl MirrorRules for Rules<'_> {
    fn treatment(&self, file: &str, kind: FileType, inherited: Treatment) -> Treatment {
        if self.is_left_out(file, kind) {
            return Treatment::LeaveOut;
        }
        if file == ".git" && !self.is_top_archived {
            return Treatment::Link;
        }
        if inherited == Treatment::CopyWhole {
            return inherited;
        }
        let named = self.treatment_of_named(file);
        let treatment = named.unwrap_or(inherited);
        if treatment != Treatment::Copy || self.modules.contains(file) {
            return treatment;
        }
        let name = path::split(file).1;
        let is_in_module = || path::ancestors(file).any(|dir| self.modules.contains(dir));
        // An engine or a git that a provisioner starts must find, and change, the real thing.
        let is_anothers = if kind.is_dir() {
            (named.is_none() && matches!(name, ".git" | ".terraform"))
                || self.is_another_root(file)
                || (!is_in_module() && self.is_another_project(file))
        } else {
            names::is_named_like_state(name) && !is_in_module()
        };
        if is_anothers { Treatment::Link } else { treatment }
    }

    fn may_differ_below(&self, dir: &str) -> bool {
        self.must_be_real(dir) || (dir != ".git" && self.checkout.excluded.may_match_below(dir))
    }

    fn must_be_real(&self, dir: &str) -> bool {
        self.real_dirs.contains(dir)
    }

    fn is_only_in_checkout(&self, file: &str) -> bool {
        let first = file.split('/').next().unwrap_or(file);
        first.starts_with("bazel-") && self.checkout.top.join(first).is_symlink()
    }
}

impl Rules<'_> {
    fn treatment_of_named(&self, file: &str) -> Option<Treatment> {
        if self.archived.contains(file) {
            Some(Treatment::CopyWhole)
        } else if self.modules.contains(file)
            || self.copied.contains(file)
            || self.root.writes.covers(file)
        {
            Some(Treatment::Copy)
        } else {
            None
        }
    }

    fn is_left_out(&self, file: &str, kind: FileType) -> bool {
        let (manifest, (dir, name)) = (&self.root.manifest, path::split(file));
        let is_bazels_link = dir.is_empty() && kind.is_symlink() && name.starts_with("bazel-");
        if is_bazels_link
            || (self.checkout.excluded.covers(file) && !manifest.files.contains_key(file))
        {
            return true;
        }
        // The build has seen the providers and modules of declared configuration only.
        let is_configuration =
            self.modules.contains(dir) && manifest.engine.reads(name) && !name.starts_with('.');
        let is_test = file_names::is_test(manifest.engine, name)
            && (dir == manifest.root || dir == path::child(&manifest.root, "tests"));
        if !kind.is_dir() && (is_configuration || (is_test && !self.has_undeclared_tests)) {
            return !manifest.files.contains_key(file);
        }
        dir == manifest.root && is_roots_own(name)
    }

    fn is_another_root(&self, dir: &str) -> bool {
        let top = &self.checkout.top;
        let signs = [LOCK_FILE, ".terraform", names::STATE_FILE, names::WORKSPACES_DIR];
        if signs.iter().any(|name| top.join(dir).join(name).exists()) {
            return true;
        }
        Loader::new(self.root.manifest.engine, DiskTree(top.clone())).module(dir).backend.is_some()
    }

    /// Whether it is a repository of its own, or holds configuration that may become a root, or state.
    fn is_another_project(&self, dir: &str) -> bool {
        let disk = DiskTree(self.checkout.top.clone());
        let is_configuration = |name: &String| file_names::is_configuration(name);
        path::split(dir).1 == names::WORKSPACES_DIR
            || disk.0.join(dir).join(".git").exists()
            || disk.list(dir).is_ok_and(|names| names.iter().any(is_configuration))
    }
}

/// The stage has its own lock and `.terraform`, and is connected to local state by links.
pub(super) fn is_roots_own(name: &str) -> bool {
    let state = name.strip_prefix('.').unwrap_or(name).strip_prefix(names::STATE_FILE);
    name == ".terraform"
        || name == LOCK_FILE
        || name == names::TERRAGRUNT_CACHE
        || state.is_some_and(|rest| {
            matches!(rest, "" | ".d" | ".lock.info") || rest.ends_with(".backup")
        })
}
