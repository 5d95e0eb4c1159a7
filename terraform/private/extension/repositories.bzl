"""The repositories that the extensions declare. A `spec` is JSON that only `tf-fetch` reads."""

load("//terraform/private:hub.bzl", "provider_target")
load(":fetch.bzl", "SCRATCH", "fetch")
load(":retry.bzl", "retry_repository_next_time")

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

def _finish(ctx, filled, build):
    for path in filled["watch"]:
        ctx.watch(path)
    if filled["must_retry"]:
        retry_repository_next_time(ctx)
    ctx.delete(SCRATCH)
    ctx.file("BUILD.bazel", build, executable = False)
    return ctx.repo_metadata(reproducible = filled["reproducible"])

def _tool_repository_impl(ctx):
    spec = json.decode(ctx.attr.spec)
    filled = fetch(ctx, ctx.workspace_root, "tool", {"platform": ctx.attr.platform, "spec": spec}, "Unpacking " + spec["name"])
    executable = "files/" + filled["files"][0] if filled["files"] else None
    if spec["name"] == spec["engine"]:
        build = build_file("engine_release", "engine_release.bzl", name = "toolchain", executable = executable, version = spec["version"])
    else:
        build = build_file("tool_release", "engine_release.bzl", name = "package", executable = executable)
    return _finish(ctx, filled, build)

tool_repository = repository_rule(
    implementation = _tool_repository_impl,
    attrs = {"platform": attr.string(), "spec": attr.string()},
)

def _provider_repository_impl(ctx):
    request = {"platform": ctx.attr.platform, "repository": ctx.name, "spec": json.decode(ctx.attr.spec)}
    filled = fetch(ctx, ctx.workspace_root, "provider", request, "Looking up and verifying the provider")
    files = ["files/" + name for name in filled["files"]]
    return _finish(ctx, filled, build_file("fetched_provider", "schemas.bzl", name = "package", files = files, record = "record.json"))

provider_repository = repository_rule(
    implementation = _provider_repository_impl,
    attrs = {"platform": attr.string(), "spec": attr.string()},
)

def _module_repository_impl(ctx):
    request = {"repository": ctx.name, "spec": json.decode(ctx.attr.spec)}
    filled = fetch(ctx, ctx.workspace_root, "module", request, "Fetching the module")
    return _finish(ctx, filled, build_file("exports_files", srcs = ["package.zip"]))

module_repository = repository_rule(implementation = _module_repository_impl, attrs = {"spec": attr.string()})

def _files_repository_impl(ctx):
    for name, content in ctx.attr.files.items():
        ctx.file(name, content, executable = False)

files_repository = repository_rule(implementation = _files_repository_impl, attrs = {"files": attr.string_dict()})

def hub_repository(name, hubs, locks, registry, updater):
    """Declares the repository of one `deps` or `discover` tag.

    Args:
        name: The tag's name.
        hubs: What `tf-fetch` worked out for each of its packages.
        locks: The content of each lock by its path, or None if it does not exist. A label would need the file exported.
        registry: The tag's registry.
        updater: The target that updates its locks, unless that is the one beside each.
    """
    files = {".locks/" + path: content for path, content in locks.items() if content != None}
    exports = "exports_files({})\n".format(repr(files.keys()))
    for hub in hubs:
        lock, package = hub["lock"], hub["package"]
        prefix = package + "/" if package else ""
        files[prefix + "index.json"] = json.encode(hub["index"])
        files[prefix + "BUILD.bazel"] = build_file(
            "hub",
            "hub.bzl",
            name = package.rpartition("/")[2] or name,
            is_lock_sound = hub["is_lock_sound"],
            lock = "//:.locks/" + lock["path"] if lock and locks[lock["path"]] != None else None,
            lock_name = "{}/{}".format(lock["repository"] or "_main", lock["path"]) if lock else "",
            packages = hub["packages"],
            providers = hub["providers"],
            registry = registry,
            updater = updater,
        )

        # Under `discover`, the packages are the workspace's directories instead.
        for provider in ([] if updater else hub["providers"]):
            if provider["package"]:
                alias = build_file("alias", name = provider["package"], actual = "//:" + provider_target(provider))
                files[provider["package"] + "/BUILD.bazel"] = alias
    files["BUILD.bazel"] = files.get("BUILD.bazel", "") + exports
    files_repository(name = name, files = files)
