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
    exit code: 1
    --- stderr
    rules_terraform: warning: some targets use tofu 1.9.1, which no tag declares
      fix: add tofu.release(version = "1.9.1") to MODULE.bazel
    rules_terraform: roots: 4, libraries: 0, files changed: 5
    error: c/[VERSION FILE]:1: "latest:^1.5" is not one release of [ENGINE]
      fix: write a version with all three numbers, such as 1.9.8. A [ENGINE].toolchain tag overrules a file at the top of the workspace
    "#);
    assert!(!context.path("c/BUILD.bazel").exists());
    context.write("c/.terraform-version", "latest\n");
    generate(context, "").passes();
    assert_eq!(versions(), ["1.9.8", "1.5.7", "default", "1.9.1"]);

    context.write("c/.terraform-version", "latest:^1.5\n");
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

#[test]
fn mise_names_the_release_in_each_of_its_places_and_forms() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    let cases = [
        ("mise.toml", "[tools]\nterraform = \"1.9.8\"\n\"terraform-docs\" = \"0.1.0\""),
        (".mise.toml", "\u{feff}tools.terraform = ['v1.9.8', '1.5.7']\r\n"),
        (".config/mise.toml", "[tools]\n\"aqua:hashicorp/terraform\" = { version = \"1.9.8\" }"),
        (".config/mise/config.toml", "[tools.\"asdf:terraform\"]\nversion = '1.9.8'"),
        (".config/mise/conf.d/infra.toml", "[[tools.terraform]]\nversion = '1.9.8'"),
        (".mise/config.toml", "tools = { 'vfox:mise-plugins/vfox-terraform' = '1.9.8' }"),
        ("mise/config.toml", "[env]\nterraform = '1.0.0'\n[tools]\nterraform = '1.9.8'"),
    ];
    for (index, (file, text)) in cases.iter().enumerate() {
        context.write(&format!("case{index}/{file}"), text);
        context.write(&format!("case{index}/.tool-versions"), "terraform 1.0.0\n");
        context.write(&format!("case{index}/mise.local.toml"), "tools.terraform = '1.1.0'");
        context.write(&format!("case{index}/app/mise.toml"), "tools.node = '24'");
        context.write(&format!("case{index}/app/main.tf"), BACKEND);
    }
    context.write("open/mise.toml", "[tools]\nterraform = '1.0.0'\nopentofu = '1.9.1'");
    context.write("open/main.tofu", BACKEND);
    generate(context, "").passes();
    for (index, (file, _)) in cases.iter().enumerate() {
        assert_eq!(version_of(context, &format!("case{index}/app")), "1.9.8", "{file}");
    }
    assert_eq!(version_of(context, "open"), "1.9.1");
}

#[test]
fn a_version_file_that_cannot_be_understood_fails_only_the_modules_below_it() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    let wide: Vec<_> = "terraform 1.9.8\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(_, &[u8], _); 5] = [
        (
            "a/.tool-versions",
            &[b"\xff\xfe", &wide[..]].concat(),
            "a/.tool-versions: the file is saved as UTF-16",
        ),
        ("b/.tool-versions", &wide, "b/.tool-versions, which is not text"),
        ("c/mise.toml", b"[tools]\nterraform = 1.9.8\n", "c/mise.toml:2: cannot read the version"),
        ("d/mise.toml", b"[tools]\nterraform = 1.9\n", "d/mise.toml:2: this names no version"),
        (
            "e/mise.toml",
            b"[tools]\nterraform = '1.9'\n",
            "e/mise.toml:2: \"1.9\" is not one release",
        ),
    ];
    for (file, content, _) in cases {
        context.write(&format!("{}/main.tf", &file[..1]), BACKEND);
        fs_err::write(context.path(file), content).unwrap();
    }
    context.write("well/main.tf", BACKEND);
    let outcome = generate(context, "");
    for (file, _, message) in cases {
        outcome.fails().says(message);
        assert!(!context.path(&format!("{}/BUILD.bazel", &file[..1])).exists());
    }
    assert_eq!(version_of(context, "well"), "default");
}

#[test]
fn a_macro_that_stands_for_the_module_keeps_its_engine() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    context.write("BUILD.bazel", "# gazelle:map_kind tofu_module ours //:ours.bzl\n");
    context.write("open/x.tofu", "");
    generate(context, "").passes();
    context.write("open/x.tf", "");
    generate(context, "-check").passes();
}
