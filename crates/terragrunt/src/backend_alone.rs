//! Reaches a unit's state through `remote_state` alone, without its source, its hooks or its dependencies.

use crate::{
    calls::Call,
    enter::{Entering, Made},
    init,
    process::{Event, Terragrunt},
    render, settings, work_dir,
};
use tf_base::{Result, files};
use tf_config::unit::quote;
use tf_deploy::Runner;
use tf_protocol::names::UNIT_FILE;
use tf_stage::{Stage, Supervised};

impl<'a> Entering<'_, 'a> {
    /// Checks the unit's settings while its dependencies have no outputs, and tells whether that was enough.
    pub(crate) fn check_without_outputs(
        &self,
        terragrunt: &mut Terragrunt,
        stage: &Stage,
        runner: &mut Runner,
    ) -> Result<bool> {
        let (root, unit) = (self.root, self.unit);
        settings::check_program(root, &terragrunt.dir, &runner.env, None)?;
        match render::without_outputs(root, unit, stage, terragrunt, &mut runner.process) {
            Ok(rendered) => {
                settings::check(root, unit, stage, &runner.env, &rendered).map(|()| true)
            }
            // If that is not for lack of outputs, it is reported once they have been read.
            Err(_) => Ok(!settings::may_choose_program(root, unit, stage)?),
        }
    }

    /// A root that has nothing but the unit's backend. `None` if Terragrunt needs more to tell that.
    pub(crate) fn with_backend_alone(
        &self,
        terragrunt: &mut Terragrunt,
        stage: &mut Stage,
        runner: &mut Runner,
    ) -> Result<Option<Made<'a>>> {
        let (root, unit) = (self.root, self.unit);
        let Some(call) = ask(terragrunt, stage, &mut runner.process)? else {
            return Ok(None);
        };
        for (name, content) in work_dir::read_files(&call.asked.dir)? {
            files::write(&stage.work_dir.join(name), &content[..], false)?;
        }
        let mut files = work_dir::read_sources(root, unit, stage)?;
        work_dir::add_backend(&mut files, &call)?;
        let added = init::variables(root, terragrunt, &call)?;
        let root = self.adopt(stage, runner, files, &added)?;
        Ok(Some(Made { root, running: None, with_plan_file: None, objection_to_destroy: None }))
    }
}

/// Has Terragrunt read the unit as it reads a dependency: from `remote_state` alone, so that the unit's
/// own dependencies are not needed. Gives its `init`, or `None` if it needs them all the same.
pub(crate) fn ask(
    terragrunt: &mut Terragrunt,
    stage: &Stage,
    supervised: &mut Supervised,
) -> Result<Option<Call>> {
    let (reader, quoted) = (stage.scratch("reader"), quote(&files::slashed(&terragrunt.dir)));
    let text = format!(
        "dependency \"unit\" {{\n  config_path = {quoted}\n}}\ninputs = dependency.unit.outputs\n"
    );
    files::write(&reader.join(UNIT_FILE), text.as_bytes(), false)?;
    terragrunt.stubs.outputs.clear();
    render::start_rendering(terragrunt, stage, &reader, &reader.join("unused.json"))?;
    match terragrunt.next(supervised, &mut std::io::sink())? {
        Event::Called(call) if call.is_for_outputs_only() => Ok(Some(call)),
        _ => Ok(None),
    }
}
