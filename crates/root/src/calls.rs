//! The build has installed each module for the values that it could see, and a run may have others.

use crate::RootModel;
use tf_address::{ModuleConstraint, Version};
use tf_base::{Problem, Result, problem};
use tf_config::{Found, Reference, Resolver};
use tf_protocol::Manifest;

impl RootModel {
    /// Fails if a call wants another module than the one in `manifest`, which `installed` finds.
    /// What cannot be evaluated is left to the engine.
    pub fn check_calls(
        &self,
        manifest: &Manifest,
        installed: impl Resolver<Dir = ()>,
    ) -> Result<()> {
        let mut calls = InstalledCalls { manifest, installed, problems: Vec::new() };
        self.all_scopes(&mut calls, ());
        Problem::check(calls.problems)
    }
}

struct InstalledCalls<'a, R> {
    manifest: &'a Manifest,
    installed: R,
    problems: Vec<Problem>,
}

impl<R: Resolver<Dir = ()>> Resolver for InstalledCalls<'_, R> {
    type Dir = ();

    fn resolve(&mut self, (): &(), reference: &Reference) -> Result<Option<Found<()>>> {
        let Some(call) = self.manifest.calls.get(&reference.key) else { return Ok(None) };
        let mut difference = None;
        if call.source != reference.source {
            difference = Some(format!("the source {:?}, but {:?}", reference.source, call.source));
        } else if let (Some(wanted), Some(installed)) = (&reference.version, &call.version)
            && let (Ok(constraint), Ok(version)) =
                (ModuleConstraint::parse(wanted, true), Version::parse_lenient(installed))
            && !version.is_prerelease()
            && !constraint.allows(&version)
        {
            difference = Some(format!("version {wanted:?}, but {installed}"));
        }
        let Some(difference) = difference else { return self.installed.resolve(&(), reference) };
        self.problems.push(
            problem!("with this run's variables, module {:?} has {difference} was fetched", reference.key)
                .at(reference.place.clone())
                .fix(format!(
                    "give the same values in the vars of the {0}.deps or {0}.discover tag. Binaries whose values differ need a tag and a module each",
                    self.manifest.engine
                )),
        );
        Ok(None)
    }
}
