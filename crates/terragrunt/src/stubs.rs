//! Answers Terragrunt when it asks the stub of a dependency for its outputs.
//!
//! Only Terragrunt knows which dependencies are enabled in a run. So a state is read only once it has asked.

use crate::{calls::Call, hooks};
use serde_json::{Value, json};
use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    path::Path,
    rc::Rc,
    time::{Duration, Instant},
};
use tf_base::{Result, problem};
use tf_deploy::Runner;
use tf_engine::terragrunt;
use tf_protocol::{Unit, member::Outputs};

/// The state path in the stub of a dependency is this and its number.
const MARK: &str = "rules_terraform-dependency-";

/// Terragrunt asks for a file's dependencies all at once. Those that come within this time are read together.
const GATHERING_TIME: Duration = Duration::from_millis(40);

/// Each stub's number is its index among the unit's dependencies.
#[derive(Default)]
pub(crate) struct Stubs {
    pub outputs: BTreeMap<usize, Outputs>,
    /// Those whose outputs Terragrunt has asked for.
    pub asked: BTreeSet<usize>,
    /// Whether to look for secrets in the outputs that are not marked.
    pub finds_secrets: bool,
    /// Whether the state of one of them has no outputs at all. It is still wanted when Terragrunt is gone.
    pub lacks_outputs: Rc<Cell<bool>>,
    waiting: Vec<(usize, Call)>,
    last_call: Option<Instant>,
}

/// A unit whose state is nothing but the number by which we know it.
pub(crate) fn text(number: usize) -> String {
    format!(
        "remote_state {{\n  backend = \"local\"\n  config = {{ path = \"{MARK}{number}\" }}\n  \
         generate = {{ path = \"backend.tf\", if_exists = \"overwrite\" }}\n}}\n"
    )
}

/// The same in JSON.
pub(crate) fn json_text(number: usize) -> String {
    let generate = json!({"path": "backend.tf", "if_exists": "overwrite"});
    let config = json!({"path": format!("{MARK}{number}")});
    json!({"remote_state": {"backend": "local", "config": config, "generate": generate}})
        .to_string()
}

impl Stubs {
    /// Gives the call back unless it is for a stub.
    pub fn take(&mut self, call: Call) -> Option<Call> {
        let Some(number) = number_of(&call.asked.dir) else { return Some(call) };
        self.last_call = Some(Instant::now());
        if call.command() == "output" {
            self.asked.insert(number);
            self.waiting.push((number, call));
            self.answer_waiting();
        } else if call.asked.command().is_ok_and(|it| it.may_change_something()) {
            let reason = "a run has only the outputs of a dependency";
            call.fail(&hooks::refusal("a change of another unit", reason));
        } else if call.command() == "init" {
            call.answer(0, "", "");
        } else {
            // An empty answer would pass for an empty state.
            let command = call.command().to_owned();
            call.fail(
                &problem!(
                    "a run has only the outputs of a dependency, and so cannot give it {command}"
                )
                .fix("use output -json, or run the dependency's own binary"),
            );
        }
        None
    }

    /// Has each of the `count` stubs answer as a state with these outputs would.
    pub fn give_to_all(&mut self, count: usize, outputs: &Outputs) {
        self.outputs = (0..count).map(|number| (number, outputs.clone())).collect();
    }

    /// Those of the dependency in `dir`, if they have been read.
    pub fn outputs_of(&self, unit: &Unit, dir: &str) -> Option<&Outputs> {
        self.outputs.get(&unit.dependencies.iter().position(|other| other == dir)?)
    }

    pub fn add_secrets_to(&self, runner: &mut Runner) {
        self.outputs.values().for_each(|outputs| runner.secrets.add_outputs(outputs));
    }

    /// Whether it is time to read the outputs that are [`Self::wanted`].
    pub fn are_due(&self) -> bool {
        !self.waiting.is_empty() && self.last_call.is_some_and(|at| at.elapsed() > GATHERING_TIME)
    }

    pub fn wanted(&self) -> BTreeSet<usize> {
        self.waiting.iter().map(|(number, _)| *number).collect()
    }

    /// Answers the calls whose outputs are known by now.
    pub fn answer_waiting(&mut self) {
        for (number, call) in std::mem::take(&mut self.waiting) {
            match self.outputs.get(&number) {
                Some(outputs) => match printed_for(&call, outputs) {
                    Ok(text) => call.answer(0, &text, ""),
                    Err(problem) => call.fail(&problem),
                },
                None => self.waiting.push((number, call)),
            }
        }
    }

    pub fn forget_waiting(&mut self) {
        self.waiting.clear();
    }
}

/// What `output` prints. Terragrunt asks for all as JSON, but a hook or a `run_cmd` may ask for one.
fn printed_for(call: &Call, outputs: &Outputs) -> Result<String> {
    let command = call.asked.command()?;
    let (name, is_json) = (command.operands().next(), command.is_on("json"));
    let unsupported = || {
        problem!("a run has the outputs of a dependency only as values")
            .fix("ask for them with -json, or for one with -raw")
    };
    let Some(name) = name else {
        return if is_json { Ok(terragrunt::outputs_as_json(outputs)) } else { Err(unsupported()) };
    };
    let output = outputs.get(name).filter(|output| output.absence.is_none());
    let output = output.ok_or_else(|| {
        problem!("the dependency has no output {name:?}").fix("correct the name, or apply it first")
    })?;
    let json = output.value.to_string();
    match serde_json::from_str(&json)? {
        _ if is_json => Ok(json + "\n"),
        _ if !command.is_on("raw") => Err(unsupported()),
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(json),
        _ => Err(problem!("the output {name:?} is no string, number or bool").fix("use -json")),
    }
}

fn number_of(dir: &Path) -> Option<usize> {
    let backend = fs_err::read_to_string(dir.join("backend.tf")).ok()?;
    backend.split_once(MARK)?.1.split('"').next()?.parse().ok()
}
