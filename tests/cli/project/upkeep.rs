//! The chores of `cargo xtask`.

use serde_json::json;
use support::{
    TOOLBOX,
    checkout::{source, xtask},
};
use testkit::{Remote, Response};

#[test]
fn the_version_tables_gain_the_newest_releases_and_lose_none() {
    let (remote, out) = (Remote::start(&TOOLBOX).unwrap(), tempfile::tempdir().unwrap());
    let refresh = || {
        xtask(&["versions", "--prefix", &remote.url("/"), "--out", out.path().to_str().unwrap()])
    };
    let publish = |engine: &str, site: &str, version: &str| {
        let platforms = [
            "darwin_amd64",
            "darwin_arm64",
            "linux_386",
            "linux_amd64",
            "linux_arm64",
            "windows_amd64",
        ];
        let sums = platforms
            .map(|platform| format!("{}  {engine}_{version}_{platform}.zip\n", "ab".repeat(32)));
        remote.serve(
            &format!("{site}{version}/{engine}_{version}_SHA256SUMS"),
            Response::bytes(sums.concat()),
        );
    };
    let (hashicorp, github) =
        ("/releases.hashicorp.com/terraform/", "/github.com/opentofu/opentofu/releases/download/v");
    let index = json!({"versions": {"9.9.0": {}, "9.10.0": {}, "9.11.0-rc1": {}, "9.8.0": {}, "9.7.0": {}}});
    remote.serve(&format!("{hashicorp}index.json"), Response::json(&index));
    ["9.8.0", "9.9.0", "9.10.0"]
        .iter()
        .for_each(|version| publish("terraform", hashicorp, version));
    refresh().fails().says("cannot get").says("api.json");

    let list = |version: &str| {
        remote.serve(
            "/get.opentofu.org/tofu/api.json",
            Response::json(&json!({"versions": [{"id": version}]})),
        );
        publish("tofu", github, version);
    };
    list("1.13.1");
    refresh().fails().says("tofu_1.13.1_SHA256SUMS differs");
    assert_eq!(support::files_below(out.path()), [""; 0]);

    list("8.0.0");
    let tools: serde_json::Map<_, _> = serde_json::from_str(&source(testkit::TOOLS_TABLE)).unwrap();
    for tool in tools.values() {
        let repository = tool["repository"].as_str().unwrap();
        let latest = format!("/api.{}/releases/latest", repository.replacen('/', "/repos/", 1));
        remote.serve(&latest, Response::json(&json!({"tag_name": "v7.0.0"})));
        for version in [tool["default_version"].as_str().unwrap(), "7.0.0"] {
            let named =
                |name: &serde_json::Value| name.as_str().unwrap().replace("{version}", version);
            let sums = tool["files"].as_object().unwrap().iter().map(|(platform, file)| {
                let shipped = tool["checksums"][version][platform].as_str();
                format!("{}  {}\n", shipped.unwrap_or(&"cd".repeat(32)), named(file))
            });
            let list = format!(
                "/{repository}/releases/download/v{version}/{}",
                named(&tool["checksums_file"])
            );
            remote.serve(&list, Response::bytes(sums.collect::<String>()));
        }
    }
    refresh().passes();
    let table = fs_err::read(out.path().join(testkit::TOOLS_TABLE)).unwrap();
    let tflint = serde_json::from_slice::<serde_json::Value>(&table).unwrap()["tflint"].take();
    assert_eq!(tflint["default_version"], "7.0.0");
    assert_eq!(tflint["checksums"]["7.0.0"]["linux_amd64"], "cd".repeat(32));
    assert!(tflint["checksums"][tools["tflint"]["default_version"].as_str().unwrap()].is_object());
    for (engine, default, added) in [("terraform", "9.10.0", 3), ("tofu", "8.0.0", 1)] {
        let name = format!("{engine}/private/versions.bzl");
        let (old, new) = (source(&name), fs_err::read_to_string(out.path().join(&name)).unwrap());
        assert!(new.contains(&format!("DEFAULT_VERSION = {default:?}")));
        assert!(
            new.contains(old.split_once("CHECKSUMS").unwrap().1.trim_end_matches("}\n")),
            "{new}"
        );
        assert_eq!(new.matches(&"ab".repeat(32)).count(), added * 5);
    }
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_release_is_refused_if_it_needs_a_newer_c_library_than_the_manual_says() {
    let floor = "2.17";
    assert!(source("docs/installing.md").contains(&format!("glibc {floor} or later")));
    assert!(source(".github/workflows/release.yaml").contains(&format!("GLIBC: \"{floor}\"")));

    // Any small program will do in place of the helpers.
    let dir = tempfile::tempdir().unwrap();
    for name in testkit::helper_names().unwrap() {
        fs_err::copy("/bin/true", dir.path().join(name)).unwrap();
    }
    let dir = dir.path().to_str().unwrap();
    let dist = |glibc| {
        xtask(&["dist", "--only", "helpers", "--helpers", dir, "--out", dir, "--glibc", glibc])
    };
    dist("2.1").fails().says("would not run on glibc 2.1, because it needs 2.");
    dist("2.100").passes();
}
