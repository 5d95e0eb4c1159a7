"""The repositories of `build_with`. Each can be fetched without its tag, as `bazel vendor` fetches them all."""

def _gazelle_repository_impl(ctx):
    if not ctx.attr.gazelle:
        ctx.template("BUILD.bazel", Label(":no_gazelle.BUILD.bazel"), executable = False)
        return

    # Our repositories cannot see the user's modules under any other name.
    # buildifier: disable=canonical-repository
    users_modules = {
        "@gazelle//": "@@{}//".format(ctx.attr.gazelle),
        "@rules_go//": "@@{}//".format(ctx.attr.rules_go),
    }
    ctx.template("BUILD.bazel", Label(":gazelle.BUILD.bazel"), users_modules, executable = False)
    ctx.template("buildtools.bzl", Label(":buildtools.bzl.tpl"), users_modules, executable = False)

gazelle_repository = repository_rule(
    doc = "Our Gazelle language, as Go libraries.",
    implementation = _gazelle_repository_impl,
    attrs = {
        "gazelle": attr.string(doc = "The canonical name of the user's Gazelle. Empty if there is no tag."),
        "rules_go": attr.string(doc = "The same for rules_go."),
    },
)

def _cargo_repository_impl(ctx):
    ctx.file("BUILD.bazel")
    ctx.file("label.txt", ctx.attr.program, executable = False)

cargo_repository = repository_rule(
    doc = "Holds only the label of a Cargo, so that it is not downloaded unless the helpers have to be built.",
    implementation = _cargo_repository_impl,
    attrs = {"program": attr.string(doc = "Empty if there is no tag.")},
)
