//! One scanned directory, with each set of values that it may be run with.

use super::scan::RootScan;
use crate::hubs::SourcePath;
use std::collections::BTreeSet;
use tf_protocol::{Variant, pins::GivenVariables};

pub struct ScannedRoot<'a> {
    pub hub: usize,
    pub path: &'a SourcePath,
    /// With the values that the module itself gives its variables.
    pub plain: RootScan,
    /// With those of each binary. There are none if no call depends on a variable.
    pub binaries: Vec<ScannedBinary>,
}

pub struct ScannedBinary {
    pub scan: RootScan,
    /// Present if the pins have to keep it.
    pub to_record: Option<GivenVariables>,
}

/// These are right only once all calls have been followed, because a remote module may ask for a value too.
impl ScannedRoot<'_> {
    /// A binary that lacks a value takes it from its command line, and then uses another's modules.
    fn complete_binaries(&self) -> impl Iterator<Item = &ScannedBinary> {
        self.binaries.iter().filter(|binary| !binary.scan.lacks_value())
    }

    /// The scans whose problems count.
    pub fn scans(&self) -> Vec<&RootScan> {
        let mut scans = Vec::from_iter(self.complete_binaries().map(|binary| &binary.scan));
        if scans.is_empty() || !self.plain.lacks_value() {
            scans.push(&self.plain);
        }
        scans
    }

    pub fn variants(&self) -> BTreeSet<Variant> {
        let plain = self.plain.variant();
        let variants = self.complete_binaries().map(|binary| binary.scan.variant());
        variants.filter(|variant| *variant != plain).collect()
    }

    /// What the pins need in order to find the same variants again. It has only the values that choose
    /// a module, and none at all if `may_hold_secret`.
    pub fn records(&self, may_hold_secret: bool) -> BTreeSet<GivenVariables> {
        let visible = self.binaries.iter().filter(|binary| binary.to_record.is_none());
        let mut found = BTreeSet::from_iter(visible.map(|binary| binary.scan.variant()));
        found.insert(self.plain.variant());
        let mut records = BTreeSet::new();
        for binary in self.complete_binaries() {
            let variant = binary.scan.variant();
            let Some(mut given) = binary.to_record.clone().filter(|_| !found.contains(&variant))
            else {
                continue;
            };
            for values in [&mut given.env, &mut given.inputs] {
                values.retain(|name, _| variant.values.contains_key(name) && !may_hold_secret);
            }
            if variant.workspace == "default" {
                given.workspace.clear();
            }
            if given != GivenVariables::default() {
                records.insert(given);
            }
        }
        records
    }
}
