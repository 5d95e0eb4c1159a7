use anyhow::Result;
use std::process::Command;
use testkit::{Toolbox, cargo, checkout, run};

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

    let workflows = files.iter().filter(|name| name.contains(".github/workflows/"));
    run(Command::new(toolbox.extra("ACTIONLINT")?.join("bin/actionlint"))
        .current_dir(checkout())
        .args(workflows))?;

    let go_dirs = ["./terraform/gazelle", "./tofu/gazelle", "./tests/gazelle"];
    let unformatted =
        toolbox.go("gofmt")?.arg(if fix { "-w" } else { "-l" }).args(go_dirs).output()?;
    let said =
        String::from_utf8_lossy(&[unformatted.stdout, unformatted.stderr].concat()).into_owned();
    anyhow::ensure!(said.is_empty(), "gofmt objects to:\n{said}");
    run(toolbox.go("go")?.arg("vet").args(go_dirs))?;

    run(cargo().args([
        "clippy",
        "--locked",
        "--workspace",
        "--all-targets",
        "--",
        "--deny",
        "warnings",
    ]))
}
