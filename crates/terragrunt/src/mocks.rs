//! Keeps mock outputs out of saved plans and applies.
//!
//! Terragrunt evaluates such a command from files in which no enabled dependency has mocks, so none can get
//! through, however it would be merged. Before that it renders the unit with and without them. If the two
//! differ, the command would natively use a mock, and is refused.

use crate::{
    calls::{Call, STAND_IN},
    configuration, dependencies, mock_refusal,
    process::Terragrunt,
    render,
    stubs::Stubs,
};
use serde_json::Value;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};
use tf_address::path;
use tf_base::{Result, files, problem};
use tf_config::{
    MemoryTree, UnitOutline,
    rewrite::mocks::{DependencyBlock, ENABLED_REPORT, Rewritten, UnitFiles},
};
use tf_deploy::Root;
use tf_engine::{
    Invocation,
    terragrunt::{Dependency, Rendered},
};
use tf_protocol::Unit;
use tf_stage::{Stage, Supervised};

/// The parts of a rendered unit that do nothing unless another part uses them.
const IDLE_PARTS: [&str; 2] = ["dependency", "locals"];

/// The mocks of one staged unit, as one command meets them.
pub(crate) struct Mocks<'m, 'a> {
    root: &'m Root<'a>,
    unit: &'m Unit,
    stage: &'m Stage,
    command: &'m str,
    /// The unit, rendered from its files as they are.
    rendered: &'m Rendered,
    outline: UnitOutline,
    originals: MemoryTree,
    files: UnitFiles,
}

/// The files from which the mocks have been taken, each with what it held before.
#[derive(Default)]
pub(crate) struct Removed(Vec<(PathBuf, Vec<u8>)>);

impl<'m, 'a> Mocks<'m, 'a> {
    pub fn of(
        root: &'m Root<'a>,
        unit: &'m Unit,
        stage: &'m Stage,
        command: &'m str,
        rendered: &'m Rendered,
    ) -> Result<Self> {
        let outline = configuration::outline(unit, stage);
        let originals = configuration::read(root, &outline, stage)?;
        let files = UnitFiles::read(&originals);
        Ok(Self { root, unit, stage, command, rendered, outline, originals, files })
    }

    /// The names of the dependencies that are disabled, and so give their mocks to every command.
    pub fn of_disabled(
        &self,
        terragrunt: &mut Terragrunt,
        supervised: &mut Supervised,
    ) -> Result<BTreeSet<String>> {
        let blocks = &self.files.blocks;
        let is_shown = |block: &DependencyBlock| {
            self.is_only_merged(block) && self.rendered.is_disabled(block.name()).is_some()
        };
        let mut names = BTreeSet::from_iter(self.rendered.disabled_with_mocks().map(str::to_owned));
        let asks = self.files.ask_for_the_command();
        if !blocks.iter().any(|block| block.may_be_disabled() && (asks || !is_shown(block))) {
            return Ok(names);
        }

        let program = self.stage.scratch(&format!("{STAND_IN}{}", std::env::consts::EXE_SUFFIX));
        let reporting = self.files.reporting_to(&files::slashed(&program), self.command)?;
        let mut disabled = Vec::new();
        let mut listen = |call: &Call| match &call.asked.arguments[..] {
            [word, number, is_enabled] if word == ENABLED_REPORT => {
                let block = number.parse().ok().and_then(|number: usize| blocks.get(number));
                disabled.extend(block.filter(|_| is_enabled == "false"));
                true
            }
            _ => false,
        };
        let rendered = self.render(&reporting, terragrunt, supervised, &mut listen)?;
        names = rendered.disabled_with_mocks().map(str::to_owned).collect();
        let hidden = disabled.into_iter().filter(|block| block.has_mocks() && !is_shown(block));
        names.extend(hidden.map(|block| block.name().to_owned()));
        Ok(names)
    }

