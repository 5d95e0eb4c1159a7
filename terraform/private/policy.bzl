"""A plan check written in Rego."""

load(":keys.bzl", "key")
load(":launcher.bzl", "launcher")
load(":toolchains.bzl", "TARGET_HELPERS")
load(":tools.bzl", "tool_attr")

def _policy_impl(ctx):
    request = {"policy": {
        "conftest": "".join([key(file) for file in ctx.files._conftest]),
        "data": [key(file) for file in ctx.files.data],
        "namespaces": ctx.attr.namespaces,
        "srcs": [key(file) for file in ctx.files.srcs],
    }}
    return [launcher(ctx, "check", request, ctx.files._conftest + ctx.files.srcs + ctx.files.data)]

def policy_rule(engine):
    return rule(
        doc = "Runs conftest on a plan's JSON, for a binary's `plan_checks`. A `deny` or `violation` rule vetoes the plan with any value that is not false or empty, even if that is no message.",
        implementation = _policy_impl,
        attrs = {
            "data": attr.label_list(doc = "JSON or YAML files whose members the rules find in `data`.", allow_files = [".json", ".yaml", ".yml"]),
            "namespaces": attr.string_list(doc = "The Rego packages whose rules count. Empty means all."),
            "srcs": attr.label_list(doc = "The Rego files.", allow_files = [".rego"], allow_empty = False, mandatory = True),
            "_conftest": tool_attr(engine, "conftest"),
        },
        executable = True,
        toolchains = [TARGET_HELPERS],
    )
