"""The repositories that the extensions declare. A `spec` is JSON that only `tf-fetch` reads."""

load("//terraform/private:hub.bzl", "provider_target")
load(":fetch.bzl", "SCRATCH", "fetch")

_PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'

def build_file(function, source = None, **arguments):
    """The text of a BUILD file that makes one call.

    Args:
        function: The rule or macro.
        source: The file in `//terraform/private` that it comes from, unless it is built in.
        **arguments: Its arguments, which stay data whatever text they hold.

    Returns:
        The text.
    """
    lines = ["load({}, {})\n".format(repr(str(Label("//terraform/private:" + source))), repr(function))] if source else []
    lines += [_PUBLIC, function + "("]
    lines += ["    {} = {},".format(name, repr(value)) for name, value in arguments.items()]
    return "\n".join(lines + [")\n"])

def _finish(ctx, build, reproducible):
    ctx.delete(SCRATCH)
    ctx.file("BUILD.bazel", build, executable = False)
    return ctx.repo_metadata(reproducible = reproducible)

def _engine_repository_impl(ctx):
    request = {name: getattr(ctx.attr, name) for name in ["engine", "platform", "sha256", "version"]}
    executable = fetch(ctx, ctx.workspace_root, "engine", request, "Unpacking the engine")
    build = build_file(
        "terraform_toolchain",
        "toolchains.bzl",
        name = "toolchain",
        has_target_twin = True,
        terraform = executable,
        version = ctx.attr.version,
    )
    return _finish(ctx, build, reproducible = bool(ctx.attr.sha256))

engine_repository = repository_rule(
    implementation = _engine_repository_impl,
    attrs = {name: attr.string() for name in ["engine", "platform", "sha256", "version"]},
)

def _provider_repository_impl(ctx):
    request = {"platform": ctx.attr.platform, "repository": ctx.name, "spec": json.decode(ctx.attr.spec)}
    reply = fetch(ctx, ctx.workspace_root, "provider", request, "Looking up and verifying the provider")
    for path in reply["watch"]:
        ctx.watch(path)
    files = ["record.json"] + ["files/" + name for name in reply["files"]]
    return _finish(ctx, build_file("filegroup", name = "package", srcs = files), reply["reproducible"])

provider_repository = repository_rule(
    implementation = _provider_repository_impl,
    attrs = {"platform": attr.string(), "spec": attr.string()},
)

def _module_repository_impl(ctx):
    request = {"repository": ctx.name, "spec": json.decode(ctx.attr.spec)}
    is_fetched = fetch(ctx, ctx.workspace_root, "module", request, "Fetching the module")
    return _finish(ctx, build_file("exports_files", srcs = ["package.zip"]), reproducible = is_fetched)

module_repository = repository_rule(implementation = _module_repository_impl, attrs = {"spec": attr.string()})

def _files_repository_impl(ctx):
    for name, content in ctx.attr.files.items():
        ctx.file(name, content, executable = False)

files_repository = repository_rule(implementation = _files_repository_impl, attrs = {"files": attr.string_dict()})

def hub_repository(name, plan, lock_name, lock_content, registry):
    """Declares the hub of one `deps` tag.

    Args:
        name: The tag's name.
        plan: What `tf-fetch` worked out for it.
        lock_name: The key of its lock. Empty if it has none.
        lock_content: The lock's content, or None if it does not exist. A label would need the file exported.
        registry: The tag's registry.
    """
    lock = None if lock_content == None else ".terraform.lock.hcl"
    files = {
        "BUILD.bazel": build_file(
            "hub",
            "hub.bzl",
            name = name,
            is_lock_sound = plan["is_lock_sound"],
            lock = lock,
            lock_name = lock_name,
            packages = plan["packages"],
            providers = plan["providers"],
            registry = registry,
        ),
        "index.json": json.encode(plan["index"]),
    }
    if lock:
        files[lock] = lock_content
    for provider in plan["providers"]:
        if provider["package"]:
            alias = build_file("alias", name = provider["package"], actual = "//:" + provider_target(provider))
            files[provider["package"] + "/BUILD.bazel"] = alias
    files_repository(name = name, files = files)
