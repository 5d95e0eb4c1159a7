//! Says why a command that would use mocks is refused, and what would help.

use crate::{dependencies, stubs::Stubs};
use tf_base::{Problem, problem};
use tf_config::rewrite::mocks::DependencyBlock;
use tf_deploy::Root;
use tf_engine::terragrunt;
use tf_protocol::{
    Dependency, Unit,
    member::{Outputs, Report, Task},
};

const RULE: &str = "mocks never reach a saved plan or an apply";

/// `shown` are the blocks that are known to give a mock, each with its directory. `risky` are all that may.
pub(crate) fn of_blocks(
    root: &Root,
    unit: &Unit,
    stubs: &Stubs,
    shown: &[(&terragrunt::Dependency, String)],
    risky: &[&DependencyBlock],
) -> Problem {
    let problems = shown.iter().map(|(block, dir)| {
        let read = dependencies::binary_of(root, unit, dir).zip(stubs.outputs_of(unit, dir));
        let remedy = match read.filter(|_| block.reads_outputs()) {
            Some((source, outputs)) if awaits_apply(root, source, outputs) => format!(
                "bazel run {} -- apply\nIf that is done, take out of mock_outputs what it does not give",
                source.binary.shell_word()
            ),
            Some((source, _)) => format!(
                "{} does not give the output that the mock stands for. Add that output to it, or write the value where the mock is used",
                source.binary
            ),
            None => "remove skip_outputs, or write the value where the mock is used".to_owned(),
        };
        problem!("{} would use the mock outputs of {dir}, and {RULE}", root.label).fix(remedy)
    });
    Problem::check(problems.collect()).err().unwrap_or_else(|| {
        let places = Vec::from_iter(risky.iter().map(|block| block.place().to_string()));
        of_any(root, unit, stubs)
            .reword(|text| format!("{text}. They come from {}", places.join(" or ")))
    })
}

/// For mocks whose block is not known.
pub(crate) fn of_any(root: &Root, unit: &Unit, stubs: &Stubs) -> Problem {
    let unapplied = unit.dependencies.iter().filter_map(|dir| {
        let source = dependencies::binary_of(root, unit, dir)?;
        awaits_apply(root, source, stubs.outputs_of(unit, dir)?).then(|| source.binary.as_str())
    });
    let unapplied = Vec::from_iter(unapplied).join(" and ");
    let remedy = if unapplied.is_empty() {
        "remove any skip_outputs, add to its dependencies the outputs that they lack, or write the value where the mock is used".to_owned()
    } else {
        format!("apply {unapplied} first")
    };
    problem!("{} would use mock outputs, and {RULE}", root.label).fix(remedy)
}

/// A root that has been applied tells even of the outputs that its state lacks. So one that tells of none
/// has either not been applied, or declares none. If it cannot say which, the first is more likely.
fn awaits_apply(root: &Root, source: &Dependency, outputs: &Outputs) -> bool {
    if !outputs.is_empty() {
        return false;
    }
    let answers = root.members().ask(&[&source.executable], |_| Task::Describe);
    match answers.map(|mut answers| answers.pop().map(|answer| answer.result)) {
        Ok(Some(Ok(Some(Report::Described(it))))) => !it.is_whole || !it.outputs.is_empty(),
        _ => true,
    }
}
