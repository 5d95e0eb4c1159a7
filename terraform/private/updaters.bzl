"""The rules that write to the sources: the lock updater and the formatter."""

load(":assemble.bzl", "manifest_of")
load(":engine_version.bzl", "ENGINE_VERSION_ATTR", "module_attr", "release_attr", "toolchain_of")
load(":engines.bzl", "TERRAFORM", "TOFU")
load(":infos.bzl", "ModuleInfo")
load(":keys.bzl", "key", "label_text", "package_key")
load(":launcher.bzl", "launcher")
load(":platforms.bzl", "DEFAULT_LOCK_PLATFORMS")
load(":problems.bzl", "refuse")
load(":tags.bzl", "format_tags")
load(":toolchains.bzl", "BOTH_HELPERS", "TARGET_HELPERS")

def _providers_lock_impl(ctx, engine):
    modules = (ctx.attr.target or []) + ctx.attr.targets
    if not modules:
        refuse(ctx, "it names no module", "set target or targets")
    lock_name = modules[0][ModuleInfo].root.lock_name
    if not ctx.attr.output and not lock_name:
        refuse(ctx, "its module has no lock, so it does not know what to write", "set output")
    manifests = [manifest_of(ctx, engine, module, "{}.{}".format(ctx.label.name, index)) for index, module in enumerate(modules)]
    toolchain = toolchain_of(ctx, engine, modules[0])
    fetch = ctx.toolchains[TARGET_HELPERS].fetch
    request = {"lock": {
        "engine": key(toolchain.terraform),
        "engine_name": engine.name,
        "engine_version": getattr(toolchain, "version", ""),
        "fetch": key(fetch),
        "label": label_text(ctx.label),
        "manifests": [key(manifest) for manifest in manifests],
        "output": ctx.attr.output or lock_name,
        "package": package_key(ctx.label) if ctx.attr.output else "",
        "platforms": ctx.attr.platforms or DEFAULT_LOCK_PLATFORMS,
    }}
    return [launcher(ctx, "update", request, [toolchain.terraform, fetch] + manifests)]

def providers_lock_rule(engine):
    return rule(
        doc = "Writes the provider lock of one or more root modules. It takes `-upgrade`, `-prune` and `-accept-hashes`.",
        implementation = lambda ctx: _providers_lock_impl(ctx, engine),
        attrs = ENGINE_VERSION_ATTR | {
            "output": attr.string(doc = "The lock's path from this package. Empty means the lock that the module uses."),
            "platforms": attr.string_list(doc = "The platforms to lock. Empty means {}.".format(", ".join(DEFAULT_LOCK_PLATFORMS))),
            "target": module_attr(engine, "The root module.", scope = "modules"),
            "targets": module_attr(engine, "Root modules that share the lock.", scope = "modules", kind = attr.label_list),
        },
        executable = True,
        toolchains = BOTH_HELPERS,
    )

def _formatter_rule(engine):
    def _impl(ctx):
        executable = toolchain_of(ctx, engine, ctx.attr._release[0]).terraform
        request = {"format": {
            "engine": key(executable),
            "engine_name": engine.name,
            "engines_repository": Label("@" + engine.name).repo_name,
            "skipped_tags": format_tags(engine),
        }}
        return [launcher(ctx, "update", request, [executable])]

    return rule(implementation = _impl, attrs = {"_release": release_attr(engine, "target")}, executable = True, toolchains = [TARGET_HELPERS])

terraform_formatter = _formatter_rule(TERRAFORM)
tofu_formatter = _formatter_rule(TOFU)

workspace_tool = rule(
    doc = "Runs a helper over the whole workspace. It needs no engine, and so no extension.",
    implementation = lambda ctx: [launcher(ctx, ctx.attr.helper, json.decode(ctx.attr.request))],
    attrs = {"helper": attr.string(), "request": attr.string()},
    executable = True,
    toolchains = [TARGET_HELPERS],
)
