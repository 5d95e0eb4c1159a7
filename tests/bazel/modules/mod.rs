//! Remote modules: every kind of source, the facts that pin them, and early evaluation.

mod constraints;
mod evaluation;
mod facts;
mod failures;
mod git;
mod repository;
mod sources;

use crate::context::BazelContext;
use serde_json::Value;
use std::{collections::BTreeMap, os::unix::fs::PermissionsExt};
use support::files_below;
use testkit::{Response, archive};

/// A module whose output `text` is the given template.
fn saying(text: &str) -> String {
    format!("output \"text\" {{\n  value = \"{text}\"\n}}\n")
}

/// A call, with any further arguments on lines of their own.
fn call(name: &str, source: &str, arguments: &str) -> String {
    format!("module \"{name}\" {{\n  source = \"{source}\"\n  {arguments}\n}}\n")
}

/// A call whose result a plan shows as `name = "<text>"`.
fn shown(name: &str, source: &str, arguments: &str) -> String {
    format!(
        "{}output \"{name}\" {{\n  value = module.{name}.text\n}}\n",
        call(name, source, arguments)
    )
}

/// Writes `//app` with a hub that scans it.
fn scanned(context: &BazelContext, main: &str) {
    context.hub("deps", "roots = ['//app:main.tf']");
    context.root("app", main, "deps = ['@deps'], data = glob(['**'], exclude = ['*.tf', 'BUILD.bazel', '.terraform/**'], allow_empty = True)");
}

/// Serves a zip where both Bazel and the engines can get it, and gives its URL.
fn serve_zip(context: &BazelContext, name: &str, files: &[(&str, &str)]) -> String {
    let texts: Vec<_> = files.iter().map(|(_, text)| context.expand(text)).collect();
    let files: Vec<_> =
        files.iter().zip(&texts).map(|((name, _), text)| (*name, text.as_bytes())).collect();
    context
        .remote
        .serve(&format!("/archives/{name}"), Response::bytes(archive::zip(&files).unwrap()));
    format!("https://{}/archives/{name}", context.remote.secure_host())
}

fn publish(context: &BazelContext, address: &str, version: &str, main: &str) {
    let url = serve_zip(context, &format!("{address}-{version}.zip"), &[("main.tf", main)]);
    context.remote.publish_module(address, version, &url);
}

fn pins(context: &BazelContext) -> Value {
    let lock: Value = serde_json::from_str(&context.read("MODULE.bazel.lock")).unwrap();
    lock["facts"][context.expand("@@rules_terraform+//$E:extensions.bzl%$E")]["pins"].clone()
}

/// Asserts that we install for `//app` what the engine's own `init` does.
#[track_caller]
fn assert_same_as_native(context: &BazelContext, environment: &str) {
    let installed = || {
        let dir = context.path("app/.terraform/modules");
        let is_content =
            |name: &String| name != "modules.json" && !name.split('/').any(|part| part == ".git");
        let links = walkdir::WalkDir::new(&dir)
            .into_iter()
            .flatten()
            .filter(|entry| entry.path_is_symlink());
        let links = links
            .map(|entry| entry.path().strip_prefix(&dir).unwrap().to_string_lossy().into_owned());
        let describe = |name: String| {
            let is_executable =
                fs_err::metadata(dir.join(&name)).unwrap().permissions().mode() & 0o100 != 0;
            (
                name.clone(),
                format!("{is_executable} {}", fs_err::read_to_string(dir.join(name)).unwrap()),
            )
        };
        let mut found: BTreeMap<_, _> =
            files_below(&dir).into_iter().chain(links).filter(is_content).map(describe).collect();
        let listing: Value =
            serde_json::from_str(&context.read("app/.terraform/modules/modules.json")).unwrap();
        for record in listing["Modules"].as_array().unwrap() {
            found.insert(
                format!("key {}", record["Key"]),
                format!("{} {}", record["Dir"], record["Version"]),
            );
        }
        context.remove("app/.terraform");
        found
    };
    context.bazel(&format!("{environment} run //app:run -- init")).passes();
    let ours = installed();
    context.native("app", &format!("{environment} init")).passes();
    assert_eq!(ours, installed());
}
