//! A Bazel registry on disk that lets Bazel work without the Central Registry.
//!
//! A module that is declared but never loaded costs nothing, so most are empty. `platforms` is the
//! real one, which Bazel carries inside its own executable.

use anyhow::Result;
use serde_json::json;
use std::{io::Read, path::Path};
use zip::ZipArchive;

const PLATFORMS: &str = r#"
host_platform = use_extension("//host:extension.bzl", "host_platform")
use_repo(host_platform, "host_platform")
"#;

/// What Bazel 8 asks for in a built-in module that has no file, `local_config_platform`.
const OF_BAZEL_8: &str = "\nbazel_dep(name = \"platforms\", version = \"0.0.7\")\n";

/// The only symbols that Bazel's test tooling and the rules load from other modules.
const STAND_INS: [(&str, &str, &str); 2] =
    [("rules_shell", "shell/", "sh_binary"), ("bazel_skylib", "", "bzl_library")];

pub fn write(registry: &Path, bazel: &Path) -> Result<()> {
    let mut bazel = ZipArchive::new(fs_err::File::open(bazel)?)?;
    let mut read = |name: &str| {
        let mut text = String::new();
        bazel.by_name(name)?.read_to_string(&mut text)?;
        anyhow::Ok(text)
    };
    // Rewriting a file would make every running Bazel fetch its module again.
    let put = |name: &str, text: &str| {
        let path = registry.join(name);
        if fs_err::read_to_string(&path).ok().as_deref() != Some(text) {
            fs_err::create_dir_all(path.with_file_name(""))?;
            fs_err::write(path, text)?;
        }
        anyhow::Ok(())
    };

    put("bazel_registry.json", &json!({"module_base_path": "modules"}).to_string())?;
    let declarations = read("embedded_tools/MODULE.bazel")?
        + OF_BAZEL_8
        + &fs_err::read_to_string(crate::checkout().join("MODULE.bazel"))?;
    for line in declarations.lines().filter(|line| line.starts_with("bazel_dep(")) {
        let [_, name, _, version, ..] = line.split('"').collect::<Vec<_>>()[..] else { continue };
        let dir = format!("modules/{name}/{version}");
        let extra = if name == "platforms" { PLATFORMS } else { "" };
        put(
            &format!("{dir}/MODULE.bazel"),
            &format!("module(name = {name:?}, version = {version:?})\n{extra}"),
        )?;
        put(
            &format!("{dir}/source.json"),
            &json!({"type": "local_path", "path": format!("{name}/{version}")}).to_string(),
        )?;
        if name == "platforms" {
            for file in [
                "BUILD",
                "os/BUILD",
                "cpu/BUILD",
                "host/BUILD",
                "host/constraints.bzl",
                "host/extension.bzl",
            ] {
                put(&format!("{dir}/{file}"), &read(&format!("platforms/{file}"))?)?;
            }
        }
        for (_, package, symbol) in STAND_INS.iter().filter(|(module, ..)| *module == name) {
            let body = "native.filegroup(name = name, srcs = srcs + deps, visibility = visibility)";
            let text = format!(
                "def {symbol}(name, srcs = [], deps = [], visibility = None, **_):\n    {body}\n"
            );
            put(&format!("{dir}/{package}BUILD"), "")?;
            put(&format!("{dir}/{package}{symbol}.bzl"), &text)?;
        }
    }
    Ok(())
}
