//! Keeps a package's own calls with its pin, so that with warm pins nothing is downloaded.
//!
//! Calls that depend on arguments are recorded for each origin, the call in the workspace that leads to
//! them, under a digest of only those of its arguments that matter. The others may be secrets.

use super::{Answer, Call, Closure, ModuleCalls, ModuleKey};
use std::collections::{BTreeMap, BTreeSet};
use tf_base::digest;

impl<'a> Closure<'a> {
    /// The module's calls as the pins have them, if the pins will do.
    pub(super) fn replay(&self, call: &Call, answer: &Answer, dir: &str) -> Option<ModuleCalls> {
        if self.origins[call.origin].is_live {
            return None;
        }
        let literal = answer.record.calls.get(dir);
        let varying = || {
            if self.pinner.upgrade.is_wanted() || self.pass.read_afresh.contains(&call.origin) {
                // The arguments that are passed down may have changed.
                return None;
            }
            let names = self.known_arguments(call.origin)?;
            answer.record.calls.get(&self.varying_key(dir, call.origin, names))
        };
        let recorded = literal.or_else(varying)?;
        let calls = recorded.iter().map(|what| Call {
            origin: call.origin,
            what: what.clone(),
            inputs: None,
        });
        Some(ModuleCalls { calls: calls.collect(), is_literal: literal.is_some(), is_whole: true })
    }

    /// The arguments of an origin that the pins say matter.
    fn known_arguments(&self, origin: usize) -> Option<&'a BTreeSet<String>> {
        let (package, dir) = self.pass.tops.get(&origin)?;
        self.pinner.known.as_ref().ok()?.packages.get(package)?.arguments.get(dir)
    }

    fn varying_key(&self, dir: &str, origin: usize, names: &BTreeSet<String>) -> String {
        let (package, top_dir) = &self.pass.tops[&origin];
        format!(
            "{dir}#{}",
            digest::fingerprint(&[
                package,
                top_dir,
                &self.origins[origin].reference.inputs.describe(names)
            ])
        )
    }

    /// Only now is it known which arguments matter, and so under which keys varying calls go.
    pub fn record_calls(&mut self) {
        let mut arguments: BTreeMap<ModuleKey, BTreeSet<String>> = BTreeMap::new();
        for origin in self.pass.calls.keys().filter_map(|(_, origin)| *origin) {
            let names = arguments.entry(self.pass.tops[&origin].clone()).or_default();
            names.extend(self.origins[origin].reference.inputs.asked());
            names.extend(self.known_arguments(origin).into_iter().flatten().cloned());
        }
        for (((package, dir), origin), calls) in std::mem::take(&mut self.pass.calls) {
            let key = origin.map_or(dir.clone(), |origin| {
                self.varying_key(&dir, origin, &arguments[&self.pass.tops[&origin]])
            });
            if let (Some(record), Some(calls)) = (self.pass.pins.packages.get_mut(&package), calls)
            {
                record.calls.insert(key, calls.into_iter().collect());
            }
        }
        for ((package, dir), names) in arguments {
            self.pass
                .pins
                .packages
                .entry(package)
                .and_modify(|record| drop(record.arguments.insert(dir, names)));
        }
    }
}
