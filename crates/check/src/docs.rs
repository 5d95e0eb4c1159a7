//! Runs terraform-docs on a staged module, and compares its output file with the committed one or
//! writes it back.

use crate::{
    format::print_diff,
    staged::{self, ConfigRequest, StagedModule},
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{path::Path, process::Stdio};
use tf_address::path;
use tf_base::{Context, Label, Place, Result, console, files, problem, text};
use tf_config::{DiskTree, Tree};
use tf_workspace::{ConfiguredTool, Launch};

#[derive(Deserialize)]
pub struct Request {
    stage: staged::Request,
    config: Option<ConfigRequest>,
    /// Present for a test.
    updater: Option<Label>,
}

/// Stands above the generated text, unless the configuration has a template of its own.
const MARKER: &str = "BEGIN_TF_DOCS";

/// The configuration for one module.
struct Config {
    settings: Value,
    /// The output file, from the module's directory.
    document: String,
    /// Whether it was found in a directory above.
    is_inherited: bool,
}

pub fn run(launch: &Launch, request: &Request) -> Result<i32> {
    let staged = StagedModule::create(launch, &request.stage)?;
    // The updater must also see the documents that nothing declares.
    let committed_dir = match request.updater {
        Some(_) => staged.dir.clone(),
        None => launch.require_workspace()?.join(staged.source_path(".")),
    };
    let Config { settings, document, is_inherited } =
        read_config(&staged, request.config.as_ref(), &committed_dir)?;
    let (name, in_stage) = (staged.source_path(&document), staged.dir.join(&document));

    let committed = committed_dir.join(&document);
    let original = files::read_if_present(&committed)?.unwrap_or_default();
    let before = str::from_utf8(text::without_bom(&original))
        .with_context(|| format!("cannot read {name}"))
        .fix("save it as UTF-8")?
        .replace("\r\n", "\n");
    files::create_parent(&in_stage)?;
    if !before.is_empty() {
        files::write(&in_stage, before.as_bytes(), false)?;
    }

    let config_file = staged.scratch("config.yml");
    files::write_json(&config_file, &settings)?;
    let mut command = staged.command()?;
    command.arg("--config").arg(config_file).args(&launch.arguments).arg(".");
    let output = command.stdin(Stdio::null()).output().context("cannot start terraform-docs")?;
    if !output.status.success() {
        let said = staged.without_stage(String::from_utf8_lossy(&output.stderr).trim());
        return Err(problem!("terraform-docs failed on {}\n{said}", staged.manifest.label).fix(format!(
            "correct the configuration. If a file that exists is missed, add it to the data of {}",
            request.stage.label
        )));
    }

    let after = text::decode(&fs_err::read(&in_stage)?).replace("\r\n", "\n");
    if after == before {
        console::note(format_args!("{name} is up to date"));
        return Ok(0);
    }
    let is_by_hand = !before.is_empty() && !before.contains(MARKER) && after.contains(MARKER);
    if is_by_hand && is_inherited && settings["output"]["mode"] == "replace" {
        return Err(problem!("{name} was written by hand, and a configuration from another directory would replace it")
            .fix("delete it to have it generated, or put `# gazelle:tf_skip_checks docs` in the BUILD file"));
    }
    if let Some(updater) = &request.updater {
        print_diff(&name, &before, &after);
        let mut remedy = format!("bazel run {}", updater.shell_word());
        if before.is_empty() {
            remedy += &format!(
                "\nIf the file exists, run generate, or add it to the data of {}",
                request.stage.label
            );
        } else if is_by_hand {
            remedy += "\nIf the generated text belongs in another file, name that in output.file of the configuration";
        }
        return Err(problem!("{name} is out of date").fix(remedy));
    }
    files::replace(&committed, &text::encode_like(&name, &original, &after)?)?;
    console::note(format_args!("wrote {name}"));
    Ok(0)
}

/// What the repository's file leaves to the command line gets the values that most people pass there.
fn read_config(
    staged: &StagedModule,
    given: Option<&ConfigRequest>,
    committed_dir: &Path,
) -> Result<Config> {
    let (name, text) = staged.config(ConfiguredTool::Docs, given)?.unwrap_or_default();
    let unreadable = |why: String, line: usize| {
        problem!("the configuration of terraform-docs cannot be read: {why}")
            .at(Place { file: name.clone(), line })
            .fix("correct it")
    };
    let mut config: Value = serde_norway::from_str(&text)
        .map_err(|why| unreadable(why.to_string(), why.location().map_or(1, |at| at.line())))?;
    let is_section = |value: &Value| value.is_object() || value.is_null();
    if !is_section(&config) || !is_section(&config["output"]) {
        return Err(unreadable("it and its output must be mappings".to_owned(), 1));
    }
    let is_unset = |value: &Value| value.is_null() || value == "";
    if is_unset(&config["formatter"]) {
        config["formatter"] = "markdown table".into();
    }
    if is_unset(&config["output"]["file"]) {
        if !config["formatter"]
            .as_str()
            .is_some_and(|name| name.starts_with("markdown") || name.starts_with("md"))
        {
            return Err(problem!(
                "the configuration of terraform-docs names no file for its output"
            )
            .at(Place { file: name, line: 1 })
            .fix("set output.file"));
        }
        config["output"]["file"] = usual_document(committed_dir)?.into();
    }
    // Every module has a target of its own.
    config["recursive"] = json!({"enabled": false});

    let document = config["output"]["file"].as_str().unwrap_or("").to_owned();
    if Path::new(&document).is_absolute() || path::join(&staged.manifest.root, &document).is_none()
    {
        return Err(unreadable(
            format!("its output file {document:?} lies outside the workspace"),
            1,
        ));
    }
    let is_inherited = path::split(&name).0.trim_end_matches(".config").trim_end_matches('/')
        != staged.source_path(".");
    Ok(Config { settings: config, document, is_inherited })
}

/// The Markdown file that terraform-docs has written to before, or else the README.
fn usual_document(dir: &Path) -> Result<String> {
    let mut names = DiskTree(dir.to_owned()).list("")?;
    names.retain(|name| name.ends_with(".md"));
    names.sort_by_key(|name| (name != "README.md", name.clone()));
    for name in names {
        if text::decode(&fs_err::read(dir.join(&name))?).contains(MARKER) {
            return Ok(name);
        }
    }
    Ok("README.md".to_owned())
}
