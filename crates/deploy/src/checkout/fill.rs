//! Makes a root's stage. It has the declared files, and the rest of the checkout in one of two forms: a
//! mirror of copies and links, which is quick, or a whole copy, which no program can tell from the checkout.
//! A hermetic root always gets a mirror, which leaves out nearly all of that rest.

use super::{
    HermeticReads, Mirrored, SourceCheckout,
    rules::Rules,
    shape::{self, Shape},
};
use crate::{Purpose, Root, file_arguments, install};
use std::path::Path;
use tf_address::path;
use tf_base::{Result, files};
use tf_config::{DiskTree, file_names};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_protocol::names;
use tf_root::NamedPaths;
use tf_stage::{Checkout, Mirror, Stage, StageOptions, Treatment};

/// What a root's directory holds for us and for the engine, and not for the user.
const OWN_FILES: [&str; 8] = [
    ".terraform",
    names::LOCK_FILE,
    names::TERRAGRUNT_CACHE,
    names::STATE_FILE,
    names::STATE_BACKUP_FILE,
    names::STATE_LOCK_FILE,
    names::WORKSPACES_DIR,
    names::ERRORED_STATE_FILE,
];

/// `needs_copy` asks for a whole copy. This also makes the paths in `command` hold in the stage.
pub(crate) fn fill_stage(
    root: &Root,
    work_dir: &str,
    command: &mut Invocation,
    needs_copy: bool,
) -> Result<(Stage, Mirrored)> {
    let (manifest, is_run) = (&root.manifest, root.purpose == Purpose::Run);
    if is_run {
        file_arguments::resolve_for_stage(command, root)?;
    }
    let checkout = root.checkout.as_ref().map(|found| Checkout::find(&found.top)).transpose()?;
    let evaluates =
        command.command().acts_on_configuration() || command.command() == EngineCommand::Console;
    let mut named = NamedPaths::default();
    if checkout.is_some() && ((evaluates && manifest.names_paths) || manifest.uses_absolute_path) {
        named = NamedPaths::find(&root.all_scopes(&root.model(command)), &manifest.root);
    }
    let has_driver = work_dir != manifest.root;
    let hermetic = match &checkout {
        Some(checkout) if manifest.hermetic => {
            Some(HermeticReads::find(root, checkout, command, has_driver)?)
        }
        _ => None,
    };
    let shape = checkout.as_ref().map(|is| Shape::of(root, is, &named, needs_copy, has_driver));
    let Shape { is_whole, has_native_names, configuration_needs_names } = shape.unwrap_or_default();

    let options = StageOptions {
        rescue_dir: root.rescue_dir(),
        survives_restart: is_run,
        top_name: &shape::top_name(root),
        work_dir,
        checkout,
        has_native_names,
        may_tell_path: is_run
            && (manifest.uses_absolute_path
                || manifest.runs_commands
                || tf_root::providers_start_programs(manifest)
                || has_driver),
        keeps_files: is_run && (command.applies() || (is_whole && needs_copy)),
    };
    let mut undeclared_tests = Vec::new();
    let stage = Stage::create(options, |stage| {
        let rules = root.checkout.as_ref().map(|is| (is, Rules::new(root, is, &named, evaluates)));
        match rules {
            Some((checkout, mut rules)) if manifest.hermetic => {
                rules.hermetic = hermetic.as_ref();
                fill_as_mirror(stage, root, checkout, &rules)?;
            }
            Some((checkout, mut rules)) if is_whole => {
                // An archive, a `fileset` or a driver that takes in the top would follow them.
                rules.has_bazels_links = !has_driver && !named.takes_in_top(&manifest.root);
                for text in root.texts_nearby() {
                    rules.names_above.extend(tf_root::names_above(&text).map(str::to_owned));
                }
                fill_as_copy(stage, root, checkout, &rules)?;
            }
            Some((checkout, rules)) => {
                fill_as_mirror(stage, root, checkout, &rules)?;
                stage.link_neighbours()?;
            }
            None => fill_with_declared(stage, root)?,
        }
        if root.checkout.is_some() {
            let staged = DiskTree(stage.top.clone());
            let tests = file_names::tests(manifest.engine, &staged, &manifest.root)?;
            undeclared_tests.extend(tests.iter().map(|name| path::child(&manifest.root, name)));
            undeclared_tests.retain(|name| !manifest.files.contains_key(name));
        }
        if has_driver { Ok(()) } else { install::providers_and_lock(root, stage) }
    })?;

    Ok((stage, Mirrored { named, hermetic, undeclared_tests, configuration_needs_names }))
}

