//! What `cargo xtask dist` does to a directory that already holds a release. `tests/bazel` installs from one.

use serde_json::json;
use support::{checkout::xtask, files_below};

#[test]
fn a_release_is_never_changed_by_a_later_one() {
    let (helpers, out) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let write_helpers = |content: &str| {
        for name in testkit::helper_names().unwrap() {
            fs_err::write(helpers.path().join(name), content).unwrap();
        }
    };
    let dist = |flags: &[&str]| {
        let (out, helpers) = (out.path().to_str().unwrap(), helpers.path().to_str().unwrap());
        xtask(&[&["dist", "--out", out, "--helpers", helpers], flags].concat())
    };
    let metadata = out.path().join("registry/modules/rules_terraform/metadata.json");
    let contents = || {
        let paths = files_below(out.path()).into_iter().map(|name| out.path().join(name));
        let lasting = paths.filter(|path| *path != metadata);
        Vec::from_iter(lasting.map(|path| (fs_err::read(&path).unwrap(), path)))
    };
    let version = concat!("rs.", env!("CARGO_PKG_VERSION"));

    dist(&["--only", "archive"]).fails().says("has no helpers");
    dist(&["--url", "files.example.com"]).fails().says("--url cannot be");
    write_helpers("first");
    dist(&[]).passes().says("--registry=file://");
    let first = contents();
    // The same sources give the same bytes.
    dist(&[]).passes();
    dist(&["--url", "https://elsewhere.test"]).fails().says("pass a higher --revision");
    write_helpers("second");
    dist(&[]).fails().says("pass a higher --revision");
    assert!(contents() == first);

    let yanked = json!({version: "too old"});
    fs_err::write(&metadata, json!({"versions": [version], "yanked_versions": yanked}).to_string())
        .unwrap();
    dist(&["--revision", "2"]).passes().says(&format!("version = \"{version}.2\""));
    let both = contents();
    assert!(first.iter().all(|file| both.contains(file)));
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&fs_err::read(&metadata).unwrap()).unwrap(),
        json!({"versions": [version, format!("{version}.2")], "yanked_versions": yanked})
    );
}
