//! Where an engine looks for its CLI configuration, and for the program that holds its tokens.

use super::Variables;
use std::path::{Path, PathBuf};
use tf_address::Version;
use tf_base::{Result, os};
use tf_config::{DiskTree, Tree};
use tf_protocol::Engine;

/// The files that the engine would read, weakest first.
pub fn configuration_files(engine: Engine, variables: &Variables) -> Result<Vec<PathBuf>> {
    let path = |name| variables.get(name).map(PathBuf::from);
    if let Some(only) = path("TF_CLI_CONFIG_FILE").or_else(|| path("TERRAFORM_CONFIG")) {
        return Ok(vec![only]);
    }
    let Some((home, directory)) = home_and_directory(variables) else { return Ok(Vec::new()) };
    let dialect = engine.dialect();
    let own_name = |&(on_unix, on_windows)| match os::FAMILY {
        os::Family::Unix => on_unix,
        os::Family::Windows => on_windows,
    };
    let mut files: Vec<_> =
        dialect.cli_config_files.iter().map(|names| home.join(own_name(names))).collect();
    let mut directories = vec![directory];
    if let (Some((directory, name)), Some(base)) = (dialect.xdg_config, path("XDG_CONFIG_HOME")) {
        files.push(base.join(directory).join(name));
        directories.push(base.join(directory));
    }
    // Of each list, only the first that exists counts.
    let mut found = Vec::from_iter(files.into_iter().find(|file| file.is_file()));
    if let Some(directory) = directories.iter().find(|directory| directory.is_dir()) {
        let is_fragment = |name: &String| name.ends_with(".tfrc") || name.ends_with(".tfrc.json");
        let names = sorted_names(directory)?.into_iter().filter(is_fragment);
        found.extend(names.map(|name| directory.join(name)));
    }
    Ok(found)
}

/// The newest `terraform-credentials-<name>` among the engine's plugins. Its version follows `_v`.
pub fn credentials_helper(
    engine: Engine,
    variables: &Variables,
    name: &str,
) -> Result<Option<PathBuf>> {
    let mut tops = Vec::from_iter(home_and_directory(variables).map(|(_, directory)| directory));
    if let (Some((directory, _)), Some(base)) =
        (engine.dialect().xdg_config, variables.get("XDG_DATA_HOME"))
    {
        tops.push(Path::new(base).join(directory));
    }
    let subdirs = ["plugins".to_owned(), format!("plugins/{}", os::host_platform())];
    let directories = tops.iter().flat_map(|top| subdirs.iter().map(|subdir| top.join(subdir)));

    let wanted = format!("terraform-credentials-{name}");
    let mut newest: Option<(Option<Version>, PathBuf)> = None;
    for directory in directories.filter(|directory| directory.is_dir()) {
        for file in sorted_names(&directory)? {
            let stem = file.trim_end_matches(".exe").to_lowercase();
            let (stem, version) = stem.split_once("_v").unwrap_or((&stem, ""));
            let version = Version::parse_lenient(version.split("_x").next().unwrap_or("")).ok();
            if stem == wanted && newest.as_ref().is_none_or(|(best, _)| version > *best) {
                newest = Some((version, directory.join(file)));
            }
        }
    }
    Ok(newest.map(|(_, program)| program))
}

fn home_and_directory(variables: &Variables) -> Option<(PathBuf, PathBuf)> {
    let (variable, name) = match os::FAMILY {
        os::Family::Unix => ("HOME", ".terraform.d"),
        os::Family::Windows => ("APPDATA", "terraform.d"),
    };
    let home = Path::new(variables.get(variable)?);
    Some((home.to_owned(), home.join(name)))
}

fn sorted_names(directory: &Path) -> Result<Vec<String>> {
    let mut names = DiskTree(directory.to_owned()).list("")?;
    names.sort();
    Ok(names)
}
