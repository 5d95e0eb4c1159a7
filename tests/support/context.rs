//! One case's engine, workspace, home and remote world.

use crate::{Outcome, TOOLBOX, remove_tree};
use std::{
    ffi::OsString,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
};
use tempfile::TempDir;
use testkit::{EngineRelease, ProviderRelease, Remote};

/// In every text that a case hands over, `$E` stands for the engine's name, `$HOST` for its
/// registry and `$URL` for the loopback server.
pub struct TestContext {
    /// `terraform` or `tofu`.
    pub engine: &'static str,
    pub remote: Remote,
    /// The user's home, and room for whatever lies outside the workspace.
    pub home: TempDir,
    /// The user's checkout.
    pub workspace: PathBuf,
    /// More variables for every command.
    pub environment: Vec<(OsString, OsString)>,
    /// Room for what is neither in the user's home nor in the checkout, such as build outputs.
    pub scratch: TempDir,
    /// What `tf-fetch` has printed in jobs that did not fail.
    pub(crate) fetch_messages: Mutex<String>,
}

impl TestContext {
    /// Starts with an empty workspace and an empty home.
    pub fn new(engine: &'static str) -> Self {
        let scratch = temporary_directory();
        let workspace = scratch.path().join("checkout");
        fs_err::create_dir(&workspace).unwrap();
        Self {
            engine,
            remote: Remote::start(&TOOLBOX).unwrap(),
            home: temporary_directory(),
            workspace,
            environment: Vec::new(),
            scratch,
            fetch_messages: Mutex::default(),
        }
    }

    /// The host of the engine's default registry.
    pub fn registry_host(&self) -> &'static str {
        if self.engine == "tofu" { "registry.opentofu.org" } else { "registry.terraform.io" }
    }

    /// Fills in `$E`, `$HOST` and `$URL`.
    pub fn expand(&self, text: &str) -> String {
        text.replace("$E", self.engine)
            .replace("$HOST", self.registry_host())
            .replace("$URL", &self.remote.url(""))
    }

    /// The engine's releases, newest first.
    pub fn releases(&self) -> impl Iterator<Item = &'static EngineRelease> {
        TOOLBOX.engines.iter().filter(|release| release.name == self.engine)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.workspace.join(self.expand(name)).components().collect()
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, self.expand(text)).unwrap();
    }

    pub fn write_script(&self, name: &str, text: &str) {
        self.write(name, &format!("#!/bin/sh\n{text}\n"));
        self.set_mode(name, 0o755);
    }

    /// Makes `name` a symbolic link that holds `target`.
    pub fn link(&self, name: &str, target: impl AsRef<Path>) {
        let path = self.path(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, path).unwrap();
    }

    pub fn set_mode(&self, name: &str, mode: u32) {
        fs_err::set_permissions(self.path(name), std::fs::Permissions::from_mode(mode)).unwrap();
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
        // The engines and providers live for a moment, and would spend a fifth of it on garbage.
        command.env("GOGC", "400");
        command.current_dir(&self.workspace).envs(self.environment.iter().cloned());
        self.remote.confine(&mut command).env("HOME", self.home.path()).env("LANG", "C.UTF-8");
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

    /// The engine itself, in a directory of the workspace.
    pub fn native(&self, dir: &str, line: &str) -> Outcome {
        Outcome::of(
            self.command(&self.releases().next().unwrap().program, line)
                .current_dir(self.path(dir)),
        )
    }

    /// Terragrunt itself, with the case's engine, in a directory of the workspace.
    pub fn native_terragrunt(&self, dir: &str, line: &str) -> Outcome {
        let mut command = self.command(TOOLBOX.tool("terragrunt").unwrap(), line);
        command
            .env("TG_TF_PATH", &self.releases().next().unwrap().program)
            .env("TG_TF_FORWARD_STDOUT", "true");
        Outcome::of(command.current_dir(self.path(dir)))
    }

    /// The paths that were requested since the last call, except those of the engines' releases.
    pub fn requests(&self) -> Vec<String> {
        let paths = self.remote.take_requests().into_iter().map(|request| request.path);
        paths.filter(|path| !path.contains("releases")).collect()
    }
}

/// Its path has no links in it, so it is the path that programs print.
fn temporary_directory() -> TempDir {
    tempfile::tempdir_in(std::env::temp_dir().canonicalize().unwrap()).unwrap()
}
