//! Keeps a guess from passing for a unit's state address.
//!
//! Without the outputs of its dependencies a unit has mocks or gaps in their place. So it is rendered again with
//! made-up outputs, and its address is known only if that always leads to the same one.

use crate::{backend_alone, configuration, description, process::Terragrunt, render, work_dir};
use std::collections::BTreeMap;
use tf_base::{Problem, Result, os, problem, text};
use tf_deploy::Root;
use tf_engine::{EngineCommand, Invocation, terragrunt::Rendered};
use tf_protocol::{
    Unit,
    member::{OutputValue, Outputs},
};
use tf_root::RootModel;
use tf_stage::{Stage, Supervised};
use tf_units::{PLACEHOLDER, UNUSED_OUTPUT};

/// One set of made-up outputs does not show that they make no difference.
const NEEDED_ROUNDS: usize = 2;

/// `described` is the unit as it has been rendered with no outputs. `None` if the address in that is the real one.
pub(crate) fn doubt(
    root: &Root,
    unit: &Unit,
    stage: &Stage,
    described: &Rendered,
    terragrunt: &mut Terragrunt,
    supervised: &mut Supervised,
) -> Result<Option<Problem>> {
    let doubt = Some(problem!("its address may depend on a dependency's outputs"));
    let sources = work_dir::read_sources(root, unit, stage)?;
    let model_of = |rendered: &Rendered| -> Result<RootModel> {
        let mut files = sources.clone();
        let added = description::put_together(root, unit, stage, rendered, &mut files)?;
        let copy = work_dir::root_of_copy(root, unit, stage, files, &added);
        Ok(copy.model(&Invocation::internal(EngineCommand::Plan)))
    };
    let identity = |model: &RootModel| model.state().ok().map(|it| it.map(|state| state.identity));
    let expected = identity(&model_of(described)?);

    let mut texts = UNUSED_OUTPUT.to_owned();
    for content in
        configuration::read(root, &configuration::outline(unit, stage), stage)?.files.values()
    {
        texts = format!("{texts}\n{}", text::decode(content));
    }
    let mut telling_rounds = 0;
    for (text, value) in
        [(UNUSED_OUTPUT, PLACEHOLDER), (&texts, PLACEHOLDER), (&texts, "another-such-output")]
    {
        terragrunt.stubs.give_to_all(unit.dependencies.len(), &made_up(text, value)?);
        let rendered =
            match render::render(root, unit, stage, terragrunt, supervised, &mut |_| false) {
                Ok(rendered) => rendered,
                Err(problem) if os::has_been_interrupted() => return Err(problem),
                Err(_) => break,
            };
        let Ok(trials) = tf_units::trials_of(rendered, terragrunt.has_logged_an_error) else {
            return Ok(doubt);
        };
        let mut tells = false;
        for trial in trials {
            let Ok(model) = model_of(&trial.rendered) else { return Ok(doubt) };
            if trial.may_hide_backend(&model) {
                continue;
            }
            if identity(&model) != expected {
                return Ok(doubt);
            }
            tells = true;
        }
        telling_rounds += usize::from(tells);
        if telling_rounds == NEEDED_ROUNDS {
            return Ok(None);
        }
    }
    // Made-up outputs do not suit this unit. But Terragrunt itself may find its state with none.
    let is_found = !described.may_add_to_init()
        && backend_alone::ask(terragrunt, stage, supervised)?.is_some();
    Ok(doubt.filter(|_| !is_found))
}

/// An output with this value for each name that the text takes from some `outputs`.
fn made_up(text: &str, value: &str) -> Result<Outputs> {
    let named: BTreeMap<String, serde_json::Value> =
        serde_json::from_str(&tf_units::placeholders(text))?;
    let output = OutputValue {
        sensitive: false,
        kind: serde_json::to_string("string")?,
        value: serde_json::to_string(value)?,
        absence: None,
        secrets: Vec::new(),
        partly_known: None,
    };
    Ok(named.into_keys().map(|name| (name, output.clone())).collect())
}
