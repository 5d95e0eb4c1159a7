"""Keeps Bazel from remembering a failure that may pass."""

load(":fetch.bzl", "SCRATCH", "fetch")

def retry_repository_next_time(ctx):
    """Makes the next command run the calling repository rule again, since one of its inputs is gone.

    Args:
        ctx: The context of a repository rule.

    Returns:
        The path of that input, which is another one each time.
    """
    marker = fetch(ctx, ctx.workspace_root, "mark", None, "Finishing")
    ctx.watch(marker)
    fetch(ctx, ctx.workspace_root, "unmark", marker, "Finishing")
    return marker

def _retry_repository_impl(ctx):
    ctx.file("token", retry_repository_next_time(ctx), executable = False)
    ctx.delete(SCRATCH)
    ctx.file("BUILD.bazel")

retry_repository = repository_rule(
    doc = "Holds a file that differs in every command.",
    implementation = _retry_repository_impl,
    local = True,
)

def retry_extension_next_time(ctx):
    """The same for an extension, which may watch nothing in the output base but repositories."""
    ctx.read(Label("@rules_terraform_retry//:token"), watch = "yes")
