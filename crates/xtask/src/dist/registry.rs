//! A Bazel registry that lists the releases in a directory. See <https://bazel.build/external/registry>.

use super::{Release, publish};
use anyhow::{Context, Result};
use serde_json::json;
use std::path::Path;

/// Where the registry is, beside the archives.
pub const DIRECTORY: &str = "registry";

/// Adds a release to the registry, and leaves the earlier ones as they are.
pub fn add(out: &Path, release: &Release) -> Result<()> {
    let registry = out.join(DIRECTORY);
    let module = registry.join("modules/rules_terraform");
    let dir = module.join(&release.version);
    fs_err::create_dir_all(&dir)?;

    let source = json!({
        "integrity": release.integrity,
        "strip_prefix": release.strip_prefix,
        "url": release.url,
    });
    publish(&dir.join("source.json"), format!("{source:#}\n").as_bytes())?;
    publish(&dir.join("MODULE.bazel"), &release.module_file)?;

    // The owner of the registry may have listed mirrors in this file.
    if !registry.join("bazel_registry.json").exists() {
        publish(&registry.join("bazel_registry.json"), b"{}\n")?;
    }
    list_version(&module.join("metadata.json"), &release.version)
}

/// Keeps whatever else the file says, such as which versions are yanked.
fn list_version(file: &Path, version: &str) -> Result<()> {
    let mut metadata = serde_json::Map::new();
    if file.exists() {
        metadata = serde_json::from_slice(&fs_err::read(file)?)
            .with_context(|| format!("{} is no JSON object; mend it", file.display()))?;
    }
    let versions = metadata.entry("versions").or_insert(json!([])).as_array_mut();
    let versions = versions
        .with_context(|| format!("the versions in {} are no list; mend it", file.display()))?;
    if !versions.contains(&json!(version)) {
        versions.push(json!(version));
    }
    Ok(fs_err::write(file, serde_json::to_string_pretty(&metadata)? + "\n")?)
}

/// One `--registry` replaces Bazel's default, so the lines name that again.
pub fn print_usage(url: &str, release: &Release) {
    println!(
        r#"# .bazelrc
common --registry={url}/{DIRECTORY}
common --registry=https://bcr.bazel.build

# MODULE.bazel
bazel_dep(name = "rules_terraform", version = {:?})"#,
        release.version
    );
}
