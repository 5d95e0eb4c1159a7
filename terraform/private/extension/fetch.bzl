"""Drives `tf-fetch`, which decides everything, and does its downloads with Bazel's downloader."""

load("//terraform/private:problems.bzl", "stop")
load(":helpers.bzl", "FETCH_STAMP", "executable_name")

SCRATCH = "scratch"

# Each level of nested modules takes a few steps, and `tf-fetch` limits the levels.
_MAX_STEPS = 1000

def _auth(download):
    if not download["login"]:
        return {}
    login, password = download["login"]
    return {url: {"login": login, "password": password, "type": "basic"} for url in download["urls"]}

def _download(ctx, downloads):
    others = " and {} more".format(len(downloads) - 1) if len(downloads) > 1 else ""
    ctx.report_progress("Downloading " + downloads[0]["what"] + others)
    started = {
        download["output"]: ctx.download(
            url = download["urls"],
            output = SCRATCH + "/" + download["output"],
            sha256 = download["sha256"],
            auth = _auth(download),
            allow_fail = True,
            block = False,
        )
        for download in downloads
    }
    return {output: download.wait().success for output, download in started.items()}

def try_fetch(ctx, workspace, job, request, progress):
    """Runs one job of `tf-fetch` to its end.

    Args:
        ctx: The context of an extension or a repository rule.
        workspace: The path of the workspace.
        job: The job's name.
        request: Its input.
        progress: What to show while it runs.

    Returns:
        A dict with the job's result under `done`, or a message under `error`.
    """
    helper = ctx.path(Label("@rules_terraform_helpers//:" + executable_name(ctx, "tf-fetch")))
    ctx.watch(helper.dirname.get_child(FETCH_STAMP))

    # Extensions and repository rules both work two levels below the output base.
    notes = str(ctx.path(".").dirname.dirname.get_child("rules_terraform_notes"))
    downloaded = {}
    for _ in range(_MAX_STEPS):
        ctx.report_progress(progress)
        ctx.file(SCRATCH + "/step.json", json.encode({"downloaded": downloaded, "notes": notes, "request": request}), executable = False)

        # Tokens and proxies are inherited. `getenv` would record them as inputs.
        result = ctx.execute([helper, job, SCRATCH], environment = {"BUILD_WORKSPACE_DIRECTORY": str(workspace)}, quiet = False, timeout = 3600)
        if result.return_code != 0:
            stop("tf-fetch failed: " + result.stderr, "if RULES_TERRAFORM_TOOLS is set, build the helpers from the same version as the rules")
        reply = json.decode(ctx.read(SCRATCH + "/reply.json", watch = "no"))
        if "download" not in reply:
            return reply
        downloaded.update(_download(ctx, reply["download"]))
    return stop("tf-fetch asked for downloads {} times without finishing".format(_MAX_STEPS))

def result_of(reply):
    return stop(reply["error"]) if "error" in reply else reply["done"]

def fetch(ctx, workspace, job, request, progress):
    """Like `try_fetch`, but gives the result or fails."""
    return result_of(try_fetch(ctx, workspace, job, request, progress))
