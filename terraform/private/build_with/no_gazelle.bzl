"""Takes the place of the Gazelle language, and says what is missing to whoever builds it."""

load("//terraform/private:problems.bzl", "stop")

_REMEDY = """\
add these lines to MODULE.bazel, which needs a bazel_dep on both modules:

build_with = use_extension("@rules_terraform//terraform/build_with:extensions.bzl", "build_with")
build_with.gazelle(gazelle = "@gazelle", rules_go = "@rules_go")"""

def _no_gazelle_impl(_ctx):
    stop("the Gazelle language of rules_terraform is built with your own Gazelle and rules_go, but none are named", _REMEDY)

no_gazelle = rule(implementation = _no_gazelle_impl)
