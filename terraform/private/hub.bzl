"""The targets of a hub repository."""

load(":fetch_scope.bzl", "CHOSEN_PACKAGE_ATTRS")
load(":infos.bzl", "ModuleTreeInfo", "ProviderGroupInfo", "ProviderPackageInfo", "SchemaInfo")
load(":keys.bzl", "key", "package_key")
load(":platforms.bzl", "select_package")

def _hub_provider_impl(ctx):
    record = None
    files = {}
    for file in ctx.files._package:
        directory, _, name = key(file)[len(package_key(file.owner)) + 1:].partition("/")
        if directory == "files":
            files[name] = file
        else:
            record = file
    package = ctx.attr._package[0]
    schema = package[SchemaInfo] if SchemaInfo in package else None
    return [
        DefaultInfo(files = depset(files.values())),
        ProviderPackageInfo(files = files, host = ctx.attr.host, label = ctx.label, record = record, schema = schema, source = ctx.attr.source, version = ctx.attr.version),
    ]

_hub_provider = rule(
    implementation = _hub_provider_impl,
    attrs = CHOSEN_PACKAGE_ATTRS | {
        "host": attr.string(),
        "source": attr.string(),
        "version": attr.string(),
    },
)

def _hub_impl(ctx):
    infos = []
    if ctx.file.index:
        packages = tuple([(name, target.files.to_list()[0]) for target, name in ctx.attr.packages.items()])
        record = struct(kind = "hub", fields = "{}", index = ctx.file.index, packages = packages)
        infos.append(ModuleTreeInfo(
            files = depset(ctx.files.packages),
            inputs = depset([ctx.file.index] + ctx.files.packages),
            records = depset([record]),
        ))
    if ctx.attr.lock_name:
        infos.append(ProviderGroupInfo(
            lock = ctx.file.lock,
            lock_name = ctx.attr.lock_name,
            packages = [target[ProviderPackageInfo] for target in ctx.attr.providers] if ctx.attr.is_lock_sound else None,
            registry = ctx.attr.registry or None,
            updater = ctx.attr.updater or None,
        ))
    return infos

_hub = rule(
    implementation = _hub_impl,
    attrs = {
        "index": attr.label(allow_single_file = True),
        "is_lock_sound": attr.bool(),
        "lock": attr.label(allow_single_file = True),
        "lock_name": attr.string(),
        "packages": attr.label_keyed_string_dict(allow_files = True),
        "providers": attr.label_list(providers = [ProviderPackageInfo]),
        "registry": attr.string(),
        "updater": attr.string(),
    },
)

def provider_target(provider):
    """The name of the hub's target for one entry of its lock."""
    return "provider.{}.{}".format(provider["host"].replace(":", "_"), provider["source"].replace("/", "."))

def hub(name, is_lock_sound, lock, lock_name, registry, updater, providers, packages):
    """Declares the targets at the top of a hub.

    Args:
        name: The hub's name.
        is_lock_sound: Whether the lock exists and can be parsed.
        lock: The copy of the lock, or None if it does not exist.
        lock_name: The key of the committed lock. Empty if the tag names none.
        registry: The tag's registry.
        updater: The target that updates the lock. Empty means the one beside it.
        providers: The lock's entries.
        packages: The repositories of the hub's remote modules.
    """
    for provider in providers:
        _hub_provider(
            name = provider_target(provider),
            host = provider["host"],
            package = select_package(provider["repository"]) if provider["repository"] else "",
            source = provider["source"],
            version = provider["version"],
        )
    modules_part = {
        "index": "index.json",
        "packages": select({
            Label("//terraform/private:fetch_nothing"): {},
            "//conditions:default": {"@{}//:package.zip".format(package): package for package in packages},
        }),
    }
    providers_part = {
        "is_lock_sound": is_lock_sound,
        "lock": lock,
        "lock_name": lock_name,
        "providers": [provider_target(provider) for provider in providers],
        "registry": registry,
        "updater": updater,
    }
    targets = {"modules": modules_part} | ({"providers": providers_part} if lock_name else {})
    for target, attributes in (targets | {name: modules_part | providers_part}).items():
        _hub(name = target, **attributes)
