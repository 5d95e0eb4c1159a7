use crate::{Remote, Toolbox, bazel_registry};
use anyhow::Result;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// A short-lived server never earns back the time of the optimising compiler, or of a parallel
/// garbage collector. Without that compiler SHA-256 is slow, while Bazel's BLAKE3 is native code.
/// Nobody reads its profile, and it need not give back memory after `clean` or while it waits.
const SHORT_LIVED_SERVER: &str = "\
startup --host_jvm_args=-XX:TieredStopAtLevel=1
startup --host_jvm_args=-XX:-UseParallelGC --host_jvm_args=-XX:+UseSerialGC
startup --host_jvm_args=-XX:+DisableExplicitGC --host_jvm_args=-Xmn256m
startup --digest_function=blake3
common --nogenerate_json_trace_profile";

/// The real Bazel for one workspace, able to reach nothing but a [`Remote`].
pub struct OfflineBazel {
    pub workspace: PathBuf,
    /// Holds the output base, the caches and the configuration.
    pub home: PathBuf,
    /// More lines for its bazelrc.
    pub extra_options: String,
    prefix: PathBuf,
    registry: PathBuf,
    helpers: PathBuf,
}

impl OfflineBazel {
    pub fn new(toolbox: &Toolbox, helpers: &Path, workspace: PathBuf, home: PathBuf) -> Self {
        Self {
            workspace,
            home,
            extra_options: SHORT_LIVED_SERVER.to_owned(),
            prefix: toolbox.prefix(),
            registry: toolbox.bazel_registry(),
            helpers: helpers.to_owned(),
        }
    }

    /// Changes to Bazel 8, which is installed on first use.
    pub fn on_older_release(mut self, toolbox: &Toolbox) -> Result<Self> {
        self.prefix = toolbox.extra("OLDER_BAZEL")?;
        // Each release depends on other versions of the modules, and carries its own `platforms`.
        self.registry = self.prefix.join("registry");
        let _turn = toolbox.take_turn()?;
        bazel_registry::write(&self.registry, &self.program())?;
        // It would load the rules for Java, Python and more into every file, and their stand-ins are empty.
        self.extra_options += "\ncommon --incompatible_autoload_externally=";
        Ok(self)
    }

    /// The address of what plays the Bazel Central Registry.
    pub fn registry_url(&self) -> String {
        format!("file://{}", self.registry.display())
    }

    /// Sends all downloads to `remote` from now on.
    pub fn connect(&self, remote: &Remote) -> Result<()> {
        let (prefix, home) = (self.prefix.display(), self.home.display());
        let lines = [
            // conda-forge's Bazel finds its shared libraries only from here.
            format!("startup '--output_user_root={prefix}/share/bazel'"),
            format!("startup '--output_base={home}/output_base'"),
            "startup --max_idle_secs=600".to_owned(),
            // The sandbox hides /tmp, where the user's cache might be.
            format!("common '--sandbox_add_mount_pair={prefix}'"),
            format!("common '--registry={}'", self.registry_url()),
            format!("common '--downloader_config={home}/downloader.cfg'"),
            format!("common '--repository_cache={home}/repository_cache'"),
            format!("common '--override_module=rules_terraform={}'", crate::checkout().display()),
            self.extra_options.clone(),
        ];
        fs_err::create_dir_all(&self.home)?;
        fs_err::write(self.home.join("downloader.cfg"), remote.downloader_config())?;
        Ok(fs_err::write(self.home.join("bazelrc"), lines.join("\n") + "\n")?)
    }

    pub fn program(&self) -> PathBuf {
        // The `bazel` beside it is a wrapper that forces `--batch` and splits quoted arguments.
        self.prefix.join("bin/bazel-real")
    }

    /// Sets up `command`, and any Bazel that it starts, to use this one.
    pub fn prepare<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(&self.workspace).envs(self.environment())
    }

    /// The variables that `prepare` sets.
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        vec![
            ("JAVA_HOME".into(), self.prefix.join("lib/jvm").into()),
            ("BAZELRC".into(), self.home.join("bazelrc").into()),
            ("BAZEL_REAL".into(), self.program().into()),
            ("RULES_TERRAFORM_TOOLS".into(), self.helpers.clone().into()),
        ]
    }

    pub fn command(&self, remote: &Remote) -> Command {
        let mut command = Command::new(self.program());
        remote.confine(self.prepare(&mut command));
        command
    }

    pub fn shut_down(&self) {
        if self.home.join("output_base/server/server.pid.txt").exists() {
            let _ = self
                .prepare(&mut Command::new(self.program()))
                .arg("shutdown")
                .stderr(Stdio::null())
                .status();
        }
    }
}
