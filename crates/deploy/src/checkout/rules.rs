//! Which of a checkout's files a run copies, links or leaves out.

use super::{HermeticReads, SourceCheckout};
use crate::Root;
use std::{collections::BTreeSet, fs::FileType};
use tf_address::path;
use tf_config::{DiskTree, Loader, Tree, file_names};
use tf_protocol::{
    Manifest,
    names::{self, LOCK_FILE},
};
use tf_root::{NamedPaths, Patterns, source_of};
use tf_stage::{CopyRules, MirrorRules, Treatment};

/// All paths count from the top of the checkout.
pub(super) struct Rules<'a> {
    manifest: &'a Manifest,
    writes: &'a Patterns,
    checkout: &'a SourceCheckout,
    /// The engine takes undeclared test files for part of the configuration, and would miss the
    /// modules that they call. So they are staged only for commands that do not load tests.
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
    /// The names that are seen to follow a `../`.
    pub names_above: BTreeSet<String>,
    /// Whether the stage has all of Bazel's links, and not only those that are named.
    pub has_bazels_links: bool,
    pub hermetic: Option<&'a HermeticReads>,
}

impl<'a> Rules<'a> {
    pub fn new(
        root: &'a Root,
        checkout: &'a SourceCheckout,
        named: &NamedPaths,
        has_undeclared_tests: bool,
    ) -> Self {
        let manifest = &root.manifest;
        let disk = DiskTree(checkout.top.clone());
        let in_checkout = |stage_path: &String| disk.real_dir(&source_of(manifest, stage_path));
        let written_dirs = named.directories.difference(&named.read_directories);
        let mut rules = Self {
            manifest,
            writes: &root.writes,
            checkout,
            has_undeclared_tests,
            modules: manifest.sources.iter().map(|dir| dir.source.as_str()).collect(),
            copied: named.others.iter().chain(written_dirs).map(in_checkout).collect(),
            archived: named.archived.union(&named.above_archived).map(in_checkout).collect(),
            is_top_archived: named.archived.contains(""),
            real_dirs: BTreeSet::new(),
            names_above: named.names_above.clone(),
            has_bazels_links: false,
            hermetic: None,
        };
        // `${path.module}/..` is a common way to reach the rest of the checkout, and no reason to copy it.
        rules.copied.retain(|named| !path::contains(named, &manifest.root));
        let parents =
            rules.copied.iter().chain(&rules.archived).map(|named| path::split(named).0.to_owned());
        let writable =
            root.writes.starts().map(str::to_owned).chain(named.directories.iter().cloned());
        for dir in parents.chain(writable.map(|dir| in_checkout(&dir))).collect::<Vec<_>>() {
            rules.real_dirs.extend(path::ancestors(&dir).map(str::to_owned));
        }
        rules
    }
}

impl CopyRules for Rules<'_> {
    fn treatment(&self, file: &str, kind: FileType, inherited: Treatment) -> Treatment {
        if !file.starts_with("../") && self.is_left_out(file, kind) {
            return Treatment::LeaveOut;
        }
        // Other roots have gigabytes there, all of which can be had again.
        let is_cache =
            file.ends_with(names::PROVIDERS_DIR) || file.ends_with(names::TERRAGRUNT_CACHE);
        if kind.is_dir() && is_cache {
            return Treatment::Link;
        }
        // Runs side by side may write the same file of a module, so none of them gets a hard link.
        if self.treatment_of_named(file).is_some() { Treatment::CopyWhole } else { inherited }
    }

    fn has_special_files(&self, dir: &str) -> bool {
        dir.is_empty()
            || self.modules.contains(dir)
            || dir == path::child(&self.manifest.root, "tests")
            || self.may_differ_below(dir)
    }

    fn copies_neighbour(&self, name: &str) -> bool {
        self.names_above.contains(name)
    }
}

impl MirrorRules for Rules<'_> {
    fn treatment(&self, file: &str, kind: FileType, inherited: Treatment) -> Treatment {
        if self.is_left_out(file, kind) {
            return Treatment::LeaveOut;
        }
        if let Some(reads) = self.hermetic {
            return self.hermetic_treatment(file, reads);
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
        // These may be large, and what happens in them is none of this root's business.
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
    pub fn treatment_of_named(&self, file: &str) -> Option<Treatment> {
        if self.archived.contains(file) {
            Some(Treatment::CopyWhole)
        } else if self.modules.contains(file)
            || self.copied.contains(file)
            || self.writes.covers(file)
        {
            Some(Treatment::Copy)
        } else {
            None
        }
    }

    /// Declared files are in the stage already, and only get their modes.
    fn hermetic_treatment(&self, file: &str, reads: &HermeticReads) -> Treatment {
        let declared = &self.manifest.files;
        let is_dir = || self.checkout.top.join(file).is_dir();
        let is_wanted = declared.contains_key(file)
            || path::entries_below(declared, file).next().is_some()
            || self.writes.covers(file)
            || reads.needs(file, false)
            || ((self.writes.may_match_below(file) || reads.needs(file, true)) && is_dir());
        if !is_wanted || file == ".git" {
            Treatment::LeaveOut
        } else if names::is_named_like_state(file) {
            Treatment::Link
        } else {
            Treatment::CopyWhole
        }
    }

    fn is_left_out(&self, file: &str, kind: FileType) -> bool {
        let (manifest, (dir, name)) = (self.manifest, path::split(file));
        if dir.is_empty() && kind.is_symlink() && name.starts_with("bazel-") {
            // The engine would upload all of Bazel's outputs.
            let is_wanted = self.has_bazels_links || self.names_above.contains(name);
            return !is_wanted || manifest.backend_traits().may_run_remotely;
        }
        if self.checkout.excluded.covers(file) && !manifest.files.contains_key(file) {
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
        Loader::new(self.manifest.engine, DiskTree(top.clone())).module(dir).backend.is_some()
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
