//! Which pins of modules a command may move.

use crate::{pins::Pins, step::lock};
use std::{
    collections::BTreeSet,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};
use tf_address::{Location, Package, RegistryModule, SafeUrl};
use tf_base::console;

#[derive(Default)]
pub struct Upgrade {
    moves_all: bool,
    /// What follows `-upgrade`. Some of it may name providers.
    names: Vec<SafeUrl>,
    /// Whether to move nothing, and only find out which of the names are modules.
    is_trial: bool,
    /// Those of the names that a module has answered to.
    matched: Mutex<BTreeSet<SafeUrl>>,
    /// Whether an upgrade of all has passed over an archive.
    has_left_an_archive: AtomicBool,
}

impl Upgrade {
    pub fn of_all() -> Self {
        Self { moves_all: true, ..Self::default() }
    }

    pub fn of_named(names: Vec<SafeUrl>, is_trial: bool) -> Self {
        Self { names, is_trial, ..Self::default() }
    }

    pub fn is_wanted(&self) -> bool {
        self.moves_all || (!self.names.is_empty() && !self.is_trial)
    }

    pub fn matched(&self) -> BTreeSet<SafeUrl> {
        lock(&self.matched).clone()
    }

    /// A name may leave out the host, and may have a subdirectory.
    pub(super) fn moves_module(&self, module: &RegistryModule) -> bool {
        let is_named = self.is_named(|name| {
            let name = name.split_once("//").map_or(name, |(package, _)| package);
            name.eq_ignore_ascii_case(&module.path)
                || name.eq_ignore_ascii_case(&module.to_string())
        });
        self.moves_all || is_named
    }

    /// A name is the source in any spelling. Without a query it stands for every ref or tag.
    pub(super) fn moves_package(&self, package: &Package) -> bool {
        let key = package.key();
        let is_named = self.is_named(|name| {
            let Ok(named) = Location::read(name).map(|location| location.package.key()) else {
                return false;
            };
            let without_query = key.split(['?', '#']).next().unwrap_or("");
            name == key || named == key || without_ending(&named) == without_ending(without_query)
        });
        // An archive should never change, so only its name accepts that it has.
        if self.moves_all && !is_named && package.is_published_archive() {
            self.has_left_an_archive.store(true, Ordering::Relaxed);
            return false;
        }
        is_named || self.moves_all
    }

    fn is_named(&self, is_meant: impl Fn(&str) -> bool) -> bool {
        let meant: Vec<_> = self.names.iter().filter(|name| is_meant(name.expose())).collect();
        lock(&self.matched).extend(meant.iter().copied().cloned());
        !meant.is_empty() && !self.is_trial
    }

    /// `is_whole` tells whether every module could be looked up.
    pub(super) fn report_moves(&self, before: &Pins, after: &Pins, is_whole: bool) {
        let versions = after.versions.iter();
        let versions =
            versions.filter_map(|(key, new)| Some((key, before.versions.get(key)?, new)));
        let commits = after.packages.iter().filter_map(|(key, new)| {
            Some((key, before.packages.get(key)?.pin.name()?, new.pin.name()?))
        });
        let moves: Vec<_> = versions.chain(commits).filter(|(_, old, new)| old != new).collect();
        for (key, old, new) in &moves {
            console::note(format_args!("upgraded {key}: {old} -> {new}"));
        }
        let has_left_an_archive = self.has_left_an_archive.load(Ordering::Relaxed);
        if has_left_an_archive {
            console::note(
                "archives at a URL or in a bucket keep their pins. To accept that one has changed, put its source after -upgrade",
            );
        }
        if !is_whole || !moves.is_empty() {
            return;
        }
        if has_left_an_archive {
            console::note("every other module is up to date");
        } else if self.moves_all && !after.packages.is_empty() {
            console::note("every module is up to date");
        }
        for name in self.matched() {
            console::note(format_args!("{name} is up to date"));
        }
    }
}

fn without_ending(address: &str) -> &str {
    address.trim_end_matches('/').trim_end_matches(".git")
}
