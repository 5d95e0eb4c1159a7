//! A plan check that runs Rego on conftest.

use serde::Deserialize;
use std::process::{Command, Stdio};
use tf_base::{
    Context, Result,
    console::{self, Stream},
    files, problem,
};
use tf_protocol::RunfilesKey;
use tf_workspace::Launch;

#[derive(Deserialize)]
pub struct Request {
    conftest: RunfilesKey,
    srcs: Vec<RunfilesKey>,
    data: Vec<RunfilesKey>,
    /// Empty for all.
    namespaces: Vec<String>,
}

/// What conftest says of one namespace.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Verdict {
    namespace: String,
    successes: usize,
    failures: Vec<Message>,
    warnings: Vec<Message>,
    exceptions: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    msg: String,
}

pub fn run(launch: &Launch, request: &Request) -> Result<i32> {
    let [plan] = &launch.arguments[..] else {
        return Err(problem!("a policy takes one argument, the path of a plan's JSON")
            .fix("list it in a binary's plan_checks, or give it what show -json prints"));
    };
    // Copies, so that conftest finds no conftest.toml, and its messages have workspace paths.
    let dir = tempfile::tempdir()?;
    let mut command = Command::new(fs_err::canonicalize(launch.runfiles.path(&request.conftest)?)?);
    command.args(["test", "--output=json", "--no-color", "--parser=json"]).current_dir(dir.path());
    for (flag, keys) in [("--policy", &request.srcs), ("--data", &request.data)] {
        for (index, key) in keys.iter().enumerate() {
            // conftest would make a data file's directories part of its place in `data`.
            let name = if flag == "--data" {
                format!("{index}-{}", tf_address::path::split(key.source_path()).1)
            } else {
                key.source_path().to_owned()
            };
            files::copy(&launch.runfiles.path(key)?, &dir.path().join(&name))?;
            command.arg(format!("{flag}={name}"));
        }
    }
    // By default conftest looks only at `package main`, and passes if there is none.
    if request.namespaces.is_empty() {
        command.arg("--all-namespaces");
    }
    command.args(request.namespaces.iter().map(|name| format!("--namespace={name}")));
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CONFTEST_"))
    {
        command.env_remove(name);
    }

    let output = command
        .arg(launch.caller.join(plan))
        .stdin(Stdio::null())
        .output()
        .context("cannot start conftest")?;
    let Ok(verdicts) = serde_json::from_slice::<Vec<Verdict>>(&output.stdout) else {
        return Err(problem!(
            "conftest failed\n{}",
            String::from_utf8_lossy(&output.stderr).trim()
        )
        .fix("correct the policy"));
    };
    let mut with_rules = Vec::new();
    for Verdict { namespace, successes, failures, warnings, exceptions } in &verdicts {
        if successes + failures.len() + warnings.len() + exceptions.len() > 0 {
            with_rules.push(namespace);
        }
        for (kind, messages) in [("denied", failures), ("warning", warnings)] {
            messages.iter().for_each(|message| {
                console::write(Stream::Stdout, &format!("{kind}: {}\n", message.msg))
            });
        }
    }
    let idle = request.namespaces.iter().find(|name| !with_rules.contains(name));
    if with_rules.is_empty() || idle.is_some() {
        let what = idle.map_or("the policy".to_owned(), |name| format!("the namespace {name}"));
        return Err(problem!("{what} has no rule that conftest runs")
            .fix("name a rule deny, violation or warn, and check the policy's namespaces"));
    }
    Ok(i32::from(!output.status.success()))
}
