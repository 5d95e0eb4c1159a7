"""Takes the parser of BUILD files from among Gazelle's own dependencies, so that the user need not declare it."""

load("@rules_go//go:def.bzl", "GoArchive")
load("@rules_terraform//terraform/private:problems.bzl", "stop")

_PACKAGE = "github.com/bazelbuild/buildtools/build"

def _buildtools_impl(ctx):
    found = [archive for archive in ctx.attr.importer[GoArchive].direct if archive.data.importpath == _PACKAGE]
    if not found:
        stop("this version of Gazelle does not use " + _PACKAGE, "use Gazelle 0.54.0, or run @rules_terraform//terraform:generate")

    # These are the two providers of a `go_library`.
    return [found[0], found[0].source]

buildtools = rule(
    implementation = _buildtools_impl,
    attrs = {"importer": attr.label(doc = "A library that imports the parser.", providers = [GoArchive])},
)
