//! The module that Terragrunt would put together, worked out with no engine and no state.

use crate::{
    address, backend_alone, dependencies, init, render,
    work_dir::{self, Files},
};
use tf_base::{Label, Problem, Result};
use tf_deploy::{Described, Root, configure_git, stage_to_inspect};
use tf_engine::{EngineEnv, terragrunt::Rendered};
use tf_protocol::Unit;
use tf_stage::{Stage, Supervised};

/// What is known of the unit so far. It is of use even after an error.
#[derive(Default)]
struct Findings {
    files: Files,
    /// What Terragrunt adds to the engine's environment.
    added: EngineEnv,
    disabled_dependencies: Vec<Label>,
    doubt_about_address: Option<Problem>,
}

pub(crate) fn describe<'a>(root: &Root<'a>, unit: &Unit) -> Described<'a> {
    let mut made = None;
    let mut in_stage = || {
        let (mut supervised, stage) =
            (Supervised::start()?, stage_to_inspect(root, &unit.work_dir(), true)?);
        let mut found = Findings::default();
        let outcome = collect(root, unit, &stage, &mut supervised, &mut found);
        let copy =
            made.insert(work_dir::root_of_copy(root, unit, &stage, found.files, &found.added));
        copy.disabled_dependencies = found.disabled_dependencies;
        copy.doubt_about_address = found.doubt_about_address;
        Problem::of_both(outcome, stage.close())
    };
    Described { commands_without_dependencies: in_stage(), root: made }
}

/// No dependency has outputs here. Terragrunt complains of that, and usually still gives the rest.
/// This gives the commands from which the unit excludes its dependencies.
fn collect(
    root: &Root,
    unit: &Unit,
    stage: &Stage,
    supervised: &mut Supervised,
    found: &mut Findings,
) -> Result<Vec<String>> {
    found.files = work_dir::read_sources(root, unit, stage)?;
    let mut env = root.env.clone();
    configure_git(stage, &mut env);
    let mut terragrunt = render::set_up(root, unit, stage, env)?;
    let rendered = match render::without_outputs(root, unit, stage, &mut terragrunt, supervised) {
        Ok(rendered) => rendered,
        Err(problem) => {
            let call = backend_alone::ask(&mut terragrunt, stage, supervised)?.ok_or(problem)?;
            work_dir::add_backend(&mut found.files, &call)?;
            found.added = init::variables(root, &terragrunt, &call)?;
            return Ok(Vec::new());
        }
    };
    let asked = &terragrunt.stubs.asked;
    found.disabled_dependencies =
        dependencies::disabled_binaries(root, unit, stage, &rendered, asked)?;
    found.added = put_together(root, unit, stage, &rendered, &mut found.files)?;
    if !asked.is_empty() {
        found.doubt_about_address =
            address::doubt(root, unit, stage, &rendered, &mut terragrunt, supervised)?;
    }
    Ok(rendered.commands_without_dependencies())
}

/// As [`tf_units::put_together`].
pub(crate) fn put_together(
    root: &Root,
    unit: &Unit,
    stage: &Stage,
    rendered: &Rendered,
    files: &mut Files,
) -> Result<EngineEnv> {
    let read = |name: &str| work_dir::read_file(root, unit, stage, name);
    tf_units::put_together(rendered, root.manifest.engine, files, &root.env, &read)
}
