//! The files of a release. Git holds an empty integrity table, and only the archive the real one.

mod registry;

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};
use std::{
    collections::{BTreeMap, BTreeSet},
    env::consts::EXE_SUFFIX,
    path::{Path, PathBuf},
    process::Command,
};
use testkit::{
    archive::{integrity, sha256},
    checkout,
};

/// In the Bazel Central Registry, our name belongs to other rules, whose versions are numbers. None
/// of theirs can start like this, and Bazel takes a word for newer than any number.
const VERSION_PREFIX: &str = "rs.";
const TABLE_FILE: &str = "terraform/private/integrity.bzl";

#[derive(clap::Args)]
pub struct Options {
    /// Where to put the files. Other platforms' helper archives in it join the table
    #[arg(long, default_value = "dist")]
    out: PathBuf,
    /// Where the files will be served from [default: the directory itself]
    #[arg(long)]
    url: Option<String>,
    /// A number to add to the version, for a further release with the same version in Cargo.toml
    #[arg(long)]
    revision: Option<u32>,
    /// Write no registry, for an address that has no directories, such as a release on GitHub
    #[arg(long)]
    flat: bool,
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
    /// This host's helpers
    Helpers,
    /// The rules, and the registry that names them
    Archive,
}

/// The content of each file, and whether it is executable.
type Files = BTreeMap<String, (Vec<u8>, bool)>;

/// The archive of the rules, as Bazel must be told of it.
struct Release {
    version: String,
    url: String,
    integrity: String,
    /// The directory in the archive that holds everything.
    strip_prefix: String,
    /// The content of its `MODULE.bazel`.
    module_file: Vec<u8>,
}

pub fn make(options: Options) -> Result<()> {
    let mut version = format!("{VERSION_PREFIX}{}", env!("CARGO_PKG_VERSION"));
    if let Some(revision) = options.revision {
        version += &format!(".{revision}");
    }
    let url = base_url(&options)?;
    fs_err::create_dir_all(&options.out)?;
    if options.only != Some(Part::Archive) {
        pack_helpers(&options, &version)?;
    }
    if options.only == Some(Part::Helpers) {
        return Ok(());
    }
    let release = pack_rules(&options.out, &url, version)?;
    if options.flat {
        print_override(&release);
    } else {
        registry::add(&options.out, &release)?;
        registry::print_usage(&url, &release);
    }
    Ok(())
}

/// Where the directory will be, without a slash at the end.
fn base_url(options: &Options) -> Result<String> {
    let url = match &options.url {
        Some(given) => url::Url::parse(given).with_context(|| {
            format!("--url cannot be {given:?}; give one such as https://files.example.com/rules")
        })?,
        None => url::Url::from_file_path(std::path::absolute(&options.out)?)
            .ok()
            .context("the directory has no URL; pass --url")?,
    };
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

fn helpers_prefix(version: &str) -> String {
    format!("rules_terraform-helpers-{version}-")
}

fn pack_helpers(options: &Options, version: &str) -> Result<()> {
    let dir = options.helpers.clone().map_or_else(testkit::build_release_helpers, Ok)?;
    let mut files = Files::new();
    for name in testkit::helper_names()?.into_iter().map(|name| name + EXE_SUFFIX) {
        if let Some(floor) = &options.glibc {
            crate::glibc::check(&dir.join(&name), floor)?;
        }
        files.insert(name.clone(), (fs_err::read(dir.join(name))?, true));
    }
    let name = format!("{}{}.tar.gz", helpers_prefix(version), testkit::host_platform());
    publish(&options.out.join(name), &pack("", &files)?)
}

fn pack_rules(out: &Path, url: &str, version: String) -> Result<Release> {
    let files = sources(out, &version, &table(out, url, &version)?)?;
    let stem = format!("rules_terraform-{version}");
    let archive = pack(&format!("{stem}/"), &files)?;
    publish(&out.join(format!("{stem}.tar.gz")), &archive)?;
    Ok(Release {
        version,
        url: format!("{url}/{stem}.tar.gz"),
        integrity: integrity(&archive),
        strip_prefix: stem,
        module_file: files["MODULE.bazel"].0.clone(),
    })
}

fn print_override(Release { version, url, integrity, strip_prefix, .. }: &Release) {
    println!(
        r#"# MODULE.bazel
bazel_dep(name = "rules_terraform", version = {version:?})
archive_override(
    module_name = "rules_terraform",
    integrity = {integrity:?},
    strip_prefix = {strip_prefix:?},
    urls = [{url:?}],
)"#
    );
}

fn table(dir: &Path, url: &str, version: &str) -> Result<String> {
    let mut entries = BTreeMap::new();
    for entry in fs_err::read_dir(dir)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let rest = name.strip_prefix(&helpers_prefix(version));
        if let Some(platform) = rest.and_then(|rest| rest.strip_suffix(".tar.gz")) {
            let digest = sha256(&fs_err::read(dir.join(&name))?);
            entries.insert(
                platform.to_owned(),
                serde_json::json!({"sha256": digest, "url": format!("{url}/{name}")}),
            );
        }
    }
    ensure!(
        !entries.is_empty(),
        "{} has no helpers of version {version}; make them first",
        dir.display()
    );
    Ok(serde_json::to_string_pretty(&entries)?)
}

