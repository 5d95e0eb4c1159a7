//! Installing from a release and from git, each followed by the manual's root without the generator.
//! The tutorial installs from a checkout.

use super::{other_modules::OtherModules, snippet, xtask};
use crate::context::BazelContext;
use std::{path::Path, process::Command};
use support::{HELPERS, Outcome, requiring};
use testkit::{Response, archive, host_platform};

/// Where the cases serve a release, and where the manual does.
const RELEASES: &str = "https://files.test/rules";
const MANUALS_RELEASES: &str = "https://files.example.com/rules_terraform";

/// Bazel's exit code when no registry has a module.
const MODULE_NOT_FOUND: i32 = 48;

/// Stops the test context from supplying the rules.
fn forget_the_rules(context: &BazelContext) {
    forget_option(context, "--override_module");
}

fn forget_option(context: &BazelContext, name: &str) {
    let bazelrc = context.server().home.join("bazelrc");
    let options = fs_err::read_to_string(&bazelrc).unwrap();
    let options: Vec<_> = options.lines().filter(|line| !line.contains(name)).collect();
    fs_err::write(bazelrc, options.join("\n")).unwrap();
}

/// Puts the rules where the README's two commands would. Gives the directory of the helpers, for
/// use in place of the README's, which is that of an optimised build.
pub fn put_the_rules_beside(context: &BazelContext) -> String {
    forget_the_rules(context);
    let beside = context.path("").with_file_name("rules_terraform");
    support::remove_tree(&beside);
    fs_err::os::unix::fs::symlink(testkit::checkout(), beside).unwrap();
    match HELPERS.strip_prefix(testkit::checkout()) {
        Ok(dir) => format!("../rules_terraform/{}", dir.display()),
        Err(_) => HELPERS.display().to_string(),
    }
}

/// A workspace that gets the rules from `install` alone, and not from the test context.
fn workspace(context: &BazelContext, install: &str) {
    forget_the_rules(context);
    context.write(
        "MODULE.bazel",
        &format!("{install}\n{}", snippet("docs/modules.md", "starlark", "use_extension")),
    );
    context.write("app/BUILD.bazel", &snippet("docs/modules.md", "starlark", "# app/BUILD.bazel"));
    context.write(
        "app/main.tf",
        &(requiring(&[("hashicorp/null", "~> 3.0")]) + "resource \"null_resource\" \"a\" {}\n"),
    );
}

fn bazel(context: &BazelContext, line: &str) -> Command {
    let mut command = context.command(context.server().program(), line);
    command.env_remove("RULES_TERRAFORM_TOOLS");
    command
}

fn lock_test_and_plan(context: &BazelContext, prepare: impl Fn(&mut Command) -> &mut Command) {
    let lines = snippet("docs/modules.md", "sh", "bazel test //app/...");
    assert_eq!(lines.lines().count(), 3);
    for (line, said) in
        lines.lines().zip(["hashicorp/null 3.3.0 (new)", "1 test passes", "1 to add"])
    {
        Outcome::of(prepare(&mut bazel(context, line.strip_prefix("bazel ").unwrap())))
            .passes()
            .says(said);
    }
}

/// Runs `cargo xtask dist`, and serves all that its directory then holds. Gives what it printed.
fn release(context: &BazelContext, helpers: &Path, flags: &[&str]) -> String {
    let out = context.home.path().join("dist");
    let paths = ["--out", out.to_str().unwrap(), "--helpers", helpers.to_str().unwrap()];
    let outcome = xtask(&[&["dist", "--url", RELEASES], &paths[..], flags].concat());
    for file in support::files_below(&out) {
        let path = format!("{}/{file}", RELEASES.strip_prefix("https:/").unwrap());
        context.remote.serve(&path, Response::file(out.join(file)));
    }
    outcome.passes().stdout.clone()
}

fn helpers_archive(platform: &str) -> String {
    format!("rules_terraform-helpers-rs.{}-{platform}.tar.gz", env!("CARGO_PKG_VERSION"))
}

