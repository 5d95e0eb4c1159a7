//! No file of ours keeps a secret after `kill -9`.

#![cfg(target_os = "linux")]

use super::{remote_states::*, *};
use crate::stacks::waiting_script;
use std::path::Path;
use support::{prefixed, send, start_in_own_group};

with_both_engines!(a_killed_run_leaves_no_secret, no_file_holds_the_credentials_of_a_remote_state);

/// The real files below `dir` that hold a secret or are a plan. Links are not followed.
pub fn files_with_secrets(dir: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(dir).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    let with_secrets = files.filter(|file| {
        let content = fs_err::read(file.path()).unwrap_or_default();
        content.starts_with(b"PK") || String::from_utf8_lossy(&content).contains(SECRET)
    });
    with_secrets.map(|file| file.path().display().to_string()).collect()
}

fn a_killed_run_leaves_no_secret(context: &CliContext) {
    let variables =
        "variable \"piped\" { sensitive = true }\nvariable \"input\" { sensitive = true }\n";
    root(context, "app", &format!("{variables}resource \"terraform_data\" \"a\" {{}}"));
    context.write("backend.hcl", "username = \"me\"\npassword = \"Hunter-backend\"\n");
    let binary = Binary::new(":module").input("input", "Hunter-input");
    context.declare(APP, binary.backend_config_file("//:backend.hcl"));
    context.write("piped", "piped = \"Hunter-piped\"\n");
    // The engine does its work, and then waits to be killed if its command is the chosen one.
    let (stop, wait) = (context.path("stop"), waiting_script(context, "stopped", "true"));
    context.wrap_engine(&format!(
        "engine \"$@\"; code=$?\nif [ \"$1\" = \"$(cat {0})\" ]; then echo $$ $PPID > {0}.ids; pwd > {0}.dir; {wait}; fi\nexit $code",
        stop.display()
    ));
    build_stack(context, &["app"]);
    context.build(APP);
    let temporary = context.scratch.path().join("tmp");
    fs_err::create_dir(&temporary).unwrap();

    let piped = context.path("piped").display().to_string();
    let mut left = Vec::new();
    for (target, command) in [
        (APP, "init"),
        (STACK, "init"),
        (STACK, "state"),
        (STACK, "plan"),
        (STACK, "show"),
        (STACK, "apply"),
        (APP, "apply"),
    ] {
        context.write("stop", command);
        context.remove("stopped");
        let line = format!("TMPDIR={} apply -auto-approve", temporary.display());
        let shell = ["bash", "-c", "exec \"$@\" -var-file=<(cat \"$0\")", &piped];
        let mut child = start_in_own_group(prefixed(&shell, &context.binary(target, &line)));
        while !context.path("stopped").exists() {
            if child.try_wait().unwrap().is_some() {
                panic!("{}", Outcome::from_output(command, &child.wait_with_output().unwrap()));
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        send(&child, libc::SIGKILL, true);
        // A stack's members and the engines lead groups of their own.
        for id in context.read("stop.ids").split_whitespace().rev() {
            // SAFETY: these are the waiting engine and the runner that has started it.
            unsafe { libc::kill(id.parse().unwrap(), libc::SIGKILL) };
        }
        child.wait().unwrap();
        let work_dir = context.read("stop.dir");
        let stage = Path::new(work_dir.trim()).ancestors().nth(2).unwrap();
        for dir in [&temporary, context.home.path(), stage] {
            left.extend(
                files_with_secrets(dir)
                    .into_iter()
                    .map(|file| format!("{target} {command}: {file}")),
            );
        }
    }
    assert_eq!(left, [""; 0]);
}

fn no_file_holds_the_credentials_of_a_remote_state(context: &CliContext) {
    root(context, "net", UPSTREAM);
    natively(context, "net", "apply -auto-approve").passes();
    let login = "config = { username = \"me\", password = var.password,";
    let read = reading_root("net").replace("config = {", login);
    root(context, "app", &format!("variable \"password\" {{}}\n{read}{USES_BOTH}"));
    // `grep -r` follows no link, so it finds what a kill after each command would leave.
    context.wrap_engine(&format!(
        "engine \"$@\"; code=$?\ngrep -rl {SECRET} \"$HOME\" >> {}\nexit $code",
        context.path("found").display()
    ));
    build_stack(context, &["app"]);
    masked(context, STACK, "TF_VAR_password=Hunter-22 plan").exits(0).shows(ONLY_KEY_MASKED);
    assert_eq!(context.read("found"), "");
}