/// Gives the programs of a run the setting that git needs in this stage, after any of the user's.
pub fn configure_git(stage: &Stage, env: &mut EngineEnv) {
    let Some((key, value)) = stage.git_setting() else { return };
    // With these, git would look past the copy at the repository itself.
    let repository = stage.original_of(stage.repository_top()).unwrap_or_default();
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        let is_own = |path: String| {
            Path::new(&path).is_relative() || Path::new(&path).starts_with(&repository)
        };
        if env.get(name).is_some_and(is_own) {
            env.remove(name);
        }
    }
    let count = env.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0_usize);
    env.set(&format!("GIT_CONFIG_KEY_{count}"), key);
    env.set(&format!("GIT_CONFIG_VALUE_{count}"), value);
    env.set("GIT_CONFIG_COUNT", (count + 1).to_string());
}

fn fill_with_declared(stage: &Stage, root: &Root) -> Result<()> {
    install::sources(&root.manifest, &root.launch.runfiles, &stage.top)?;
    stage.claim(&OWN_FILES.map(|name| path::child(&root.manifest.root, name))).map(drop)
}

fn fill_as_mirror(
    stage: &mut Stage,
    root: &Root,
    checkout: &SourceCheckout,
    rules: &Rules,
) -> Result<()> {
    fill_with_declared(stage, root)?;
    fill_moved_modules(stage, root, checkout, rules)?;
    let treatment = rules.treatment_of_named("").unwrap_or(Treatment::Link);
    Mirror { checkout: &checkout.top, stage, rules }.fill("", "", treatment)
}

fn fill_as_copy(
    stage: &mut Stage,
    root: &Root,
    checkout: &SourceCheckout,
    rules: &Rules,
) -> Result<()> {
    let (manifest, runfiles) = (&root.manifest, &root.launch.runfiles);
    stage.copy_repository(rules)?;
    for own in stage.claim(&OWN_FILES.map(|name| path::child(&manifest.root, name)))? {
        files::remove(&own)?;
    }

    let (modules_dir, mut added) = (path::child(&manifest.root, names::MODULES_DIR), Vec::new());
    for (name, key) in manifest.files.iter().filter(|(name, _)| !path::contains(&modules_dir, name))
    {
        let (built, staged) = (runfiles.path(key)?, stage.private_path(name)?);
        // Most are the checkout's own files, which the copy has with their times and modes.
        let is_copied = staged.exists()
            && same_file::is_same_file(&built, checkout.top.join(name)).unwrap_or(false);
        if !is_copied {
            files::remove(&staged)?;
            files::copy(&built, &staged)?;
            added.push(staged);
        }
    }
    install::modules(manifest, runfiles, &stage.top.join(&manifest.root))?;
    stage.hide(added)?;
    fill_moved_modules(stage, root, checkout, rules)
}

/// Gives each module that lies where its caller expects it the undeclared files of its real directory.
fn fill_moved_modules(
    stage: &mut Stage,
    root: &Root,
    checkout: &SourceCheckout,
    rules: &Rules,
) -> Result<()> {
    for moved in root.manifest.sources.iter().filter(|dir| dir.source != dir.stage) {
        stage.note_moved(&moved.stage, &moved.source);
        // A module whose files are all generated may have no directory in the checkout.
        if checkout.top.join(&moved.source).is_dir() {
            let mirror = Mirror { checkout: &checkout.top, stage, rules };
            mirror.fill(&moved.source, &moved.stage, Treatment::Copy)?;
            stage.hide(vec![stage.top.join(&moved.stage)])?;
        }
    }
    Ok(())
}
