"""The targets of `//terraform` and `//tofu`."""

load("@bazel_skylib//:bzl_library.bzl", "bzl_library")
load(":engines.bzl", "ENGINES", "release_files")
load(":fetch_scope.bzl", "FETCH_SCOPE", "bool_flag")
load(":terragrunt.bzl", "terragrunt_cli", "terragrunt_of")
load(":toolchains.bzl", "current_terraform_toolchain", "current_tofu_toolchain")
load(":updaters.bzl", "terraform_formatter", "tofu_formatter", "workspace_tool")

# buildifier: disable=unnamed-macro
def public_targets(engine):
    """Declares the fixed targets of one engine's package.

    Args:
        engine: The package's engine.
    """
    current_toolchain, formatter = {
        "terraform": (current_terraform_toolchain, terraform_formatter),
        "tofu": (current_tofu_toolchain, tofu_formatter),
    }[engine.name]
    native.toolchain_type(name = engine.exec_toolchain.name)
    native.toolchain_type(name = engine.target_toolchain.name)
    current_toolchain(name = "current_{}_toolchain".format(engine.name))
    if engine.name == "terraform":
        bool_flag(name = "cut_schemas", build_setting_default = True)
    else:
        native.alias(name = "cut_schemas", actual = "//terraform:cut_schemas")
    formatter(name = "format")
    terragrunt_cli(name = "terragrunt", terragrunt = terragrunt_of(engine.name), tags = ["manual"])

    # The generator builds Terragrunt only once it has found a unit.
    terragrunt = str(native.package_relative_label("terragrunt"))
    workspace_tool(name = "generate", helper = "generate", request = json.encode({"engine_name": engine.name, "terragrunt": terragrunt}))

    # Loading one target of each extension makes Bazel evaluate it.
    extensions = {name: str(Label("@{0}//:{0}".format(name))) for name in ENGINES}
    workspace_tool(name = "lock", helper = "update", request = json.encode({"lock_all": {"extensions": extensions}}))

    workspace_tool(name = "affected", helper = "stack", request = json.encode({"affected": {"releases": release_files()}}))
    workspace_tool(name = "stack", helper = "stack", request = json.encode({"run_unlisted": {"fetch_scope": str(Label(FETCH_SCOPE)), "releases": release_files()}}))

    files = native.glob(["*.bzl"])
    native.exports_files(files)
    libraries = {file: file.replace(".bzl", "_bzl") for file in files}
    symbols = [library for file, library in libraries.items() if file.startswith(engine.name + "_")]
    for file, library in libraries.items():
        # These two load the files of other symbols.
        loads_symbols = file in ["defs.bzl", engine.name + "_checks.bzl"]
        bzl_library(
            name = library,
            srcs = [file],
            deps = [other for other in symbols if other != library] if loads_symbols else ["//{}/private:private_bzl".format(engine.name)],
        )
