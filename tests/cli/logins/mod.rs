//! `env_from`. Unless a case says otherwise, the roots keep their state in the loopback `http` backend.

mod binaries;
mod recipes;
mod reviews;
mod stacks;

use crate::stacks::{APP, STACK, backend, build_stack};
use support::{Terminal, files_below, fixture::*};

/// Writes `//<name>:login.sh`, which notes its call in the file `logins` and then runs `script`.
fn write_login(context: &CliContext, name: &str, script: &str) {
    let note = r#"echo "$RULES_TERRAFORM_TARGET $1" >> "$BUILD_WORKSPACE_DIRECTORY/logins""#;
    context.write_script(&format!("{name}/login.sh"), &format!("{note}\n{script}"));
}

/// A script that prints `json`, with `$1` filled in.
fn printing(json: &str) -> String {
    format!("cat <<END\n{json}\nEND")
}

/// Writes `//<name>:run`, whose login runs `script`. Gives that binary, to declare it with more settings.
fn root(context: &CliContext, name: &str, main: &str, script: &str) -> Binary {
    context.root(name, &(backend(name) + main), Module::new());
    write_login(context, name, script);
    let binary = Binary::new(":module").env_from("login.sh");
    context.declare(&format!("//{name}:run"), binary.clone());
    binary
}

/// A resource whose creation runs `command`.
fn running(command: &str) -> String {
    format!(
        "resource \"terraform_data\" \"a\" {{\nprovisioner \"local-exec\" {{ command = {command:?} }}\n}}\n"
    )
}

/// The calls of all logins since the last time.
fn take_logins(context: &CliContext) -> Vec<String> {
    let notes = fs_err::read_to_string(context.path("logins")).unwrap_or_default();
    context.remove("logins");
    notes.lines().map(str::to_owned).collect()
}

#[track_caller]
fn assert_no_file_has(context: &CliContext, dir: &str, secret: &str) {
    let names = files_below(&context.path(dir));
    assert!(!names.is_empty());
    for name in names {
        assert!(!context.read(&format!("{dir}/{name}")).contains(secret), "{name} has {secret}");
    }
}
