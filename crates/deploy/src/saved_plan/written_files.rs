//! The files that were written while a plan was made, such as an archive, and that its apply needs.
//!
//! They may hold secrets. So beside an encrypted plan they are sealed, with a key that is used once. Only
//! the engine knows the root's encryption, so it keeps that key: as a variable of a second, empty plan.

use crate::{Deployment, Streams};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use serde_json::json;
use std::{
    io::{self, Cursor, Read, Write},
    path::{Component, Path},
};
use tf_base::{Context, Result, files, os, problem, random};
use tf_engine::{EngineCommand, EngineEnv, Invocation, Plan, StateSource, find_json};
use tf_stage::{Stage, WrittenFiles};
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

const FILES: &str = "rules_terraform/files/";
/// A zip with those same entries.
const SEALED_FILES: &str = "rules_terraform/files.sealed";
const KEY_PLAN: &str = "rules_terraform/key.tfplan";
const KEY_VARIABLE: &str = "rules_terraform_key";

type Writer = ZipWriter<Cursor<Vec<u8>>>;
type Archive = ZipArchive<Cursor<Vec<u8>>>;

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
    let (mut sealed, key) = (inner.finish()?.into_inner(), random::hex(32)?);
    cipher(&key)?
        .seal_in_place_append_tag(only_nonce(), Aad::empty(), &mut sealed)
        .map_err(|_| problem!("the files that the plan has written are too large to seal"))?;
    let key_plan = make_key_plan(deployment, plan, &key)
        .context("the files that the plan has written cannot be encrypted")?;
    for (name, content) in [(KEY_PLAN, key_plan), (SEALED_FILES, sealed)] {
        zip.start_file(name, SimpleFileOptions::default().large_file(content.len() >> 31 > 0))?;
        zip.write_all(&content)?;
    }
    Ok(())
}

/// Puts the files back into the stage.
pub(super) fn restore(mut zip: Archive, deployment: &mut Deployment) -> Result<()> {
    if zip.index_for_name(SEALED_FILES).is_some() {
        let key = read_key(deployment, &read_entry(&mut zip, KEY_PLAN)?)?;
        let mut sealed = read_entry(&mut zip, SEALED_FILES)?;
        let opened = cipher(&key)?
            .open_in_place(only_nonce(), Aad::empty(), &mut sealed)
            .map_err(|_| problem!("the side file of the plan is damaged"))?;
        zip = ZipArchive::new(Cursor::new(opened.to_vec()))?;
    }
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

fn read_entry(zip: &mut Archive, name: &str) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    zip.by_name(name)?.read_to_end(&mut content).context("the side file of the plan is damaged")?;
    Ok(content)
}

fn cipher(key: &str) -> Result<LessSafeKey> {
    let key = UnboundKey::new(&CHACHA20_POLY1305, &hex::decode(key)?);
    Ok(LessSafeKey::new(
        key.map_err(|_| problem!("the key in the side file of the plan is damaged"))?,
    ))
}

/// A nonce must differ between the uses of one key, and each key has only one.
fn only_nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; 12])
}

/// A plan of the same configuration with the same variables, which has no state and targets nothing.
fn make_key_plan(deployment: &mut Deployment, plan: &Path, key: &str) -> Result<Vec<u8>> {
    let mut variables = json!(read_unrecorded(deployment, plan)?.variable_values());
    variables[KEY_VARIABLE] = key.into();
    let (backend, workspace) = ("local".to_owned(), deployment.workspace());
    let nowhere = StateSource { backend, config: Default::default(), workspace };
    let content = deployment.in_side_root(&nowhere, true, |side| {
        files::write_json(
            &side.dir.join("~~key.tf.json"),
            &json!({"variable": {KEY_VARIABLE: {}}}),
        )?;
        files::write_secret(
            &side.dir.join(crate::variables::last_file_in(&side.dir, "key.auto.tfvars.json")?),
            variables.to_string().as_bytes(),
        )?;
        let file = side.dir.join("~~key.tfplan");
        let command = Invocation::internal(EngineCommand::Plan).with_words(&[
            "-input=false",
            "-lock=false",
            "-no-color",
            "-target=terraform_data.rules_terraform",
        ]);
        let printed = side.run(command.with_file_flag("out", &file), &EngineEnv::default())?;
        files::read_if_present(&file)?.ok_or_else(|| problem!("{}", printed.stderr.trim()))
    })?;
    // The apply would find out too late.
    if super::is_zip(&content) || read_key(deployment, &content)? != key {
        return Err(problem!("the engine has not kept their key"));
    }
    Ok(content)
}

fn read_key(deployment: &mut Deployment, key_plan: &[u8]) -> Result<String> {
    let file = deployment.stage.scratch("key.tfplan");
    files::write(&file, key_plan, false)?;
    let plan = read_unrecorded(deployment, &file)?;
    Ok(plan
        .variable_values()
        .get(KEY_VARIABLE)
        .and_then(|key| key.as_str())
        .unwrap_or_default()
        .to_owned())
}

fn read_unrecorded(deployment: &mut Deployment, plan: &Path) -> Result<Plan> {
    let show =
        deployment.query(EngineCommand::Show, &["-json"]).with_words(&[plan.to_string_lossy()]);
    let (dir, added) = (&deployment.stage.work_dir, EngineEnv::default());
    let printed = deployment.runner.run_unrecorded(dir, &added, &show, &mut Streams::silent())?;
    let plan = find_json(&printed.stdout).and_then(|json| Plan::parse(json).ok());
    plan.ok_or_else(|| {
        problem!("the plan cannot be decrypted\n{}", printed.stderr.trim_end())
            .fix("give the key that it was made with, and not at a prompt")
    })
}
