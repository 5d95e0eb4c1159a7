//! One case's workspace, remote world and Bazel.
//!
//! In every text that a case hands over, `$E` stands for the engine's name, `$HOST` for its
//! registry and `$URL` for the loopback server.

mod outcome;
mod pool;
mod process;
mod second;

pub use outcome::{Outcome, without_colour};
pub use pool::POOL;
pub use process::{Terminal, send, start_in_own_group, wait_until};

use pool::Lease;
use std::{
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;
use testkit::{EngineRelease, OfflineBazel, ProviderRelease, Remote};

const RULES: [&str; 13] = [
    "binary",
    "external_module",
    "fmt_test",
    "module",
    "output",
    "plan_test",
    "provider",
    "providers_lock",
    "providers_lock_test",
    "stack",
    "stack_test",
    "test",
    "validate_test",
];

pub struct Bed {
    pub engine: &'static str,
    pub remote: Remote,
    /// The user's home, and room for whatever lies outside the workspace.
    pub home: TempDir,
    lease: Lease,
}

impl Bed {
    pub fn new(engine: &'static str) -> Self {
        let lease = POOL.lease();
        let workspace = &lease.bazel.workspace;
        fs_err::create_dir_all(workspace).unwrap();
        fs_err::read_dir(workspace).unwrap().for_each(|entry| remove_tree(&entry.unwrap().path()));
        remove_tree(&lease.bazel.home.join("output_base/execroot/_main/bazel-out/rules_terraform"));
        let remote = Remote::start(&POOL.toolbox).unwrap();
        lease.bazel.connect(&remote).unwrap();
        let bed = Self { engine, remote, home: tempfile::tempdir().unwrap(), lease };
        bed.tags("");
        bed
    }

    pub fn expand(&self, text: &str) -> String {
        let host =
            if self.engine == "tofu" { "registry.opentofu.org" } else { "registry.terraform.io" };
        text.replace("$E", self.engine).replace("$HOST", host).replace("$URL", &self.remote.url(""))
    }

    /// The engine's releases, newest first.
    pub fn releases(&self) -> impl Iterator<Item = &'static EngineRelease> {
        POOL.toolbox.engines.iter().filter(|release| release.name == self.engine)
    }

    pub fn server(&self) -> &OfflineBazel {
        &self.lease.bazel
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.server().workspace.join(self.expand(name)).components().collect()
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, self.expand(text)).unwrap();
    }

    pub fn write_script(&self, name: &str, text: &str) {
        self.write(name, &format!("#!/bin/sh\n{text}\n"));
        fs_err::set_permissions(self.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs_err::read(self.path(name)).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let (text, old) = (self.read(name), self.expand(old));
        assert!(text.contains(&old), "{name} has no {old:?}:\n{text}");
        self.write(name, &text.replace(&old, new));
    }

    pub fn remove(&self, name: &str) {
        remove_tree(&self.path(name));
    }

    /// Writes MODULE.bazel, with the newest engines and then `text`.
    pub fn tags(&self, text: &str) {
        let extension = |name: &str| {
            let version =
                &POOL.toolbox.engines.iter().find(|release| release.name == name).unwrap().version;
            format!(
                "{name} = use_extension('@rules_terraform//{name}:extensions.bzl', '{name}')\n{name}.toolchain(version = '{version}')\n"
            )
        };
        let head = "bazel_dep(name = 'rules_terraform')\nbazel_dep(name = 'platforms', version = '1.0.0')\n";
        self.write(
            "MODULE.bazel",
            &format!("{head}{}{}{text}\n", extension("terraform"), extension("tofu")),
        );
    }

    /// Adds a `deps` tag to MODULE.bazel.
    pub fn hub(&self, name: &str, attributes: &str) {
        self.write(
            "MODULE.bazel",
            &format!(
                "{}$E.deps(name = '{name}', {attributes})\nuse_repo($E, '{name}')\n",
                self.read("MODULE.bazel")
            ),
        );
    }

    /// Writes a BUILD file in which every rule of the engine is loaded, each from its own file.
    pub fn package(&self, dir: &str, targets: &str) {
        let loads = RULES
            .map(|rule| format!("load('@rules_terraform//$E:$E_{rule}.bzl', '$E_{rule}')\n"))
            .concat();
        let targets: Vec<_> = targets.lines().map(str::trim_start).collect();
        self.write(
            &format!("./{dir}/BUILD.bazel"),
            &format!(
                "{loads}package(default_visibility = ['//visibility:public'])\n{}\n",
                targets.join("\n")
            ),
        );
    }

    /// Writes a module called `module`, and the usual targets of a root.
    pub fn root(&self, dir: &str, main: &str, attributes: &str) {
        self.write(&format!("./{dir}/main.tf"), main);
        self.package(dir, &format!(
            "$E_module(name = 'module', srcs = glob(['*.tf']), {attributes})
             $E_binary(name = 'run', root = ':module')
             $E_validate_test(name = 'validate', target = ':module')
             $E_fmt_test(name = 'fmt', target = ':module')
             $E_providers_lock(name = 'providers_lock.update', target = ':module', output = '.terraform.lock.hcl')"
        ));
    }

    pub fn add_targets(&self, dir: &str, targets: &str) {
        let name = format!("./{dir}/BUILD.bazel");
        let targets: Vec<_> = targets.lines().map(str::trim_start).collect();
        self.write(&name, &format!("{}{}\n", self.read(&name), targets.join("\n")));
    }

    /// Writes `//app` with a hub, and a lock that holds these real providers.
    pub fn app(&self, main: &str, providers: &[&str], attributes: &str) {
        self.hub("deps", "lock = '//app:.terraform.lock.hcl'");
        self.root("app", main, &format!("deps = ['@deps'], {attributes}"));
        self.lock("app", providers.iter().map(|name| provider(name)));
    }

    pub fn lock<'a>(&self, dir: &str, releases: impl IntoIterator<Item = &'a ProviderRelease>) {
        let entries: Vec<_> =
            releases.into_iter().map(|release| release.lock_entry("$HOST")).collect();
        self.write(&format!("./{dir}/.terraform.lock.hcl"), &entries.join("\n"));
    }

    /// Publishes a provider that no other case has, so that no cache knows it.
    pub fn publish(&self, source: &str, version: &str) -> ProviderRelease {
        let release =
            ProviderRelease::inert(source, version, &self.home.path().to_string_lossy()).unwrap();
        self.remote.publish_provider(&release).unwrap();
        release
    }

    /// `program` in the workspace, as the case's user. `line` may start with `NAME=value` words.
    pub fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .envs(["PATH", "USER"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        self.remote
            .confine(self.server().prepare(&mut command))
            .env("HOME", self.home.path())
            .env("LANG", "C.UTF-8");
        let mut words = shlex::split(&self.expand(line)).unwrap().into_iter().peekable();
        while let Some(word) =
            words.next_if(|word| word.starts_with(char::is_uppercase) && word.contains('='))
        {
            let (name, value) = word.split_once('=').unwrap();
            command.env(name, value);
        }
        command.args(words);
        command
    }

    pub fn bazel(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(self.server().program(), line))
    }

    pub fn test(&self, line: &str) -> Outcome {
        self.bazel(&format!("test --test_output=errors {line}"))
    }

    /// A built executable, started from the workspace's top as `bazel run` would start it.
    pub fn binary(&self, name: &str, line: &str) -> Command {
        let mut command = self.command(self.path("bazel-bin").join(name), line);
        command.envs(
            ["BUILD_WORKSPACE_DIRECTORY", "BUILD_WORKING_DIRECTORY"]
                .map(|name| (name, self.path(""))),
        );
        command
    }

    /// Runs `//app:run`, which must have been built.
    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.binary("app/run", line))
    }

    #[track_caller]
    pub fn build(&self, patterns: &str) {
        self.bazel(&format!("build {patterns}")).passes();
    }

    /// The engine itself, in a directory of the workspace.
    pub fn native(&self, dir: &str, line: &str) -> Outcome {
        Outcome::of(
            self.command(&self.releases().next().unwrap().program, line)
                .current_dir(self.path(dir)),
        )
    }

    /// The paths that were requested since the last call, except those of the engines' releases.
    pub fn requests(&self) -> Vec<String> {
        let paths = self.remote.take_requests().into_iter().map(|request| request.path);
        paths.filter(|path| !path.contains("releases")).collect()
    }
}

pub fn provider(name: &str) -> &'static ProviderRelease {
    POOL.toolbox.providers.iter().find(|release| release.name() == name).unwrap()
}

/// A `terraform` block that requires providers, given as pairs of a source and a constraint.
pub fn requiring(providers: &[(&str, &str)]) -> String {
    let entry = |(source, version): &(&str, &str)| {
        let name = source.rsplit('/').next().unwrap().to_lowercase();
        format!(
            "    {name} = {{\n      source  = \"{source}\"\n      version = \"{version}\"\n    }}\n"
        )
    };
    format!(
        "terraform {{\n  required_providers {{\n{}  }}\n}}\n",
        providers.iter().map(entry).collect::<String>()
    )
}

/// The regular files below `dir`, by their path from there.
pub fn files_below(dir: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    entries
        .map(|entry| entry.path().strip_prefix(dir).unwrap().to_string_lossy().into_owned())
        .collect()
}

pub fn remove_tree(path: &Path) {
    testkit::remove_tree(path).unwrap();
}
