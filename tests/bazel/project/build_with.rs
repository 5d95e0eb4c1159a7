//! The rules use a user's own Gazelle, rules_go and Cargo. Stand-ins play them, so nothing is compiled.

use super::{other_modules::OtherModules, snippet};
use crate::context::{BazelContext, QUERY_FAILED};

/// A `go_library` that has the providers of the real one, and prints what it would be linked with.
const RULES_GO: &str = r#"
GoArchive = provider()
GoInfo = provider()

def _impl(ctx):
    sources = [file.basename for file in ctx.files.srcs]
    imports = [dep[GoArchive].data.importpath for dep in ctx.attr.deps]
    values = {name: ctx.expand_location(value, ctx.attr.data) for name, value in ctx.attr.x_defs.items()}
    print(ctx.attr.importpath, sources, imports, values)
    info = GoInfo()
    direct = [dep[GoArchive] for dep in ctx.attr.deps]
    return [info, GoArchive(data = struct(importpath = ctx.attr.importpath), direct = direct, source = info)]

go_library = rule(_impl, attrs = {
    "data": attr.label_list(),
    "deps": attr.label_list(providers = [GoInfo]),
    "importpath": attr.string(),
    "srcs": attr.label_list(allow_files = [".go"]),
    "x_defs": attr.string_dict(),
})
"#;

/// Publishes versions that are older than those with which the rules are developed.
fn publish_old_go_rules(modules: &OtherModules) {
    let library = |name: &str, more: &str| {
        format!(
            "load('@rules_go//go:def.bzl', 'go_library')\n\
             go_library(name = '{name}', visibility = ['//visibility:public'], {more})"
        )
    };
    modules.add_compiler(
        "rules_go",
        "0.1.0",
        &[
            ("go/BUILD", ""),
            ("go/def.bzl", RULES_GO),
            ("go/runfiles/BUILD", &library("runfiles", "importpath = 'old/runfiles'")),
        ],
    );
    let parser = "importpath = 'github.com/bazelbuild/buildtools/build'";
    modules.add(
        "gazelle",
        "0.1.0",
        "bazel_dep(name = 'rules_go', version = '0.1.0')",
        &[
            ("config/BUILD", &library("config", "importpath = 'old/config'")),
            ("language/BUILD", &library("language", "importpath = 'old/language'")),
            ("parser/BUILD", &library("parser", parser)),
            (
                "rule/BUILD",
                &library("rule", "importpath = 'old/rule', deps = ['//config', '//parser']"),
            ),
        ],
    );
}

#[test]
#[ignore = "slow"]
fn the_gazelle_language_is_built_with_the_users_own_versions() {
    let context = &BazelContext::new("terraform");
    let modules = OtherModules::new(context);
    modules.add_compilers();
    publish_old_go_rules(&modules);
    context.write(".bazelrc", &format!("common --registry={}", modules.url()));
    let deps = "bazel_dep(name = 'gazelle', version = '0.1.0')\n\
                bazel_dep(name = 'rules_go', version = '0.1.0', repo_name = 'io_bazel_rules_go')\n";
    let build = "build @rules_terraform//terraform/gazelle @rules_terraform//tofu/gazelle";
    let lines = snippet("docs/adopting.md", "starlark", "build_with.gazelle(");

    context.tags(deps);
    let refusal = context.bazel(build);
    refusal.fails().says("fix: add these lines to MODULE.bazel");
    for line in lines.lines().filter(|line| !line.starts_with('#')) {
        refusal.says(line);
    }

    context.tags(&format!("{deps}{}", lines.replace("@rules_go", "@io_bazel_rules_go")));
    context
        .bazel(build)
        .passes()
        .says(r#"terraform/gazelle ["helper.go", "language.go"] ["github.com/bazelbuild/buildtools/build", "old/config", "old/language", "old/rule", "old/runfiles"]"#)
        .says(r#"/tf-generate", "rulesRepository": "@@rules_terraform+"}"#)
        .says(r#"tofu/gazelle ["language.go"] ["rules_terraform/terraform/gazelle", "old/language"]"#);
}

#[test]
#[ignore = "slow"]
fn the_helpers_are_built_with_the_first_cargo_that_is_named() {
    let context = &BazelContext::new("terraform");
    for name in ["on_path", "of_tag", "of_variable"] {
        context.write_script(&format!("{name}/cargo"), &format!("echo ran {name} >&2; exit 1"));
    }
    context.write("BUILD.bazel", "");
    let fetch = |flags: &str| {
        let helpers = "@@rules_terraform++helpers_repository+rules_terraform_helpers//:all";
        context.bazel(&format!("RULES_TERRAFORM_TOOLS= query {flags} {helpers}"))
    };
    fetch("--repo_env=PATH=/nowhere")
        .exits(QUERY_FAILED)
        .says("there is no cargo on PATH")
        .says("fix: install Rust");
    let path = format!("--repo_env=PATH={}:/usr/bin:/bin", context.path("on_path").display());
    fetch(&path).exits(QUERY_FAILED).says("ran on_path");

    context.tags(
        "build_with = use_extension('@rules_terraform//terraform/build_with:extensions.bzl', 'build_with')\n\
         build_with.cargo(program = '//:of_tag/cargo')",
    );
    fetch(&path).exits(QUERY_FAILED).says("ran of_tag");
    fetch("--repo_env=RULES_TERRAFORM_CARGO=of_variable/cargo")
        .exits(QUERY_FAILED)
        .says("ran of_variable");
    context.remove("of_tag/cargo");
    fetch(&path).exits(QUERY_FAILED).says("of_tag/cargo, which does not exist");
}
