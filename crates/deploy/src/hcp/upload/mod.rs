//! Makes the stage safe to upload.
//!
//! For a remote run, the engine packs a directory and sends it to HCP Terraform. That directory, the
//! *top*, is the root module's own, or one above it if the workspace has a working directory. Only
//! the server knows which. So the stage is arranged so that from every possible top the engine packs
//! what it would pack in the checkout. The engine still judges each file by `.terraformignore` itself.

mod declared;
mod links;

use crate::Deployment;
use std::path::Path;
use tf_address::path;
use tf_base::{Result, console, files, problem};
use tf_engine::IgnoreFile;
use tf_protocol::names::{IGNORE_FILE, MODULES_DIR};

/// A path of the stage that must not be packed.
struct Hidden {
    stage_path: String,
    /// If present, it is hidden only from the tops that also hold this path.
    only_beside: Option<String>,
}

impl Hidden {
    fn always(stage_path: impl Into<String>) -> Self {
        Self { stage_path: stage_path.into(), only_beside: None }
    }

    /// Its path from `top`, if it is hidden there.
    fn seen_from(&self, top: &str) -> Option<&str> {
        if self.only_beside.as_ref().is_some_and(|other| !path::contains(top, other)) {
            return None;
        }
        path::below(top, &self.stage_path)
    }
}

pub(super) fn prepare(deployment: &Deployment) -> Result<()> {
    let (stage, manifest) = (&deployment.stage, &deployment.root.manifest);
    // A native `init` makes this only if there are modules.
    if manifest.calls.is_empty() {
        files::remove(&stage.work_dir.join(MODULES_DIR))?;
    }
    if !stage.is_whole_copy() {
        declared::restore_links(deployment)?;
    }
    let mut hidden = links::to_hide(deployment)?;
    remove_where_a_rule_would_show(deployment, &mut hidden)?;
    hidden.extend(declared::strays_of_moved_modules(deployment)?);
    let mut needed = &deployment.variable_files[..];
    if manifest.backend_traits().takes_run_variables {
        // Their values go as the run's variables.
        hidden.extend(needed.iter().map(Hidden::always));
        needed = &[];
    }
    if !needed.is_empty() && deployment.invocation.applied_plan().is_none() {
        console::note(
            problem!("if the workspace runs remotely, its own variables beat the target's inputs and var_files, because backend \"remote\" takes no -var-file")
                .fix("set no variable in both places, or change to a cloud block"),
        );
    }

    // From the innermost top outwards, because an ignore file that we change is hidden from then on.
    let mut tops: Vec<_> = path::ancestors(&manifest.root).collect();
    tops.sort_by_key(|top| std::cmp::Reverse(top.len()));
    for top in tops {
        let stage_path = path::child(top, IGNORE_FILE);
        let mut file = IgnoreFile::new(users_ignore_file(deployment, &stage_path)?);
        needed.iter().filter_map(|name| path::below(top, name)).for_each(|name| file.include(name));
        hidden
            .iter()
            .filter_map(|hidden| hidden.seen_from(top))
            .for_each(|name| file.exclude(name));
        if file.is_changed() {
            hidden.push(Hidden::always(&stage_path));
        }
        file.write(&stage.top.join(stage_path))?;
    }
    if stage.fixed_top() != stage.top {
        stage.make_fixed_path_absolute()?;
        guard_directory_above(deployment, stage.fixed_top(), &hidden)?;
    }
    guard_directory_above(deployment, &stage.top, &hidden)
}

/// If the configuration lists the files of the root's directory, an ignore file of ours there would
/// change a plan that is made locally. The links that would call for one are removed instead.
fn remove_where_a_rule_would_show(deployment: &Deployment, hidden: &mut Vec<Hidden>) -> Result<()> {
    let dir = &deployment.root.manifest.root;
    if deployment.mirrored.named.would_collect(dir, &path::child(dir, IGNORE_FILE)) {
        for link in hidden.extract_if(.., |link| link.seen_from(dir).is_some()) {
            fs_err::remove_file(deployment.stage.top.join(link.stage_path))?;
        }
    }
    Ok(())
}

/// It counts even if it is not declared, or is in the module's `exclude`.
fn users_ignore_file(deployment: &Deployment, stage_path: &str) -> Result<Option<Vec<u8>>> {
    let root = deployment.root;
    let file = match (root.manifest.files.get(stage_path), root.launch.workspace()) {
        (Some(key), _) => root.launch.runfiles.path(key)?,
        (None, Some(checkout)) => checkout.join(stage_path),
        (None, None) => return Ok(None),
    };
    Ok(files::read_if_present(&file)?)
}

/// A working directory can also start with the name of the stage's top. The engine then packs the
/// directory above, which holds our own files and links to all of the checkout's neighbours.
fn guard_directory_above(deployment: &Deployment, top: &Path, hidden: &[Hidden]) -> Result<()> {
    let (Some(above), Some(top_name)) = (top.parent(), top.file_name()) else { return Ok(()) };
    let in_top = |name: &str| path::child(&top_name.to_string_lossy(), name);

    let mut file = IgnoreFile::new(users_ignore_file(deployment, &format!("../{IGNORE_FILE}"))?);
    if !deployment.root.manifest.backend_traits().takes_run_variables {
        deployment.variable_files.iter().for_each(|name| file.include(&in_top(name)));
    }
    hidden.iter().for_each(|hidden| file.exclude(&in_top(&hidden.stage_path)));
    // Some of our files are yet to be written.
    file.exclude_all_that_start_with(".owner.");
    for entry in fs_err::read_dir(above)? {
        let name = entry?.file_name();
        if name != top_name {
            file.exclude(&name.to_string_lossy());
            file.exclude(&format!("{}/", name.display()));
        }
    }
    file.write(&above.join(IGNORE_FILE))
}
