//! The programs of `environment.yml`, installed once into the user's cache.

use crate::{ProviderRelease, archive, bazel_registry, host_platform, run, signing::Signer};
use anyhow::{Context, Result};
use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};
use zip::CompressionMethod::{self, Stored};

/// In a list of packages, those after this word are installed without their dependencies.
const WITHOUT_DEPENDENCIES: &str = "--no-deps";

pub struct Toolbox {
    pub dir: PathBuf,
    /// Newest first.
    pub engines: Vec<EngineRelease>,
    pub providers: Vec<ProviderRelease>,
    pub(crate) signer: Arc<Signer>,
}

pub struct EngineRelease {
    /// `terraform` or `tofu`.
    pub name: &'static str,
    pub version: String,
    pub program: PathBuf,
    pub(crate) archive: Archive,
}

/// A zip that is served from disk, because it is large.
#[derive(Clone)]
pub(crate) struct Archive {
    pub path: PathBuf,
    pub sha256: String,
}

impl Toolbox {
    pub fn install() -> Result<Self> {
        let pins = fs_err::read_to_string(crate::checkout().join("environment.yml"))?;
        let packages: Vec<_> = pins
            .lines()
            .filter_map(|line| line.trim().strip_prefix("- "))
            .filter(|item| item.contains('='))
            .collect();
        let older = pinned("OLDER_ENGINES")?;
        let older: Vec<_> = older.split_whitespace().collect();

        let cache = env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache")));
        let name = &archive::sha256([&packages[..], &older].concat().join(" ").as_bytes())[..8];
        let dir = cache.context("HOME is not set")?.join("rules_terraform-testbed").join(name);
        fs_err::create_dir_all(&dir)?;
        let mut toolbox = Self {
            dir,
            engines: Vec::new(),
            providers: Vec::new(),
            signer: Arc::new(Signer::generate()?),
        };
        let _turn = toolbox.take_turn()?;
        for (prefix, packages) in [("env", packages), ("older", older)] {
            let prefix = toolbox.dir.join(prefix);
            create_environment(&prefix, &packages)?;
            for (package, version) in packages.iter().filter_map(|package| package.split_once('='))
            {
                toolbox.add(&prefix, package, version)?;
            }
        }
        bazel_registry::write(&toolbox.bazel_registry(), &toolbox.program("bazel-real"))?;
        Ok(toolbox)
    }

    pub fn prefix(&self) -> PathBuf {
        self.dir.join("env")
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.prefix().join("bin").join(name)
    }

    /// One of Go's programs: the host's, or else from an environment that is made on first use.
    pub fn go(&self, program: &str) -> Result<Command> {
        let mut command = Command::new(program);
        if Command::new("go").arg("version").output().is_err() {
            command = Command::new(self.extra("GO")?.join("bin").join(program));
        }
        command.current_dir(crate::checkout()).env("CGO_ENABLED", "0");
        Ok(command)
    }

    /// The prefix of the packages in one of the file's variables, installed on first use.
    pub fn extra(&self, variable: &str) -> Result<PathBuf> {
        let packages = pinned(variable)?;
        let digest = archive::sha256(packages.as_bytes());
        let prefix = self.dir.join(format!("{}-{}", variable.to_lowercase(), &digest[..8]));
        let _turn = self.take_turn()?;
        create_environment(&prefix, &Vec::from_iter(packages.split_whitespace()))?;
        Ok(prefix)
    }

    /// One of the programs that `terraform.tool` fetches.
    pub fn tool(&self, name: &str) -> Result<PathBuf> {
        if name == "terraform-docs" {
            return self.build_with_go(&pinned("TERRAFORM_DOCS")?, name);
        }
        Ok(self.extra("TOOLS")?.join("bin").join(name))
    }

    /// `go install` would need a list of versions, which not every proxy has.
    fn build_with_go(&self, module: &str, name: &str) -> Result<PathBuf> {
        let dir = self.dir.join(format!("go-{}", &archive::sha256(module.as_bytes())[..8]));
        let (mut get, mut build) = (self.go("go")?, self.go("go")?);
        fs_err::create_dir_all(&dir)?;
        // It takes a minute or two, in which other cases may install what they need.
        let turn = fs_err::File::create(dir.join("lock"))?.into_file();
        turn.lock()?;
        if !dir.join(name).exists() {
            fs_err::write(dir.join("go.mod"), "module tool\n")?;
            run(get.current_dir(&dir).args(["get", module]))?;
            let package = module.split('@').next().unwrap_or(module);
            run(build.current_dir(&dir).args([
                "build",
                "-buildvcs=false",
                "-o",
                "unfinished",
                package,
            ]))?;
            fs_err::rename(dir.join("unfinished"), dir.join(name))?;
        }
        Ok(dir.join(name))
    }

    /// A tool as its vendor would pack it into `file`.
    pub(crate) fn tool_archive(&self, name: &str, file: &str) -> Result<Archive> {
        let program = self.tool(name)?;
        let _turn = self.take_turn()?;
        let (path, digest) = (self.dir.join(file), self.dir.join(format!("{file}.sha256")));
        if !digest.exists() {
            if file.ends_with(".zip") {
                archive::zip_program(&program, &path, Stored)?;
            } else if file.ends_with(".tar.gz") {
                let dir = program.with_file_name("");
                run(Command::new("tar").arg("-czf").arg(&path).arg("-C").arg(dir).arg(name))?;
            } else {
                fs_err::copy(&program, &path)?;
            }
            fs_err::write(&digest, archive::sha256(&fs_err::read(&path)?))?;
        }
        Ok(Archive { path, sha256: fs_err::read_to_string(digest)? })
    }

