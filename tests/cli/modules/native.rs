//! The modules that we install, beside those that the engine's own `init` does.

use serde_json::Value;
use std::{collections::BTreeMap, os::unix::fs::PermissionsExt};
use support::fixture::CliContext;

#[track_caller]
pub fn assert_same_as_native(context: &CliContext) {
    context.build_and_run("//app:run", "init").passes();
    let ours = take_installed(context);
    context.native("app", "init").passes();
    assert_eq!(ours, take_installed(context));
}

/// Describes each file, empty directory and record in `app/.terraform/modules`, and then removes them.
fn take_installed(context: &CliContext) -> BTreeMap<String, String> {
    let dir = context.path("app/.terraform/modules");
    let mut found = BTreeMap::new();
    let walk = walkdir::WalkDir::new(&dir).into_iter();
    let is_of_clone = |entry: &walkdir::DirEntry| {
        let is_of_submodule = entry.file_type().is_file();
        entry.file_name() == ".git" && (is_of_submodule || entry.path().join("objects").exists())
    };
    for entry in walk.filter_entry(|entry| !is_of_clone(entry)) {
        let entry = entry.unwrap();
        let name = entry.path().strip_prefix(&dir).unwrap().to_string_lossy().into_owned();
        if entry.file_type().is_dir() && fs_err::read_dir(entry.path()).unwrap().count() == 0 {
            found.insert(name.clone(), "an empty directory".to_owned());
        }
        if entry.file_type().is_dir() || name == "modules.json" {
            continue;
        }
        let mode = fs_err::metadata(entry.path()).unwrap().permissions().mode();
        let is_executable = mode & 0o100 != 0;
        let content = fs_err::read_to_string(entry.path()).unwrap();
        found.insert(name, format!("{is_executable} {content}"));
    }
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
}
