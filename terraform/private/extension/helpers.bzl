"""The helper binaries for the host. An extension needs them before any action can build them."""

load("//terraform/private:problems.bzl", "stop")
load("//terraform/private:toolchains.bzl", "HELPERS")

_BUILD = """\
load({toolchains}, "helpers_toolchain")

helpers_toolchain(
    name = "helpers",
    visibility = ["//visibility:public"],
{binaries})
"""

def executable_name(ctx, name):
    return name + (".exe" if ctx.os.name.startswith("windows") else "")

def _from_environment(ctx, variable):
    value = ctx.getenv(variable)

    # A relative path counts from the workspace, as it does in `.bazelrc`.
    return ctx.workspace_root.get_child(value) if value else None

def _copy(ctx, directory, names):
    for name in names:
        binary = directory.get_child(name)
        ctx.watch(binary)
        if not binary.exists:
            stop(
                "RULES_TERRAFORM_TOOLS names {}, which has no {}".format(directory, name),
                "run `cargo build --release --locked` in rules_terraform, and name its target/release",
            )

        # A link would dangle in the sandbox if the directory were under /tmp.
        ctx.file(name, ctx.read(binary), executable = True)

def _build(ctx, names):
    manifest = ctx.path(Label("//:Cargo.toml"))
    ctx.watch(manifest)
    ctx.watch(manifest.dirname.get_child("Cargo.lock"))
    ctx.watch_tree(manifest.dirname.get_child("crates"))

    cargo = ctx.getenv("RULES_TERRAFORM_CARGO")
    environment = {}
    if not cargo:
        cargo = ctx.path(Label("@rust_host_tools//:bin/" + executable_name(ctx, "cargo")))
        environment["RUSTC"] = str(cargo.dirname.get_child(executable_name(ctx, "rustc")))
    ctx.report_progress("Building the helpers of rules_terraform with Cargo, which takes a few minutes once")
    result = ctx.execute(
        [cargo, "build", "--release", "--locked", "--manifest-path", manifest, "--target-dir", ctx.path("target")],
        environment = environment,
        timeout = 3600,
    )
    if result.return_code != 0:
        stop(
            "Cargo could not build the helpers of rules_terraform:\n" + result.stderr,
            "it needs a C compiler and access to crates. Or build them elsewhere, and pass --repo_env=RULES_TERRAFORM_TOOLS=<dir>",
        )
    for name in names:
        ctx.rename("target/release/" + name, name)
    ctx.delete("target")

def _helpers_repository_impl(ctx):
    names = {helper: executable_name(ctx, "tf-" + helper) for helper in HELPERS}
    directory = _from_environment(ctx, "RULES_TERRAFORM_TOOLS")
    if directory:
        _copy(ctx, directory, names.values())
    else:
        _build(ctx, names.values())
    ctx.file("BUILD.bazel", _BUILD.format(
        toolchains = repr(str(Label("//terraform/private:toolchains.bzl"))),
        binaries = "".join(["    {} = {},\n".format(helper, repr(name)) for helper, name in names.items()]),
    ))

helpers_repository = repository_rule(implementation = _helpers_repository_impl)
