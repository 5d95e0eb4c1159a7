//! `exclude` and `prevent_destroy`. Terragrunt cannot see to these itself when the stack is ours, or when
//! a destroy is a saved plan.

use crate::{configuration, mocks};
use tf_address::path;
use tf_base::{Problem, Result, problem, text};
use tf_config::{
    Expr, Scope,
    rewrite::mocks::{DependencyBlock, UnitFiles},
    syntax::File,
};
use tf_deploy::{Mode, Root};
use tf_engine::{EngineCommand, Invocation, terragrunt::Rendered};
use tf_protocol::{Unit, names::UNIT_FILE};
use tf_stage::Stage;

/// Why the unit is left out of `command`, if it is.
pub(crate) fn of_command(
    root: &Root,
    mode: Mode,
    command: &Invocation,
    rendered: &Rendered,
) -> Option<Problem> {
    let mut actions = vec![mocks::name_of(command.name())];
    actions.extend(root.counts_as.iter().map(String::as_str));
    let is_hidden_destroy =
        command.command() == EngineCommand::Apply && root.is_destroyed_by(command);
    let found = actions.into_iter().find_map(|action| of_action(mode, action, false, rendered));
    found.or_else(|| of_action(mode, "destroy", true, rendered).filter(|_| is_hidden_destroy))
}

/// Whether the unit has an `exclude` block, and no output of a dependency can have a say in that.
pub(crate) fn needs_no_outputs(root: &Root, unit: &Unit, stage: &Stage) -> Result<bool> {
    let outline = configuration::outline(unit, stage);
    let tree = configuration::read(root, &outline, stage)?;
    let mut expressions = Vec::new();
    for name in &outline.merged_files {
        let schema = |outer: &str, key: &str| (outer.is_empty() && key == "exclude").then_some(0);
        // Terragrunt reports a file that does not parse.
        let Ok(file) = File::read(&tree, name, schema) else { return Ok(false) };
        expressions.extend(file.body.blocks_of("exclude").flat_map(|it| it.body.expressions()));
    }
    let own_file = path::child(&unit.dir, UNIT_FILE);
    let is_exposed = tree.files.values().any(|content| text::decode(content).contains("expose"));
    // An output may reach a local through a file that is read, or through an include that is exposed.
    let has_detour = |block: &DependencyBlock| {
        outline.read_files.contains(&block.file) || (is_exposed && block.file != own_file)
    };
    let has_detour = UnitFiles::read(&tree).blocks.iter().any(has_detour);
    let is_free = |expr: &Expr| {
        Scope::constant(expr).is_ok() || !(has_detour || expr.text().contains("dependency"))
    };
    Ok(!outline.may_lack_files && !expressions.is_empty() && expressions.iter().all(is_free))
}

/// Why no saved plan may destroy the unit, if none may.
pub(crate) fn of_destroy(root: &Root, mode: Mode, rendered: &Rendered) -> Option<Problem> {
    protection(root, rendered).or_else(|| of_action(mode, "destroy", true, rendered))
}

pub(crate) fn protection(root: &Root, rendered: &Rendered) -> Option<Problem> {
    (rendered.prevent_destroy == Some(true)).then(|| {
        problem!("{} is protected by prevent_destroy", root.label)
            .fix("remove that from its configuration")
    })
}

/// `is_hidden` says that Terragrunt does not see the action in its command.
fn of_action(mode: Mode, action: &str, is_hidden: bool, rendered: &Rendered) -> Option<Problem> {
    let block = &rendered.whole["exclude"];
    let names = block["actions"].as_array().into_iter().flatten();
    let names = Vec::from_iter(names.filter_map(|name| name.as_str()));
    let is_covered = names.iter().any(|&name| {
        name.eq_ignore_ascii_case(action)
            || name == "all"
            || (name == "all_except_output" && action != "output")
    });
    // A unit by itself goes by `no_run`, and without that by the action's exact name. `render` gives
    // `false` for an absent one, so we leave that case to Terragrunt wherever it sees the action.
    let is_meant = if mode == Mode::Stack || block["no_run"] == true {
        is_covered
    } else {
        is_hidden && names.contains(&action)
    };
    (block["if"] == true && is_meant)
        .then(|| problem!("the unit's exclude block leaves it out of {action}"))
}
