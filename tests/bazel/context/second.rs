use crate::context::BazelContext;
use std::{path::PathBuf, process::Command};
use support::{HELPERS, Outcome, TOOLBOX, TestContext, remove_tree};
use testkit::OfflineBazel;

/// A copy of a case's workspace at another path, with its own output base and home, as on another
/// CI machine.
pub struct SecondCheckout<'a> {
    /// Whose home it is in, and whose remote world it downloads from.
    context: &'a TestContext,
    bazel: OfflineBazel,
}

impl BazelContext {
    pub fn second_checkout(&self) -> SecondCheckout<'_> {
        self.checkout_on(self)
    }

    /// The same, for a user who has another home and other mirrors.
    pub fn checkout_on<'a>(&self, machine: &'a TestContext) -> SecondCheckout<'a> {
        self.copy_for(machine, bazel_of(machine))
    }

    /// The same, for a user of Bazel 8.
    pub fn checkout_with_older_bazel(&self) -> SecondCheckout<'_> {
        let checkout = self.copy_for(self, bazel_of(self).on_older_release(&TOOLBOX).unwrap());
        // Bazel 8 ignores the variable BAZELRC, but reads the workspace's file.
        fs_err::copy(checkout.bazel.home.join("bazelrc"), checkout.path(".bazelrc")).unwrap();
        checkout
    }

    fn copy_for<'a>(&self, machine: &'a TestContext, bazel: OfflineBazel) -> SecondCheckout<'a> {
        bazel.connect(&machine.remote).unwrap();
        fs_err::create_dir_all(&bazel.workspace).unwrap();
        let entries = fs_err::read_dir(self.path("")).unwrap().map(|entry| entry.unwrap().path());
        Outcome::of(
            Command::new("cp")
                .arg("-R")
                .args(entries.filter(|path| !path.is_symlink()))
                .arg(&bazel.workspace),
        )
        .passes();
        SecondCheckout { context: machine, bazel }
    }
}

fn bazel_of(machine: &TestContext) -> OfflineBazel {
    let dir = machine.home.path().canonicalize().unwrap().join("second");
    OfflineBazel::new(&TOOLBOX, &HELPERS, dir.join("elsewhere"), dir.join("bazel"))
}

impl SecondCheckout<'_> {
    pub fn path(&self, name: &str) -> PathBuf {
        self.bazel.workspace.join(name)
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.context.command(self.bazel.program(), line);
        self.bazel.prepare(&mut command).env("HOME", &self.bazel.home);
        command
    }

    pub fn bazel(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }
}

impl Drop for SecondCheckout<'_> {
    fn drop(&mut self) {
        self.bazel.shut_down();
        remove_tree(&self.bazel.home);
    }
}
