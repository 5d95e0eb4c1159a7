//! Reads an engine's version from a configuration file of mise.

use crate::version_files::NamedVersion;
use tf_base::{Place, Result, problem};
use tf_protocol::Engine;
use toml::de::{DeTable, DeValue};

/// The directory whose `*.toml` files mise reads in order of name, before all of [`FILES`].
pub const FRAGMENTS_DIR: &str = ".config/mise/conf.d";

/// The later one wins. Files such as `mise.local.toml` are one person's own, and do not count.
pub const FILES: [&str; 7] = [
    ".config/mise/config.toml",
    ".config/mise/mise.toml",
    ".config/mise.toml",
    ".mise/config.toml",
    "mise/config.toml",
    "mise.toml",
    ".mise.toml",
];

pub fn read(engine: Engine, file: &str, text: &str) -> Result<Option<NamedVersion>> {
    let place = |offset: usize| {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Place { file: file.to_owned(), line }
    };
    let document = DeTable::parse(text).map_err(|error| {
        problem!("cannot read the version of {engine}: {}", error.message())
            .at(place(error.span().map_or(0, |span| span.start)))
            .fix("correct the TOML")
    })?;
    let tools = document.get_ref().get("tools").and_then(|tools| tools.get_ref().as_table());
    let Some((name, value)) =
        tools.into_iter().flatten().find(|(name, _)| is_engine(engine, name.get_ref()))
    else {
        return Ok(None);
    };
    let place = place(name.span().start);
    match version_in(value.get_ref()) {
        Some(version) => Ok(Some(NamedVersion { text: version.to_owned(), place })),
        None => Err(problem!("this names no version of {engine}")
            .at(place)
            .fix("write one in quotes, such as \"1.9.8\"")),
    }
}

/// Whether a tool is the engine, by any backend: `terraform`, `aqua:hashicorp/terraform`,
/// `asdf:asdf-community/asdf-opentofu` or `github:opentofu/opentofu[exe=tofu]`.
pub fn is_engine(engine: Engine, tool: &str) -> bool {
    let without_options = tool.split('[').next().unwrap_or(tool);
    let name = without_options.rsplit([':', '/']).next().unwrap_or(tool);
    let name = ["asdf-", "mise-", "vfox-"]
        .into_iter()
        .find_map(|plugin| name.strip_prefix(plugin))
        .unwrap_or(name);
    name == engine.dialect().package_name || name == engine.name()
}

/// Of several versions, mise runs the first.
fn version_in<'a>(value: &'a DeValue) -> Option<&'a str> {
    match value {
        DeValue::String(text) => text.split_whitespace().next(),
        DeValue::Array(items) => version_in(items.first()?.get_ref()),
        DeValue::Table(options) => version_in(options.get("version")?.get_ref()),
        _ => None,
    }
}
