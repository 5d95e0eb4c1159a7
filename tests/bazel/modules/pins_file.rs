//! `//terraform:lock` and the file of pins.

use super::{facts, write_app};
use crate::context::BazelContext;
use serde_json::json;
use support::remote_modules::{call_and_show, publish, text_output};

const FILE: &str = "$E_pins.json";

#[test]
fn lock_writes_checks_moves_and_mends_it_and_it_outlasts_another_bazel() {
    let context = &BazelContext::new("tofu");
    let release = |version: &str| publish(context, "held/vpc/null", version, &text_output(version));
    let lock =
        |flags: &str| context.bazel(&format!("run @rules_terraform//terraform:lock -- {flags}"));
    let plan = || context.bazel("run //app:run -- plan");
    release("1.0.0");
    write_app(context, &call_and_show("m", "held/vpc/null", "version = \"~> 1.0\""));
    // No provider lock, and no updater.
    context.package(
        "app",
        "$E_module(name = 'module', srcs = ['main.tf'], deps = ['@deps'])
         $E_binary(name = 'run', root = ':module')",
    );
    plan().passes();
    release("1.1.0");
    let before = context.read("MODULE.bazel.lock");
    lock("-check").fails().says("error: tofu_pins.json does not exist");
    assert_eq!(context.read("MODULE.bazel.lock"), before);
    lock("").passes().says("wrote tofu_pins.json");
    assert_eq!(facts(context), json!({"format": 1, "has_file": true}));
    lock("-check").passes();

    // Bazel empties a lock that another of its versions wrote.
    let hidden = context.server().home.join("output_base/MODULE.bazel.lock");
    for file in ["MODULE.bazel.lock", hidden.to_str().unwrap()] {
        context.edit(file, "\"lockFileVersion\": ", "\"lockFileVersion\": 1");
    }
    plan().passes().says("m = \"1.0.0\"");
    let first = context.read(FILE);

    context.bazel("RULES_TERRAFORM_UPGRADE= fetch //...").passes();
    lock("-upgrade //app/...").says("with a pattern only those that you name move");
    assert_eq!(context.read(FILE), first);
    context.bazel("RULES_TERRAFORM_UPGRADE=1 fetch //...").passes().says("1.0.0 -> 1.1.0");
    assert!(context.read(FILE).contains("\"1.1.0\""));
    release("1.2.0");
    lock("-upgrade").passes().says("1.1.0 -> 1.2.0");
    let last = context.read(FILE);
    release("1.3.0");

    context.write(FILE, &format!("<<<<<<< HEAD\n{first}=======\n{last}>>>>>>> other\n"));
    plan()
        .fails()
        .says("error: tofu_pins.json:1: ")
        .says("the pins have a merge conflict")
        .never_says("Traceback");
    lock("").passes().says("kept 1.2.0 and dropped 1.0.0");
    assert_eq!(context.read(FILE), last);

    // As `git checkout` would.
    context.write(FILE, &first);
    context.bazel("run --lockfile_mode=error //app:run -- plan").passes().says("m = \"1.0.0\"");
}
