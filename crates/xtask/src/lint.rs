use anyhow::Result;
use std::process::Command;
use testkit::{Toolbox, cargo, checkout, run};

pub fn check(toolbox: &Toolbox, fix: bool) -> Result<()> {
    run(cargo().args(["fmt", "--all"]).args((!fix).then_some("--check")))?;

    let mut starlark = Vec::new();
    let is_source = |name: &str| name != "target" && name != ".git" && !name.starts_with("bazel-");
    for entry in walkdir::WalkDir::new(checkout())
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || is_source(&entry.file_name().to_string_lossy()))
    {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "bzl" || extension == "bazel") {
            starlark.push(path);
        }
    }
    let buildifier = || {
        let mut command = Command::new(toolbox.program("buildifier"));
        // `//tofu` is meant to load the one implementation, which lives in `//terraform/private`.
        command.arg("-warnings=-bzl-visibility");
        command
    };
    if fix {
        run(buildifier().args(["-mode=fix", "-lint=fix"]).args(&starlark))?;
    }
    run(buildifier().args(["-mode=check", "-lint=warn"]).args(&starlark))?;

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
