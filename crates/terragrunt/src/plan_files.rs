//! The plan files that `extra_arguments` names.
//!
//! If `apply` has one, it counts as typed, and so does the `-out` with which `plan` writes it. It is then a
//! saved plan like any other. Any other `-out` there serves only the unit's hooks.

use std::path::{Path, PathBuf};
use tf_base::{Result, files};
use tf_deploy::{Mode, Purpose, Root};
use tf_engine::{EngineCommand, EngineEnv, Invocation, terragrunt::Rendered};
use tf_stage::Stage;

/// `command` with the plan file that the unit gives it, if it does.
pub(crate) fn add_to(
    command: &Invocation,
    root: &Root,
    mode: Mode,
    stage: &Stage,
    rendered: &Rendered,
) -> Result<Option<Invocation>> {
    let is_asked_for = mode == Mode::Command || root.allows_own_plan_file;
    if !is_asked_for || root.purpose != Purpose::Run || root.settings.preview.is_some() {
        return Ok(None);
    }
    let of_apply = extra_arguments(rendered, EngineCommand::Apply)?;
    let Some(name) = of_apply.applied_plan() else { return Ok(None) };
    let file = lasting_place(name, stage);
    Ok(match command.command() {
        EngineCommand::Apply if command.applied_plan().is_none() => {
            let mut command = command.clone();
            if mode == Mode::Stack {
                // The engine takes no planning flags beside a plan.
                command = command.apply_step(&file, root.applies_with_variables());
            } else {
                command = command.with_words(&[file.to_string_lossy()]);
            }
            Some(command)
        }
        EngineCommand::Plan if !command.has("out") => {
            let of_plan = extra_arguments(rendered, EngineCommand::Plan)?;
            if of_plan.saved_plan().map(Path::new) != Some(Path::new(name)) {
                return Ok(None);
            }
            // The hooks get a copy there, which must not take the place of the saved plan.
            if let Ok(inside) = Path::new(name).strip_prefix(&stage.top) {
                files::remove(&stage.own_path(&files::slashed(inside))?)?;
            }
            files::create_parent(&file)?;
            Some(command.clone().with_file_flag("out", &file))
        }
        _ => None,
    })
}

fn extra_arguments(rendered: &Rendered, command: EngineCommand) -> Result<Invocation> {
    let mut words = vec![command.name().to_owned()];
    let blocks = rendered.whole["terraform"]["extra_arguments"].as_object().into_iter().flatten();
    for (_, block) in blocks {
        if block["commands"].as_array().is_some_and(|names| names.contains(&command.name().into()))
        {
            let arguments = block["arguments"].as_array().into_iter().flatten();
            words.extend(arguments.filter_map(|word| word.as_str()).map(str::to_owned));
        }
    }
    Invocation::parse(&words, &EngineEnv::only([].into()))
}

/// A relative path counts from Terragrunt's copy, which goes with the run. So that file lies beside kept state.
fn lasting_place(name: &str, stage: &Stage) -> PathBuf {
    let path = Path::new(name);
    if path.is_relative() {
        return stage.rescue_dir().dir.join("plans").join(path.file_name().unwrap_or_default());
    }
    stage.original_of(path).unwrap_or_else(|| path.to_owned())
}

/// Our own `-out` beats one in `extra_arguments`, but a hook may expect the plan there.
pub(crate) struct CopiesForHooks {
    /// Whether nothing but the hooks may have the copy: the plan is a preview, or is saved in that very place.
    are_temporary: bool,
    made: Vec<PathBuf>,
}

impl CopiesForHooks {
    pub fn new(are_temporary: bool) -> Self {
        Self { are_temporary, made: Vec::new() }
    }

    pub fn add(&mut self, added: &Invocation, invocation: &Invocation, dir: &Path) -> Result<()> {
        if let (Some(expected), Some(made)) =
            (added.saved_plan(), invocation.saved_plan().map(Path::new))
            && files::has_content(made)
            && !dir.join(expected).exists()
        {
            files::write(&dir.join(expected), &fs_err::read(made)?[..], false)?;
            self.made.extend(self.are_temporary.then(|| dir.join(expected)));
        }
        Ok(())
    }

    /// For when the hooks have run.
    pub fn remove(&mut self) -> Result<()> {
        Ok(self.made.drain(..).try_for_each(|file| files::remove(&file))?)
    }
}
