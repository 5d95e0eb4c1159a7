"""The targets of an engine's `releases` repository: its releases, the other tools, and their configuration."""

load(":fetch_scope.bzl", "CHOSEN_PACKAGE_ATTRS", "ENGINE_VERSION", "PACKAGE", "SettingInfo")
load(":infos.bzl", "ReleaseInfo")
load(":platforms.bzl", "select_package")
load(":toolchains.bzl", "EXEC_HELPERS")
load(":tools.bzl", "declare_tools")

_release_for_target = rule(
    implementation = lambda ctx: [ctx.attr._package[0][platform_common.ToolchainInfo]],
    attrs = CHOSEN_PACKAGE_ATTRS,
)

_release_for_exec = rule(
    implementation = lambda ctx: [ctx.attr.actual[platform_common.ToolchainInfo]],
    attrs = {"actual": attr.label(cfg = "exec")},
    # With this, Bazel picks the platform that it picks for our actions.
    toolchains = [EXEC_HELPERS],
)

def _choose_impl(settings, attr):
    return {PACKAGE: attr.releases.get(settings[ENGINE_VERSION], "//terraform/private:no_package")}

def _chosen_release_impl(ctx):
    wanted = ctx.attr._version[SettingInfo].value
    toolchain = ctx.attr._chosen[0][platform_common.ToolchainInfo] if wanted in ctx.attr.releases else None
    return [ReleaseInfo(toolchain = toolchain, wanted = wanted, known = ctx.attr.releases.keys())]

_chosen_release = rule(
    doc = "The one release that the configuration asks for.",
    implementation = _chosen_release_impl,
    attrs = {
        "releases": attr.string_dict(doc = "The canonical label of each version's target."),
        "_chosen": attr.label(default = PACKAGE, cfg = transition(implementation = _choose_impl, inputs = [ENGINE_VERSION], outputs = [PACKAGE])),
        "_version": attr.label(default = ENGINE_VERSION),
    },
)

# buildifier: disable=unnamed-macro
def releases(engines, tools, configs):
    """Declares all targets of the repository.

    Args:
        engines: For each version of the engine, the name of its repositories without the platform.
        tools: As in `declare_tools`.
        configs: As in `declare_tools`.
    """
    native.exports_files(["releases.json"])
    for version, repository in engines.items():
        _release_for_target(name = version + ".target", package = select_package(repository, "toolchain"))
        _release_for_exec(name = version + ".exec", actual = version + ".target")
    for use in ["exec", "target"]:
        labels = {version: str(native.package_relative_label(":{}.{}".format(version, use))) for version in engines}
        _chosen_release(name = "for_" + use, releases = labels)
    declare_tools(tools, configs)
