//! Asks Terragrunt what a unit's configuration comes to. This needs no engine and no state.

use crate::{
    calls::Call,
    dependencies,
    process::{Event, Terragrunt},
};
use std::path::Path;
use tf_address::SafeUrl;
use tf_base::{Problem, Result, files, problem};
use tf_config::unit::declared_form;
use tf_deploy::{Purpose, Root};
use tf_engine::{
    EngineEnv,
    terragrunt::{self, Rendered},
};
use tf_protocol::{Unit, member::Outputs};
use tf_stage::{Stage, Supervised};

/// Gets a staged unit ready for Terragrunt.
pub(crate) fn set_up(
    root: &Root,
    unit: &Unit,
    stage: &Stage,
    mut env: EngineEnv,
) -> Result<Terragrunt> {
    let mut overrides = ["SOURCE", "SOURCE_MAP"].into_iter().flat_map(terragrunt::variables_of);
    if let Some(name) = overrides.find(|name| env.get(name).is_some()) {
        return Err(problem!("{name} would replace the source that {} declares", root.label)
            .fix("unset it. To try another source, change terragrunt.hcl and run generate"));
    }
    if root.purpose == Purpose::Check
        && !root.environment.env_inherit.iter().any(|name| name == "HOME")
    {
        env.set("HOME", stage.scratch(""));
    }
    // This is all that `get_repo_root()` needs.
    if !root.has_checkout() || root.manifest.hermetic {
        let [from, to] = [&stage.top, stage.repository_top()].map(files::slashed);
        let dir = stage.own_path(&format!("{}/.git", tf_address::path::relative(&from, &to)))?;
        ["objects", "refs"].iter().try_for_each(|name| fs_err::create_dir_all(dir.join(name)))?;
        files::write(&dir.join("HEAD"), &b"ref: refs/heads/main\n"[..], false)?;
    }
    if let Some(generation) = &unit.generation {
        let program = fs_err::canonicalize(root.launch.runfiles.path(&unit.program)?)?;
        crate::generation::generate(root, generation, stage, &program, &env)?;
    }
    dependencies::write_stubs(root, unit, stage)?;

    Terragrunt::new(root, unit, stage, env)
}

/// Also checks that the unit's target declares what it needs.
pub(crate) fn evaluate(
    root: &Root,
    unit: &Unit,
    stage: &Stage,
    terragrunt: &mut Terragrunt,
    supervised: &mut Supervised,
) -> Result<Rendered> {
    let rendered = render(root, unit, stage, terragrunt, supervised, &mut |_| false)?;
    let source = declared_form(rendered.source(), &stage.top, &unit.dir);
    if source != declared_form(&unit.source, &stage.top, &unit.dir) {
        let [source, declared] = [&source, &unit.source].map(SafeUrl::new);
        return Err(problem!("the unit's source is {source:?} in this run, but {} declares {declared:?}", root.label)
            .fix(format!("bazel run @rules_terraform//{}:generate\nIf a variable chooses the source, set it in the target's env", root.manifest.engine)));
    }
    dependencies::require_declared(root, unit, &rendered, &stage.top)?;
    Ok(rendered)
}

/// Like [`evaluate`], as if no dependency had been applied. No state is read.
pub(crate) fn without_outputs(
    root: &Root,
    unit: &Unit,
    stage: &Stage,
    terragrunt: &mut Terragrunt,
    supervised: &mut Supervised,
) -> Result<Rendered> {
    terragrunt.stubs.give_to_all(unit.dependencies.len(), &Outputs::new());
    let rendered = evaluate(root, unit, stage, terragrunt, supervised);
    terragrunt.stubs.outputs.clear();
    rendered
}

/// `listen` sees each call of the engine, and tells whether it has expected it.
pub(crate) fn render(
    root: &Root,
    unit: &Unit,
    stage: &Stage,
    terragrunt: &mut Terragrunt,
    supervised: &mut Supervised,
    listen: &mut dyn FnMut(&Call) -> bool,
) -> Result<Rendered> {
    let (file, mut said) = (stage.scratch("rendered.json"), Vec::new());
    // It will hold the inputs, secrets too.
    files::write_secret(&file, b"")?;
    start_rendering(terragrunt, stage, &terragrunt.dir.clone(), &file)?;
    let mut has_undeclared = false;
    let code = loop {
        match terragrunt.next(supervised, &mut said)? {
            Event::Called(call) => {
                has_undeclared |= !listen(&call);
                call.answer(0, "{}", "");
            }
            Event::NeedsOutputs => dependencies::read_wanted(root, unit, &mut terragrunt.stubs)?,
            Event::Ended(code) => break code,
        }
    };
    if code != 0 {
        return Err(if has_undeclared {
            undeclared_dependency(root)
        } else {
            cannot_evaluate(root, terragrunt, &said)
        });
    }
    let rendered = Rendered::read(&file);
    files::remove(&file)?;
    rendered?.ok_or_else(|| crashed(root, terragrunt, &said))
}

pub(crate) fn start_rendering(
    terragrunt: &mut Terragrunt,
    stage: &Stage,
    dir: &Path,
    file: &Path,
) -> Result<()> {
    // This keeps Terragrunt from downloading the source of a dependency that is no stub.
    let source = format!("--source={}", stage.scratch("no-source").display());
    terragrunt.start(dir, &[&terragrunt::render_arguments(file)[..], &[source]].concat())
}

pub(crate) fn undeclared_dependency(root: &Root) -> Problem {
    problem!("the unit has a dependency that {} does not declare", root.label)
        .fix("run generate. If that misses it, add its binary to the dependencies, with a `# keep` comment")
}

pub(crate) fn crashed(root: &Root, terragrunt: &Terragrunt, said: &[u8]) -> Problem {
    cannot_evaluate(root, terragrunt, &[said, terragrunt::HAS_CRASHED.as_bytes()].concat())
}

pub(crate) fn cannot_evaluate(root: &Root, terragrunt: &Terragrunt, said: &[u8]) -> Problem {
    if tf_base::os::has_been_interrupted() {
        return problem!("interrupted");
    }
    let remedy = if terragrunt.stubs.lacks_outputs.get() {
        "one of its dependencies has no outputs. If that one declares some, apply it first"
    } else if root.has_checkout() && root.manifest.hermetic {
        "see its message above. A hermetic unit sees only the files in its data"
    } else if root.has_checkout() {
        "see its message above"
    } else {
        "see its message above. A test sees only the files in the unit's data, and the variables in its env"
    };
    problem!("Terragrunt cannot run {}\n\n{}\n", root.label, String::from_utf8_lossy(said).trim())
        .fix(remedy)
}
