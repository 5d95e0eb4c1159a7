use anyhow::{Context, Result, ensure};
use std::{path::Path, process::Command};
use testkit::{Toolbox, cargo, checkout, run};

const MACOS: &str = "aarch64-apple-darwin";

pub fn check(toolbox: &Toolbox, fix: bool) -> Result<()> {
    run(cargo().args(["fmt", "--all"]).args((!fix).then_some("--check")))?;

    let files = testkit::source_files()?;
    let starlark: Vec<_> = files
        .iter()
        .filter(|name| name.ends_with(".bzl") || name.ends_with(".bazel"))
        // What the release wrote must stay as it was.
        .filter(|name| !name.starts_with("tests/released/"))
        .collect();
    let buildifier = || {
        let mut command = Command::new(toolbox.program("buildifier"));
        // `//tofu` is meant to load the one implementation, which lives in `//terraform/private`.
        command.current_dir(checkout()).arg("-warnings=-bzl-visibility");
        command
    };
    if fix {
        run(buildifier().args(["-mode=fix", "-lint=fix"]).args(&starlark))?;
    }
    run(buildifier().args(["-mode=check", "-lint=warn"]).args(&starlark))?;

    let workflows = files.iter().filter(|name| name.starts_with(".github/workflows/"));
    run(actionlint(toolbox)?.current_dir(checkout()).args(workflows))?;
    check_example_workflows(toolbox)?;

    let go_dirs = ["./terraform/gazelle", "./tofu/gazelle", "./tests/gazelle"];
    let mode = if fix { "-w" } else { "-l" };
    let unformatted =
        toolbox.go("gofmt")?.arg(mode).args(go_dirs).arg("tests/provider").output()?;
    let said =
        String::from_utf8_lossy(&[unformatted.stdout, unformatted.stderr].concat()).into_owned();
    ensure!(said.is_empty(), "gofmt objects to:\n{said}");
    run(toolbox.go("go")?.arg("vet").args(go_dirs))?;
    run(toolbox.go("go")?.args(["vet", "-C", "tests/provider"]))?;

    run(&mut clippy(&["--workspace", "--all-targets"]))?;
    check_for_macos()
}

fn actionlint(toolbox: &Toolbox) -> Result<Command> {
    Ok(Command::new(toolbox.extra("ACTIONLINT")?.join("bin/actionlint")))
}

/// actionlint looks for the actions and workflows that a workflow calls from the top of a repository. So
/// it gets a copy of the example that looks like one.
fn check_example_workflows(toolbox: &Toolbox) -> Result<()> {
    let copy = tempfile::tempdir()?;
    testkit::copy_example("pipeline", copy.path())?;
    fs_err::create_dir(copy.path().join(".git"))?;
    let shellcheck = toolbox.extra("SHELLCHECK")?.join("bin/shellcheck");
    run(actionlint(toolbox)?.current_dir(copy.path()).arg("-shellcheck").arg(&shellcheck))
        .context("the workflows of examples/pipeline do not pass")?;

    let mut check_scripts = Command::new(shellcheck);
    for script in fs_err::read_dir(checkout().join("examples/pipeline/.github/scripts"))? {
        check_scripts.arg(script?.path());
    }
    run(&mut check_scripts)
}

fn clippy(selection: &[&str]) -> Command {
    let mut command = cargo();
    command.args(["clippy", "--locked"]).args(selection).args(["--", "--deny", "warnings"]);
    command
}

/// Runs clippy on the helpers as macOS would compile them. That needs no Mac, since nothing is linked.
fn check_for_macos() -> Result<()> {
    if cfg!(all(target_os = "macos", target_arch = "aarch64")) {
        // Clippy has just done so for the host.
        return Ok(());
    }
    install_macos_library()?;
    // ring's build script compiles C, which needs Apple's headers. Only a linker would read the
    // result, so the C compiler and the archiver may do nothing.
    let tools = ["CC", "AR"].map(|tool| (format!("{tool}_{MACOS}"), "true"));
    run(clippy(&["--target", MACOS]).envs(tools))
        .with_context(|| format!("the helpers do not pass clippy for {MACOS}"))
}

fn install_macos_library() -> Result<()> {
    if has_macos_library()? {
        return Ok(());
    }
    let advice = format!(
        "Rust's standard library for {MACOS} is missing. Install it with `rustup target add {MACOS}`, \
         or as rust-std-{MACOS} if your Rust is from conda-forge"
    );
    run(Command::new("rustup").args(["target", "add", MACOS])).context(advice.clone())?;
    // The Rust in use may not be rustup's.
    ensure!(has_macos_library()?, advice);
    Ok(())
}

fn has_macos_library() -> Result<bool> {
    let output = Command::new(std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()))
        .args(["--print", "target-libdir", "--target", MACOS])
        .output()
        .context("cannot start rustc")?;
    ensure!(output.status.success(), "rustc failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(Path::new(String::from_utf8(output.stdout)?.trim_end()).is_dir())
}
