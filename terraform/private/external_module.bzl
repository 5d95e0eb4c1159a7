"""A remote module that some other repository rule has fetched."""

load(":assemble.bzl", "inputs_among")
load(":infos.bzl", "ModuleTreeInfo")
load(":keys.bzl", "label_text")

def _external_module_impl(ctx):
    files = depset(ctx.files.srcs)
    record = struct(
        kind = "external",
        files = files,
        fields = json.encode({
            "label": label_text(ctx.label),
            "source": ctx.attr.source,
            "subdir": ctx.attr.subdir,
            "version": ctx.attr.version,
        }),
    )
    return [
        DefaultInfo(files = files),
        ModuleTreeInfo(files = files, inputs = depset(inputs_among(ctx.files.srcs)), records = depset([record])),
    ]

def external_module_rule():
    return rule(
        doc = "Supplies every `module` block with this source, in preference to any hub.",
        implementation = _external_module_impl,
        attrs = {
            "source": attr.string(doc = "The source, exactly as the blocks write it.", mandatory = True),
            "srcs": attr.label_list(doc = "All files of the package.", allow_files = True),
            "subdir": attr.string(doc = "The module's directory inside the package."),
            "version": attr.string(doc = "For a registry source, the version that the package holds."),
        },
    )
