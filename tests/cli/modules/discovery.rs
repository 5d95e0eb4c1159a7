//! What `tf-fetch` makes of a `discover` tag's directories, and how it notices that they have changed.

use super::resolve_request;
use serde_json::{Value, json};
use std::os::unix::fs::symlink;
use support::{Outcome, fixture::CliContext, remote_modules::call};
use testkit::Response;

fn discover_request(context: &CliContext, dirs: &[&str]) -> Value {
    let mut request = resolve_request(context);
    request["tags"][0]["dirs"] = json!(dirs);
    request["tags"][0]["roots"] = json!([]);
    request
}

fn try_job(context: &CliContext, job: &str, request: &Value) -> Result<Value, Outcome> {
    context.run_fetch_job(&context.output_base().join("extension"), job, request)
}

#[track_caller]
fn job(context: &CliContext, job: &str, request: &Value) -> Value {
    try_job(context, job, request).unwrap_or_else(|outcome| panic!("{job} failed: {outcome}"))
}

/// The packages of the hub, and the warnings as one text.
fn discover(context: &CliContext, dirs: &[&str]) -> (Vec<String>, String) {
    context.take_fetch_messages();
    let plan = job(context, "resolve", &discover_request(context, dirs));
    let (hubs, warnings) = (plan["hubs"].as_array().unwrap(), context.take_fetch_messages());
    (hubs.iter().map(|hub| hub["package"].as_str().unwrap().to_owned()).collect(), warnings)
}

/// Evaluates the extension, and saves what it listed under the token `saved`.
fn resolve_and_save(context: &CliContext, dirs: &[&str]) {
    let plan = job(context, "resolve", &discover_request(context, dirs));
    let request = json!({
        "directories": plan["watch"]["directories"],
        "record": context.output_base().join("record.json"),
        "token": "saved",
    });
    job(context, "save-listings", &request);
}

fn has_changed(context: &CliContext) -> bool {
    let record = json!(context.output_base().join("record.json"));
    job(context, "compare-listings", &record)["token"] != "saved"
}

#[test]
fn a_root_that_appears_during_a_fetch_counts_as_a_change() {
    let context = &CliContext::new("terraform");
    context.write("live/a/main.tf", &call("m", "slow/m/null", ""));
    let late = context.path("live/late");
    context.remote.intercept(move |_| {
        fs_err::create_dir_all(&late).unwrap();
        fs_err::write(late.join("main.tf"), "").unwrap();
        Some(Response::status(404))
    });
    resolve_and_save(context, &["live"]);
    assert!(context.path("live/late").exists());
    assert!(has_changed(context));
}

#[test]
fn a_missing_entry_is_empty_and_watched_and_gets_a_warning() {
    let context = &CliContext::new("terraform");
    context.write("live/a/main.tf", "");
    context.write("more/notes.txt", "");
    let dirs = ["live", "more/deep/er"];
    let (packages, warnings) = discover(context, &dirs);
    assert_eq!(packages, ["live/a"]);
    snapshot!(context, warnings, @r#"
    rules_terraform: warning: [ENGINE].discover "deps" names "more/deep/er", which is no directory of the workspace
      fix: if it should be there, give its path from the workspace's top
    "#);

    resolve_and_save(context, &dirs);
    assert!(!has_changed(context));
    context.write("more/deep/er/main.tf", "");
    assert!(has_changed(context));
}

#[test]
fn an_entry_outside_the_workspace_is_an_error() {
    let context = &CliContext::new("terraform");
    for dir in ["../live", "/live"] {
        let outcome = try_job(context, "resolve", &discover_request(context, &[dir])).unwrap_err();
        outcome.says("which is no directory of the workspace");
    }
}

#[test]
fn an_entry_behind_a_link_gets_a_warning_with_its_real_path() {
    let context = &CliContext::new("terraform");
    context.write("real/a/main.tf", "");
    symlink("real", context.path("link")).unwrap();
    symlink(".", context.path("top")).unwrap();
    symlink(context.home.path(), context.path("outside")).unwrap();
    let (packages, warnings) = discover(context, &["link", "link/a", "top", "outside"]);
    assert!(packages.is_empty());
    snapshot!(context, warnings, @r#"
    rules_terraform: warning: [ENGINE].discover "deps" finds nothing in "link", because it does not follow the link "link"
      fix: give "real" instead
    rules_terraform: warning: [ENGINE].discover "deps" finds nothing in "link/a", because it does not follow the link "link"
      fix: give "real/a" instead
    rules_terraform: warning: [ENGINE].discover "deps" finds nothing in "top", because it does not follow the link "top"
      fix: give "." instead
    rules_terraform: warning: [ENGINE].discover "deps" finds nothing in "outside", because it does not follow the link "outside"
      fix: the link leads out of the workspace, so move the directory in, or use a deps tag
    "#);
}

#[test]
fn a_failure_of_git_is_an_error_and_hides_no_directory() {
    let context = &CliContext::new("terraform");
    context.write(".gitignore", "vendor/\n");
    context.write("vendor/main.tf", "");
    for line in ["init --quiet", "add --force vendor"] {
        Outcome::of(&mut context.command("git", line)).passes();
    }
    assert_eq!(discover(context, &["."]).0, ["vendor"]);
    context.write(".git/index", "damaged");
    let failed = try_job(context, "resolve", &discover_request(context, &["."])).unwrap_err();
    failed.says("cannot tell which files git tracks").says("index");
}

#[test]
fn a_directory_that_cannot_be_read_fails_lock_and_loses_no_pin() {
    let context = &CliContext::new("terraform");
    support::remote_modules::publish(context, "acme/a/null", "1.0.0", "");
    context.write("app/main.tf", &call("a", "acme/a/null", ""));
    let lock = |action| super::lock_with(context, action, discover_request(context, &["."]));
    lock("write");
    let pins = context.read("terraform_pins.json");
    assert!(pins.contains("acme/a/null"));
    fs_err::write(context.path("app/.gitignore"), b"\xff\xfea\0").unwrap();
    for action in ["write", "check"] {
        assert!(lock(action).contains("error: cannot read app/.gitignore"));
        assert_eq!(context.read("terraform_pins.json"), pins);
    }
}
