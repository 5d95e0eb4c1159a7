//! What can be checked of the `rules_rust` build without building it, and the crates' layers.

use super::{source, sources};
use serde_json::Value;
use std::collections::BTreeSet;
use support::Outcome;

/// Each may use only those before it.
const LIBRARIES: [&str; 7] =
    ["tf-address", "tf-manifest", "tf-lockfile", "tf-config", "tf-graph", "tf-junit", "tf-engine"];

struct Crate {
    name: String,
    dir: String,
    version: String,
    is_binary: bool,
    is_default: bool,
    ours: BTreeSet<String>,
    others: BTreeSet<String>,
}

fn crates() -> Vec<Crate> {
    let said = Outcome::of(testkit::cargo().args(["metadata", "--no-deps", "--format-version=1"]));
    let metadata: Value = serde_json::from_str(&said.passes().stdout).unwrap();
    let list = |value: &Value| value.as_array().unwrap().clone();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let describe = |package: &Value| {
        let names = |is_ours: bool| {
            let deps = list(&package["dependencies"]);
            deps.iter()
                .filter(|dep| dep["path"].is_string() == is_ours)
                .map(|dep| text(&dep["name"]))
                .collect()
        };
        Crate {
            name: text(&package["name"]),
            dir: text(&package["manifest_path"]).rsplit('/').nth(1).unwrap().to_owned(),
            version: text(&package["version"]),
            is_binary: list(&package["targets"]).iter().any(|target| target["kind"][0] == "bin"),
            is_default: list(&metadata["workspace_default_members"]).contains(&package["id"]),
            ours: names(true),
            others: names(false),
        }
    };
    list(&metadata["packages"])
        .iter()
        .filter(|package| package["name"] != "e2e")
        .map(describe)
        .collect()
}

#[test]
fn every_crate_has_targets_that_agree_with_its_manifest() {
    let crates = crates();
    for Crate { name, dir, version, is_binary, ours, .. } in &crates {
        let build =
            source(&format!("crates/{dir}/BUILD.bazel")).split_whitespace().collect::<String>();
        let call = format!("{}_crate(name={name:?}", if *is_binary { "binary" } else { "library" });
        assert!(build.contains(&call), "crates/{dir}/BUILD.bazel lacks {call}");
        let label =
            |dep: &String| match &crates.iter().find(|other| other.name == *dep).unwrap().dir {
                dir if dir == dep => format!("//crates/{dir}"),
                dir => format!("//crates/{dir}:{dep}"),
            };
        let listed =
            build.split('"').filter(|word| word.starts_with("//crates/")).map(str::to_owned);
        assert_eq!(
            listed.collect::<BTreeSet<_>>(),
            ours.iter().map(label).collect(),
            "the deps of {name}"
        );
        assert!(source("crates/crate.bzl").contains(&format!("_VERSION = {version:?}")));
    }
}

#[test]
fn a_plain_cargo_build_makes_exactly_the_helpers_that_the_rules_run() {
    let built: BTreeSet<_> = crates()
        .into_iter()
        .filter(|package| package.is_default)
        .map(|package| package.name)
        .collect();
    assert_eq!(built, testkit::helper_names().unwrap().into_iter().collect());
}

#[test]
fn the_crates_use_only_the_layers_above_them() {
    for Crate { name, is_binary, ours, others, .. } in crates() {
        let allowed: &[&str] = match LIBRARIES.iter().position(|library| *library == name) {
            Some(position) => &LIBRARIES[..position],
            None if name == "testkit" => &[],
            None if name == "xtask" => &["testkit"],
            None if is_binary => &LIBRARIES,
            None => panic!("{name} has no place among the layers"),
        };
        assert!(ours.iter().all(|dep| allowed.contains(&&**dep)), "{name} uses {ours:?}");
        assert_eq!(
            others.contains("reqwest"),
            name == "tf-fetch",
            "only tf-fetch has an HTTP client"
        );
        assert!(name != "tf-manifest" || others.iter().all(|dep| dep == "serde"), "{others:?}");
    }
}

#[test]
fn only_the_engine_crate_knows_an_operating_system() {
    let is_product = |name: &str| {
        name.starts_with("crates/")
            && name.ends_with(".rs")
            && !["engine", "testkit", "xtask"].contains(&name.split('/').nth(1).unwrap())
    };
    for (name, text) in sources(is_product) {
        let code = text.split("#[cfg(test)]").next().unwrap();
        assert!(
            !["os::unix", "os::windows", "libc::"].iter().any(|path| code.contains(path)),
            "{name}"
        );
    }
}

#[test]
fn no_file_that_users_load_loads_a_compiler() {
    let files = sources(|name| {
        name.ends_with(".bzl") && (name.starts_with("terraform/") || name.starts_with("tofu/"))
    });
    assert!(files.len() > 30);
    for (name, text) in files {
        assert!(
            !["rules_rust", "rules_go", "gazelle"]
                .iter()
                .any(|module| text.contains(&format!("load(\"@{module}"))),
            "{name}"
        );
    }
}
