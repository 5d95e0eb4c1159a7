//! A unit's dependencies. In the stage each is a stub, and its outputs come from its own target.

use crate::{
    configuration,
    stubs::{self, Stubs},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_address::path;
use tf_base::{Label, Problem, Result, files, problem};
use tf_config::rewrite::mocks::UnitFiles;
use tf_deploy::{Purpose, Root};
use tf_engine::terragrunt::Rendered;
use tf_protocol::{
    Dependency, Unit,
    member::Outputs,
    names::{TERRAGRUNT_CACHE, UNIT_FILE},
};
use tf_stage::Stage;

pub(crate) fn write_stubs(root: &Root, unit: &Unit, stage: &Stage) -> Result<()> {
    let outline = configuration::outline(unit, stage);
    for (number, dir) in unit.dependencies.iter().enumerate() {
        let (name, in_json) =
            (path::child(dir, UNIT_FILE), path::child(dir, &format!("{UNIT_FILE}.json")));
        if outline.read_dirs.contains(dir) || outline.read_files.contains(&in_json) {
            return Err(problem!(
                "the unit both depends on {dir} and reads it by the name that a dependency has"
            )
            .fix(format!(
                "give read_terragrunt_config the path of {name}, and not that of its directory"
            )));
        }
        let mut replaced = vec![path::child(dir, TERRAGRUNT_CACHE), in_json.clone()];
        // In a directory that has both files, Terragrunt takes the one in JSON. So the other can still be read.
        let is_read =
            root.manifest.files.contains_key(&name) || outline.files().any(|file| *file == name);
        let (stub, text) =
            if is_read { (in_json, stubs::json_text(number)) } else { (name, stubs::text(number)) };
        replaced.push(stub.clone());
        for file in stage.claim(&replaced)? {
            files::remove(&file)?;
        }
        files::write(&stage.top.join(stub), text.as_bytes(), false)?;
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

pub(crate) fn binary_of<'r>(root: &'r Root, unit: &Unit, dir: &str) -> Option<&'r Dependency> {
    root.settings.dependencies.iter().find(|source| unit.dir_of(&source.binary) == dir)
}

/// The outputs that are given with no state being read, by the number of each stub.
pub(crate) fn given_outputs(root: &Root, unit: &Unit) -> BTreeMap<usize, Outputs> {
    let given = |dir: &String| {
        if root.purpose == Purpose::Check {
            return Some(Outputs::new());
        }
        let forecasts = &root.settings.preview.as_ref()?.forecasts;
        Some(forecasts.get(&binary_of(root, unit, dir)?.binary)?.outputs.clone())
    };
    let numbered = unit.dependencies.iter().enumerate();
    numbered.filter_map(|(number, dir)| Some((number, given(dir)?))).collect()
}

/// Reads the outputs that Terragrunt waits for, and answers it.
pub(crate) fn read_wanted(root: &Root, unit: &Unit, stubs: &mut Stubs) -> Result<()> {
    let mut wanted = Vec::new();
    for (number, dir) in unit.dependencies.iter().enumerate() {
        if stubs.wanted().contains(&number) {
            let source = binary_of(root, unit, dir).ok_or_else(|| {
                problem!("{} has no binary that gives the outputs of {dir}", root.label)
                    .fix("list that binary in its dependencies")
            })?;
            wanted.push((number, source));
        }
    }
    let binaries = wanted.iter().map(|(_, source)| (&source.binary, &source.executable));
    let mut by_binary = root.members().read_outputs(binaries.collect(), stubs.finds_secrets)?;
    for (number, source) in wanted {
        let outputs = by_binary
            .remove(&source.binary)
            .ok_or_else(|| problem!("{} has given no outputs", source.binary))?;
        if outputs.values().all(|output| output.absence.is_some()) {
            stubs.lacks_outputs.set(true);
        }
        stubs.outputs.insert(number, outputs);
    }
    stubs.answer_waiting();
    Ok(())
}

/// The binaries that the target declares only for other environments. `rendered` was made with no
/// outputs and no login, and `asked` are the stubs that it took.
pub(crate) fn disabled_binaries(
    root: &Root,
    unit: &Unit,
    stage: &Stage,
    rendered: &Rendered,
    asked: &BTreeSet<usize>,
) -> Result<Vec<Label>> {
    let outline = configuration::outline(unit, stage);
    let files = UnitFiles::read(&configuration::read(root, &outline, stage)?);
    let has_hidden = outline.may_lack_files
        || files.blocks.iter().any(|block| outline.read_files.contains(&block.file));
    // In these cases a run may enable more than has been seen here.
    if root.settings.env_from.is_some()
        || files.ask_for_the_command()
        || (has_hidden && files.may_choose_by_outputs())
    {
        return Ok(Vec::new());
    }
    let shown = rendered.dependencies().map(|block| block.config_path.as_str());
    let shown = shown.chain(rendered.earlier_paths());
    let mut enabled = BTreeSet::from_iter(shown.map(|path| directory_of(path, unit, &stage.top)));
    enabled.extend(asked.iter().filter_map(|number| unit.dependencies.get(*number).cloned()));
    // Any that the unit does not name is there because the user wants that order.
    let is_disabled = |binary: &&Label| {
        let dir = unit.dir_of(binary);
        !enabled.contains(dir) && outline.dependencies.iter().any(|one| one.may_be(dir))
    };
    Ok(root.settings.after.iter().filter(is_disabled).cloned().collect())
}
