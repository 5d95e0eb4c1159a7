"""The helpers are optimised whatever the user's flags, and built once however a rule reaches them."""

load("//terraform/private:fetch_scope.bzl", "FETCH_SCOPE")

_SETTINGS = {
    "//command_line_option:collect_code_coverage": False,
    "//command_line_option:compilation_mode": "opt",
    "//command_line_option:strip": "always",
    FETCH_SCOPE: "all",
}

_optimise = transition(implementation = lambda _settings, _attr: _SETTINGS, inputs = [], outputs = _SETTINGS.keys())

optimised = rule(
    doc = "The executable of a `rust_binary`, as a release has it.",
    implementation = lambda ctx: [DefaultInfo(files = depset([ctx.executable.binary]))],
    attrs = {"binary": attr.label(cfg = _optimise, executable = True, mandatory = True)},
)
