//! A case's context with a Bazel server, and the Bazel files of its workspace.

mod pool;
mod reset;
mod second;

use pool::{Lease, POOL};
use std::{ops::Deref, process::Command};
use support::{ForEngine, Outcome, TOOLBOX, TestContext, provider, remove_tree};
use testkit::OfflineBazel;

/// Bazel's exit code when everything was built and a test failed. A failed build gives 1.
pub const TESTS_FAILED: i32 = 3;

/// Bazel's exit code when a query cannot load a package.
pub const QUERY_FAILED: i32 = 7;

const RULES: [&str; 18] = [
    "binary",
    "check_test",
    "docs",
    "docs_test",
    "external_module",
    "fmt_test",
    "lint_test",
    "module",
    "output",
    "plan_test",
    "policy",
    "provider",
    "providers_lock",
    "providers_lock_test",
    "stack",
    "stack_test",
    "test",
    "validate_test",
];

/// A [`TestContext`] whose workspace is that of a Bazel server. It sees nothing of earlier cases.
pub struct BazelContext {
    shared: TestContext,
    lease: Lease,
}

impl Deref for BazelContext {
    type Target = TestContext;

    fn deref(&self) -> &TestContext {
        &self.shared
    }
}

impl ForEngine for BazelContext {
    fn for_engine(engine: &'static str) -> Self {
        Self::new(engine)
    }
}

impl BazelContext {
    pub fn new(engine: &'static str) -> Self {
        let lease = POOL.lease();
        let workspace = &lease.bazel.workspace;
        fs_err::create_dir_all(workspace).unwrap();
        fs_err::read_dir(workspace).unwrap().for_each(|entry| remove_tree(&entry.unwrap().path()));
        let mut shared = TestContext::new(engine);
        shared.workspace = workspace.clone();
        shared.environment = lease.bazel.environment();
        lease.bazel.connect(&shared.remote).unwrap();
        let context = Self { shared, lease };
        context.tags("");
        context.reset_server();
        context
    }

    pub fn server(&self) -> &OfflineBazel {
        &self.lease.bazel
    }

    /// Writes MODULE.bazel, with the newest engines and then `text`.
    pub fn tags(&self, text: &str) {
        let extension = |name: &str| {
            let version =
                &TOOLBOX.engines.iter().find(|release| release.name == name).unwrap().version;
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
}
