"""The other programs that the rules run. `tf-fetch` knows where each is published."""

load(":fetch_scope.bzl", "CHOSEN_PACKAGE_ATTRS")
load(":platforms.bzl", "select_package")

def _tool_impl(ctx):
    return [DefaultInfo(files = depset(ctx.files._package))]

_tool = rule(
    doc = "A tool's executable for the target platform. It has no file where nothing may be downloaded.",
    implementation = _tool_impl,
    attrs = CHOSEN_PACKAGE_ATTRS | {"version": attr.string()},
)

# buildifier: disable=unnamed-macro
def releases(tools):
    """Declares the targets of an engine's `releases` repository.

    Args:
        tools: For each tool's name, its version and the name of its repositories without the platform.
    """
    native.exports_files(["releases.json"])
    for name, (version, repository) in tools.items():
        _tool(name = name, package = select_package(repository), version = version)

def tool_attr(engine, name):
    """The private attribute through which a rule gets a tool."""
    return attr.label(default = Label(engine.releases + name))
