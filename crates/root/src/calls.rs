//! The build has laid the root out for each set of values that it could see, and a run may have others.

use crate::RootModel;
use tf_address::{ModuleConstraint, Version};
use tf_base::{Problem, Result, problem};
use tf_config::{Found, Reference, Resolver};
use tf_protocol::{Manifest, ModuleCall};

/// When an installed registry module will do for a call.
#[derive(Clone, Copy, PartialEq)]
pub enum VersionMatch {
    /// It was chosen for this very constraint, or is the one version that it names. So it is what a fresh `init` would install.
    SameConstraint,
    /// The constraint allows it, which is all that the engine asks after `init`.
    Allowed,
}

impl RootModel {
    /// Fails if a call wants another module than the one in `manifest`, which `installed` finds.
    /// What cannot be evaluated is left to the engine.
    pub fn check_calls(
        &self,
        manifest: &Manifest,
        installed: impl Resolver<Dir = ()>,
        versions: VersionMatch,
    ) -> Result<()> {
        let mut calls = InstalledCalls { manifest, installed, versions, problems: Vec::new() };
        self.all_scopes(&mut calls, ());
        Problem::check(calls.problems)
    }
}

struct InstalledCalls<'a, R> {
    manifest: &'a Manifest,
    installed: R,
    versions: VersionMatch,
    problems: Vec<Problem>,
}

impl<R> InstalledCalls<'_, R> {
    /// What the reference wants, if that is not what `call` has.
    fn difference(&self, reference: &Reference, call: Option<&ModuleCall>) -> Option<String> {
        let Some(call) = call.filter(|call| call.source == reference.source) else {
            return Some(format!("the source {:?}", reference.source));
        };
        let wanted = reference.version.as_deref();
        let needs_same = self.versions == VersionMatch::SameConstraint && !call.is_external;
        let is_same = wanted == call.constraint.as_deref() || names_its_version(wanted, call);
        if is_same || (!needs_same && allows(wanted, call)) {
            return None;
        }
        Some(wanted.map_or("no version".to_owned(), |wanted| format!("version {wanted:?}")))
    }
}

fn names_its_version(constraint: Option<&str>, call: &ModuleCall) -> bool {
    let exact = constraint.map(|text| text.trim_start_matches(['=', ' ']));
    exact.is_some() && exact == call.version.as_deref()
}

/// What we cannot judge is left to the engine.
fn allows(constraint: Option<&str>, call: &ModuleCall) -> bool {
    let (Some(constraint), Some(installed)) = (constraint, &call.version) else { return true };
    match (ModuleConstraint::parse(constraint, true), Version::parse_lenient(installed)) {
        (Ok(constraint), Ok(version)) => version.is_prerelease() || constraint.allows(&version),
        _ => true,
    }
}

impl<R: Resolver<Dir = ()>> Resolver for InstalledCalls<'_, R> {
    type Dir = ();

    fn resolve(&mut self, (): &(), reference: &Reference) -> Result<Option<Found<()>>> {
        let call = self.manifest.calls.get(&reference.key);
        // Terragrunt may generate calls that the build has never seen.
        if call.is_none() && self.manifest.failure.is_none() {
            return Ok(None);
        }
        let Some(wanted) = self.difference(reference, call) else {
            return self.installed.resolve(&(), reference);
        };
        self.problems.push(
            problem!("with this run's variables, module {:?} has {wanted}, which was not fetched", reference.key)
                .at(reference.place.clone())
                .fix(format!(
                    "set the value in a binary's inputs, env or workspace, or in a source file among its var_files. Then: bazel run @rules_terraform//{0}:lock\n\
                     A {0}.discover tag, or the roots of a {0}.deps tag, must cover the root",
                    self.manifest.engine
                )),
        );
        Ok(None)
    }
}
