"""The helpers are optimised whatever the user's flags, and built once however a rule reaches them."""

load("//terraform/private:fetch_scope.bzl", "FETCH_SCOPE")
load("//terraform/private:toolchains.bzl", "EXEC_HELPERS", "HELPERS", "TARGET_HELPERS", "exec_helpers_toolchain", "helpers_toolchain")

_SETTINGS = {
    "//command_line_option:collect_code_coverage": False,
    "//command_line_option:compilation_mode": "opt",
    "//command_line_option:strip": "always",
    FETCH_SCOPE: "all",
}

_optimise = transition(implementation = lambda _settings, _attr: _SETTINGS, inputs = [], outputs = _SETTINGS.keys())

def _optimised_impl(ctx):
    # Side by side, the helpers are a directory for `cargo xtask dist` or RULES_TERRAFORM_TOOLS.
    link = ctx.actions.declare_file(ctx.executable.binary.basename)
    ctx.actions.symlink(output = link, target_file = ctx.executable.binary, is_executable = True)
    return [DefaultInfo(files = depset([link]))]

_optimised = rule(
    doc = "The executable of a `rust_binary`, as a release has it.",
    implementation = _optimised_impl,
    attrs = {"binary": attr.label(cfg = _optimise, executable = True, mandatory = True)},
)

def helpers(name):
    """Declares the helpers as a release ships them, and their toolchains.

    Args:
        name: The name of the group of all their executables.
    """
    binaries = {helper: "tf-" + helper for helper in HELPERS}
    for helper, binary in binaries.items():
        _optimised(name = binary, binary = "//crates/{}:{}".format(helper, binary))
    native.filegroup(name = name, srcs = binaries.values())
    for use, rule, toolchain_type in [("exec", exec_helpers_toolchain, EXEC_HELPERS), ("target", helpers_toolchain, TARGET_HELPERS)]:
        rule(name = use + "_helpers", **binaries)
        native.toolchain(name = use + "_toolchain", toolchain = use + "_helpers", toolchain_type = toolchain_type)
