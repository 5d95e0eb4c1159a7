//! A unit's dependencies. In the stage each is a stub, and its outputs come from its own target.

use crate::process;
use std::{collections::BTreeMap, path::Path};
use tf_address::path;
use tf_base::{Problem, Result, files, problem};
use tf_deploy::Root;
use tf_engine::{Invocation, terragrunt::Rendered};
use tf_protocol::{
    Unit,
    member::Outputs,
    names::{TERRAGRUNT_CACHE, UNIT_FILE},
};
use tf_stage::Stage;

pub(crate) fn write_stubs(root: &Root, unit: &Unit, stage: &Stage) -> Result<()> {
    for (number, dir) in unit.dependencies.iter().enumerate() {
        let name = path::child(dir, UNIT_FILE);
        if root.manifest.files.contains_key(&name) {
            return Err(problem!(
                "the unit both depends on {dir} and reads {name}, which cannot be done here"
            )
            .fix("move what the two share into a file of its own, and read that"));
        }
        let replaced = [TERRAGRUNT_CACHE, &format!("{UNIT_FILE}.json"), UNIT_FILE];
        for file in stage.claim(&replaced.map(|name| path::child(dir, name)))? {
            files::remove(&file)?;
        }
        files::write(&stage.top.join(name), process::stub(number).as_bytes(), false)?;
    }
    for dir in unit.after.iter().filter(|dir| !stage.top.join(dir).exists()) {
        fs_err::create_dir_all(stage.own_path(dir)?)?;
    }
    Ok(())
}

/// The stage path of a directory that the unit's configuration names.
pub(crate) fn directory_of(written: &str, unit: &Unit, top: &Path) -> String {
    tf_config::unit::dependency_dir(written, top, &unit.dir).unwrap_or_else(|| written.to_owned())
}

/// Without the declaration, a stack would not keep the order.
pub(crate) fn require_declared(
    root: &Root,
    unit: &Unit,
    rendered: &Rendered,
    top: &Path,
) -> Result<()> {
    let mut problems = BTreeMap::new();
    let blocks =
        rendered.dependencies().map(|block| (block.config_path.as_str(), block.reads_outputs()));
    for (written, reads_outputs) in
        rendered.earlier_paths().map(|written| (written, false)).chain(blocks)
    {
        let dir = directory_of(written, unit, top);
        if !unit.dependencies.contains(&dir) && (reads_outputs || !unit.after.contains(&dir)) {
            let attribute = if reads_outputs { "dependencies" } else { "after" };
            let problem =
                problem!("the unit depends on {dir}, but {} does not declare that", root.label)
                    .fix(format!("run generate, or add the binary of //{dir} to its {attribute}"));
            problems.insert(dir, problem);
        }
    }
    Problem::check(problems.into_values().collect())
}

/// The outputs of each dependency, in the order of the stubs.
pub(crate) fn read_outputs(root: &Root, unit: &Unit, finds_secrets: bool) -> Result<Vec<Outputs>> {
    let declared = &root.settings.dependencies;
    let forecasts = root.settings.preview.iter().flat_map(|preview| &preview.forecasts);
    let mut by_binary = BTreeMap::from_iter(
        forecasts.map(|(label, forecast)| (label.clone(), forecast.outputs.clone())),
    );
    let others = declared.iter().filter(|source| !by_binary.contains_key(&source.binary));
    let binaries = others.map(|source| (&source.binary, &source.executable)).collect();
    by_binary.extend(root.members().read_outputs(binaries, finds_secrets)?);
    let outputs_in = |dir: &String| {
        let binary =
            declared.iter().map(|source| &source.binary).find(|binary| unit.dir_of(binary) == dir);
        binary.and_then(|binary| by_binary.remove(binary)).ok_or_else(|| {
            problem!("{} has no binary that gives the outputs of {dir}", root.label)
                .fix("list that binary in its dependencies")
        })
    };
    unit.dependencies.iter().map(outputs_in).collect()
}

/// For a command that may change something, or make a plan that can.
pub(crate) fn refuse_mocks(
    root: &Root,
    unit: &Unit,
    rendered: &Rendered,
    outputs: &[Outputs],
    invocation: &Invocation,
    top: &Path,
) -> Result<()> {
    let (none, mut problems) = (Outputs::new(), Vec::new());
    for block in rendered.dependencies() {
        let dir = directory_of(&block.config_path, unit, top);
        let real = unit
            .dependencies
            .iter()
            .position(|other| *other == dir)
            .map_or(&none, |index| &outputs[index]);
        if !block.uses_mocks(invocation.name(), real) {
            continue;
        }
        let binary =
            root.settings.dependencies.iter().find(|source| unit.dir_of(&source.binary) == dir);
        let remedy = match binary.filter(|_| block.reads_outputs()) {
            Some(source) => format!(
                "bazel run {} -- apply\nIf that is done, take out of mock_outputs what it does not give",
                source.binary.shell_word()
            ),
            None => {
                "remove skip_outputs or the mocks, or allow the mocks only for validate".to_owned()
            }
        };
        problems.push(problem!("{} would use the mock outputs of {dir}, and mocks never reach a saved plan or an apply", root.label).fix(remedy));
    }
    Problem::check(problems)
}

/// For mocks that `render` does not show: those of a file that the unit reads or exposes, and those that
/// only some commands use.
pub(crate) fn mocks_in_use(root: &Root) -> Problem {
    problem!(
        "{} would use mock outputs, and mocks never reach a saved plan or an apply",
        root.label
    )
    .fix("apply its dependencies first. If that is done, remove skip_outputs or the mocks")
}
