//! Finds the login for an OCI repository where OpenTofu would: in its CLI configuration, in the files
//! of Docker and Podman, or with one of Docker's credential helpers.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde::Deserialize;
use std::{collections::BTreeMap, path::Path, process::Command};
use tf_address::redact_message;
use tf_base::{Result, files, problem, text, timed};
use tf_engine::{CliConfig, OciLogin};

/// A login, and the start of the addresses that it is for. An empty one stands for all.
type Candidate = (String, OciLogin);

/// Go writes `null` for what is not set, and reads it anywhere.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DockerConfig {
    auths: Option<BTreeMap<String, Option<DockerAuth>>>,
    cred_helpers: Option<BTreeMap<String, Option<String>>>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct DockerAuth {
    /// `name:password`, in base64.
    auth: Option<String>,
}

pub fn remedy(repository: &str) -> String {
    let host = host_of(repository);
    format!(
        "run `docker login {host}`, or give the CLI configuration an oci_credentials block for it"
    )
}

/// Never gives [`OciLogin::Helper`], but what that helper says.
pub fn find(config: &CliConfig, repository: &str) -> Result<Option<OciLogin>> {
    let settings = config.oci()?;
    let mut candidates = settings.logins.clone();
    for file in &settings.docker_files {
        match read_docker_config(file) {
            Ok(found) => candidates.extend(found),
            Err(problem) if settings.names_docker_files => return Err(problem),
            // As natively. If the login was needed, the registry refuses us and we say how to log in.
            Err(_) => {}
        }
    }
    let address = format!("{repository}/");
    candidates.retain(|(start, _)| start.is_empty() || address.starts_with(&format!("{start}/")));
    // The longest wins, and of equals the first.
    match candidates.into_iter().rev().max_by_key(|(start, _)| start.len()) {
        Some((_, OciLogin::Helper(name))) => ask_helper(&name, host_of(repository)),
        found => Ok(found.map(|(_, login)| login)),
    }
}

fn read_docker_config(file: &Path) -> Result<Vec<Candidate>> {
    let Some(text) = files::read_text_if_present(file)? else { return Ok(Vec::new()) };
    // serde's own message could quote a password.
    let config: DockerConfig = serde_json::from_str(&text).map_err(|error| {
        problem!("{} cannot be read at line {}", file.display(), error.line())
            .fix("correct that line")
    })?;
    let mut candidates = Vec::new();
    for (start, entry) in config.auths.unwrap_or_default() {
        let Some(DockerAuth { auth: Some(auth) }) = entry else { continue };
        let pair = text::decode(&STANDARD.decode(auth).unwrap_or_default());
        if let Some((name, password)) = pair.split_once(':') {
            let login = OciLogin::Password { name: name.to_owned(), password: password.to_owned() };
            candidates.push((start, login));
        }
    }
    let helpers = config.cred_helpers.unwrap_or_default();
    for (host, name) in helpers.into_iter().chain([(String::new(), config.creds_store)]) {
        if let Some(name) = name.filter(|name| !name.is_empty()) {
            candidates.push((host, OciLogin::Helper(name)));
        }
    }
    Ok(candidates)
}

fn ask_helper(name: &str, host: &str) -> Result<Option<OciLogin>> {
    let program = format!("docker-credential-{name}");
    let mut command = Command::new(&program);
    let limit = crate::net::credentials::HELPER_LIMIT;
    let output = timed::answer_within(command.arg("get"), &format!("https://{host}"), limit)
        .map_err(|why| problem!("{program} cannot be started: {why}").fix("put it on PATH"))?
        .ok_or_else(|| problem!("{program} gave no answer in {limit:?}"))?;
    let said = text::decode(&output.stdout);
    if said.contains("credentials not found") {
        return Ok(None);
    }
    if !output.status.success() {
        let said = redact_message(&(said + &text::decode(&output.stderr)));
        return Err(problem!("{program} failed: {said}"));
    }
    let answer: serde_json::Value =
        serde_json::from_str(&said).map_err(|_| problem!("{program} did not print JSON"))?;
    let [name, secret] =
        ["Username", "Secret"].map(|field| answer[field].as_str().unwrap_or("").to_owned());
    Ok(Some(if name == "<token>" {
        OciLogin::Tokens { access: String::new(), refresh: secret }
    } else {
        OciLogin::Password { name, password: secret }
    }))
}

fn host_of(repository: &str) -> &str {
    repository.split('/').next().unwrap_or("")
}
