"""A provider that is built in the repository."""

load(":infos.bzl", "ProviderPackageInfo")
load(":platforms.bzl", "PLATFORMS_ATTR", "target_platform")
load(":problems.bzl", "refuse")
load(":schemas.bzl", "save_schema")
load(":toolchains.bzl", "EXEC_HELPERS")

def _provider_impl(ctx):
    parts = ctx.attr.source.split("/")
    if len(parts) != 2 or not all(parts):
        refuse(ctx, "source is {}".format(repr(ctx.attr.source)), "write exactly namespace/name; the host comes from the lock")
    files = {file.basename: file for file in ctx.files.files}
    if len(files) != len(ctx.files.files):
        refuse(ctx, "two of its files have the same name", "rename one, because all are installed side by side")
    prefix = "terraform-provider-" + parts[1].lower()
    if not any([name.startswith(prefix) for name in files]):
        refuse(ctx, "none of its files is called {}*, which is how the engine finds it".format(prefix), "rename the executable")

    record = ctx.actions.declare_file(ctx.label.name + ".record.json")
    arguments = ctx.actions.args().add("provider").add(record).add(ctx.attr.platform or target_platform(ctx))
    ctx.actions.run(
        executable = ctx.toolchains[EXEC_HELPERS].assemble,
        arguments = [arguments.add_all(ctx.files.files)],
        inputs = ctx.files.files,
        outputs = [record],
        execution_requirements = {"supports-path-mapping": "1"},
        mnemonic = "TerraformProviderHash",
        progress_message = "Hashing %{label}",
        toolchain = EXEC_HELPERS,
    )
    return [
        DefaultInfo(files = depset(ctx.files.files)),
        ProviderPackageInfo(files = files, host = None, label = ctx.label, record = record, schema = save_schema(ctx, files), source = ctx.attr.source, version = ctx.attr.version),
    ]

def provider_rule():
    return rule(
        doc = "A provider that no registry has. The lock's updater adds its entry and never changes it.",
        implementation = _provider_impl,
        attrs = PLATFORMS_ATTR | {
            "files": attr.label_list(
                doc = "The package. One file's name must start with `terraform-provider-<name>`.",
                allow_files = True,
                mandatory = True,
            ),
            "platform": attr.string(doc = "Such as `linux_amd64`. Empty means the target platform."),
            "source": attr.string(doc = "`namespace/name`, as in `required_providers` but with no host.", mandatory = True),
            "version": attr.string(doc = "The version that the lock lists.", mandatory = True),
        },
        toolchains = [EXEC_HELPERS],
    )