fn sources(out: &Path, version: &str, table: &str) -> Result<Files> {
    let (top, out) = (fs_err::canonicalize(checkout())?, fs_err::canonicalize(out)?);
    let mut files = Files::new();
    for name in only_tracked(&top, testkit::source_files()?)? {
        let path = top.join(&name);
        // An earlier release in the checkout is no source of this one.
        if name.ends_with(".tar.gz") || path.starts_with(out.join(registry::DIRECTORY)) {
            continue;
        }
        let content = fs_err::read(path)?;
        let is_script = content.starts_with(b"#!/");
        files.insert(name, (content, is_script));
    }
    let name = "    name = \"rules_terraform\",\n";
    for (file, old, new) in [
        (TABLE_FILE, "RELEASED_HELPERS = {}", format!("RELEASED_HELPERS = {table}")),
        ("MODULE.bazel", name, format!("{name}    version = {version:?},\n")),
    ] {
        let (content, _) =
            files.get_mut(file).with_context(|| format!("the checkout has no {file}"))?;
        let text = String::from_utf8_lossy(content).replace("\r\n", "\n");
        ensure!(text.contains(old), "{file} no longer has {old:?}");
        *content = text.replacen(old, &new, 1).into();
    }
    Ok(files)
}

/// A clone may hold somebody's notes or keys, so only the files that git tracks are released.
fn only_tracked(top: &Path, names: Vec<String>) -> Result<Vec<String>> {
    if !top.join(".git").exists() {
        return Ok(names);
    }
    // Without `safe.directory`, git refuses a clone that another user owns, as is usual in a container.
    let listing = Command::new("git")
        .args(["-c", "safe.directory=*", "ls-files", "-z"])
        .current_dir(top)
        .output()
        .context("cannot start git")?;
    ensure!(listing.status.success(), "git failed: {}", String::from_utf8_lossy(&listing.stderr));
    let listing = String::from_utf8_lossy(&listing.stdout);
    let tracked = BTreeSet::from_iter(listing.split('\0'));
    Ok(names.into_iter().filter(|name| tracked.contains(name.as_str())).collect())
}

/// Makes an archive that has the same bytes every time.
fn pack(prefix: &str, files: &Files) -> Result<Vec<u8>> {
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
    Ok(tar.into_inner()?.finish()?)
}

/// Writes a file of a release, but never changes one, since its users have recorded its hash.
fn publish(path: &Path, content: &[u8]) -> Result<()> {
    if path.exists() {
        ensure!(
            fs_err::read(path)? == content,
            "{} exists with other content, and changing it would break whoever has installed it; \
             pass a higher --revision, or remove that release if nobody uses it",
            path.display()
        );
        return Ok(());
    }
    fs_err::write(path, content)?;
    eprintln!("Wrote {}", path.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_holds_only_what_git_tracks() {
        let clone = tempfile::tempdir().unwrap();
        let names = [".env", "tracked é.bzl"].map(str::to_owned);
        for name in &names {
            fs_err::write(clone.path().join(name), "").unwrap();
        }
        for arguments in [["init", "--quiet"], ["add", &names[1]]] {
            testkit::run(Command::new("git").args(arguments).current_dir(&clone)).unwrap();
        }
        assert_eq!(only_tracked(clone.path(), names.to_vec()).unwrap(), names[1..]);
    }
}
