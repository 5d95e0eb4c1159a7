//! Guards what lies beside an encrypted plan as well as the plan itself is.
//!
//! It is sealed with a key that is used once. Only the engine knows the root's encryption, so it keeps that
//! key: as a variable of a second, empty plan.

use crate::{Deployment, Streams};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use serde_json::json;
use std::{
    io::{Cursor, Read, Write},
    path::Path,
};
use tf_base::{Context, Result, files, problem, random};
use tf_engine::{EngineCommand, EngineEnv, Invocation, Plan, StateSource, find_json};
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

/// A zip.
const SEALED_FILES: &str = "rules_terraform/files.sealed";
const KEY_PLAN: &str = "rules_terraform/key.tfplan";
const KEY_VARIABLE: &str = "rules_terraform_key";

pub(super) type Writer = ZipWriter<Cursor<Vec<u8>>>;
pub(super) type Archive = ZipArchive<Cursor<Vec<u8>>>;

/// Adds all of `inner` to `zip`, so that it takes the key of `plan` to read it.
pub(super) fn seal(
    zip: &mut Writer,
    inner: Writer,
    deployment: &mut Deployment,
    plan: &Path,
) -> Result<()> {
    let (mut sealed, key) = (inner.finish()?.into_inner(), random::hex(32)?);
    cipher(&key)?
        .seal_in_place_append_tag(only_nonce(), Aad::empty(), &mut sealed)
        .map_err(|_| problem!("they are too large"))?;
    for (name, content) in
        [(KEY_PLAN, make_key_plan(deployment, plan, &key)?), (SEALED_FILES, sealed)]
    {
        zip.start_file(name, SimpleFileOptions::default().large_file(content.len() >> 31 > 0))?;
        zip.write_all(&content)?;
    }
    Ok(())
}

/// What is sealed in `zip`, or else `zip` itself.
pub(super) fn unseal(mut zip: Archive, deployment: &mut Deployment) -> Result<Archive> {
    if zip.index_for_name(SEALED_FILES).is_none() {
        return Ok(zip);
    }
    let key = read_key(deployment, &read_entry(&mut zip, KEY_PLAN)?)?;
    let mut sealed = read_entry(&mut zip, SEALED_FILES)?;
    let opened = cipher(&key)?
        .open_in_place(only_nonce(), Aad::empty(), &mut sealed)
        .map_err(|_| problem!("the side file of the plan is damaged"))?;
    Ok(ZipArchive::new(Cursor::new(opened.to_vec()))?)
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

pub(super) fn read_unrecorded(deployment: &mut Deployment, plan: &Path) -> Result<Plan> {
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
