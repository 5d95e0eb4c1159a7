//! Chooses the modules of a run, if the root's variables can lead to several sets of them.

use crate::{
    Purpose, Root,
    file_arguments::{self, InputFile},
    saved_plan::SavedPlan,
};
use tf_base::Result;
use tf_engine::{EngineCommand, Invocation};
use tf_protocol::Manifest;
use tf_root::VersionMatch;

impl Root<'_> {
    /// Makes `manifest` the variant that `command` needs. If there is none it stays as it is, and
    /// `check_modules` says so. Fails if the build could not lay that variant out.
    pub fn choose_modules(&mut self, command: &Invocation) -> Result<()> {
        if self.other_manifests.is_empty() {
            return Ok(());
        }
        let plan = command.applied_plan().and_then(|file| self.read_saved_plan(file));
        let model = self.model(command);
        let fits = |manifest: &Manifest| match &plan {
            // The variables that it was made with are not given again.
            Some(plan) => plan.has_modules_of(manifest),
            None => {
                let root = self.with_module(manifest.clone(), self.undeclared_files.clone());
                model.check_calls(manifest, root.calls(), VersionMatch::SameConstraint).is_ok()
            }
        };
        if !fits(&self.manifest)
            && let Some(index) = self.other_manifests.iter().position(fits)
        {
            std::mem::swap(&mut self.manifest, &mut self.other_manifests[index]);
        }
        self.manifest.failure.clone().map_or(Ok(()), Err)
    }

    /// `validate` and `test` need a value too, and have no binary to give them one.
    pub(crate) fn lend_values_to_check(&mut self) {
        for (variable, value) in &self.manifest.chosen_by {
            let name = format!("TF_VAR_{variable}");
            if self.purpose == Purpose::Check && self.env.get(&name).is_none() {
                self.env.set(&name, value);
            }
        }
    }

    /// Fails if the variables of `command` lead to other modules than those that were chosen.
    pub(crate) fn check_modules(&self, command: &Invocation) -> Result<()> {
        let check = |command: &Invocation, versions| {
            self.model(command).check_calls(&self.manifest, self.calls(), versions)
        };
        let exact = check(command, VersionMatch::SameConstraint);
        // As after a native `init`, a flag may give any constraint that allows the target's own version.
        let without_flags = Invocation::internal(EngineCommand::Plan);
        if exact.is_err() && check(&without_flags, VersionMatch::SameConstraint).is_ok() {
            return check(command, VersionMatch::Allowed);
        }
        exact
    }

    /// Applying it reports what is wrong with it.
    fn read_saved_plan(&self, file: &str) -> Option<SavedPlan> {
        let path = match file_arguments::find_input(self, file) {
            InputFile::OnDisk(path) => path,
            InputFile::Declared(name) => {
                self.launch.runfiles.path(self.manifest.files.get(&name)?).ok()?
            }
        };
        SavedPlan::record_in(&path)
    }
}
