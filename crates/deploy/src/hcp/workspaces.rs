//! The `workspace` commands. They are how a workspace comes to exist, but they need `init` first,
//! and `init` insists on one that exists. With `tags` or a `prefix`, not even the default one does.

use crate::{Deployment, Streams};
use tf_base::{Result, console, files, problem};
use tf_config::BackendBlock;
use tf_engine::{EngineCommand, Invocation, hcp};
use tf_protocol::names::{BACKEND_RECORD, BLANK_BACKEND_RECORD, SELECTED_WORKSPACE_FILE};
use tf_stage::Captured;

/// A `cloud` block whose tags match nothing yet cannot be initialised without making a workspace, so
/// `workspace list` and `workspace new` cannot run. This does them in that case, and gives the exit code.
pub(crate) fn run_before_first_workspace(deployment: &mut Deployment) -> Result<Option<i32>> {
    use EngineCommand::{WorkspaceList, WorkspaceNew};
    if !matches!(deployment.invocation.command(), WorkspaceList | WorkspaceNew) {
        return Ok(None);
    }
    match deployment.init_backend() {
        Err(problem) if hcp::has_no_workspaces(&problem.text()) => {
            deployment.list_none_or_make_first().map(Some)
        }
        other => other.map(|_| None),
    }
}

impl Deployment<'_> {
    pub(crate) fn needs_no_workspace(&self) -> bool {
        use EngineCommand::{WorkspaceDelete, WorkspaceList, WorkspaceNew};
        if !matches!(self.invocation.command(), WorkspaceNew | WorkspaceList | WorkspaceDelete) {
            return false;
        }
        // A `cloud` block with no tags has one workspace, which `TF_WORKSPACE` may have to name.
        let has_tags = |block: &BackendBlock| {
            block.nested.get("workspaces").is_some_and(|settings| settings.contains_key("tags"))
        };
        !self.root.manifest.backend_traits().checks_workspace_variable
            || self.root.module().backend.as_ref().is_some_and(has_tags)
    }

    pub(crate) fn init_without_workspace(&mut self, init: &Invocation) -> Result<Captured> {
        let env = self.runner.env.clone();
        self.runner.env.remove("TF_WORKSPACE");
        let mut printed = self.capture(init)?;
        let said = format!("{}{}", printed.stdout, printed.stderr);
        if hcp::has_no_workspaces(&said)
            && fs_err::read(self.stage.work_dir.join(BACKEND_RECORD))? != BLANK_BACKEND_RECORD
        {
            // `backend "remote"` reports that as an error, but is configured all the same.
            printed.code = 0;
        } else if printed.code != 0 && hcp::needs_selection(&said) {
            // It asks for the number of a workspace. Any will do.
            printed = self.init_with_answer(init, "1")?;
        }

        let selection = self.stage.work_dir.join(SELECTED_WORKSPACE_FILE);
        files::remove(&selection)?;
        match env.get("TF_WORKSPACE") {
            // A `cloud` block refuses the variable unless that workspace exists, but not this file.
            Some(name) if self.root.manifest.backend_traits().checks_workspace_variable => {
                files::write(&selection, name.as_bytes(), false)?
            }
            _ => self.runner.env = env,
        }
        Ok(printed)
    }

    fn list_none_or_make_first(&mut self) -> Result<i32> {
        let name = self.workspace();
        if self.invocation.command() == EngineCommand::WorkspaceList {
            console::note("no workspace has the tags of the cloud block");
            return Ok(0);
        }
        if self.invocation.has("state") || self.invocation.operands().count() != 1 {
            return Err(problem!(
                "the first workspace of a cloud block is made from its name alone"
            )
            .fix("give only the name, and use state push afterwards"));
        }
        files::remove(&self.stage.work_dir.join(SELECTED_WORKSPACE_FILE))?;
        let init = self.init_command(&[])?;
        let printed =
            self.without_undeclared_tests(|deployment| deployment.init_with_answer(&init, &name))?;
        if printed.code != 0 {
            return Err(problem!(
                "the workspace {name:?} could not be made\n\n{}",
                printed.stderr.trim()
            ));
        }
        console::note(format_args!("made the workspace {name:?}: set TF_WORKSPACE to use it"));
        Ok(0)
    }

    /// For an `init` that has failed only because it could not ask about the workspace.
    fn init_with_answer(&mut self, init: &Invocation, answer: &str) -> Result<Captured> {
        self.runner.env.remove("TF_INPUT");
        let asking = init.clone().with_words(&["-input=true"]);
        let streams = Streams::silent().with_answers(format!("{answer}\n"));
        self.runner.run(&self.stage.work_dir, &asking, streams)
    }
}
