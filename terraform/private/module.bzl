"""The module rule, and its variant for a Terragrunt unit."""

load(":assemble.bzl", "assemble", "inputs_among")
load(":fetch_scope.bzl", "FETCH_SCOPE", "SettingInfo", "fetch_everything")
load(":infos.bzl", "ModuleInfo", "ModuleTreeInfo", "ProviderGroupInfo", "ProviderPackageInfo", "TerraformModuleInfo")
load(":keys.bzl", "key", "label_text", "package_key")
load(":problems.bzl", "refuse")
load(":toolchains.bzl", "EXEC_HELPERS")

def _directory(ctx, engine):
    if not ctx.files.srcs:
        # The engines run test files in a directory that has nothing else.
        if any([file.basename.endswith(("test.hcl", "test.json")) for file in ctx.files.data]):
            return package_key(ctx.label)
        refuse(ctx, "srcs is empty", "list the module's configuration files")
    first = ctx.files.srcs[0]
    directory = key(first).rpartition("/")[0]
    for file in ctx.files.srcs:
        name = file.short_path
        if not file.basename.endswith(tuple(engine.source_suffixes)):
            refuse(ctx, "{} does not read {} as configuration".format(engine.title, name), "move it from srcs to data")
        if file.basename.startswith("."):
            refuse(ctx, "{} skips {}, because its name starts with a dot".format(engine.title, name), "rename it, or take it out of srcs")
        if not key(file).startswith(package_key(ctx.label) + "/"):
            refuse(ctx, "{} is outside this package".format(name), "link or copy it here, or make it a module of its own and list that in deps")
        if key(file).rpartition("/")[0] != directory:
            refuse(
                ctx,
                "a module is one directory, but srcs has both {} and {}".format(first.short_path, name),
                "give each directory a module target, and list the child in deps",
            )
    return directory

def _provider_group(ctx):
    groups = [dep for dep in ctx.attr.deps if ProviderGroupInfo in dep]
    if len({dep[ProviderGroupInfo].lock_name: None for dep in groups}) > 1:
        labels = " and ".join([label_text(dep.label) for dep in groups])
        refuse(ctx, "a module has one lock, but {} each bring one".format(labels), "keep one, and depend only on the others' :modules")
    return groups[0][ProviderGroupInfo] if groups else None

def _root(ctx):
    """What counts only when the module is run, because providers and the lock are not transitive."""
    install_providers = ctx.attr._fetch_scope[SettingInfo].value == "all"
    singles = [dep[ProviderPackageInfo] for dep in ctx.attr.deps if ProviderPackageInfo in dep]
    group = _provider_group(ctx)
    lock, lock_name = None, None
    if group:
        lock, lock_name = group.lock, group.lock_name
    elif ctx.file.lock:
        lock, lock_name = ctx.file.lock, key(ctx.file.lock)

    # The updater sees the module without providers, and is how these two are mended.
    for single in (singles if install_providers else []):
        if not lock_name:
            refuse(ctx, "it depends on the provider {} but has no lock".format(single.source), "set lock, or depend on a whole hub")
        if group and group.packages != None and single.source.lower() not in [package.source for package in group.packages]:
            refuse(ctx, "the hub's lock does not list the provider " + single.source, "declare it in required_providers, and run the lock's updater (providers_lock.update)")

    return struct(
        label = label_text(ctx.label),
        disposable_state = ctx.attr.disposable_state,
        hermetic = ctx.attr.hermetic,
        install_providers = install_providers,
        lock = lock,
        lock_name = lock_name,
        packages = ((group.packages if group else None) or []) + singles,
        registry = group.registry if group else None,
        updater = group.updater if group else None,
    )

def _module_impl(ctx, engine):
    return _providers(ctx, engine, _directory(ctx, engine))

def _unit_impl(ctx, engine):
    # A unit with a source needs no configuration files of its own.
    directory = _directory(ctx, engine) if ctx.files.srcs else package_key(ctx.label)
    generation = None
    if ctx.attr.path:
        directory += "/" + ctx.attr.path
        generation = {"copies": ctx.attr.generated_from, "path": ctx.attr.path, "stack_dir": ctx.label.package}
    unit = {
        "after": ctx.attr.after_dirs,
        "dependencies": ctx.attr.dependency_dirs,
        "directories": ctx.attr.directories,
        "generation": generation,
        "program": key(ctx.files.terragrunt[0]),
        "providers": ctx.attr.providers,
        "source": ctx.attr.source,
    }
    return _providers(ctx, engine, directory, more_data = ctx.files.stack_data, more_fields = {"unit": unit}, programs = ctx.files.terragrunt)

