//! A scratch workspace with its own home and caches, and ways to measure what runs in it.

use super::{Bench, processes};
use anyhow::{Context, Result, ensure};
use std::{
    ops::Add,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};
use testkit::OfflineBazel;

pub const MIB: f64 = (1 << 20) as f64;

/// In seconds.
#[derive(Clone, Copy)]
pub struct Times {
    pub wall: f64,
    pub processor: f64,
}

impl Add for Times {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { wall: self.wall + other.wall, processor: self.processor + other.processor }
    }
}

pub struct Site<'a> {
    bench: &'a Bench<'a>,
    pub dir: PathBuf,
    server: OfflineBazel,
}

impl<'a> Site<'a> {
    /// `tags` follow the engine's version in MODULE.bazel.
    pub fn new(bench: &'a Bench, tags: &str) -> Result<Self> {
        // Not under /tmp, which may be in memory.
        let dir = tempfile::Builder::new().prefix("bench").tempdir_in(&bench.toolbox.dir)?.keep();
        let mut server = OfflineBazel::new(
            bench.toolbox,
            &bench.helpers,
            dir.join("workspace"),
            dir.join("bazel"),
        );
        server.extra_options = "build --jobs=2 --local_test_jobs=2".to_owned();
        server.connect(&bench.remote)?;
        fs_err::create_dir(dir.join("home"))?;
        let site = Self { bench, dir, server };
        site.set_tags(tags)?;
        Ok(site)
    }

    pub fn set_tags(&self, tags: &str) -> Result<()> {
        self.write("MODULE.bazel", &format!(
            "bazel_dep(name = 'rules_terraform')\nterraform = use_extension('@rules_terraform//terraform:extensions.bzl', 'terraform')\nterraform.toolchain(version = '1.15.5')\n{tags}\n"
        ))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.server.workspace.join(name)
    }

    pub fn output_base(&self) -> PathBuf {
        self.server.home.join("output_base")
    }

    /// Removes all that a resolution leaves on this machine, apart from the pins.
    pub fn forget_downloads(&self) -> Result<()> {
        testkit::remove_tree(&self.server.home.join("repository_cache/content_addressable"))?;
        testkit::remove_tree(&self.output_base().join("rules_terraform_notes"))
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        fs_err::create_dir_all(self.path(name).with_file_name(""))?;
        Ok(fs_err::write(self.path(name), text)?)
    }

    /// Makes a change that no cache has seen.
    pub fn edit(&self, name: &str) -> Result<()> {
        let text = fs_err::read_to_string(self.path(name))?;
        self.write(name, &format!("{text}\nlocals {{\n  edit_{} = 1\n}}\n", text.len()))
    }

    pub fn write_build(&self, dir: &str, targets: &str) -> Result<()> {
        let load = "load('@rules_terraform//terraform:defs.bzl', 'terraform_binary', 'terraform_module', 'terraform_output', 'terraform_stack', 'terraform_validate_test')";
        self.write(
            &format!("{dir}/BUILD.bazel"),
            &format!("{load}\npackage(default_visibility = ['//visibility:public'])\n{targets}\n"),
        )
    }

    pub fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .envs(["PATH", "USER"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        self.bench.remote.confine(self.server.prepare(&mut command));
        command.env("HOME", self.dir.join("home")).args(line.split_whitespace());
        command
    }

    /// How many seconds Bazel takes.
    pub fn bazel(&self, line: &str) -> Result<f64> {
        seconds(&mut self.bazel_command(line))
    }

    pub fn bazel_command(&self, line: &str) -> Command {
        self.command(self.server.program(), line)
    }

    /// A built target, as `bazel run` would start it.
    pub fn binary(&self, path: &str, line: &str) -> Command {
        let mut command = self.command(self.path("bazel-bin").join(path), line);
        command.envs(
            ["BUILD_WORKSPACE_DIRECTORY", "BUILD_WORKING_DIRECTORY"]
                .map(|name| (name, self.path(""))),
        );
        command
    }

    /// Seconds, and the peak memory of the largest process in MiB. GNU time measures that, since a
    /// child of ours would start with our own peak.
    pub fn cost(&self, command: &Command) -> Result<[f64; 2]> {
        let (time, memory) = self.time(command, "%M")?;
        Ok([time, memory / 1024.0])
    }

    /// The processor's time is that of the command and of all that it starts and waits for.
    pub fn times(&self, command: &Command) -> Result<Times> {
        let (wall, processor) = self.time(command, "%U %S")?;
        Ok(Times { wall, processor })
    }

    /// The processor's seconds for Bazel's server since it started. No command waits for that.
    pub fn server_processor_time(&self) -> Result<f64> {
        let id = fs_err::read_to_string(self.output_base().join("server/server.pid.txt"))?;
        processes::processor_time(id.trim().parse()?)
    }

    /// Seconds, and the sum of the figures that GNU time gives for `format`.
    fn time(&self, command: &Command, format: &str) -> Result<(f64, f64)> {
        let (mut timed, report) =
            (Command::new(self.bench.programs.join("bin/time")), self.dir.join("figures"));
        timed
            .args(["--format", format, "--output"])
            .arg(&report)
            .arg(command.get_program())
            .args(command.get_args());
        timed.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let time = seconds(timed.current_dir(command.get_current_dir().unwrap_or(&self.dir)))?;
        let figures = fs_err::read_to_string(report)?;
        Ok((time, figures.split_whitespace().map(str::parse::<f64>).sum::<Result<_, _>>()?))
    }
}

impl Drop for Site<'_> {
    fn drop(&mut self) {
        self.server.shut_down();
        let _ = testkit::remove_tree(&self.dir);
    }
}

pub fn seconds(command: &mut Command) -> Result<f64> {
    let started = Instant::now();
    stdout(command).map(|_| started.elapsed().as_secs_f64())
}

pub fn stdout(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {program}"))?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success(), "{program} failed:\n{stdout}{stderr}");
    Ok(stdout)
}

/// The name and the size in MiB of each regular file below `dir`.
pub fn files(dir: &Path) -> impl Iterator<Item = (String, f64)> + use<> {
    let entries = walkdir::WalkDir::new(dir)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    entries.filter_map(|entry| {
        Some((
            entry.file_name().to_string_lossy().into_owned(),
            entry.metadata().ok()?.len() as f64 / MIB,
        ))
    })
}

pub fn size(dir: &Path) -> f64 {
    files(dir).map(|(_, size)| size).sum()
}
