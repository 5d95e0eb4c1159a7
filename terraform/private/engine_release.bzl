"""The targets of a repository that holds one release of an engine or a tool, for one platform."""

load(":toolchains.bzl", "EXEC_HELPERS", "terraform_toolchain")

def _missing_file_impl(ctx):
    file = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.run(
        executable = ctx.toolchains[EXEC_HELPERS].assemble,
        arguments = [ctx.actions.args().add("report").add(ctx.file.problem)],
        inputs = [ctx.file.problem],
        outputs = [file],
        mnemonic = "TerraformMissingDownload",
        progress_message = "Looking for %{label}",
        toolchain = EXEC_HELPERS,
    )
    return [DefaultInfo(files = depset([file]))]

_missing_file = rule(
    doc = "Stands for a file that could not be downloaded. Building it fails, and says why once.",
    implementation = _missing_file_impl,
    attrs = {"problem": attr.label(allow_single_file = True)},
    toolchains = [EXEC_HELPERS],
)

def engine_release(name, executable, version):
    """Declares the release's toolchain.

    Args:
        name: The toolchain's name.
        executable: The engine's file, or None if the repository holds `problem.json` instead.
        version: The release.
    """
    if not executable:
        _missing_file(name = "missing", problem = "problem.json")
    terraform_toolchain(name = name, has_target_twin = True, terraform = executable or ":missing", version = version)

def tool_release(name, executable):
    """Declares the tool's executable.

    Args:
        name: The target's name.
        executable: The tool's file, or None if the repository holds `problem.json` instead.
    """
    if executable:
        native.filegroup(name = name, srcs = [executable])
    else:
        _missing_file(name = name, problem = "problem.json")
