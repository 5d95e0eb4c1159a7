"""The repositories of the helper binaries. An extension needs the host's before any action can build them."""

load("//terraform/private:integrity.bzl", "RELEASED_HELPERS")
load("//terraform/private:problems.bzl", "stop")
load("//terraform/private:toolchains.bzl", "HELPERS")

_BUILD = """\
load({toolchains}, "helpers_toolchain")

helpers_toolchain(
    name = "helpers",
    visibility = ["//visibility:public"],
{binaries})
"""

# Changes whenever `tf-fetch` does. Bazel hashes a watched file anew at each check, so it watches this one.
FETCH_STAMP = "tf-fetch.stamp"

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

def _cargo_of_tag(ctx):
    label = ctx.read(Label("@rules_terraform_cargo//:label.txt"))
    if not label:
        return None
    for name in [label, executable_name(ctx, label)]:
        cargo = ctx.path(Label(name))
        if cargo.exists:
            return cargo
    return stop("build_with.cargo names {}, which does not exist".format(label), "name a file that a repository holds, not one that is built")

def _cargo(ctx):
    named = ctx.getenv("RULES_TERRAFORM_CARGO")
    if not named:
        cargo = _cargo_of_tag(ctx) or ctx.which(executable_name(ctx, "cargo"))
        if not cargo:
            stop(
                "the helpers of rules_terraform have to be built, but there is no cargo on PATH",
                "install Rust, or pass --repo_env=RULES_TERRAFORM_CARGO=<path>, or name built helpers in RULES_TERRAFORM_TOOLS",
            )
        return cargo
    cargo = _from_environment(ctx, "RULES_TERRAFORM_CARGO") if "/" in named or "\\" in named else ctx.which(named)
    if not cargo or not cargo.exists:
        stop("RULES_TERRAFORM_CARGO names {}, which does not exist".format(named), "name a Cargo, or built helpers in RULES_TERRAFORM_TOOLS")
    return cargo

def _build(ctx, names):
    manifest = ctx.path(Label("//:Cargo.toml"))
    ctx.watch(manifest)
    ctx.watch(manifest.dirname.get_child("Cargo.lock"))
    ctx.watch_tree(manifest.dirname.get_child("crates"))

    cargo = _cargo(ctx)

    # Cargo would take the compiler on PATH, which may be of another version, or missing.
    rustc = cargo.dirname.get_child(executable_name(ctx, "rustc"))
    environment = {"RUSTC": str(rustc)} if rustc.exists else {}
    ctx.report_progress("Building the helpers of rules_terraform with Cargo, which takes about four minutes on two cores, once")
    result = ctx.execute(
        [cargo, "build", "--release", "--locked", "--manifest-path", manifest, "--target-dir", ctx.path("target")],
        environment = environment,
        timeout = 3600,
    )
    if result.return_code != 0:
        stop(
            "Cargo could not build the helpers of rules_terraform:\n" + result.stderr,
            "it needs Rust 1.89 or later, a C compiler and access to crates. Or build them elsewhere, and pass --repo_env=RULES_TERRAFORM_TOOLS=<dir>",
        )
    for name in names:
        ctx.rename("target/release/" + name, name)
    ctx.delete("target")

def _host_platform(ctx):
    os = "darwin" if ctx.os.name.startswith("mac") else ctx.os.name.split(" ")[0]
    return "{}_{}".format(os, {"aarch64": "arm64", "x86_64": "amd64"}.get(ctx.os.arch, ctx.os.arch))

def _helpers_repository_impl(ctx):
    platform = ctx.attr.platform or _host_platform(ctx)
    names = {helper: "tf-" + helper + (".exe" if platform.startswith("windows") else "") for helper in HELPERS}
    directory = None if ctx.attr.platform else _from_environment(ctx, "RULES_TERRAFORM_TOOLS")
    if directory:
        _copy(ctx, directory, names.values())
    elif platform in RELEASED_HELPERS:
        ctx.download_and_extract(**RELEASED_HELPERS[platform])
    elif not ctx.attr.platform:
        _build(ctx, names.values())
    else:
        # No toolchain names it, but `bazel fetch --all` and `bazel vendor` still ask for it.
        ctx.file("BUILD.bazel")
        return
    program = ctx.read(names["fetch"], watch = "no")
    ctx.file(FETCH_STAMP, "{} {}\n".format(len(program), hash(program)), executable = False)
    ctx.file("BUILD.bazel", _BUILD.format(
        toolchains = repr(str(Label("//terraform/private:toolchains.bzl"))),
        binaries = "".join(["    {} = {},\n".format(helper, repr(name)) for helper, name in names.items()]),
    ))

helpers_repository = repository_rule(
    implementation = _helpers_repository_impl,
    attrs = {"platform": attr.string(doc = "A platform of the release. Empty means the host, which has other sources too.")},
)