    /// Keeps other cases from installing anything for as long as the file is open.
    pub(crate) fn take_turn(&self) -> Result<std::fs::File> {
        let turn = fs_err::File::create(self.dir.join("lock"))?.into_file();
        turn.lock()?;
        Ok(turn)
    }

    /// A provider that is installed in `prefix`, as a release.
    pub fn provider(
        &self,
        prefix: &Path,
        name: &str,
        version: &str,
        method: CompressionMethod,
    ) -> Result<ProviderRelease> {
        let dir =
            format!("plugins/registry.terraform.io/hashicorp/{name}/{version}/{}", host_platform());
        let program = prefix.join(dir).join(format!("terraform-provider-{name}_v{version}"));
        // The tests and the benchmark pack the same provider in different ways.
        let suffix = if method == Stored { "" } else { "_compressed" };
        let archive =
            self.pack(&program, &format!("terraform-provider-{name}_{version}{suffix}"), method)?;
        ProviderRelease::real(name, version, program, archive)
    }

    /// A provider among the packages of one of the file's variables, as a release.
    pub fn extra_provider(&self, variable: &str, name: &str) -> Result<ProviderRelease> {
        let (prefix, pins) = (self.extra(variable)?, pinned(variable)?);
        let package = format!("terraform-provider-{name}=");
        let version = pins.split(' ').find_map(|pin| pin.strip_prefix(&package));
        let _turn = self.take_turn()?;
        self.provider(
            &prefix,
            name,
            version.with_context(|| format!("{variable} has no {name}"))?,
            Stored,
        )
    }

    pub(crate) fn bazel_registry(&self) -> PathBuf {
        self.dir.join("registry")
    }

    fn add(&mut self, prefix: &Path, package: &str, version: &str) -> Result<()> {
        if let Some(name) = package.strip_prefix("terraform-provider-") {
            self.providers.push(self.provider(prefix, name, version, Stored)?);
        } else if let Some(name) = [("terraform", "terraform"), ("opentofu", "tofu")]
            .iter()
            .find(|(known, _)| *known == package)
        {
            let (name, program) = (name.1, prefix.join("bin").join(name.1));
            let archive = self.pack(&program, &format!("{name}_{version}"), Stored)?;
            self.engines.push(EngineRelease {
                name,
                version: version.to_owned(),
                program,
                archive,
            });
        }
        Ok(())
    }

    /// Wraps a program as its vendor would for a release.
    pub(crate) fn pack(
        &self,
        program: &Path,
        name: &str,
        method: CompressionMethod,
    ) -> Result<Archive> {
        let (path, digest) =
            (self.dir.join(format!("{name}.zip")), self.dir.join(format!("{name}.sha256")));
        if !digest.exists() {
            archive::zip_program(program, &path, method)?;
            fs_err::write(&digest, archive::sha256(&fs_err::read(&path)?))?;
        }
        Ok(Archive { path, sha256: fs_err::read_to_string(digest)? })
    }
}

pub(crate) fn pinned(variable: &str) -> Result<String> {
    let pins = fs_err::read_to_string(crate::checkout().join("environment.yml"))?;
    let value = pins.lines().find_map(|line| line.trim().strip_prefix(variable)?.strip_prefix(':'));
    Ok(value.with_context(|| format!("environment.yml has no {variable}"))?.trim().to_owned())
}

fn create_environment(prefix: &Path, packages: &[&str]) -> Result<()> {
    let finished = prefix.join(".finished");
    if finished.exists() {
        return Ok(());
    }
    let works =
        |name: &&str| Command::new(name).arg("--version").stdout(Stdio::null()).status().is_ok();
    let installer = ["micromamba", "mamba", "conda"].into_iter().find(works);
    let installer = installer.context(
        "install micromamba, mamba or conda (see https://mamba.readthedocs.io), and put it on PATH",
    )?;
    eprintln!("Installing {} into {}", packages.join(" "), prefix.display());
    if prefix.exists() {
        fs_err::remove_dir_all(prefix)?;
    }
    let command = |action: &str| {
        let mut command = Command::new(installer);
        command.args([action, "--override-channels", "--channel", "conda-forge"]);
        command
    };
    let install = |action: &str, packages: &[&str]| {
        let mut command = command(action);
        run(command
            .args(["--yes", "--prefix"])
            .arg(prefix)
            .args(packages)
            .stdout(std::io::stderr()))
    };
    let mut groups = packages.split(|word| *word == WITHOUT_DEPENDENCIES);
    install("create", groups.next().unwrap_or_default())?;
    // The installers' own `--no-deps` still fails if a dependency is missing from the channel. A package
    // that is named by its URL is installed with no such check, so we look that up.
    for package in groups.flatten() {
        let found = command("search").args(["--json", package]).output()?;
        let found: serde_json::Value = serde_json::from_slice(&found.stdout)?;
        let name = package.split('=').next().unwrap_or(package);
        let builds = if installer == "conda" { &found[name] } else { &found["result"]["pkgs"] };
        let address = builds[0]["url"].as_str();
        install("install", &[address.with_context(|| format!("conda-forge has no {package}"))?])?;
    }
    Ok(fs_err::write(finished, "")?)
}
