"""A provider's schema as a build output. Validation cuts it down. A run learns from it whether cutting pays."""

load(":fetch_scope.bzl", "SettingInfo")
load(":infos.bzl", "ModuleInfo", "SchemaInfo")
load(":keys.bzl", "key")
load(":toolchains.bzl", "EXEC_HELPERS")

def save_schema(ctx, files):
    """Declares the action that asks a provider for its schema. It runs only if a target needs it.

    Args:
        ctx: The context of a rule that has the exec helpers.
        files: The provider's files, by their paths in its package.

    Returns:
        A SchemaInfo, or None if it is not clear which file the engine would start.
    """
    executables = [file for name, file in files.items() if name.startswith("terraform-provider-") and "/" not in name]
    if len(executables) != 1:
        return None
    schema = ctx.actions.declare_file(ctx.label.name + ".schema")
    ctx.actions.run(
        executable = ctx.toolchains[EXEC_HELPERS].check,
        arguments = [ctx.actions.args().add("schema").add(schema).add(executables[0])],
        inputs = files.values(),
        outputs = [schema],
        execution_requirements = {"supports-path-mapping": "1"},
        mnemonic = "TerraformProviderSchema",
        progress_message = "Reading the schema of " + executables[0].basename.replace("%", ""),
        toolchain = EXEC_HELPERS,
    )
    return SchemaInfo(executable = executables[0], file = schema)

def _fetched_provider_impl(ctx):
    schema = save_schema(ctx, {file.owner.name.removeprefix("files/"): file for file in ctx.files.files})
    return [DefaultInfo(files = depset([ctx.file.record] + ctx.files.files))] + ([schema] if schema else [])

fetched_provider = rule(
    doc = "One version of a provider for one platform. All hubs share it, and so its schema is read once.",
    implementation = _fetched_provider_impl,
    attrs = {"files": attr.label_list(allow_files = True), "record": attr.label(allow_single_file = True)},
    toolchains = [EXEC_HELPERS],
)

CUT_SCHEMAS_ATTR = {"_cut_schemas": attr.label(default = "//terraform:cut_schemas")}

def schemas_of(ctx, module):
    """The saved schemas of a module's providers.

    Args:
        ctx: The rule's context. Without `CUT_SCHEMAS_ATTR` it gets none.
        module: The module's target.

    Returns:
        The request's part, and the files that it names.
    """
    is_wanted = hasattr(ctx.attr, "_cut_schemas") and ctx.attr._cut_schemas[SettingInfo].value
    packages = module[ModuleInfo].root.packages if is_wanted else []
    schemas = [package.schema for package in packages if package.schema]
    return {key(schema.executable): key(schema.file) for schema in schemas}, [schema.file for schema in schemas]