    /// Fails if the command would use the mocks of an enabled dependency. Otherwise the stage is left without them.
    /// `None` if there are none that it could use.
    pub fn remove(
        &self,
        terragrunt: &mut Terragrunt,
        supervised: &mut Supervised,
    ) -> Result<Option<Removed>> {
        self.refuse_unparsed(terragrunt, supervised)?;
        let risky = self.files.risky_blocks(self.command);
        if risky.is_empty() {
            return Ok(None);
        }
        let seen = self.files.as_seen_by(self.command)?;
        let mut render =
            |files: &Rewritten| self.render(files, terragrunt, supervised, &mut |_| false);
        let rendered_anew = if seen.is_empty() { None } else { Some(render(&seen)?) };
        let with = rendered_anew.as_ref().unwrap_or(self.rendered);

        // Only `render` tells what blocks come to that are merged deeply.
        let has_other_merges =
            self.outline.read_files.iter().any(|file| self.files.includes_deeply(file));
        let is_disabled = |block: &DependencyBlock| {
            let is_settled =
                self.files.may_merge_deeply() && self.is_only_merged(block) && !has_other_merges;
            with.is_disabled(block.name()).filter(|_| is_settled)
        };
        let without = render(&self.files.without_mocks(self.command, true, &is_disabled)?);
        let is_same = match without {
            Ok(without) if are_alike(with, &without, with) => true,
            // What changes by itself, such as a time, says nothing about mocks.
            Ok(without) => are_alike(with, &without, &render(&seen)?),
            Err(problem) if tf_base::os::has_been_interrupted() => return Err(problem),
            Err(_) => false,
        };
        if !is_same {
            let (root, unit, stubs) = (self.root, self.unit, &terragrunt.stubs);
            let shown = giving(self.command, with, unit, self.stage, stubs);
            return Err(mock_refusal::of_blocks(root, unit, stubs, &shown, &risky));
        }
        self.write(&self.files.without_mocks(self.command, false, &is_disabled)?).map(Some)
    }

    /// We cannot take the mocks out of a file that we cannot parse. That is safe only if Terragrunt does not
    /// need the file, which shows when its text is spoilt.
    fn refuse_unparsed(
        &self,
        terragrunt: &mut Terragrunt,
        supervised: &mut Supervised,
    ) -> Result<()> {
        for (name, why) in &self.files.unparsed {
            let spoilt = Rewritten::from([(name.clone(), "}".to_owned())]);
            let without = self.render(&spoilt, terragrunt, supervised, &mut |_| false);
            if !without.is_ok_and(|without| are_alike(self.rendered, &without, self.rendered)) {
                return Err(problem!(
                    "it is unknown whether {} would use the mocks in {name}",
                    self.root.label
                )
                .caused_by(why.clone()));
            }
        }
        Ok(())
    }

    /// Lets `reading` use the mocks that the command may use. Natively, too, the user's command decides
    /// that for each unit whose outputs it needs, however far away.
    pub fn lend_to(&self, reading: &str) -> Result<()> {
        let mut rewritten = self.files.lending_mocks(self.command, reading)?;
        rewritten.retain(|name, _| !self.is_outside_repository(name));
        // They stay so, since Terragrunt may be started again.
        self.write(&rewritten).map(drop)
    }

    fn is_outside_repository(&self, name: &str) -> bool {
        let repository = self.stage.repository_top();
        let above = path::relative(&files::slashed(&self.stage.top), &files::slashed(repository));
        let levels = |name: &str| name.split('/').take_while(|part| *part == "..").count();
        levels(name) > levels(&above)
    }

    fn is_only_merged(&self, block: &DependencyBlock) -> bool {
        self.outline.merged_files.contains(&block.file)
            && !self.outline.read_files.contains(&block.file)
    }

    fn render(
        &self,
        rewritten: &Rewritten,
        terragrunt: &mut Terragrunt,
        supervised: &mut Supervised,
        listen: &mut dyn FnMut(&Call) -> bool,
    ) -> Result<Rendered> {
        let replaced = self.write(rewritten)?;
        let rendered =
            render::render(self.root, self.unit, self.stage, terragrunt, supervised, listen);
        replaced.put_back()?;
        rendered
    }

