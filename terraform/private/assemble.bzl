"""The action that lays out a root module."""

load(":infos.bzl", "ModuleInfo", "ModuleTreeInfo")
load(":keys.bzl", "key", "label_text")
load(":toolchains.bzl", "EXEC_HELPERS")

# A `source` may come from any source file. Other generated files are staged but never read, so that
# the action does not wait for them.
_READ_SUFFIXES = (".tf", ".tofu", ".tfvars", ".json", "test.hcl")

def inputs_among(files):
    """The files that laying out a module may have to read."""
    return [file for file in files if file.is_source or file.is_directory or file.basename.endswith(_READ_SUFFIXES)]

def json_lines(ctx):
    """An `Args` that reaches the helper as a file of one JSON value a line."""
    return ctx.actions.args().set_param_file_format("multiline").use_param_file("%s", use_always = True)

def _file(file):
    return {"key": key(file), "path": file.path} if file else None

# Paths are taken only here, while the command line is built, which is what path mapping needs.
def _encode(record, expander):
    fields = json.decode(record.fields)
    if record.kind in ("module", "external"):
        fields["files"] = [_file(file) for entry in record.files.to_list() for file in expander.expand(entry)]
    elif record.kind == "hub":
        fields["index"] = _file(record.index)
        fields["packages"] = {name: _file(file) for name, file in record.packages}
    elif record.kind == "provider":
        fields["record"] = _file(record.record)
    elif fields["lock"]:
        fields["lock"]["file"] = _file(record.lock)
    return json.encode({record.kind: fields})

def _provider_record(package, is_installed):
    return struct(
        kind = "provider",
        record = package.record if is_installed else None,
        fields = json.encode({
            "files": {name: key(file) for name, file in package.files.items()},
            "host": package.host,
            "label": label_text(package.label),
            "source": package.source,
            "version": package.version,
        }),
    )

def assemble(ctx, name, engine, root, tree):
    """Declares the manifest of a root module for one engine.

    Args:
        ctx: The context of a rule or aspect that has the exec helpers.
        name: The manifest's name, without its suffix.
        engine: The engine whose view of the files counts.
        root: The `root` of the module's ModuleInfo.
        tree: The module's ModuleTreeInfo.

    Returns:
        The manifest.
    """
    lock = root.lock if root.install_providers else None
    providers = [_provider_record(package, root.install_providers) for package in root.packages]
    fields = json.encode({
        "disposable_state": root.disposable_state,
        "engine": engine.name,
        "hermetic": root.hermetic,
        "install_providers": root.install_providers,
        "label": root.label,
        "lock": {"name": root.lock_name, "updater": root.updater} if root.lock_name else None,
        "registry": root.registry,
    })
    request = json_lines(ctx)
    request.add_all([struct(kind = "root", fields = fields, lock = lock)] + providers, map_each = _encode)
    request.add_all(tree.records, map_each = _encode)

    manifest = ctx.actions.declare_file(name + ".manifest.json")
    ctx.actions.run(
        executable = ctx.toolchains[EXEC_HELPERS].assemble,
        arguments = [ctx.actions.args().add("module").add(manifest), request],
        inputs = depset([file for file in [lock] + [provider.record for provider in providers] if file], transitive = [tree.inputs]),
        outputs = [manifest],
        execution_requirements = {"supports-path-mapping": "1"},
        mnemonic = engine.name.capitalize() + "Assemble",
        progress_message = "Laying out %{label}",
        toolchain = EXEC_HELPERS,
    )
    return manifest

def manifest_of(ctx, engine, module, name):
    """A module's manifest for `engine`: its own, or a new one if it was declared for the other."""
    info = module[ModuleInfo]
    return info.manifest if info.engine == engine.name else assemble(ctx, name, engine, info.root, module[ModuleTreeInfo])

def staged_files(module):
    """A depset of all files that a stage of this module may need."""
    packages = module[ModuleInfo].root.packages
    return depset([file for package in packages for file in package.files.values()], transitive = [module[ModuleTreeInfo].files])
