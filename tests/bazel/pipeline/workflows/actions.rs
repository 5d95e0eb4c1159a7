//! Stand-ins for other people's actions. Each has the defaults of the release that it is named after, and fails
//! the case on an input that it does not play.

use super::{
    api::Artifact,
    expressions::{as_text, require_known_keys},
    steps::Job,
};
use crate::pipeline::git;
use serde_json::{Value, json};
use std::{collections::BTreeMap, path::Path};

/// The action's outputs, or its error.
type Ending = Result<Value, String>;

/// The only one that may write, whatever the job's own permissions are.
const APP_TOKEN: &str = "the-token-of-the-app";

pub fn run(job: &mut Job, action: &str, with: &Value) -> Ending {
    match action {
        "actions/checkout@v7.0.1" => checkout(job, with),
        "actions/create-github-app-token@v3.1.1" => create_app_token(with),
        "actions/download-artifact@v8.0.1" => download(job, with),
        "actions/upload-artifact@v7.0.0" => upload(job, with),
        "aws-actions/configure-aws-credentials@v6.2.3" => log_in(job, with),
        "bazel-contrib/setup-bazel@0.19.0" => set_up_bazel(job, with),
        _ => panic!("{action} has no stand-in. Compare its action.yml with the one that has"),
    }
}

fn input<'a>(with: &'a Value, name: &str, default: &'a str) -> &'a str {
    with[name].as_str().unwrap_or(default)
}

fn checkout(job: &Job, with: &Value) -> Ending {
    require_known_keys(with, "fetch-depth persist-credentials ref token");
    let (github, event) = (job.github, job.event);
    let permits =
        |access| input(with, "token", "") == APP_TOKEN || github.api().permits("contents", access);
    if !permits("read") {
        return Err("Repository not found".to_owned());
    }
    let history = match input(with, "fetch-depth", "1") {
        "0" => "+refs/heads/*:refs/remotes/origin/* +refs/tags/*:refs/tags/*".to_owned(),
        depth => format!("--depth={depth}"),
    };
    let git = |line: &str| git(&github.machine, line);
    git("init --quiet");
    git(&format!("remote add origin file://{}", github.origin.display()));
    let branch = event.reference.strip_prefix("refs/heads/");
    let tracking = match branch {
        Some(branch) => format!("refs/remotes/origin/{branch}"),
        None => event.reference.replace("refs/", "refs/remotes/"),
    };
    let commit = input(with, "ref", &event.commit);
    git(&format!("fetch --quiet --no-tags origin {history} {commit}"));
    git(&format!("update-ref {tracking} {commit}"));
    let name = branch.map_or("--detach".to_owned(), |branch| format!("-B {branch}"));
    git(&format!("checkout --quiet {name} {tracking}"));

    if input(with, "persist-credentials", "true") != "true" {
        git("remote set-url origin /needs/credentials");
    } else if permits("write") {
        fs_err::write(github.origin.join("job_may_push"), "").unwrap();
    }
    Ok(json!({}))
}

fn create_app_token(with: &Value) -> Ending {
    require_known_keys(with, "client-id private-key permission-contents");
    assert_eq!(with["permission-contents"], "write");
    if input(with, "client-id", "").is_empty() || input(with, "private-key", "").is_empty() {
        return Err("Input required and not supplied".to_owned());
    }
    Ok(json!({"token": APP_TOKEN}))
}

fn set_up_bazel(job: &Job, with: &Value) -> Ending {
    require_known_keys(with, "repository-cache");
    let machine = &job.github.machine;
    // As Bazelisk does, it runs Bazel as a child, and passes no signal on.
    let script = format!("trap : INT QUIT TERM\n'{}' \"$@\"", machine.server().program().display());
    machine.write_script(job.dir.join("bin/bazel").to_str().unwrap(), &script);
    Ok(json!({}))
}