def _providers(ctx, engine, directory, more_data = [], more_fields = {}, programs = []):
    """What both rules return. `more_fields` go to `tf-assemble`, and `programs` into the runfiles."""
    data = ctx.files.data + more_data
    own_files = ctx.files.srcs + data
    record = struct(
        kind = "module",
        files = depset(own_files),
        fields = json.encode({
            "deps": [dep[ModuleInfo].root.label for dep in ctx.attr.deps if ModuleInfo in dep],
            "dir": directory,
            "exclude": ctx.attr.exclude,
            "label": label_text(ctx.label),
            "test_directories": ctx.attr.test_directories,
        } | more_fields),
    )
    below = [dep[ModuleTreeInfo] for dep in ctx.attr.deps if ModuleTreeInfo in dep]
    tree = ModuleTreeInfo(
        files = depset(own_files + programs, transitive = [info.files for info in below]),
        inputs = depset(inputs_among(own_files), transitive = [info.inputs for info in below]),
        records = depset(
            [record],
            order = "preorder",
            # The module's own hubs come before those of its children.
            transitive = [dep[ModuleTreeInfo].records for dep in sorted(ctx.attr.deps, key = lambda dep: ModuleInfo in dep) if ModuleTreeInfo in dep],
        ),
    )
    root = _root(ctx)
    manifest = assemble(ctx, ctx.label.name, engine, root, tree)
    return [
        DefaultInfo(files = depset(ctx.files.srcs)),
        ModuleInfo(engine = engine.name, manifest = manifest, package = ctx.label.package, root = root),
        TerraformModuleInfo(
            data = data,
            directory = directory.partition("/")[2],
            engine_version = ctx.attr.engine_version,
            files = tree.files,
            srcs = ctx.files.srcs,
        ),
        tree,
    ]

def _attrs(engine):
    return {
        "data": attr.label_list(
            doc = "Templates, variable files, test files and whatever else the module reads. Each keeps its place relative to the module.",
            allow_files = True,
        ),
        "deps": attr.label_list(
            doc = "Child modules, a hub or its parts, providers and external modules.",
            providers = [[ModuleTreeInfo], [ProviderGroupInfo], [ProviderPackageInfo]],
        ),
        "disposable_state": attr.bool(
            doc = "Whether each run starts from empty state. If not, state lies where the native CLI keeps it. A backend overrides this.",
        ),
        "engine_version": attr.string(
            doc = "The release of the engine for all that runs or checks this module. Empty means the default.",
        ),
        "exclude": attr.string_list(
            doc = "Patterns, from the module's directory, of undeclared files that a run must not see.",
        ),
        "hermetic": attr.bool(
            doc = "Whether a run sees only declared files, so that only those can affect it. It counts on the root module alone.",
        ),
        "lock": attr.label(
            doc = "The provider lock. A hub's lock takes its place.",
            allow_single_file = [".terraform.lock.hcl"],
        ),
        "srcs": attr.label_list(
            doc = "The configuration files ({}), all in one directory of this package.".format(", ".join(engine.source_suffixes)),
            allow_files = True,
        ),
        "test_directories": attr.string_list(
            doc = "Directories of test files besides `tests`, as `-test-directory` names them. The modules that they call are installed too.",
        ),
        "_engine": attr.string(default = engine.name),
        "_fetch_scope": attr.label(default = FETCH_SCOPE),
    }

def module_rule(engine):
    return rule(
        doc = "One directory of configuration: a root module, or a child of others.",
        implementation = lambda ctx: _module_impl(ctx, engine),
        attrs = _attrs(engine),
        provides = [ModuleInfo, TerraformModuleInfo],
        toolchains = [EXEC_HELPERS],
    )

def unit_rule(engine):
    return rule(
        doc = "The `<name>.unit` of a `terragrunt_binary`, which other rules take in place of a module.",
        implementation = lambda ctx: _unit_impl(ctx, engine),
        attrs = _attrs(engine) | {
            "after_dirs": attr.string_list(doc = "The directory of each path in the `dependencies` block."),
            "dependency_dirs": attr.string_list(doc = "The directory of each `dependency` block."),
            "directories": attr.string_dict(doc = "Those of these directories that a stack file generates, by the label of the binary."),
            "generated_from": attr.string_dict(doc = "For a generated unit, the source of each directory that has to be generated for it."),
            "path": attr.string(doc = "Where the package's stack file generates the unit, if it does."),
            "providers": attr.string_dict(doc = "The constraint on each provider that a `generate` block requires."),
            "source": attr.string(doc = "The unit's `terraform.source`, if it has one."),
            "stack_data": attr.label_list(doc = "The stack files that generate it, and what they read.", allow_files = True),
            "terragrunt": attr.label(doc = "The Terragrunt that runs it.", cfg = fetch_everything, mandatory = True),
        },
        provides = [ModuleInfo, TerraformModuleInfo],
        toolchains = [EXEC_HELPERS],
    )
