"""Lends the rules a user's own Gazelle, rules_go or Cargo.

The rules depend on none of these modules, because Bazel would fetch each for everyone, to see which
toolchains it registers, and would raise the user's version of it to ours.
"""

load("//terraform/private/build_with:repositories.bzl", "cargo_repository", "gazelle_repository")

def _build_with_impl(ctx):
    # The root module comes first, so its tags win.
    gazelles = [tag for module in ctx.modules for tag in module.tags.gazelle]
    cargos = [tag for module in ctx.modules for tag in module.tags.cargo]

    gazelle_repository(
        name = "rules_terraform_gazelle",
        gazelle = gazelles[0].gazelle.repo_name if gazelles else "",
        rules_go = gazelles[0].rules_go.repo_name if gazelles else "",
    )
    cargo_repository(
        name = "rules_terraform_cargo",
        program = str(cargos[0].program) if cargos else "",
    )
    return ctx.extension_metadata(reproducible = True)

build_with = module_extension(
    doc = "Names what builds the optional parts of the rules.",
    implementation = _build_with_impl,
    tag_classes = {
        "cargo": tag_class(
            doc = "The Cargo that builds the helpers, where they are not prebuilt.",
            attrs = {"program": attr.label(doc = "Such as `@rust_host_tools//:bin/cargo`.", mandatory = True)},
        ),
        "gazelle": tag_class(
            doc = "The modules that build `//terraform/gazelle` and `//tofu/gazelle`.",
            attrs = {
                "gazelle": attr.label(doc = "Gazelle's repository, such as `@gazelle`.", mandatory = True),
                "rules_go": attr.label(doc = "The repository of rules_go, such as `@rules_go`.", mandatory = True),
            },
        ),
    },
)
