"""Makes an extension run again when a directory that it listed gains or loses an entry.

The extension cannot just call `readdir(watch = "yes")`. Bazel stores that input with the extension's
result and lists the directory again to check it. If the directory is gone by then, Bazel before 9.3
fails every command (https://github.com/bazelbuild/bazel/issues/30883).

Bazel does not check the stored inputs of a `local` repository; it runs the rule again. So each engine
has such a repository, which watches the directories in the extension's place:

1. The repository hands out a token, and the extension depends on that token alone.
2. The extension saves the token, and what it listed, in a record in the output base.
3. The repository watches the record and those directories. It hands out the same token while the
   directories match the record, and a new one as soon as they do not.
"""

load(":fetch.bzl", "SCRATCH", "fetch")

def _record_path(repositories, engine_name):
    output_base = repositories.dirname
    return output_base.get_child("rules_terraform_listings.{}.json".format(engine_name))

def _compare(ctx, record):
    return fetch(ctx, ctx.workspace_root, "compare-listings", str(record), "Looking for new files")

def _listings_repository_impl(ctx):
    record = _record_path(ctx.path(".").dirname, ctx.attr.engine)
    ctx.watch(record)

    # The record may be stale, and one failed watch would keep the extension from replacing it. So the
    # helper says what is safe to watch.
    watches = _compare(ctx, record)["watches"]
    for watch in watches:
        ctx.watch(watch["path"])

    # Bazel must find a directory gone before it tries to list it. Under `--nofetch` it checks the stored
    # inputs in batches, and a file of another repository starts a new batch.
    ctx.watch(Label("@rules_terraform_helpers//:BUILD.bazel"))
    for watch in watches:
        path = ctx.path(watch["path"])
        if watch["can_list"] and path.is_dir:
            path.readdir(watch = "yes")

    # Watching has brought the directories of other repositories up to date.
    token = _compare(ctx, record)["token"]

    ctx.delete(SCRATCH)
    ctx.file("BUILD.bazel")

    # The token is the name of a file. Its content would count as changed each time it is written.
    ctx.file("token/" + token)

listings_repository = repository_rule(
    implementation = _listings_repository_impl,
    attrs = {"engine": attr.string(mandatory = True)},
    local = True,
)

def watch_listings(ctx, workspace, repositories, engine, directories):
    """Makes the calling extension depend on the entries of some directories.

    Args:
        ctx: The extension's context.
        workspace: The path of the workspace.
        repositories: The directory of the output base that holds all repositories.
        engine: The extension's engine.
        directories: What `tf-fetch` found in each directory, by its absolute path.
    """
    if not directories:
        return

    # Watching the directory fetches the repository. With `ctx.path(label)`, the extension would run
    # again after every fetch, whatever the token.
    repository = repositories.get_child(Label("@rules_terraform_listings." + engine.name).repo_name)
    token_directory = repository.get_child("token")
    ctx.watch(token_directory)
    token = token_directory.readdir(watch = "yes")[0].basename
    request = {"directories": directories, "record": str(_record_path(repositories, engine.name)), "token": token}
    fetch(ctx, workspace, "save-listings", request, "Finishing")
