//! Installing from a release and from git, each followed by the manual's root without the generator.
//! The tutorial installs from a checkout.

use super::{snippet, xtask};
use crate::context::BazelContext;
use std::process::Command;
use support::{HELPERS, Outcome, requiring};
use testkit::{Response, archive, host_platform};

/// Stops the test context from supplying the rules.
fn forget_the_rules(context: &BazelContext) {
    let bazelrc = context.server().home.join("bazelrc");
    let options = fs_err::read_to_string(&bazelrc).unwrap();
    let options: Vec<_> =
        options.lines().filter(|line| !line.contains("--override_module")).collect();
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

#[test]
fn from_the_release_archive_with_no_compiler() {
    let context = BazelContext::new("terraform");
    let out = context.home.path().join("dist");
    let name = |platform: &str| {
        format!("rules_terraform-helpers-{}-{platform}.tar.gz", env!("CARGO_PKG_VERSION"))
    };
    let dist = |more: &[&str]| {
        xtask(
            &[&["dist", "--out", out.to_str().unwrap(), "--url", "https://releases.test/"], more]
                .concat(),
        )
    };
    dist(&["--only", "archive"]).fails().says("has no helpers");
    dist(&["--only", "helpers", "--helpers", HELPERS.to_str().unwrap()]).passes();
    // As another platform's job would leave it.
    let other = if host_platform() == "darwin_arm64" { "linux_arm64" } else { "darwin_arm64" };
    fs_err::copy(out.join(name(&host_platform())), out.join(name(other))).unwrap();
    let install = dist(&["--only", "archive"]).passes().stdout.clone();
    assert_eq!(
        dist(&["--only", "archive"]).passes().stdout,
        install,
        "the same sources give the same bytes"
    );
    for file in support::files_below(&out) {
        context.remote.serve(&format!("/releases.test/{file}"), Response::file(out.join(file)));
    }
    let helpers_fetched = || {
        let paths = context.remote.take_requests().into_iter().map(|request| request.path);
        paths
            .filter_map(|path| Some(path.split_once("/releases.test/")?.1.to_owned()))
            .filter(|name| name.contains("helpers"))
            .collect::<Vec<_>>()
    };

    workspace(&context, &install);
    // Without a cache, each download shows.
    let cache = "--repository_cache=";
    let path = format!("/releases.test/{}", name(&host_platform()));
    context.remote.intercept(move |request| {
        (request.path == path).then(|| Response::bytes(archive::zip(&[]).unwrap()))
    });
    Outcome::of(&mut bazel(&context, &format!("build {cache} //app"))).fails().says("Checksum was");
    context.remote.intercept(|_| None);
    // rules_rust is an empty stand-in here, and this Cargo does not exist.
    lock_test_and_plan(&context, |command| command.env("RULES_TERRAFORM_CARGO", "/nowhere"));
    assert!(!helpers_fetched().contains(&name(other)));

    let (os, cpu) = (if other == "darwin_arm64" { "osx" } else { "linux" }, "aarch64");
    context.write("BUILD.bazel", &format!("platform(name = 'other', constraint_values = ['@platforms//os:{os}', '@platforms//cpu:{cpu}'])"));
    context.write(
        "MODULE.bazel",
        &(context.read("MODULE.bazel") + "bazel_dep(name = 'platforms', version = '1.0.0')\n"),
    );
    Outcome::of(&mut bazel(
        &context,
        &format!("build {cache} --platforms=//:other @rules_terraform//terraform:generate"),
    ))
    .passes();
    assert!(helpers_fetched().contains(&name(other)));
}

#[test]
#[ignore = "slow"]
fn from_git_with_the_users_cargo() {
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
        command.env("RULES_TERRAFORM_CARGO", testkit::cargo().get_program())
    });
}
