//! Which engine, and which release of it, each directory gets.

use super::{generate, write_discover_tag};
use support::{adoption::BACKEND, fixture::CliContext};

fn version_of(context: &CliContext, dir: &str) -> String {
    let build = context.read(&format!("{dir}/BUILD.bazel"));
    let line = build.lines().find_map(|line| line.trim().strip_prefix("engine_version = "));
    line.unwrap_or("default").trim_matches(['"', ',']).to_owned()
}

#[test]
fn the_nearest_file_counts_and_a_toolchain_tag_beats_the_one_at_the_top() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    for (file, text) in [
        (".terraform-version", "1.5.7"),
        ("a/.terraform-version", "\u{feff}# Why.\r\nv1.9.8\r\n"),
        ("a/.tool-versions", "terraform 1.0.0\n"),
        ("b/.tool-versions", "opentofu 1.8.0\nterraform-docs 0.1.0\n"),
        ("c/.terraform-version", "latest:^1.5\n"),
        ("d/.opentofu-version", "1.9.1\n"),
    ] {
        context.write(file, text);
    }
    ["a/deep", "b", "c"].iter().for_each(|dir| context.write(&format!("{dir}/main.tf"), BACKEND));
    context.write("d/main.tofu", BACKEND);
    let versions = || ["a/deep", "b", "c", "d"].map(|dir| version_of(context, dir));
    snapshot!(context, generate(context, ""), @r#"
    exit code: 0
    --- stderr
    rules_terraform: warning: some targets use tofu 1.9.1, which no tag declares
      fix: add tofu.release(version = "1.9.1") to MODULE.bazel
    rules_terraform: warning: c/[VERSION FILE]:1: "latest:^1.5" is not one release of [ENGINE], so the default is used in its place
      fix: write a version with all three numbers, such as 1.9.8
    rules_terraform: roots: 4, libraries: 0, files changed: 6
    "#);
    assert_eq!(versions(), ["1.9.8", "1.5.7", "default", "1.9.1"]);

    let tags = "terraform.toolchain(version = '1.15.5')\nterraform.release(version = '1.14.0')\n";
    context.write("MODULE.bazel", &(context.read("MODULE.bazel") + tags));
    context.edit("c/BUILD.bazel", "    deps = ", "    engine_version = \"1.14.0\",\n    deps = ");
    generate(context, "").passes();
    assert_eq!(versions(), ["1.9.8", "default", "1.14.0", "1.9.1"]);
}

#[test]
fn a_file_that_only_stands_in_for_another_does_not_choose_the_engine() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    for file in ["both/x.tf", "both/x.tofu", "open/x.tf", "open/y.tofu"] {
        context.write(file, "");
    }
    generate(context, "").passes();
    assert!(context.read("both/BUILD.bazel").contains("terraform_module("));

    // A directory that has been deployed with one engine stays with it.
    context.write("open/y.tf", "");
    generate(context, "-check").passes();
    assert!(context.read("open/BUILD.bazel").contains("tofu_module("));
}
