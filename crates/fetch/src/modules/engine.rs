//! Has the engine's own `get` fetch a package, with the user's logins. That spares us every cloud's SDK.

use super::{
    LOOK_AGAIN,
    archive::{self, Files},
};
use crate::{
    net::{Link, Network, PRIVATE_AUTHORITY_REMEDY},
    step::{StepResult, Stop},
    tools,
};
use serde_json::json;
use std::path::{Path, PathBuf};
use tf_address::{EngineSource, redact_message};
use tf_base::{
    Context, files, os, problem, text,
    timed::{self, TRANSFER_LIMIT},
};
use tf_config::is_empty_directory;
use tf_engine::EngineEnv;
use tf_protocol::Engine;

/// We ask for a module in this directory, which no package has. So the engine fetches the whole package
/// and then stops, before it reads a module or follows its calls past the pins.
const NO_DIRECTORY: &str = "rules_terraform_no_such_directory";

/// What the engines say of an address that no login and no later try can mend.
const BAD_ADDRESS: [&str; 2] =
    ["download not supported for scheme", "Invalid module source address"];

/// `link` is the source as messages may show it.
pub fn get(network: &Network, source: &EngineSource, link: &Link) -> StepResult<Files> {
    let (engine, program) = (network.engine, program(network)?);
    let dir = tempfile::tempdir_in(&network.step.scratch)?;
    // In JSON too, a string is a template.
    let text = source.with_subdir(NO_DIRECTORY).expose().replace("${", "$${").replace("%{", "%%{");
    files::write_json(
        &dir.path().join("main.tf.json"),
        &json!({"module": {"m": {"source": text}}}),
    )?;

    let workspace = files::path_from_environment("BUILD_WORKSPACE_DIRECTORY").unwrap_or_default();
    let mut env = EngineEnv::for_operator(&workspace);
    env.set("CHECKPOINT_DISABLE", "1");
    env.set("GIT_TERMINAL_PROMPT", "0");
    // A log would mix with the error, and hold the whole address.
    for name in ["TF_CLI_ARGS", "TF_CLI_ARGS_get", "TF_LOG", "TF_LOG_CORE", "TF_WORKSPACE"] {
        env.remove(name);
    }
    let patience = network.patience(source.without_getter());
    // A large package takes long, but a host that has just failed must not hold up every command.
    let limit = if patience.is_short { patience.limit * 2 } else { TRANSFER_LIMIT };
    let mut command = env.command(&program, dir.path());
    let Some(output) = timed::output_within(command.args(["get", "-no-color"]), limit)? else {
        patience.failed_after(patience.waited())?;
        return Err(patience.advise(problem!("`{engine} get` timed out for {link}")).into());
    };

    let said = on_one_line(&text::decode(&output.stderr));
    if !said.contains(&format!("subdir \"{NO_DIRECTORY}\" not found")) {
        patience.failed_after(patience.waited())?;
        let problem = problem!("`{engine} get` failed: {}", reason(&said, source, link));
        if BAD_ADDRESS.iter().any(|phrase| said.contains(phrase)) {
            return Err(Stop::Permanent(problem.fix("correct the source").fix_also(LOOK_AGAIN)));
        }
        return Err(problem.fix(remedy(engine, &said)).into());
    }
    patience.succeeded()?;
    read(source, &dir.path().join(".terraform/modules/m"), &workspace)
}

/// `said` has Go's own words for a failure of TLS or of the connection.
fn remedy(engine: Engine, said: &str) -> String {
    if said.contains("certificate signed by unknown authority") {
        PRIVATE_AUTHORITY_REMEDY.to_owned()
    } else if said.contains("dial tcp") {
        "check the source's host, or run the command again once that can be reached".to_owned()
    } else {
        format!(
            "check the source, and that its host is up. If it needs a login, log in as you would for `{engine} init`"
        )
    }
}

fn program(network: &Network) -> StepResult<PathBuf> {
    let release = network.engine_release.get();
    let release = release.ok_or_else(|| problem!("no release of the engine is at hand"))?;
    network.step.once(&["engine"], || {
        let dir = network.step.scratch.join("engine");
        let name = tools::unpack(network, release.clone(), &os::host_platform(), &dir)?;
        Ok(dir.join(name))
    })
}

fn read(source: &EngineSource, installed: &Path, workspace: &Path) -> StepResult<Files> {
    // The engines install a directory of this machine as a link.
    let found = if installed.is_symlink() {
        let dir = fs_err::canonicalize(installed)?;
        if fs_err::canonicalize(workspace)?.starts_with(&dir) {
            let problem = problem!("that directory holds this workspace, and so its own pin");
            return Err(Stop::Permanent(problem.fix("write a path that starts with ./ or ../")));
        }
        archive::read_own_directory(&dir)
    } else if !installed.exists() {
        Ok(Files::new())
    } else if source.is_repository() {
        archive::read_checkout(installed)
    } else {
        archive::read_unpacked(installed)
    };
    let found = found.context("the package cannot be used")?;
    if found.keys().all(|name| is_empty_directory(name)) {
        // A bucket answers a mistyped prefix with an empty list.
        return Err(problem!("there are no files at that address")
            .fix("correct the source")
            .into());
    }
    Ok(found)
}

/// The engine wraps its lines. Those that quote our scratch module are left out.
fn on_one_line(said: &str) -> String {
    let is_quote = |line: &str| line.contains("main.tf.json line") || line.contains("{\"module\"");
    let lines = said.lines().filter(|line| !is_quote(line));
    lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// The engine's error, without its repeats of the address and without anything secret.
fn reason(said: &str, source: &EngineSource, link: &Link) -> String {
    let mut reason = said.split_once("Error: ").map_or(said, |(_, error)| error);
    for (start, end) in [("source code from \"", "\": "), ("error downloading '", "': ")] {
        if let Some((_, rest)) = reason.split_once(start)
            && let Some((_, cause)) = rest.split_once(end)
        {
            reason = cause;
        }
    }
    let mut text = reason.to_owned();
    for secret in source.secrets() {
        text = text.replace(&secret, "<hidden>");
    }
    if link.is_secret() {
        // Any part of a location that a server has named may be a signature, even its host.
        let is_place = |word: &str| word.trim_end_matches(['.', ':']).contains(['/', '.']);
        let words = text.split(' ').map(|word| if is_place(word) { "<hidden>" } else { word });
        return words.collect::<Vec<_>>().join(" ");
    }
    redact_message(&text)
}
