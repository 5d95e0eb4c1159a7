//! The files of a release. Git holds an empty integrity table, and only the archive the real one.

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};
use std::{
    collections::BTreeMap,
    env::consts::EXE_SUFFIX,
    path::{Path, PathBuf},
};
use testkit::{archive::sha256, checkout};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TABLE_FILE: &str = "terraform/private/integrity.bzl";

#[derive(clap::Args)]
pub struct Options {
    /// Where to put the files. Other platforms' helper archives in it join the table
    #[arg(long, default_value = "dist")]
    out: PathBuf,
    /// Where the files will be served from [default: the directory itself]
    #[arg(long)]
    url: Option<String>,
    /// Take the helpers from this directory, instead of building them with Cargo
    #[arg(long)]
    helpers: Option<PathBuf>,
    /// Fail if a helper needs a newer C library than this, such as 2.17. It needs `readelf`
    #[arg(long)]
    glibc: Option<String>,
    /// Make just one of the two
    #[arg(long)]
    only: Option<Part>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Helpers,
    Archive,
}

/// The content of each file, and whether it is executable.
type Files = BTreeMap<String, (Vec<u8>, bool)>;

pub fn make(Options { out, url, helpers, glibc, only }: Options) -> Result<()> {
    fs_err::create_dir_all(&out)?;
    if only != Some(Part::Archive) {
        let dir = helpers.map_or_else(testkit::build_release_helpers, Ok)?;
        let mut files = Files::new();
        for name in testkit::helper_names()?.into_iter().map(|name| name + EXE_SUFFIX) {
            if let Some(floor) = &glibc {
                crate::glibc::check(&dir.join(&name), floor)?;
            }
            files.insert(name.clone(), (fs_err::read(dir.join(name))?, true));
        }
        pack(
            &out.join(format!("{}{}.tar.gz", helpers_prefix(), testkit::host_platform())),
            "",
            &files,
        )?;
    }
    if only == Some(Part::Helpers) {
        return Ok(());
    }
    let local = url::Url::from_file_path(std::path::absolute(&out)?).ok().map(String::from);
    let url = url.or(local).context("the directory has no URL; pass --url")?;
    let (url, stem) = (url.trim_end_matches('/'), format!("rules_terraform-{VERSION}"));
    let digest = pack(
        &out.join(format!("{stem}.tar.gz")),
        &format!("{stem}/"),
        &sources(&table(&out, url)?)?,
    )?;
    println!(
        "bazel_dep(name = \"rules_terraform\", version = {VERSION:?})\narchive_override(\n    module_name = \"rules_terraform\",\n    \
         sha256 = {digest:?},\n    strip_prefix = {stem:?},\n    urls = [{:?}],\n)",
        format!("{url}/{stem}.tar.gz")
    );
    Ok(())
}

fn helpers_prefix() -> String {
    format!("rules_terraform-helpers-{VERSION}-")
}

fn table(dir: &Path, url: &str) -> Result<String> {
    let mut entries = BTreeMap::new();
    for entry in fs_err::read_dir(dir)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if let Some(platform) =
            name.strip_prefix(&helpers_prefix()).and_then(|rest| rest.strip_suffix(".tar.gz"))
        {
            let digest = sha256(&fs_err::read(dir.join(&name))?);
            entries.insert(
                platform.to_owned(),
                serde_json::json!({"sha256": digest, "url": format!("{url}/{name}")}),
            );
        }
    }
    ensure!(
        !entries.is_empty(),
        "{} has no helpers of version {VERSION}; make them first",
        dir.display()
    );
    Ok(serde_json::to_string_pretty(&entries)?)
}

fn sources(table: &str) -> Result<Files> {
    let mut files = Files::new();
    // An earlier release in the checkout is no source of this one.
    for name in testkit::source_files()?.into_iter().filter(|name| !name.ends_with(".tar.gz")) {
        let content = fs_err::read(checkout().join(&name))?;
        let is_script = content.starts_with(b"#!/");
        files.insert(name, (content, is_script));
    }
    let name = "    name = \"rules_terraform\",\n";
    for (file, old, new) in [
        (TABLE_FILE, "RELEASED_HELPERS = {}", format!("RELEASED_HELPERS = {table}")),
        ("MODULE.bazel", name, format!("{name}    version = {VERSION:?},\n")),
    ] {
        let (content, _) =
            files.get_mut(file).with_context(|| format!("the checkout has no {file}"))?;
        let text = String::from_utf8_lossy(content).replace("\r\n", "\n");
        ensure!(text.contains(old), "{file} no longer has {old:?}");
        *content = text.replacen(old, &new, 1).into();
    }
    Ok(files)
}

/// Writes an archive that has the same bytes every time, and gives its SHA-256.
fn pack(path: &Path, prefix: &str, files: &Files) -> Result<String> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (name, (content, is_executable)) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(if *is_executable { 0o755 } else { 0o644 });
        header.set_mtime(0);
        header.set_uid(0);
        header.set_gid(0);
        tar.append_data(&mut header, format!("{prefix}{name}"), &content[..])?;
    }
    let bytes = tar.into_inner()?.finish()?;
    fs_err::write(path, &bytes)?;
    eprintln!("Wrote {}", path.display());
    Ok(sha256(&bytes))
}
