"""The module extension of either engine."""

load("//terraform/private:platforms.bzl", "PLATFORMS")
load("//terraform/private:problems.bzl", "stop")
load(":fetch.bzl", "result_of", "try_fetch")
load(":listings.bzl", "watch_listings")
load(":repositories.bzl", "build_file", "files_repository", "hub_repository", "module_repository", "provider_repository", "tool_repository")
load(":retry.bzl", "retry_extension_next_time")

# Facts can only be read by key, so all of ours sit under one.
_FACTS_KEY = "pins"

_TOOLCHAIN_TAG = tag_class(
    doc = "Chooses the engine's default release. Tags of your Bazel dependencies are ignored.",
    attrs = {"version": attr.string(doc = "Any release, such as `1.9.8`.", mandatory = True)},
)

_RELEASE_TAG = tag_class(
    doc = "Offers one more release of the engine, for `engine_version`. It is downloaded only when a target uses it.",
    attrs = {"version": attr.string(doc = "Any release, such as `1.9.8`.", mandatory = True)},
)

_TOOL_TAG = tag_class(
    doc = "Chooses the release of another program that the rules run, and pins its checksums. Tags of your Bazel dependencies are ignored.",
    attrs = {
        "configs": attr.label_list(doc = "For tflint, more configuration files whose plugins to fetch. Those that a hub's directories use are found without this."),
        "name": attr.string(doc = "`conftest`, `terraform-docs`, `terragrunt` or `tflint`.", mandatory = True),
        "version": attr.string(doc = "Any release, such as `0.68.0`. Empty means the default."),
    },
)

_HUB_ATTRS = {
    "external": attr.string_list(doc = "Sources not to fetch, because an external module supplies them."),
    "name": attr.string(doc = "The hub's repository name, unique among all Bazel modules.", mandatory = True),
    "registry": attr.string(doc = "The host for sources that name none, and for a lock's entries of either public registry."),
    "vars": attr.string_dict(doc = "Values for the variables that `source` and `version` expressions use."),
}

_DEPS_TAG = tag_class(
    doc = "Declares a hub: the providers of one lock, and the remote modules of some directories.",
    attrs = _HUB_ATTRS | {
        "lock": attr.label(doc = "A `.terraform.lock.hcl`. It need not exist yet."),
        "root": attr.label(doc = "One more entry for `roots`."),
        "roots": attr.label_list(doc = "Any file in each directory whose remote modules to fetch. Local children and test files are followed."),
    },
)

_DISCOVER_TAG = tag_class(
    doc = "Declares a hub with one package for each directory of configuration. Your Bazel dependencies may not use it.",
    attrs = _HUB_ATTRS | {
        "dirs": attr.string_list(doc = "The directories to look in, from the top of the workspace.", default = ["."]),
    },
)

def _toolchain_version(ctx, engine):
    versions = {tag.version: None for module in ctx.modules if module.is_root for tag in module.tags.toolchain}.keys()
    if len(versions) > 1:
        stop("{}.toolchain is given more than one version: {}".format(engine.name, ", ".join(versions)), "keep one tag in MODULE.bazel, and name the others in release tags")
    return versions[0] if versions else None

def _tool_tags(ctx, engine, workspace):
    tools = {}
    for tag in [tag for module in ctx.modules if module.is_root for tag in module.tags.tool]:
        tool = tools.setdefault(tag.name, {"configs": [], "version": ""})
        if tag.version and tool["version"] not in ["", tag.version]:
            stop("{}.tool is given more than one version of {}".format(engine.name, tag.name), "keep one tag in MODULE.bazel")
        tool["version"] = tag.version or tool["version"]
        tool["configs"] += [_source_path(ctx, workspace, label) for label in tag.configs]
    return tools

def _hub_tags(ctx, engine):
    """The `deps` and `discover` tags by name, once they have been checked."""
    owners = {}
    tags = {}
    for module in ctx.modules:
        owner = "the root module" if module.is_root else "the module " + module.name
        for tag in module.tags.deps + module.tags.discover:
            is_discover = hasattr(tag, "dirs")
            what = "{}.{}(name = {}) in {}".format(engine.name, "discover" if is_discover else "deps", repr(tag.name), owner)
            if tag.name in [engine.name, engine.name + "_toolchains"]:
                stop(what + " takes a reserved name", "choose another name")
            if tag.name in owners:
                stop("{} takes a name that {} already uses".format(what, owners[tag.name]), "rename one of the two")
            if is_discover and not module.is_root:
                stop(what + " works only in the root module", "use a deps tag there, or make it a dev dependency")
            if not is_discover and not (tag.lock or tag.root or tag.roots):
                stop(what + " has nothing to fetch", "give it a lock, roots or both")
            owners[tag.name] = owner
            tags[tag.name] = tag
    return tags

def _source_path(ctx, workspace, label):
    path = "/".join([part for part in [label.package, label.name] if part])
    top = workspace
    if label.repo_name:
        top = ctx.path(label)
        for _ in path.split("/"):
            top = top.dirname
    return {"path": path, "repository": label.repo_name, "top": str(top)}

def _describe(ctx, workspace, tag):
    lock = getattr(tag, "lock", None)
    roots = getattr(tag, "roots", []) + [getattr(tag, "root", None)]
    return {
        "dirs": getattr(tag, "dirs", None),
        "external": tag.external,
        "lock": _source_path(ctx, workspace, lock) if lock else None,
        "name": tag.name,
        "registry": tag.registry,
        "roots": [_source_path(ctx, workspace, label) for label in roots if label],
        "vars": tag.vars,
    }

