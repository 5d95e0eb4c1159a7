"""The helpers are optimised whatever the user's flags, and built once however a rule reaches them."""

load("//terraform/private:fetch_scope.bzl", "FETCH_SCOPE")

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

optimised = rule(
    doc = "The executable of a `rust_binary`, as a release has it.",
    implementation = _optimised_impl,
    attrs = {"binary": attr.label(cfg = _optimise, executable = True, mandatory = True)},
)
