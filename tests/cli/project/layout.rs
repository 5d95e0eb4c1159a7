//! What can be checked of the `rules_rust` build without building it, and the crates' layers.

use serde_json::Value;
use std::collections::BTreeSet;
use support::{
    Outcome,
    checkout::{source, sources},
};

/// Each may use only those before it.
const LIBRARIES: [&str; 17] = [
    "tf-base",
    "tf-relay",
    "tf-address",
    "tf-protocol",
    "tf-lockfile",
    "tf-config",
    "tf-engine",
    "tf-secrets",
    "tf-root",
    "tf-workspace",
    "tf-units",
    "tf-repo",
    "tf-stage",
    "tf-member",
    "tf-deploy",
    "tf-evidence",
    "tf-terragrunt",
];

/// Pairs of a crate and a library before it that it still must not use.
const KEPT_APART: [(&str, &str); 12] = [
    ("tf-config", "tf-lockfile"),
    ("tf-workspace", "tf-engine"),
    ("tf-stage", "tf-config"),
    ("tf-stage", "tf-engine"),
    ("tf-stage", "tf-lockfile"),
    ("tf-stage", "tf-workspace"),
    ("tf-stage", "tf-root"),
    ("tf-member", "tf-stage"),
    ("tf-member", "tf-root"),
    ("tf-terragrunt", "tf-evidence"),
    ("tf-stack", "tf-deploy"),
    ("tf-stack", "tf-terragrunt"),
];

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
        for dep in &ours {
            assert!(!KEPT_APART.contains(&(&name, dep)), "{name} must not use {dep}");
        }
        assert!(
            !name.starts_with("tf-") || !others.contains("anyhow"),
            "{name} has a second error type"
        );
    }
}

/// The product's source files that have `pattern` outside their tests and comments.
fn files_with(pattern: &str) -> Vec<String> {
    let is_product = |name: &str| {
        name.starts_with("crates/")
            && name.contains("/src/")
            && name.ends_with(".rs")
            && !name.starts_with("crates/testkit/")
            && !name.starts_with("crates/xtask/")
    };
    let pattern = regex_lite::Regex::new(pattern).unwrap();
    let mut found = Vec::new();
    for (name, text) in sources(is_product) {
        let code = text.split("#[cfg(test)]").next().unwrap();
        if code.lines().any(|line| !line.trim_start().starts_with("//") && pattern.is_match(line)) {
            found.push(name);
        }
    }
    found
}

#[test]
fn each_rule_has_one_home() {
    for (what, pattern, home) in [
        (
            "knows an operating system",
            r"os::(unix|windows)|libc::|cfg!?\(.*(unix|windows|target_)",
            "crates/base/src/os/",
        ),
        ("renders an error", r#"\bfix: |"error: \{"#, "crates/base/src/"),
        (
            "compares engines",
            r"[=!]= Engine::(Terraform|Tofu)|(Self|Engine)::Tofu\)? =>",
            "crates/protocol/src/engine.rs",
        ),
        ("writes the mask of a secret", r#""\(redacted\)"#, "crates/secrets/src/"),
        (
            "splits the flags of an apply",
            r"flags::counts_for_saved_plan",
            "crates/engine/src/args/steps.rs",
        ),
        ("makes an approved plan", r"ApprovedPlan\(", "crates/deploy/src/change/approve.rs"),
        (
            "names a review's files",
            r#""(review|progress|summary)\.json""#,
            "crates/stack/src/review/store.rs",
        ),
        ("lists source suffixes", r#""\.(tofu|tf\.json)"#, "crates/protocol/src/engine.rs"),
        ("recognises state by name", r#""\.tfstate""#, "crates/protocol/src/names.rs"),
        ("redacts a URL", r"[^.\w]redact\((address|&\w+[.)])", "crates/address/src/safe_url.rs"),
    ] {
        let mut files = files_with(pattern);
        // The relay does not exist on every system.
        files.retain(|name| !name.starts_with("crates/relay/src/"));
        assert!(!files.is_empty(), "no code {what}");
        assert!(files.iter().all(|name| name.starts_with(home)), "only {home} {what}: {files:?}");
    }
}

#[test]
fn the_pure_libraries_stay_pure() {
    let starts_processes = files_with(r"\.(spawn|status|output)\(\)|spawn_sheltered");
    assert!(starts_processes.iter().any(|name| name.starts_with("crates/stage/")));
    for name in starts_processes {
        assert!(!is_in(&name, &["engine", "config"]), "{name}");
    }
    for name in files_with(r"fs_err|std::(fs|net|env|process)") {
        assert!(!is_in(&name, &["address", "protocol", "secrets", "root"]), "{name}");
    }
    for name in files_with(r"EngineEnv::(default|for_|hermetic)|DiskTree") {
        assert!(!is_in(&name, &["secrets", "root"]), "{name}");
    }
}

#[test]
fn generate_decides_without_files_or_build_text() {
    let in_step = |step: &str, pattern: &str| {
        let mut files = files_with(pattern);
        files.retain(|name| name.starts_with(&format!("crates/generate/src/{step}")));
        files.retain(|name| !name.ends_with("/cases.rs"));
        files
    };
    let files = r"fs_err|std::(fs|path|env|process)|files::(read|write)|\.top\b|real_path|ignored_by|scan_also";
    let build_text = r"starlark|\.build_file|\.statements\(|\.calls\(|declared_unit";
    for pattern in [files, build_text] {
        assert!(!in_step("scan/", pattern).is_empty());
        assert_eq!(in_step("decide/", pattern), [""; 0]);
    }
    // Each step knows only those before it.
    assert_eq!(in_step("rule.rs", r"\b(crate|super)::"), [""; 0]);
    assert_eq!(in_step("scan/", r"\b(decide|write)::"), [""; 0]);
    assert_eq!(in_step("decide/", r"\bwrite::"), [""; 0]);
}

fn is_in(file: &str, crates: &[&str]) -> bool {
    crates.iter().any(|name| file.starts_with(&format!("crates/{name}/")))
}

#[test]
fn no_common_path_of_a_run_asks_whether_it_is_a_unit_or_on_hcp() {
    let in_runs = |pattern| {
        let mut files = files_with(pattern);
        files.retain(|name| is_in(name, &["deploy", "run", "member", "root", "secrets"]));
        files
    };
    assert_eq!(in_runs(r"manifest\.unit"), [""; 0]);
    // The engine itself treats a migration to or from a `cloud` block differently.
    assert_eq!(in_runs(r#"== "(cloud|remote)""#), ["crates/run/src/in_place/migration.rs"]);
}

#[test]
fn the_rules_and_the_helpers_agree_on_source_suffixes() {
    let lists = |name: &str, marker: &str| -> Vec<String> {
        let text = source(name);
        let lines = text.lines().filter(|line| line.contains(marker));
        lines
            .map(|line| line[line.find('[').unwrap()..=line.find(']').unwrap()].to_owned())
            .collect()
    };
    let in_rules = lists("terraform/private/engines.bzl", " = _engine(");
    assert_eq!(in_rules.len(), 2);
    assert_eq!(in_rules, lists("crates/protocol/src/engine.rs", "source_suffixes: &["));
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