    fn write(&self, rewritten: &Rewritten) -> Result<Removed> {
        if let Some(name) = rewritten.keys().find(|name| self.is_outside_repository(name)) {
            return Err(problem!("{name} lies outside the repository, so it is unknown whether {} would use its mocks", self.root.label)
                .fix("move it into the repository, or list the commands that may use them in mock_outputs_allowed_terraform_commands"));
        }
        let paths = self.stage.claim(&Vec::from_iter(rewritten.keys()))?;
        let mut removed = Removed::default();
        for (file, (name, text)) in paths.into_iter().zip(rewritten) {
            configuration::replace(&file, text.as_bytes())?;
            removed.0.push((file, self.originals.files[name].clone()));
        }
        Ok(removed)
    }
}

impl Removed {
    fn put_back(&self) -> Result<()> {
        self.0.iter().try_for_each(|(file, content)| configuration::replace(file, content))
    }

    /// Once Terragrunt has evaluated the files, the engine and the hooks are to see them as they were
    /// written. Terragrunt has copied the unit's directory to `work_dir` by then, and its source around that.
    pub fn put_back_everywhere(&self, unit: &Unit, stage: &Stage, work_dir: &Path) -> Result<()> {
        let copy = work_dir.ancestors().nth(Path::new(&unit.subdir).components().count());
        let copies = [(&unit.dir, work_dir), (&unit.package, copy.unwrap_or(work_dir))];
        for (file, original) in &self.0 {
            let changed = fs_err::read(file)?;
            for (from, to) in copies {
                if let Ok(inside) = file.strip_prefix(stage.top.join(from))
                    && files::read_if_present(&to.join(inside))?.as_ref() == Some(&changed)
                {
                    configuration::replace(&to.join(inside), original)?;
                }
            }
        }
        self.put_back()
    }
}

/// Terragrunt knows a command by its first word.
pub(crate) fn name_of(command: &str) -> &str {
    command.split(' ').next().unwrap_or_default()
}

/// Whether a mock may have taken the place of an output, once Terragrunt has evaluated `command`.
pub(crate) fn may_stand_in(
    command: &Invocation,
    rendered: &Rendered,
    unit: &Unit,
    stage: &Stage,
    terragrunt: &Terragrunt,
) -> bool {
    let name = name_of(command.name());
    terragrunt.has_used_mocks || !giving(name, rendered, unit, stage, &terragrunt.stubs).is_empty()
}

/// The blocks that `render` shows and that give `command` a mock, each with the directory that it names.
fn giving<'r>(
    command: &str,
    rendered: &'r Rendered,
    unit: &Unit,
    stage: &Stage,
    stubs: &Stubs,
) -> Vec<(&'r Dependency, String)> {
    let mut found = Vec::new();
    for block in rendered.dependencies() {
        let dir = dependencies::directory_of(&block.config_path, unit, &stage.top);
        if block.uses_mocks(command, &stubs.outputs_of(unit, &dir).cloned().unwrap_or_default()) {
            found.push((block, dir));
        }
    }
    found
}

/// `again` is made from the same files as `with`.
fn are_alike(with: &Rendered, without: &Rendered, again: &Rendered) -> bool {
    let parts = [with, without].into_iter().filter_map(|one| one.whole.as_object());
    let mut names =
        parts.flat_map(|parts| parts.keys()).filter(|name| !IDLE_PARTS.contains(&name.as_str()));
    names.all(|name| is_alike(&with.whole[name], &without.whole[name], &again.whole[name]))
}

fn is_alike(with: &Value, without: &Value, again: &Value) -> bool {
    match (with, without) {
        _ if with == without => true,
        (Value::Object(one), Value::Object(other)) => {
            one.keys().eq(other.keys())
                && one.iter().all(|(name, value)| is_alike(value, &other[name], &again[name]))
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len()
                && (0..one.len()).all(|at| is_alike(&one[at], &other[at], &again[at]))
        }
        _ => with != again && !without.is_null(),
    }
}
