"""A runnable target is a link to a helper, with a request beside it. No shell is involved."""

load(":assemble.bzl", "manifest_of", "staged_files")
load(":keys.bzl", "key", "label_text")
load(":toolchains.bzl", "TARGET_HELPERS", "runnable_engine")

def launcher(ctx, helper, request, files = [], transitive_files = None):
    """Declares a target's executable.

    Args:
        ctx: The context of a rule that has the target helpers.
        helper: The name of the helper to run.
        request: What to tell it.
        files: The files that the request names.
        transitive_files: A depset of more such files.

    Returns:
        The target's DefaultInfo.
    """
    binary = getattr(ctx.toolchains[TARGET_HELPERS], helper)
    executable = ctx.actions.declare_file(ctx.label.name + (".exe" if binary.extension == "exe" else ""))
    ctx.actions.symlink(output = executable, target_file = binary, is_executable = True)
    request_file = ctx.actions.declare_file(executable.basename + ".request.json", sibling = executable)
    ctx.actions.write(request_file, json.encode(request))

    # Bazel's test wrapper cuts the executable's path at its first space, so it must be found there too.
    cut, space, _ = key(executable).partition(" ")
    aliases = {cut: executable, cut + ".request.json": request_file} if space and helper == "check" else {}
    return DefaultInfo(
        executable = executable,
        runfiles = ctx.runfiles([binary, request_file] + files, transitive_files = transitive_files, root_symlinks = aliases),
    )

def staging_launcher(ctx, engine, module, helper, kind, fields, files = []):
    """Declares the executable of a target that runs the engine in a stage of `module`.

    Args:
        ctx: The context of a rule that has `runnable_toolchains`.
        engine: The rule's engine.
        module: The root module's target.
        helper: The name of the helper to run.
        kind: The kind of request.
        fields: The request's fields besides its subject.
        files: The files that those name.

    Returns:
        The target's DefaultInfo.
    """
    manifest = manifest_of(ctx, engine, module, ctx.label.name)
    executable = runnable_engine(ctx, engine)
    subject = {"engine": key(executable), "label": label_text(ctx.label), "manifest": key(manifest)}
    return launcher(ctx, helper, {kind: fields | {"subject": subject}}, [manifest, executable] + files, staged_files(module))