fn log_in(job: &mut Job, with: &Value) -> Ending {
    require_known_keys(with, "aws-region role-to-assume role-duration-seconds");
    let seconds: u64 = input(with, "role-duration-seconds", "3600").parse().unwrap();
    assert!(seconds > (job.timeout_minutes + 5) * 60, "the session would end before the job");
    assert_ne!(input(with, "role-to-assume", ""), "", "this takes the machine's own credentials");
    if !job.github.api().permits("id-token", "write") || input(with, "aws-region", "").is_empty() {
        return Err("Credentials could not be loaded".to_owned());
    }
    for (name, value) in job.github.moto.environment() {
        job.variables.entry(name.into_string().unwrap()).or_insert(value.into_string().unwrap());
    }
    Ok(json!({}))
}

fn upload(job: &Job, with: &Value) -> Ending {
    require_known_keys(
        with,
        "name path if-no-files-found include-hidden-files overwrite retention-days",
    );
    let dir = job.github.machine.workspace.join(as_text(&with["path"]));
    let takes_hidden = input(with, "include-hidden-files", "false") == "true";
    let walk = walkdir::WalkDir::new(&dir).follow_links(true).into_iter();
    let mut files = BTreeMap::new();
    for entry in walk
        .filter_entry(|entry| takes_hidden || !entry.file_name().to_string_lossy().starts_with('.'))
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        // A single file keeps only its name.
        let top = if entry.depth() == 0 { dir.parent().unwrap() } else { &dir };
        let name = entry.path().strip_prefix(top).unwrap().to_str().unwrap().to_owned();
        if name.contains(['"', ':', '<', '>', '|', '*', '?', '\r', '\n']) {
            return Err(format!("The path for one of the files in artifact is not valid: {name}"));
        }
        files.insert(name, fs_err::read(entry.path()).unwrap());
    }
    if files.is_empty() {
        return match input(with, "if-no-files-found", "warn") {
            "error" => Err("No files were found with the provided path".to_owned()),
            _ => Ok(json!({})),
        };
    }

    let (name, mut api) = (input(with, "name", "artifact").to_owned(), job.github.api());
    let is_taken = api.artifacts.iter().any(|other| other.run == job.run && other.name == name);
    if is_taken && input(with, "overwrite", "false") != "true" {
        return Err(format!("an artifact with the name {name} already exists on the workflow run"));
    }
    let (created_at, days_left) = (api.now(), input(with, "retention-days", "90").parse().unwrap());
    api.artifacts.push(Artifact { name, run: job.run, created_at, days_left, files });
    Ok(json!({"artifact-id": api.artifacts.len().to_string()}))
}

fn download(job: &Job, with: &Value) -> Ending {
    require_known_keys(with, "artifact-ids name run-id github-token path");
    let api = job.github.api();
    // Without a token, `run-id` is ignored.
    let mut run = job.run;
    if !input(with, "github-token", "").is_empty() {
        if !api.permits("actions", "read") {
            return Err("Resource not accessible by integration".to_owned());
        }
        run = as_text(&with["run-id"]).parse().unwrap();
    }
    let artifact = match with["name"].as_str() {
        Some(name) => api.artifacts.iter().rfind(|it| it.run == run && it.name == name),
        None => api.artifacts.get(as_text(&with["artifact-ids"]).parse::<usize>().unwrap() - 1),
    };
    let Some(artifact) = artifact.filter(|it| it.run == run && it.days_left > 0) else {
        return Err("None of the provided artifacts were found".to_owned());
    };
    unpack(artifact, &job.github.machine.workspace.join(as_text(&with["path"])));
    Ok(json!({}))
}

fn unpack(artifact: &Artifact, dir: &Path) {
    for (name, bytes) in &artifact.files {
        let file = dir.join(name);
        fs_err::create_dir_all(file.parent().unwrap()).unwrap();
        fs_err::write(file, bytes).unwrap();
    }
}
