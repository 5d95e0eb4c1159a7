"""Many roots in order. Nothing here depends on an engine, so one stack can mix both."""

load(":engines.bzl", "release_files")
load(":fetch_scope.bzl", "fetch_only_modules")
load(":infos.bzl", "BinaryInfo", "OutputInfo", "StackInfo")
load(":keys.bzl", "key", "label_text")
load(":launcher.bzl", "launcher")
load(":problems.bzl", "require")
load(":toolchains.bzl", "TARGET_HELPERS")

def _output_impl(ctx):
    binary = ctx.attr.binary
    return [OutputInfo(
        binary = binary[BinaryInfo],
        fields = {"binary": binary[BinaryInfo].label, "executable": key(ctx.executable.binary), "output": ctx.attr.output or ctx.label.name},
        runfiles = binary[DefaultInfo].default_runfiles,
    )]

def output_rule():
    return rule(
        doc = "Names one output of a binary's root, for the `inputs_from` of others.",
        implementation = _output_impl,
        attrs = {
            "binary": attr.label(doc = "The binary whose state holds the output.", providers = [BinaryInfo], executable = True, cfg = "target", mandatory = True),
            "output": attr.string(doc = "The output's name. Empty means this target's name."),
        },
    )

def _graph(stack):
    listed = {label: True for label in stack.listed.to_list()}
    roots = [json.decode(root) for root in stack.roots.to_list()]
    return [root | {"is_listed": root["label"] in listed} for root in roots]

def _stack_impl(ctx):
    require(ctx, "binaries", ctx.attr.binaries, [BinaryInfo, StackInfo], "list each root's binary target, not its module")
    binaries = [target[BinaryInfo] for target in ctx.attr.binaries if BinaryInfo in target]
    stacks = [target[StackInfo] for target in ctx.attr.binaries if StackInfo in target]
    stack = StackInfo(
        listed = depset([binary.label for binary in binaries], transitive = [inner.listed for inner in stacks]),
        roots = depset(transitive = [part.roots for part in binaries + stacks], order = "postorder"),
        sources = ctx.runfiles().merge_all([part.sources for part in binaries + stacks]),
    )
    runfiles = [target[DefaultInfo].default_runfiles for target in ctx.attr.binaries]
    request = {"run": {"label": label_text(ctx.label), "releases": release_files(), "roots": _graph(stack)}}
    return [stack, launcher(ctx, "stack", request, runfiles = runfiles + [stack.sources])]

def stack_rule():
    return rule(
        doc = "Runs `plan`, `apply`, `destroy` or `output` on many roots in order, or prints their `graph`, or makes the `check` of its test.",
        implementation = _stack_impl,
        attrs = {
            "binaries": attr.label_list(
                doc = "The binaries to run, of either engine, and other stacks. An upstream that is not listed is only read.",
                allow_empty = False,
                mandatory = True,
            ),
        },
        executable = True,
        toolchains = [TARGET_HELPERS],
    )

def _stack_test_impl(ctx):
    stack = ctx.attr.stack[0][StackInfo]
    return [launcher(ctx, "stack", {"test": _graph(stack)}, runfiles = [stack.sources])]

def stack_test_rule():
    return rule(
        doc = "Fails, offline, if two roots of a stack share a state address, or one uses an output that the other does not declare.",
        implementation = _stack_test_impl,
        attrs = {
            "stack": attr.label(doc = "The stack to check.", providers = [StackInfo], cfg = fetch_only_modules, mandatory = True),
        },
        test = True,
        toolchains = [TARGET_HELPERS],
    )
