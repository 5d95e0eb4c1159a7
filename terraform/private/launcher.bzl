"""A runnable target is a link to a helper, with a request beside it. No shell is involved."""

load(":assemble.bzl", "manifest_of", "staged_files")
load(":engine_version.bzl", "toolchain_of")
load(":keys.bzl", "key", "label_text")
load(":schemas.bzl", "schemas_of")
load(":toolchains.bzl", "TARGET_HELPERS")

def declare_launcher(ctx, helper, request, suffix = ""):
    """Declares a target's executable.

    Args:
        ctx: The context of a rule that has the target helpers.
        helper: The name of the helper to run.
        request: What to tell it.
        suffix: Ends the name of the file, for a target that is often called like a directory beside it.

    Returns:
        A struct of the `executable`, and the `runfiles` without which it cannot start.
    """
    binary = getattr(ctx.toolchains[TARGET_HELPERS], helper)
    executable = ctx.actions.declare_file(ctx.label.name + suffix + (".exe" if binary.extension == "exe" else ""))
    ctx.actions.symlink(output = executable, target_file = binary, is_executable = True)
    request_file = ctx.actions.declare_file(executable.basename + ".request.json", sibling = executable)
    ctx.actions.write(request_file, json.encode(request))

    # Bazel's test wrapper cuts the executable's path at its first space, so it must be found there too.
    cut, space, _ = key(executable).partition(" ")
    is_test = hasattr(ctx.attr, "shard_count")
    aliases = {cut: executable, cut + ".request.json": request_file} if space and is_test else {}
    return struct(executable = executable, runfiles = ctx.runfiles([binary, executable, request_file], root_symlinks = aliases))

def launcher(ctx, helper, request, files = [], runfiles = [], suffix = ""):
    """The DefaultInfo of a target whose request names `files`, and what the `runfiles` objects hold."""
    declared = declare_launcher(ctx, helper, request, suffix)
    return DefaultInfo(executable = declared.executable, runfiles = declared.runfiles.merge_all([ctx.runfiles(files)] + runfiles))

def subject_of(ctx, engine, module):
    """What a target needs in order to run the engine in a stage of `module`.

    Args:
        ctx: The context of a rule that has `BOTH_HELPERS`.
        engine: The rule's engine.
        module: The root module's target, from a `module_attr`.

    Returns:
        A struct of the request's part (`fields`), the `manifest` and all `runfiles`.
    """
    manifest = manifest_of(ctx, engine, module, ctx.label.name)
    toolchain = toolchain_of(ctx, engine, module)
    schemas, schema_files = schemas_of(ctx, module)
    return struct(
        fields = {
            "engine": key(toolchain.terraform),
            "engine_version": getattr(toolchain, "version", ""),
            "label": label_text(ctx.label),
            "manifest": key(manifest),
            "schemas": schemas,
        },
        manifest = manifest,
        runfiles = ctx.runfiles([manifest, toolchain.terraform] + schema_files, transitive_files = staged_files(module)),
    )

def staging_test(ctx, engine, module, kind, fields, runfiles = []):
    """The DefaultInfo of a test that runs the engine in a stage of `module`."""
    subject = subject_of(ctx, engine, module)
    return launcher(ctx, "check", {kind: fields | {"subject": subject.fields}}, runfiles = [subject.runfiles] + runfiles)