#[test]
fn from_a_registry_with_no_compiler_and_no_other_rules() {
    let context = &BazelContext::new("terraform");
    // As another platform's job would leave it.
    let other = if host_platform() == "darwin_arm64" { "linux_arm64" } else { "darwin_arm64" };
    let useless = context.home.path().join("useless");
    fs_err::create_dir(&useless).unwrap();
    for name in testkit::helper_names().unwrap() {
        fs_err::write(useless.join(name), "").unwrap();
    }
    release(context, &useless, &["--only", "helpers"]);
    let archive_of = |platform| context.home.path().join("dist").join(helpers_archive(platform));
    fs_err::rename(archive_of(&host_platform()), archive_of(other)).unwrap();

    let printed = release(context, &HELPERS, &[]);
    // A later release must leave this one usable.
    release(context, &useless, &["--revision", "2"]);
    let bazelrc = snippet("docs/installing.md", "text", "--registry");
    let install = snippet("docs/installing.md", "starlark", "version = ");
    assert_eq!(printed.replace(RELEASES, MANUALS_RELEASES), format!("{bazelrc}\n{install}"));

    // The central registry has other rules of our name, which a dependency asks for.
    let central = OtherModules::new(context);
    central.add("rules_terraform", "999.0.0", "", &[]);
    central.add(
        "library",
        "1.0.0",
        "bazel_dep(name = 'rules_terraform', version = '999.0.0')",
        &[],
    );
    central.add_compilers();
    let more = "bazel_dep(name = 'library', version = '1.0.0')\n\
                bazel_dep(name = 'platforms', version = '1.0.0')\n";
    workspace(context, &(install + more));
    forget_option(context, "--registry");
    let central =
        format!("{}\ncommon --registry={}", central.url(), context.server().registry_url());

    context.write(".bazelrc", &format!("common --registry={central}"));
    Outcome::of(&mut bazel(context, "build //app"))
        .exits(MODULE_NOT_FOUND)
        .says("rules_terraform@rs.");

    let bazelrc = bazelrc.replace(MANUALS_RELEASES, RELEASES);
    context.write(".bazelrc", &bazelrc.replace("https://bcr.bazel.build", &central));
    // Without a cache, each download shows.
    let cache = "--repository_cache=";
    context.remote.intercept(|request| {
        let is_helpers = request.path.ends_with(&helpers_archive(&host_platform()));
        is_helpers.then(|| Response::bytes(archive::zip(&[]).unwrap()))
    });
    Outcome::of(&mut bazel(context, &format!("build {cache} //app"))).fails().says("Checksum was");
    context.remote.intercept(|_| None);
    lock_test_and_plan(context, |command| command.env("RULES_TERRAFORM_CARGO", "/nowhere"));

    let requests = context.requests();
    let was_requested = |text: &str| requests.iter().any(|path| path.contains(text));
    assert!(was_requested("/modules/rules_terraform/999.0.0/MODULE.bazel"), "{requests:#?}");
    for unwanted in ["999.0.0.zip", "rules_rust", "rules_go", "gazelle", &helpers_archive(other)] {
        assert!(!was_requested(unwanted), "{unwanted}: {requests:#?}");
    }

    let (os, cpu) = (if other == "darwin_arm64" { "osx" } else { "linux" }, "aarch64");
    context.write("BUILD.bazel", &format!("platform(name = 'other', constraint_values = ['@platforms//os:{os}', '@platforms//cpu:{cpu}'])"));
    let line = format!("build {cache} --platforms=//:other @rules_terraform//terraform:generate");
    Outcome::of(&mut bazel(context, &line)).passes();
    assert!(context.requests().iter().any(|path| path.ends_with(&helpers_archive(other))));
}

#[test]
#[ignore = "slow"]
fn from_a_release_that_has_no_directories() {
    let context = &BazelContext::new("terraform");
    workspace(context, &release(context, &HELPERS, &["--flat"]));
    assert!(!context.home.path().join("dist/registry").exists());
    lock_test_and_plan(context, |command| command.env("RULES_TERRAFORM_CARGO", "/nowhere"));
}

#[test]
#[ignore = "slow"]
fn from_git_with_the_cargo_on_path() {
    let context = BazelContext::new("terraform");
    let clone = context.home.path().join("rules_terraform");
    for name in testkit::source_files().unwrap() {
        fs_err::create_dir_all(clone.join(&name).with_file_name("")).unwrap();
        fs_err::copy(testkit::checkout().join(&name), clone.join(name)).unwrap();
    }
    let git = |line: &str| {
        Outcome::of(context.command("git", line).current_dir(&clone))
            .passes()
            .stdout
            .trim()
            .to_owned()
    };
    for line in ["init", "add .", "-c user.name=test -c user.email=test@example.test commit -m all"]
    {
        git(line);
    }
    let install = snippet("docs/installing.md", "starlark", "git_override");
    workspace(
        &context,
        &install
            .replace("<url>", &format!("file://{}", clone.display()))
            .replace("<commit>", &git("rev-parse HEAD")),
    );

    Outcome::of(&mut bazel(&context, "RULES_TERRAFORM_CARGO=/nowhere build //app"))
        .fails()
        .says("fix: ")
        .says("RULES_TERRAFORM_TOOLS");
    let home = std::env::home_dir().unwrap();
    lock_test_and_plan(&context, |command| {
        for (name, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            command.env(name, std::env::var_os(name).unwrap_or_else(|| home.join(default).into()));
        }
        // The crates are those that this test was built from, and optimising them proves nothing more.
        command.envs([
            ("CARGO_NET_OFFLINE", "true"),
            ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"),
            ("CARGO_PROFILE_RELEASE_LTO", "off"),
        ]);
        command
    });
}