def _read_if_present(ctx, source_path):
    path = ctx.path(source_path["top"]).get_child(source_path["path"])
    ctx.watch(path)
    return ctx.read(path) if path.exists else None

def _declare_engines(engine, default, releases):
    """Gives the name of each version's repositories, without the platform."""
    repositories = {}
    for version, spec in releases.items():
        repositories[version] = engine.name if version == default else "{}.{}".format(engine.name, version.replace("+", "_"))
        for platform in PLATFORMS:
            tool_repository(name = "{}.{}".format(repositories[version], platform), platform = platform, spec = json.encode(spec))
    files_repository(name = engine.name, files = {"BUILD.bazel": build_file("engine_clis", "binary.bzl", engine = engine.name, versions = releases.keys())})

    # The rules register their own static copy. This one is for those who order toolchains themselves.
    files_repository(name = engine.name + "_toolchains", files = {"BUILD.bazel": build_file("engine_toolchains", "toolchains.bzl", name = engine.name)})
    return repositories

def _declare_releases(engine, default, plan):
    for name, spec in plan["tools"].items():
        for platform in PLATFORMS:
            tool_repository(name = "tool.{}.{}".format(name, platform), platform = platform, spec = json.encode(spec))
    files = {"releases.json": json.encode({"default": default})}
    for tool, configs in plan["configs"].items():
        for index, config in enumerate(configs):
            files["{}.config.{}.txt".format(tool, index)] = config.pop("text")
    files["BUILD.bazel"] = build_file(
        "releases",
        "releases.bzl",
        configs = plan["configs"],
        engines = _declare_engines(engine, default, plan["engines"]),
        tools = {name: spec["version"] for name, spec in plan["tools"].items()},
    )
    files_repository(name = engine.name + ".releases", files = files)

def _extension_impl(ctx, engine, default_version, shipped_checksums):
    if not hasattr(ctx, "facts"):
        stop("rules_terraform needs Bazel 8.5 or later")
    workspace_note = ctx.path(Label("@rules_terraform_workspace//:root.txt"))
    workspace = ctx.path(ctx.read(workspace_note))
    toolchain_version = _toolchain_version(ctx, engine)
    version = toolchain_version or default_version
    tags = _hub_tags(ctx, engine)

    # The helper inherits this, and it can decide what localterraform.com stands for.
    ctx.getenv("TF_CLOUD_HOSTNAME")
    request = {
        "checksums": shipped_checksums,
        "engine": engine.name,
        "facts": ctx.facts.get(_FACTS_KEY),
        "has_toolchain_tag": toolchain_version != None,
        "lock_request": ctx.getenv("RULES_TERRAFORM_PINS_REQUEST") or None,
        "releases": [tag.version for module in ctx.modules for tag in module.tags.release],
        "tags": [_describe(ctx, workspace, tag) for tag in tags.values()],
        "tools": _tool_tags(ctx, engine, workspace),
        "upgrade": bool(ctx.getenv("RULES_TERRAFORM_UPGRADE")),
        "version": version,
        "workspace": str(workspace),
    }
    reply = try_fetch(ctx, workspace, "resolve", request, "Resolving providers and modules")
    if "error" in reply or reply["done"]["must_retry"]:
        retry_extension_next_time(ctx)
    plan = result_of(reply)

    # For each file that is new to it, Bazel checks the last evaluation's inputs again, in order, until one
    # differs. New files show in the listings, so those come first, and nothing large may come before them.
    watch_listings(ctx, workspace, workspace_note.dirname.dirname, engine, plan["watch"]["directories"])
    for file in plan["watch"]["files"]:
        ctx.watch(file)

    # Bazel does not notice by itself that facts have changed, as they do with `git pull`.
    ctx.watch(workspace.get_child("MODULE.bazel.lock"))

    _declare_releases(engine, version, plan)
    for name, spec in plan["providers"].items():
        for platform in PLATFORMS:
            provider_repository(name = "{}.{}".format(name, platform), platform = platform, spec = json.encode(spec))
    for name, spec in plan["modules"].items():
        module_repository(name = name, spec = json.encode(spec))
    for name, tag in tags.items():
        hubs = [hub for hub in plan["hubs"] if hub["name"] == name]
        locks = {hub["lock"]["path"]: hub["lock"] for hub in hubs if hub["lock"]}
        updater = "@rules_terraform//{}:lock".format(engine.name) if hasattr(tag, "dirs") else ""
        hub_repository(name, hubs, {path: _read_if_present(ctx, lock) for path, lock in locks.items()}, tag.registry, updater)
    return ctx.extension_metadata(reproducible = True, facts = {_FACTS_KEY: plan["facts"]} if plan["facts"] else {})

def engine_extension(engine, default_version, checksums):
    return module_extension(
        doc = "Fetches {}, and the providers and remote modules that `deps` tags name.".format(engine.title),
        implementation = lambda ctx: _extension_impl(ctx, engine, default_version, checksums),
        tag_classes = {"deps": _DEPS_TAG, "discover": _DISCOVER_TAG, "release": _RELEASE_TAG, "tool": _TOOL_TAG, "toolchain": _TOOLCHAIN_TAG},
    )
