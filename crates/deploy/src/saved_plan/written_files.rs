//! The files that were written while a plan was made, such as an archive, and that its apply needs.
//!
//! They may hold secrets, so beside an encrypted plan they are sealed.

use super::sealing::{self, Archive, Writer};
use crate::Deployment;
use std::{
    io::{self, Cursor},
    path::{Component, Path},
};
use tf_base::{Context, Result, files, os, problem};
use tf_stage::{Stage, WrittenFiles};
use zip::{ZipWriter, write::SimpleFileOptions};

const FILES: &str = "rules_terraform/files/";

/// `names` are stage paths.
pub(super) fn add(zip: &mut Writer, stage: &Stage, names: &[String]) -> Result<()> {
    for name in names {
        let mut file = fs_err::File::open(stage.top.join(name))?;
        let options = SimpleFileOptions::default()
            .unix_permissions(os::mode(&file.metadata()?))
            .large_file(file.metadata()?.len() >> 31 > 0);
        zip.start_file(format!("{FILES}{name}"), options)?;
        io::copy(&mut file, zip)?;
    }
    Ok(())
}

pub(super) fn add_sealed(
    zip: &mut Writer,
    deployment: &mut Deployment,
    plan: &Path,
    names: &[String],
) -> Result<()> {
    let mut inner = ZipWriter::new(Cursor::new(Vec::new()));
    add(&mut inner, &deployment.stage, names)?;
    sealing::seal(zip, inner, deployment, plan)
        .context("the files that the plan has written cannot be encrypted")
}

/// Puts the files back into the stage.
pub(super) fn restore(zip: Archive, deployment: &mut Deployment) -> Result<()> {
    let mut zip = sealing::unseal(zip, deployment)?;
    let of_runs =
        WrittenFiles::of_checkout(&deployment.root.launch.workspace().unwrap_or_default());
    for index in 0..zip.len() {
        let entry = zip.by_index(index)?;
        let Some(name) = entry.name()?.strip_prefix(FILES).map(str::to_owned) else { continue };
        if !Path::new(&name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(problem!("the plan's entry {name:?} leads out of the stage"));
        }
        let (path, mode) =
            (deployment.stage.private_path(&name)?, entry.unix_mode().unwrap_or(0o644));
        // The user may have changed it since the plan. Their version is then kept aside before it is replaced.
        if deployment.stage.original_of(&path).is_some_and(|file| !of_runs.contains(&file)) {
            deployment.stage.forget(&path)?;
        }
        files::write(&path, entry, false)?;
        os::set_mode(&path, mode & 0o777)?;
    }
    Ok(())
}
