"""Tells the extensions where the workspace is, so that they can read it without BUILD files."""

def _workspace_repository_impl(ctx):
    ctx.file("BUILD.bazel")
    ctx.file("root.txt", str(ctx.workspace_root), executable = False)

workspace_repository = repository_rule(implementation = _workspace_repository_impl, local = True)
