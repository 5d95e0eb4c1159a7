//! Tells the user about files that a run uses although its target does not declare them, and refuses
//! those that the mirror cannot give it.

use super::{SourceCheckout, rules};
use crate::Root;
use std::path::Path;
use tf_address::path;
use tf_base::{Problem, Result, console, problem};
use tf_config::DiskTree;
use tf_engine::Invocation;
use tf_protocol::names;
use tf_root::{NamedPaths, Read, source_of};
use tf_stage::Stage;

pub(super) fn check(
    stage: &Stage,
    root: &Root,
    checkout: &SourceCheckout,
    named: &NamedPaths,
    invocation: &Invocation,
) -> Result<()> {
    let mut problems = tf_root::undeclared_configuration(
        &root.manifest,
        &DiskTree(checkout.top.clone()),
        &checkout.excluded,
    )?;
    problems.extend(tf_root::missing_links(&root.manifest));
    problems
        .extend(named.reads.iter().filter_map(|read| out_of_reach(stage, root, checkout, read)));
    Problem::check(problems)?;

    // Applying a saved plan loads no variable files, and the plan has given this advice already.
    if invocation.applied_plan().is_some() || root.manifest.hermetic {
        return Ok(());
    }
    let module = &root.manifest.label;
    for file in &root.undeclared_files {
        if !is_passed(root, invocation, &checkout.top.join(&file.origin)) {
            console::note(format_args!(
                "{} is used but not declared: add it to the data of {module}, unless it holds secrets",
                file.origin
            ));
        }
    }
    for read in &named.reads {
        let files = undeclared_files(root, checkout, read)?;
        let (what, them) = match &files[..] {
            [] => continue,
            [only] => (format!("{only}, which is"), "it"),
            [first, others @ ..] => {
                (format!("{first} and {} more, which are", others.len()), "them")
            }
        };
        console::note(format_args!(
            "{} reads {what} not declared: add {them} to the data of {module}",
            read.place
        ));
    }
    Ok(())
}

/// The stage lacks the root's own state, and what lies far above the repository.
fn out_of_reach(
    stage: &Stage,
    root: &Root,
    checkout: &SourceCheckout,
    read: &Read,
) -> Option<Problem> {
    let start = read.start().0;
    let stage_path = path::join(&root.manifest.root, &start);
    let (native, staged) = match &stage_path {
        Some(stage_path) => {
            (checkout.top.join(source_of(&root.manifest, stage_path)), stage.top.join(stage_path))
        }
        None => (checkout.top.join(&root.manifest.root).join(&start), stage.work_dir.join(&start)),
    };
    let is_meant_to_differ = stage_path.is_some_and(|stage_path| {
        // What a hermetic root misses in the workspace has a check of its own.
        root.manifest.hermetic
            || checkout.excluded.covers(&source_of(&root.manifest, &stage_path))
            || stage_path.split('/').any(|part| part == ".terraform")
    });
    // Far above the repository, a path leads among our own files and the stages of other runs.
    let is_far_above =
        path::join(&path::child(&stage.path_of_top(), &root.manifest.root), &start).is_none();
    if is_meant_to_differ || !native.exists() || (staged.exists() && !is_far_above) {
        return None;
    }
    let problem = problem!(
        "natively this reads {}, which a run cannot see",
        path::child(&root.manifest.root, &start)
    );
    Some(problem.at(read.place.clone()).fix(format!(
        "give its absolute path. If a Bazel target makes it, add that target to the data of {}",
        root.manifest.label
    )))
}

/// The files of the checkout that `read` finds, and that could be declared but are not.
fn undeclared_files(root: &Root, checkout: &SourceCheckout, read: &Read) -> Result<Vec<String>> {
    let (manifest, (start, pattern)) = (&root.manifest, read.start());
    let Some(start) = path::join(&manifest.root, &start) else { return Ok(Vec::new()) };
    let source = source_of(manifest, &start);
    let names = match pattern {
        Some(pattern) => tf_workspace::files_matching(&checkout.top.join(&source), pattern)?,
        None => vec![String::new()],
    };
    let mut undeclared = Vec::new();
    for name in names {
        let (stage_path, file) = (path::child(&start, &name), path::child(&source, &name));
        let file_name = path::split(&file).1;
        let is_never_declared = matches!(file_name, "BUILD" | "BUILD.bazel")
            || names::is_named_like_state(&file)
            || file.split('/').any(rules::is_roots_own)
            || root.writes.covers(&file);
        let is_declared =
            path::ancestors(&stage_path).any(|part| manifest.files.contains_key(part));
        if !is_declared
            && !is_never_declared
            && !checkout.excluded.covers(&file)
            && checkout.top.join(&file).is_file()
        {
            undeclared.push(file);
        }
    }
    Ok(undeclared)
}

/// Whether the user also names the variable file, and so knows that it is used.
pub(super) fn is_passed(root: &Root, invocation: &Invocation, file: &Path) -> bool {
    let by_attribute =
        root.settings.var_files.iter().filter_map(|key| root.launch.runfiles.path(key).ok());
    let mut passed = invocation.values("var-file").map(Into::into).chain(by_attribute);
    passed.any(|passed| same_file::is_same_file(passed, file).unwrap_or(false))
}
